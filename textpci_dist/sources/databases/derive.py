"""One row a patient, from a database's events. The same logic serves every layout."""

from collections.abc import Callable, Collection, Sequence

import polars as pl

from textpci_dist.errors import Faults
from textpci_dist.privacy.labels import shown_record
from textpci_dist.results import SMALL_COUNT
from textpci_dist.schemas import ROW
from textpci_dist.sources.databases import follow_up, measures, time_zero
from textpci_dist.sources.databases.database import Database
from textpci_dist.sources.databases.records import EVENTS, Kind, RecordTable, Wanted
from textpci_dist.sources.databases.time_zero import Criteria, History
from textpci_dist.study import source
from textpci_dist.study.source import ARM, CHARLSON, DAYS_AT_HOME, ELAPSED, ID, TIME_ZERO, TREATED, UNTREATED
from textpci_dist.study.study import Study
from textpci_dist.values.column import Table

# From files of records to the wanted events of each: on Ray and through the store, or here.
Extractor = Callable[[Sequence[RecordTable], Wanted], list[pl.DataFrame]]


def known_columns(study: Study) -> tuple[list[str], list[str]]:
    """The columns that the source can give: those known at time zero, and those known only after it."""
    assert study.source
    events = [f"{name}{suffix}" for name in source.outcome_events(study) for suffix in ("", "_days", "_competing")]
    named = [name.lower() for name in (*study.patients.measures, *study.source.diagnoses)]
    early = [name for name in source.COLUMNS if name not in source.OUTCOMES]
    return [*early, *named], [*source.OUTCOMES, *events, "death", "discharge"]


def derive_patients(database: Database, study: Study, columns: Sequence[str], extract: Extractor) -> Table:
    """`columns` are those that the study reads. The costly ones are derived only if it does."""
    settings, design, sets = database.settings, source.design_of(study), source.event_sets(study)
    kinds: tuple[Kind, ...] = ("diagnosis", "drug", "procedure") if study.reads_history else ()
    wanted = Wanted(
        sets, kinds or (("diagnosis",) if CHARLSON in columns else ()), design in ("risk_sets", "grace_period")
    )
    wanted = database.expanded(wanted)
    records = pl.concat([EVENTS.to_frame(), *extract(list(database.record_tables(wanted)), wanted)])
    events = records.filter("counts")
    _require_records(study, events)

    admissions = database.admissions(events)
    people = database.people(events, needs_deaths=not set(columns).isdisjoint(source.DEATH_OUTCOMES))
    icu = database.icu_stays(events) if settings.start == "icu" else None
    history = History(people, admissions, _known_at_discharge(events, admissions), icu, database.observation())
    rows, criteria = _enrolled(history, study)
    rows = follow_up.with_end_of_observation(rows, history, settings).sort("patient")

    table = rows.select(**_basic_columns(database, study), **criteria).with_columns(
        **_outcomes(rows, history, study, columns)
    )
    eligible = rows.with_columns(pl.when(*(step.fill_null(False) for step in criteria.values())).then(TIME_ZERO))
    for name, measure in study.patients.measures.items():
        table = table.with_columns(measures.measured(history.events, measure, eligible).alias(name.lower()))
    if CHARLSON in columns:
        table = table.with_columns(measures.charlson(history.events, eligible).alias(CHARLSON))
    if study.reads_history:
        table = table.hstack(measures.coded_history(history.events, eligible, database.names, study.released))
    matches = _matches(records.filter(pl.col("event").is_in(list(sets))), study.released)
    return Table(table.with_row_index(ROW, 2), settings.path, criteria=tuple(criteria), matches=matches)


def _require_records(study: Study, events: pl.DataFrame) -> None:
    """An event that matches nothing is a slip, and would pass for one that never happened."""
    assert study.source
    found = set(events["event"].unique())
    Faults(
        f"No record in {study.source.path} matches '{name}'. Flushes, base fluids and cancelled orders do not count."
        for name in dict.fromkeys([*source.arms_of(study), *map(str.lower, study.events)])
        if name not in found
    ).raise_any()


def _known_at_discharge(events: pl.DataFrame, admissions: pl.DataFrame) -> pl.DataFrame:
    """A stay's diagnoses, and any undated codes, are assigned at its end."""
    ends = admissions.drop_nulls("discharged").unique("admission")
    end = pl.col("admission").replace_strict(
        ends["admission"], ends["discharged"], default=None, return_dtype=pl.Datetime
    )
    end = pl.when(end == end.dt.truncate("1d")).then(end + pl.duration(days=1, microseconds=-1)).otherwise(end)
    is_late = (pl.col("kind") == "diagnosis") | pl.col("time").is_null()
    return events.with_columns(known=pl.when(is_late).then(pl.max_horizontal("known", end)).otherwise("known"))


def _enrolled(history: History, study: Study) -> tuple[pl.DataFrame, Criteria]:
    assert study.source
    design, arms, washout = source.design_of(study), source.arms_of(study), study.treatment.washout_days
    if design == "new_users":
        return time_zero.new_users(history, arms, study.source, washout)
    rows, criteria = time_zero.first_stays(history, next(iter(arms), None), washout)
    if design == "risk_sets":
        return time_zero.risk_sets(rows, criteria, arms[0], study.source, study.seed)
    if design == "grace_period":
        return time_zero.grace_period(rows, criteria, arms[0], study.source)
    return (time_zero.undated(rows, arms[0]) if arms else time_zero.simulated(rows)), criteria


def _basic_columns(database: Database, study: Study) -> dict[str, pl.Expr]:
    design, zero = source.design_of(study), pl.col(TIME_ZERO)
    stay_starts = pl.col("admitted" if design in ("undated", "simulated") else "clock_starts")
    elapsed = pl.col(ELAPSED) if design == "risk_sets" else (zero - pl.col("start")).dt.total_seconds() / 3600
    return {
        ID: pl.col("patient"),
        TIME_ZERO: zero,
        ARM: pl.col("arm"),
        TREATED: pl.col("arm") != UNTREATED,
        ELAPSED: elapsed,
        "age": database.age(zero if design == "new_users" else pl.col("admitted")),
        "sex": pl.col("sex"),
        # An admission that is yet to begin is no baseline fact.
        "admission_type": pl.when((pl.col("admitted") <= zero) | (design != "new_users"))
        .then("admission_type")
        .otherwise(pl.lit("none")),
        **follow_up.survival_and_stay(
            stay_starts, until_discharge=_ends_at_discharge(study) and study.outcome.event == "died"
        ),
    }


def _ends_at_discharge(study: Study) -> bool:
    return (study.outcome.competing or "").lower() == "discharge"


def _outcomes(rows: pl.DataFrame, history: History, study: Study, columns: Sequence[str]) -> dict[str, pl.Series]:
    assert study.source
    found: dict[str, pl.Series] = {}
    for name in source.outcome_events(study):
        found |= follow_up.time_to_event(
            rows, history.events, name, until_discharge=_ends_at_discharge(study)
        ).to_dict()
    if (own := f"{(study.outcome.event or '').lower()}_competing") in found:
        found |= dict.fromkeys(["death", "discharge"], found[own])
    if DAYS_AT_HOME in columns:
        horizon = study.outcome.horizon or source.DEFAULT_DAYS_AT_HOME
        found[DAYS_AT_HOME] = follow_up.days_at_home(rows, history.admissions, horizon)
    for name in map(str.lower, study.source.diagnoses):
        coded = history.events.filter(event=name)["admission"]
        found[name] = rows["admission"].is_in(coded.implode()).fill_null(False)
    return found


def _matches(records: pl.DataFrame, released: Collection[str]) -> pl.DataFrame:
    """The names and routes that each event matched, and whether they count. A rare one keeps no exact count."""
    matches = records.group_by("event", "label", "route", "counts").agg(
        patients=pl.n_unique("patient"), records=pl.len()
    )
    # Both are typed by hand in some databases.
    shown = {
        name: pl.Series([text and shown_record(text, released) for text in matches[name]], dtype=pl.String)
        for name in ("label", "route")
    }
    matches = matches.with_columns(**shown).sort("event", -pl.col("patients").cast(int), "label", "route", "counts")
    return matches.with_columns(pl.when(pl.col("patients") >= SMALL_COUNT).then(pl.col("patients", "records")))
