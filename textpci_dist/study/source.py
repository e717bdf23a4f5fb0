"""The `[source]` section: a database in a known layout, from which the cohort is derived."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from textpci_dist.store.location import Location
from textpci_dist.study.events import Codes, EventSet
from textpci_dist.study.section import UNDECIDED, FilePath, Name, Section

if TYPE_CHECKING:
    from textpci_dist.study.study import Study

ID, TIME_ZERO, TREATED, ARM = "patient_id", "time_zero", "treated", "arm"
ELAPSED, CHARLSON, DAYS_AT_HOME = "hours_since_start", "charlson", "days_alive_out_of_hospital"
DEATH_OUTCOMES = ("survival_days", "died", "died_in_hospital", DAYS_AT_HOME)
OUTCOMES = (*DEATH_OUTCOMES, "stay_days")
COLUMNS = (ID, TIME_ZERO, TREATED, ARM, "age", "sex", "admission_type", ELAPSED, CHARLSON, *OUTCOMES)
# Begins the name of each column of coded history.
HISTORY_PREFIX = "code:"
# The arm of those who were not yet treated, and the event that `[source]`'s own keys describe.
UNTREATED, OWN_TREATMENT = "no treatment", "the treatment"
# For how long a source is sure to learn of a death. OMOP says so for each patient. MEDS is taken as MIMIC-IV.
DEATH_RECORDS_DAYS = {"mimic3": 90, "mimic4": 365, "meds": 365}
DEFAULT_DAYS_AT_HOME = 30
_NOTE_TABLES = ("noteevents", "discharge", "radiology", "note")

Design = Literal["new_users", "risk_sets", "grace_period", "undated", "simulated"]


class Source(Section):
    kind: Literal["mimic3", "mimic4", "omop", "meds"]
    path: FilePath
    notes_path: FilePath | None = None
    drugs: tuple[Name, ...] = ()
    procedures: Codes | None = None
    concepts: tuple[int, ...] = ()
    start: Literal["admission", "icu"] = "admission"
    baseline_days: int | None = Field(default=None, ge=0, le=365)
    baseline_hours: float = Field(default=0, ge=0, le=10_000)
    window_hours: float | None = Field(default=None, gt=0, le=100_000)
    controls_each: int = Field(default=2, ge=1, le=100)
    grace_days: int | None = Field(default=None, ge=1, le=365)
    death_records_days: float | None = Field(default=None, gt=0, le=50_000)
    diagnoses: dict[Name, Codes] = Field(default_factory=dict)
    diagnoses_as_baseline: bool = False

    def faults(self) -> Iterator[str]:
        if self.baseline_days is not None and self.baseline_hours:
            yield "give either `baseline_days` or `baseline_hours`"
        if self.grace_days and self.window_hours:
            yield "`window_hours` is for time zero at the decision: leave out `grace_days`"

    @property
    def own_treatment(self) -> EventSet | None:
        named = self.drugs or self.procedures or self.concepts
        keys = {"drugs": self.drugs, "procedures": self.procedures, "concepts": self.concepts}
        return EventSet.model_construct(**keys) if named else None  # type: ignore[arg-type]

    @property
    def days_of_death_records(self) -> float | None:
        return self.death_records_days or DEATH_RECORDS_DAYS.get(self.kind)


def event_sets(study: "Study") -> dict[str, EventSet]:
    """Every set of records that the study names, in lower case."""
    assert study.source
    sets = {name: EventSet(diagnoses=codes) for name, codes in study.source.diagnoses.items()} | study.events
    own = {OWN_TREATMENT: study.source.own_treatment} if study.source.own_treatment else {}
    return {name.lower(): events for name, events in (sets | own).items()}


def arms_of(study: "Study") -> list[str]:
    """The events that are treatments."""
    assert study.source
    if study.source.own_treatment:
        return [OWN_TREATMENT]
    arms = (arm.lower() for pair in study.treatment.comparisons for arm in (pair.treated, pair.control))
    return [arm for arm in dict.fromkeys(arms) if arm != UNTREATED] if study.treatment.column == ARM else []


def design_of(study: "Study") -> Design:
    assert study.source
    if len(arms := arms_of(study)) != 1:
        return "new_users" if arms else "simulated"
    if study.source.kind == "mimic3" and getattr(event_sets(study).get(arms[0]), "procedures", None):
        return "undated"
    return "grace_period" if study.source.grace_days else "risk_sets"


def source_faults(study: "Study") -> Iterator[str]:
    """The rules between `[source]`, `[events]` and the other sections."""
    source, measures = study.source, study.patients.measures
    if source is None:
        if study.events or measures or study.treatment.washout_days:
            yield "[events], `patients.measures` and `washout_days` need a [source]"
        return
    sets, arms, design = event_sets(study), arms_of(study), design_of(study)
    named = {*arms, *(measure.event.lower() for measure in measures.values())}
    for name in sorted(named - sets.keys() - {UNDECIDED}):
        yield f"[events] has no entry '{name}'"
    for name in (*source.diagnoses, *study.events, *measures):
        if name.lower() in COLUMNS:
            yield f"'{name}' is a derived column, so an event, a measure or a diagnosis cannot have that name"
    for name in {name.lower() for name in measures} & set(outcome_events(study)):
        yield f"'{name}' is both a measure and an outcome: give the measure another name"
    for name, events in sets.items():
        if events.concepts and source.kind != "omop":
            yield f"`concepts` is for OMOP; for '{name}', use `drugs`, `items` or `procedures`"
        if source.kind == "mimic3" and not all(own.icd9 for own in (events.diagnoses, events.procedures) if own):
            yield "MIMIC-III has only ICD-9, so each procedure and diagnosis needs `icd9` codes"
        if source.kind == "meds" and events.routes:
            yield "MEDS records have no route: use `codes` or `exclude` in place of `routes`"
    if design == "undated" and (source.baseline_days != 0 or sets[arms[0]].drugs):
        yield (
            "MIMIC-III's procedures have no dates, so any note of the stay may follow one. Set "
            "`baseline_days = 0`, which keeps only notes from before the day of admission, and name no `drugs`"
        )
    if design == "simulated" and not study.semi_synthetic:
        yield "name the treatment: an entry of [events] in `treatment.treated`, or `source.drugs`"
    if design == "new_users" and any(pair.control == UNTREATED for pair in study.treatment.comparisons):
        yield "a comparison with no treatment needs a study of its own"
    if design == "new_users" and (source.grace_days or source.baseline_days or source.baseline_hours):
        yield "with a comparator, time zero is the first dose: leave out `grace_days` and the baseline"


def outcome_events(study: "Study") -> list[str]:
    """The entries of [events] that are outcomes or negative controls."""
    outcomes = (study.outcome, *study.outcome.controls)
    names = {(name or "").lower() for outcome in outcomes for name in (outcome.event, outcome.column)}
    return [name.lower() for name in study.events if name.lower() in names]


def with_derived_tables(study: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A study's raw settings, with the paths and columns that its source makes needless filled in."""
    source, treatment = study["source"], _table(study, "treatment")
    path, by_events = (
        source.get("path", "?"),
        not treatment.keys().isdisjoint({"treated", "pairs"}) and "events" in study,
    )
    implied = {
        "patients": {"path": path, "id": ID, "index_time": TIME_ZERO},
        "treatment": {"column": ARM if by_events else TREATED},
        "notes": {"path": source.get("notes_path") or path, "category": "category", "time": "time", "author": "author"},
    }
    if "events" in study and not _wants_notes(study, folder):
        del implied["notes"]
    for section, keys in implied.items():
        if isinstance(given := study.get(section) or {}, dict):
            if clashes := [key for key in keys if given.get(key, keys[key]) != keys[key]]:
                raise ValueError(f"with a [source], leave out `{section}.{clashes[0]}`: the source gives it")
            study = study | {section: given | keys}
    if by_events and "pairs" not in treatment:
        study["treatment"] = {"control": UNTREATED} | study["treatment"]
    if outcome := _table(study, "outcome"):
        study["outcome"] = _with_follow_up(outcome, {name.lower() for name in _table(study, "events")})
    return study


def _table(study: dict[str, Any], section: str) -> dict[str, Any]:
    return given if isinstance(given := study.get(section), dict) else {}


def _wants_notes(study: dict[str, Any], folder: Path) -> bool:
    """A study of events may rest on the tables alone, where the database has no notes."""
    if "notes" in study or "notes_path" in study["source"]:
        return True
    path = str(study["source"].get("path", ""))
    files = Location.of(path if "://" in path else folder / Path(path).expanduser())
    return files.is_folder() and any(
        file.name.lower().partition(".")[0] in _NOTE_TABLES for file in files.files(recursive=True)
    )


def _with_follow_up(outcome: dict[str, Any], events: set[str]) -> dict[str, Any]:
    """An event brings its own follow-up, which death ends as a competing risk."""

    def timed(name: Any) -> dict[str, str]:
        if str(name).lower() in events:
            return {"event": name, "time": f"{name}_days", "competing": f"{name}_competing"}
        return {"event": "died", "time": "survival_days"} if str(name).lower() in ("died", "death") else {}

    outcome = (
        outcome | timed(outcome.get("event")) | {key: outcome[key] for key in ("time", "competing") if key in outcome}
    )
    if isinstance(controls := outcome.get("negative_controls"), list) and "time" in outcome:
        outcome["negative_controls"] = [timed(one) or one for one in controls]
    return outcome
