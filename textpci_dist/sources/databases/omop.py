"""The OMOP Common Data Model 5.4, with one file a table."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import polars as pl

from textpci_dist.sources.databases.database import Database, at_noon
from textpci_dist.sources.databases.records import RecordTable, Wanted, has_words
from textpci_dist.sources.notes import NoteFiles, first_given

_SEXES = {"8507": "M", "8532": "F"}
_INPATIENT_VISITS = {9201: "inpatient", 262: "emergency and inpatient"}
_INTENSIVE_CARE = (32037, 581379)
_KEYS = {"person_id": "patient", "visit_occurrence_id": "admission"}
# Each table's kind of record, the prefix of its concepts and of its dates, what its source value is, and the keys of
# an event that can match it other than `concepts`.
_TABLES = {
    "drug_exposure": ("drug", "drug", "drug_exposure_start", "name", "drugs"),
    "procedure_occurrence": ("procedure", "procedure", "procedure", "code", "procedures"),
    "condition_occurrence": ("diagnosis", "condition", "condition_start", "code", "diagnoses"),
    "measurement": ("measurement", "measurement", "measurement", "item", "items"),
    "observation": ("other", "observation", "observation", "item", "items"),
    "device_exposure": ("other", "device", "device_exposure_start", "item", "items"),
}


class Omop(Database):
    notes_table = "note"

    def expanded(self, wanted: Wanted) -> Wanted:
        """Drugs are stored as products under bare codes, so a name or an ingredient is found through the vocabulary."""
        sets = {}
        for name, events in wanted.sets.items():
            concepts = self._with_descendants([*events.concepts, *self._named(events.drugs, "Drug")])
            sets[name] = events.model_copy(
                update={"concepts": tuple(sorted(concepts - set(self._named(events.exclude))))}
            )
        return replace(wanted, sets=sets)

    def record_tables(self, wanted: Wanted) -> Iterator[RecordTable]:
        for table, (kind, prefix, dated, source_value, key) in _TABLES.items():
            if wanted.asks_for("concepts", key) or kind in wanted.history or (kind == "drug" and wanted.any_drug):
                optional = {
                    "admission": "visit_occurrence_id",
                    "concept": f"{prefix}_concept_id",
                    "source_concept": f"{prefix}_source_concept_id",
                    source_value: f"{prefix}_source_value",
                    "route": "route_source_value",
                    "value": "value_as_number",
                }
                roles = {"kind": pl.lit(kind), "time": first_given(f"{dated}_datetime", f"{dated}_date")}
                if kind == "drug":
                    roles["stop"] = first_given("drug_exposure_end_datetime", "drug_exposure_end_date")
                # A diagnosis with no date is known at the end of its visit.
                required = {"patient": "person_id"} | ({} if kind == "diagnosis" else {"time": f"{dated}_date"})
                yield from self.record_table(table, required, optional, exact=False, **roles)

    def people(self, events: pl.DataFrame, *, needs_deaths: bool) -> pl.DataFrame:
        birth = {"year_of_birth": "year", "month_of_birth": "month", "day_of_birth": "day"}
        columns = {"person_id": "patient", "gender_concept_id": "sex"} | birth
        people = self.read("person", columns, optional=["month_of_birth", "day_of_birth"])
        year, month, day = (pl.col(name).cast(pl.Int32, strict=False) for name in birth.values())
        born = pl.datetime(year, month.fill_null(7), day.fill_null(1))
        people = people.select("patient", pl.col("sex").replace_strict(_SEXES, default=None), born=born)
        if not (needs_deaths or self.has_table("death")):
            return people.with_columns(death=pl.lit(None, pl.Datetime))
        deaths = self._timed("death", {"person_id": "patient"}, death="death")
        death = pl.when(pl.col("death").dt.time() == pl.time()).then(at_noon(pl.col("death"))).otherwise("death")
        return people.join(deaths.group_by("patient").agg(death.min().alias("death")), on="patient", how="left")

    def admissions(self, events: pl.DataFrame) -> pl.DataFrame:
        kinds = {
            str(concept): kind
            for parent, kind in _INPATIENT_VISITS.items()
            for concept in self._with_descendants([parent])
        } | {str(parent): kind for parent, kind in _INPATIENT_VISITS.items()}
        columns, is_inpatient = (
            _KEYS | {"visit_concept_id": "admission_type"},
            pl.col("admission_type").is_in(list(kinds)),
        )
        visits = self._timed("visit_occurrence", columns, is_inpatient, admitted="visit_start", discharged="visit_end")
        return visits.with_columns(pl.col("admission_type").replace(kinds))

    def icu_stays(self, events: pl.DataFrame) -> pl.DataFrame:
        is_icu = pl.col("concept").is_in([str(concept) for concept in self._with_descendants(_INTENSIVE_CARE)])
        columns = {"person_id": "patient", "visit_detail_concept_id": "concept"}
        return self._timed("visit_detail", columns, is_icu, entered="visit_detail_start").drop("concept")

    def observation(self) -> pl.DataFrame:
        span = {"observation_period_start_date": "observed_from", "observation_period_end_date": "observed_until"}
        periods = self.read("observation_period", {"person_id": "patient"} | span, dates=[*span.values()])
        return periods.with_columns(pl.col("observed_until") + pl.duration(days=1))

    def names(self, labels: pl.Series) -> pl.Series:
        if not self.has_table("concept"):
            return labels
        columns = {"concept_id": "concept", "concept_name": "name"}
        concepts = self.read("concept", columns, where=pl.col("concept").is_in(labels.implode())).unique("concept")
        return labels.replace(concepts["concept"], concepts["name"] + " (" + concepts["concept"] + ")")

    def _timed(self, table: str, columns: dict[str, str], where: pl.Expr | None = None, **moments: str) -> pl.DataFrame:
        """Each moment from its `_datetime` column, or else from its `_date`."""
        dates = {
            f"{prefix}_{part}": f"{name} {part}" for name, prefix in moments.items() for part in ("datetime", "date")
        }
        optional = [name for name in dates if name.endswith("time")]
        rows = self.read(table, columns | dates, dates=[*dates.values()], optional=optional, where=where)
        return rows.select(
            *columns.values(), **{name: pl.coalesce(f"{name} datetime", f"{name} date") for name in moments}
        )

    def _with_descendants(self, concepts: Collection[int]) -> set[int]:
        if not (concepts and self.has_table("concept_ancestor")):
            return set(concepts)
        columns = {"ancestor_concept_id": "ancestor", "descendant_concept_id": "descendant"}
        rows = self.read("concept_ancestor", columns, where=pl.col("ancestor").is_in([str(one) for one in concepts]))
        return {*concepts, *rows["descendant"].cast(pl.Int64)}

    def _named(self, phrases: Collection[str], domain: str | None = None) -> list[int]:
        if not (phrases and self.has_table("concept")):
            return []
        where = has_words("name", phrases) & ((pl.col("domain") == domain) if domain else True)
        columns = {"concept_id": "concept", "concept_name": "name", "domain_id": "domain"}
        return self.read("concept", columns, where=where)["concept"].cast(pl.Int64).to_list()

    def notes(self) -> NoteFiles:
        required = ["person_id", "note_date", "note_class_concept_id", "note_text"]
        reader = self.reader(
            self.notes_table, required, ["note_datetime", "note_source_value", "provider_id"], notes=True
        )
        note_class = pl.col("note_class_concept_id").cast(pl.String).str.strip_chars()
        roles = {
            "patient": pl.col("person_id"),
            "category": pl.when(note_class.is_in(["0", ""]).not_())
            .then(note_class)
            .otherwise(first_given("note_source_value")),
            "time": first_given("note_datetime", "note_date"),
            "author": pl.col("provider_id"),
            "text": pl.col("note_text"),
        }
        return NoteFiles([(reader, roles)])
