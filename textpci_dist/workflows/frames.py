"""The analyses for people who already hold a frame. They start no Ray and write no file."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import InputError, did_you_mean
from textpci_dist.report.notebook import DisplayedResults
from textpci_dist.results import Results
from textpci_dist.schemas import ROW
from textpci_dist.stats.mapping import in_this_process
from textpci_dist.study.loading import validate
from textpci_dist.study.study import Study
from textpci_dist.values.column import Table
from textpci_dist.workflows.cohorts import base_cohort, discovery_cohort, proximal_cohort
from textpci_dist.workflows.confounders import discovery_analysis
from textpci_dist.workflows.proximal import proximal_analysis

_SOURCE = "The frame"
_PATIENT_KEYS, _OUTCOME_KEYS = ("categorical", "impute", "bands", "missing"), ("landmark", "event_value")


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
    Rows with a missing value are left out, and counted in the result's `attrition`.
    """
    proxies = {role: [{"column": name} for name in _names(names)] for role, names in (("w", w), ("z", z))}
    study, cohort = _study_of(
        frame,
        {"covariates": _names(covariates), **_take(settings, _PATIENT_KEYS)},
        seed=seed,
        treatment={"column": treatment, "treated": treated, "control": control},
        outcome={"column": outcome, "time": time, "event": event, **_take(settings, _OUTCOME_KEYS)},
        proximal=proxies | settings,
    )
    cohort = proximal_cohort(cohort, study, study.treatment)
    return DisplayedResults(proximal_analysis(cohort, study, study.treatment.name).results(in_this_process).tables)


def find_confounders(
    frame: Any,
    *,
    treatment: str,
    time: str,
    event: str,
    covariates: Sequence[str] = (),
    candidates: Sequence[str] = (),
    treated: str | float = 1,
    control: str | float = 0,
    seed: int = 0,
    **settings: Any,
) -> Results:
    """Confounder discovery on a Polars or pandas frame with one row per patient.

    `candidates` names the columns to choose among, such as TF-IDF weights. `settings` are keys of a study's
    `[confounders]` section, or `landmark`, `event_value`, `impute`, `bands` and `missing`.
    """
    study, cohort = _study_of(
        frame,
        {"covariates": _names(covariates), **_take(settings, _PATIENT_KEYS)},
        seed=seed,
        treatment={"column": treatment, "treated": treated, "control": control},
        outcome={"time": time, "event": event, **_take(settings, _OUTCOME_KEYS)},
        confounders={"columns": _names(candidates), **settings},
    )
    cohort = discovery_cohort(cohort, study, study.treatment)
    analysis = discovery_analysis(cohort, None, study, study.treatment.name)
    return DisplayedResults(analysis.results(in_this_process).tables)


def _take(settings: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: settings.pop(key) for key in keys if key in settings}


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _study_of(frame: Any, patients: dict[str, Any], **sections: Any) -> tuple[Study, Cohort]:
    """The study that these arguments amount to, so that a frame and a file take the same road."""
    settings = {"patients": {"path": "frame", "id": ROW, **patients}, **sections}
    study = validate(settings, source="the arguments")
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

    cells = pl.DataFrame([column(name) for name in study.patient_columns if name != ROW])
    # A frame has types, so its text is categories even where it looks like numbers, unless a marker made it text.
    markers = list(study.patients.missing)
    text = tuple(series.name for series in cells if series.dtype == pl.String and not series.is_in(markers).any())
    study = study.model_copy(
        update={"patients": study.patients.model_copy(update={"categorical": study.patients.categorical + text})}
    )
    return study, base_cohort(study, Table(cells.with_row_index(ROW), _SOURCE, study.patients), None)
