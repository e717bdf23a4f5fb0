"""The analyses for people who already hold a frame. They start no Ray and write no file."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from textpci_dist import pipeline
from textpci_dist.api.display import DisplayedResults
from textpci_dist.cohort import conditions
from textpci_dist.errors import Faults, InputError, did_you_mean
from textpci_dist.results import Results
from textpci_dist.schemas import ROW
from textpci_dist.stats.mapping import in_this_process
from textpci_dist.study.draft import Draft
from textpci_dist.study.loading import validate
from textpci_dist.study.plan import plan
from textpci_dist.study.study import Study
from textpci_dist.values.column import Table

_SOURCE = "The frame"
_PATIENT_KEYS, _OUTCOME_KEYS = (
    ("categorical", "impute", "bands", "missing", "cluster"),
    ("landmark", "event_value", "competing", "competing_value", "negative_controls"),
)


def proximal_effect(
    frame: Any,
    *,
    treatment: str,
    outcome: str | None = None,
    time: str | None = None,
    event: str | None = None,
    w: Sequence[str],
    z: Sequence[str],
    covariates: Sequence[str] = (),
    treated: str | float = 1,
    control: str | float = 0,
    seed: int = 0,
    **settings: Any,
) -> Results:
    """The proximal estimate from a Polars or pandas frame with one row per patient.

    Give `outcome`, or `time` and `event` for survival. `w` and `z` name the columns of proxies: scores, labels,
    measurements or categories. Text columns are categories.
    `settings` are keys of a study's `[proximal]` section, such as `bootstraps` and `odds_ratio_bounds`.
    `reviewed` names columns that hold a chart review's labels, and are null outside its sample, which you vouch was
    drawn at random. `second_review` maps a label to the column of a second reviewer's answers, and `review_chance`
    names that of each patient's chance of being drawn, if the chances differed. `cluster`, `horizon`, `event_value`,
    `competing`, `competing_value`, `negative_controls`, `questions` and `subgroups` are as in a study.
    Rows that leave are counted in `attrition`.

    >>> from textpci_dist import poster_tables
    >>> results = proximal_effect(poster_tables()["P1M"], treatment="A", outcome="Y", w="W", z="Z", covariates="C")
    >>> round(results.estimates.filter("primary")["estimate"].item(), 1)
    1.3
    """
    proxies = {role: [{"column": name} for name in _names(names)] for role, names in (("w", w), ("z", z))}
    arms, outcomes = (
        {"column": treatment, "treated": treated, "control": control},
        {"column": outcome, "time": time, "event": event, **_take(settings, ["horizon"])},
    )
    return _analyse(frame, "proximal", proxies | settings, covariates, arms, outcomes, seed)


def find_confounders(
    frame: Any,
    *,
    treatment: str,
    time: str | None = None,
    event: str | None = None,
    outcome: str | None = None,
    covariates: Sequence[str] = (),
    candidates: Sequence[str] = (),
    treated: str | float = 1,
    control: str | float = 0,
    seed: int = 0,
    **settings: Any,
) -> Results:
    """Confounder discovery on a Polars or pandas frame with one row per patient.

    Give `time` and `event`, or an `outcome` that is a yes or no or an amount.
    `candidates` names the columns to choose among, such as TF-IDF weights. `settings` are keys of a study's
    `[confounders]` section, or `reviewed`, `second_review`, `review_chance`, `questions`, `cluster`,
    `negative_controls`, `landmark`, `event_value`, `competing`, `competing_value`, `impute`, `bands`, `missing` and
    `subgroups`.

    >>> from textpci_dist import simulate_hospital
    >>> patients = simulate_hospital(2000, seed=0).patients
    >>> arms = {"treatment": "arm", "treated": "thrombolysis", "control": "usual care"}
    >>> results = find_confounders(patients, **arms, time="followed_days", event="died", candidates=["age", "sex"])
    >>> "age" in results.terms.filter("in_union")["term"]
    True
    """
    arms, outcomes = (
        {"column": treatment, "treated": treated, "control": control},
        {"column": outcome, "time": time, "event": event},
    )
    return _analyse(frame, "confounders", {"columns": _names(candidates), **settings}, covariates, arms, outcomes, seed)


def _analyse(
    frame: Any,
    analysis: str,
    settings: dict[str, Any],
    covariates: Sequence[str],
    treatment: dict[str, Any],
    outcome: dict[str, Any],
    seed: int,
) -> Results:
    """Run the study that these arguments amount to, so that a frame and a file take the same path."""
    patients = {"path": "frame", "id": ROW, "covariates": _names(covariates), **_take(settings, _PATIENT_KEYS)}
    sections = {"patients": patients, "treatment": treatment, "outcome": outcome | _take(settings, _OUTCOME_KEYS)}
    sections |= _take(settings, ["subgroups", "questions"])
    if reviewed := _names(settings.pop("reviewed", None) or ()):
        second, chance = settings.pop("second_review", None) or {}, settings.pop("review_chance", None)
        sections["review"] = {"columns": reviewed, "second": second, "chance": chance, "random": True}
    study, table = _typed(frame, validate({"seed": seed, **sections, analysis: settings}, source="the arguments"))
    prepared = pipeline.enrol(Draft(study), plan(study), table, None)
    return DisplayedResults(pipeline.estimate(study, prepared.jobs(), in_this_process).tables, prepared.tasks)


def _take(settings: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: settings.pop(key) for key in keys if key in settings}


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _typed(frame: Any, study: Study) -> tuple[Study, Table]:
    """The columns that the study names, and the study with the frame's text columns listed as categories."""
    wanted = conditions.columns_in(study, faults := Faults()) | study.patient_columns
    faults.raise_any()
    names = defaultdict(list)
    for name in frame.columns:
        names[str(name).lower()].append(name)

    def column(name: str) -> pl.Series:
        if not names[name]:
            raise InputError(f"{_SOURCE} has no column '{name}'.{did_you_mean(name, map(str, frame.columns))}")
        if len(names[name]) > 1:
            raise InputError(f"{_SOURCE} has more than one column '{name}', if letter case is ignored.")
        cells = frame[names[name][0]]
        if not isinstance(cells, pl.Series) and cells.dtype.name in ("category", "object"):
            cells = cells.infer_objects()
            cells = cells.astype("string") if cells.dtype.name in ("category", "object") else cells
        return pl.Series(name, cells)

    cells = pl.DataFrame([column(name) for name in wanted if name != ROW])
    # A frame has types, so its text is categories even where it looks like numbers, unless a marker made it text.
    markers = list(study.patients.missing)
    text = tuple(series.name for series in cells if series.dtype == pl.String and not series.is_in(markers).any())
    # A reviewer's labels are as they were typed.
    text = tuple(name for name in text if not wanted[name].startswith("review."))
    study = study.model_copy(
        update={"patients": study.patients.model_copy(update={"categorical": study.patients.categorical + text})}
    )
    return study, Table(cells.with_row_index(ROW), _SOURCE, study.patients)
