"""One table of events for every source, and which of a database's records belong to each of a study's events."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from textpci_dist.schemas import ROW
from textpci_dist.sources.tables import TableReader
from textpci_dist.study.events import Codes, EventSet
from textpci_dist.values.column import Column
from textpci_dist.values.labels import canonical_ids
from textpci_dist.values.times import times

Kind = Literal["drug", "procedure", "diagnosis", "measurement", "other"]
# `time` is when it happened, and `known` the last moment at which the record may have become known.
EVENTS = pl.Schema(
    {
        "event": pl.String(),
        "patient": pl.String(),
        "admission": pl.String(),
        "time": pl.Datetime("us"),
        "known": pl.Datetime("us"),
        "value": pl.Float64(),
        "kind": pl.String(),
        "label": pl.String(),
        "route": pl.String(),
        "counts": pl.Boolean(),
    }
)
# Two events beside the study's own: a drug record of any kind, and a code that is history.
ANY_DRUG, HISTORY = "(any drug)", "(history)"
# What says which event a record is of. `code` is an ICD code, with its `version` where the table has one.
_TRAITS = ("kind", "name", "route", "code", "version", "item", "concept", "source_concept", "full_code")
_NOT_A_DOSE = ("flush", "lock", "dwell", "priming")
_REST_OF_A_DAY = pl.duration(days=1, microseconds=-1)


@dataclass(frozen=True)
class RecordTable:
    """A file of records, with an expression on its columns for each role that it has.

    The roles are `patient`, `admission`, `time`, `stored`, `stop`, `value`, `is_void` and the traits. `derived`
    gives further traits from those. Unless the times are `exact`, midnight means some time that day.
    """

    reader: TableReader
    roles: Mapping[str, pl.Expr]
    exact: bool = False
    derived: Mapping[str, pl.Expr] = field(default_factory=dict)

    @property
    def layout(self) -> list[object]:
        """All that decides, with the file's bytes, what is read from it."""
        expressions = {role: own.meta.serialize(format="json") for role, own in {**self.roles, **self.derived}.items()}
        return [
            type(self.reader.format).__name__,
            self.reader.format.settings.model_dump(exclude={"path"}),
            expressions,
        ]


@dataclass(frozen=True)
class Wanted:
    """The study's events, with concepts expanded to their descendants; and the kinds of record kept as history."""

    sets: Mapping[str, EventSet]
    history: tuple[Kind, ...] = ()
    any_drug: bool = False

    def asks_for(self, *keys: str) -> bool:
        return any(getattr(events, key) for events in self.sets.values() for key in keys)


def events_in(table: RecordTable, wanted: Wanted) -> pl.DataFrame:
    """The wanted records of one file, with the columns of `EVENTS`. Only those are ever held together."""
    traits = [role for role in _TRAITS if role in table.roles]
    # Rows are compared several times faster without the traits that the whole table shares.
    shared = {role: table.roles[role] for role in traits if not table.roles[role].meta.root_names()}
    own = {role: expression for role, expression in table.roles.items() if role not in shared}
    traits, kept = [role for role in traits if role in own], []
    for batch in table.reader.batches():
        rows = batch.select(ROW, **own)
        # A table has few distinct kinds of record, so the rules see each only once.
        matched = _matched(rows.select(traits).unique().with_columns(**shared), table, wanted).drop(list(shared))
        kept.append(
            _reduced(
                rows.join(matched, on=traits, nulls_equal=True)
                .drop(traits)
                .rename({"own_kind": "kind", "own_route": "route"})
            )
        )
    return _parsed(pl.concat(kept, how="vertical_relaxed"), table) if kept else EVENTS.to_frame()


def _matched(distinct: pl.DataFrame, table: RecordTable, wanted: Wanted) -> pl.DataFrame:
    """These traits, once for each `event` that they belong to."""
    text = pl.DataFrame([canonical_ids(cells) for cells in distinct]).with_columns(**table.derived)
    text = text.with_columns(pl.lit(None, pl.String).alias(role) for role in _TRAITS if role not in text.columns)
    kind, concept = pl.col("kind"), pl.col("concept").replace("0", None)
    icd = pl.concat_str(pl.lit("ICD"), pl.col("version").fill_null(""), pl.lit(" "), "code")
    label = pl.coalesce("name", icd, "full_code", "item", concept)
    # OMOP's source values differ from site to site, and its concepts do not.
    in_history = pl.coalesce(pl.when(kind == "diagnosis").then(icd).alias("label"), concept, label)
    rules = {name: (_belongs(events), _is_a_dose(events), label) for name, events in wanted.sets.items()}
    rules[HISTORY] = kind.is_in(wanted.history), pl.lit(True), in_history
    rules[ANY_DRUG] = (kind == "drug") & wanted.any_drug, pl.lit(True), pl.lit(None, pl.String)
    return pl.concat(
        distinct.hstack(
            text.with_columns(
                own_kind=kind, own_route="route", event=pl.lit(name), label=shown, counts=counts, belongs=belongs
            ).select("own_kind", "own_route", "event", "label", "counts", "belongs")
        )
        .filter("belongs")
        .drop("belongs")
        for name, (belongs, counts, shown) in rules.items()
    )


def _belongs(events: EventSet) -> pl.Expr:
    kind, concepts = pl.col("kind"), [str(concept) for concept in events.concepts]
    named = pl.any_horizontal(
        (kind == "drug") & has_words("name", events.drugs),
        (kind == "diagnosis") & has_code(events.diagnoses),
        (kind == "procedure") & has_code(events.procedures),
        pl.col("item").is_in([str(item) for item in events.items]),
        pl.col("concept", "source_concept").is_in(concepts),
        *(pl.col("full_code").str.starts_with(code) for code in events.codes),
    )
    by_route = pl.col("route").str.to_lowercase().is_in([route.lower() for route in events.routes])
    is_excluded = pl.any_horizontal(has_words(role, events.exclude) for role in ("name", "full_code")).fill_null(False)
    return (named & (by_route if events.routes else True) & ~is_excluded).fill_null(False)


def _is_a_dose(events: EventSet) -> pl.Expr:
    """A flush keeps a line open, and treats nothing. It counts only if the study asks for it by name or route."""
    asked = " ".join([*events.drugs, *events.routes]).lower()
    words = [word for word in _NOT_A_DOSE if word not in asked]
    return ~((pl.col("kind") == "drug") & (has_words("name", words) | has_words("route", words))).fill_null(False)


def has_words(column: str, phrases: Collection[str]) -> pl.Expr:
    """Whether the column holds one of these as whole words: "heparin", but not in "heparinised"."""
    choice = "|".join(map(pl.escape_regex, phrases))
    return pl.col(column).str.contains(rf"(?i)(?:^|\W)(?:{choice})(?:\W|$)") if phrases else pl.lit(False)


def has_code(codes: Codes | None) -> pl.Expr:
    """Whether `code` is one of these. ICD-9 and ICD-10 share codes such as V10, so any `version` must agree."""
    code = pl.col("code").str.replace(".", "", literal=True).str.to_uppercase()
    by_version: Iterable[tuple[str, tuple[str, ...]]] = (("9", codes.icd9), ("10", codes.icd10)) if codes else ()
    return pl.any_horizontal(
        False,
        *(
            code.str.starts_with(prefix.replace(".", "").upper()) & (pl.col("version") == version).fill_null(True)
            for version, prefixes in by_version
            for prefix in prefixes
        ),
    )


def _reduced(rows: pl.DataFrame) -> pl.DataFrame:
    """Of a drug record that only shows there to be some, one for each admission will do."""
    if "admission" not in rows.columns:
        return rows
    is_placed = (pl.col("event") == ANY_DRUG) & (pl.col("admission").cast(pl.String).fill_null("").str.len_bytes() > 1)
    return rows.filter(~is_placed | pl.struct("event", "admission").is_first_distinct())


def _parsed(rows: pl.DataFrame, table: RecordTable) -> pl.DataFrame:
    file = table.reader.format

    def clock(role: str) -> pl.Expr:
        if role not in rows.columns:
            return pl.lit(None, pl.Datetime("us"))
        name = table.roles[role].meta.root_names()[0]
        return pl.lit(times(Column(rows[role].alias(name), rows[ROW], file.name, file.settings))["clock"])

    def latest(moment: str) -> pl.Expr:
        is_a_date = (pl.col(moment) == pl.col(moment).dt.truncate("1d")) & (not table.exact)
        return pl.when(is_a_date).then(pl.col(moment) + _REST_OF_A_DAY).otherwise(moment)

    given = {"admission": pl.lit(None, pl.String), "value": pl.lit(None, pl.Float64), "is_void": pl.lit(False)}
    rows = rows.with_columns(**{role: default for role, default in given.items() if role not in rows.columns})
    value = rows["value"].cast(pl.String).str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
    rows = rows.with_columns(
        *(canonical_ids(rows[role]) for role in ("patient", "admission")),
        value.fill_nan(None),
        **{role: clock(role) for role in ("time", "stored", "stop")},
    )
    # An order that stops before it starts was cancelled.
    is_void = pl.col("is_void").fill_null(False) | (latest("stop") < pl.col("time")).fill_null(False)
    known = pl.max_horizontal(latest("time"), latest("stored"))
    return (
        rows.with_columns(known=known, counts=(pl.col("counts") & ~is_void) | (pl.col("event") == ANY_DRUG))
        .select(EVENTS.names())
        .cast(EVENTS)
    )
