"""The analyses for people who already hold a frame. They start no Ray and write no file."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import InputError, did_you_mean
from textpci_dist.proximal.analysis import analyse
from textpci_dist.results import Results
from textpci_dist.schemas import ROW
from textpci_dist.study.loading import validate
from textpci_dist.study.study import Study
from textpci_dist.values.column import Table
from textpci_dist.workflows.cohorts import base_cohort
from textpci_dist.workflows.proximal import design_of, proximal_cohort

_SOURCE = "The frame"


def proximal_effect(
    frame: Any,
    *,
    treatment: str,
    outcome: str,
    w: Sequence[str],
    z: Sequence[str],
    covariates: Sequence[str] = (),
    treated: str | float = 1,
    control: str | float = 0,
    seed: int = 0,
    **settings: Any,
) -> Results:
    """The proximal estimate from a Polars or pandas frame with one row per patient.

    `w` and `z` name the columns of proxies: scores, labels or measurements. Text covariates are categories.
    `settings` are keys of a study's `[proximal]` section, such as `bootstraps` and `odds_ratio_bounds`.
    Rows with a missing value are left out, and counted in the result's `attrition`.
    """
    proxies = {role: [{"column": name} for name in _names(names)] for role, names in (("w", w), ("z", z))}
    study, cohort = _study_of(
        frame,
        covariates,
        seed=seed,
        treatment={"column": treatment, "treated": treated, "control": control},
        outcome={"column": outcome},
        proximal=proxies | settings,
    )
    cohort = proximal_cohort(cohort, study.proximal)
    results = analyse(design_of(cohort, study.proximal), study.proximal, study.seed)
    return Results.combine([results, Results.of("proximal", attrition=cohort.attrition)])


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _study_of(frame: Any, covariates: Sequence[str], **sections: Any) -> tuple[Study, Cohort]:
    """The study that these arguments amount to, so that a frame and a file take the same road."""
    patients = {"path": "frame", "id": ROW, "covariates": _names(covariates)}
    study = validate(Study, {"patients": patients, **sections}, source="the arguments")
    cells = pl.DataFrame([_column(frame, name) for name in study.patient_columns if name != ROW])
    text = [name for name in study.patients.covariates if cells.schema[name.lower()] == pl.String]
    study = study.model_copy(update={"patients": study.patients.model_copy(update={"categorical": tuple(text)})})
    return study, base_cohort(study, Table(cells.with_row_index(ROW), _SOURCE), None)


def _column(frame: Any, name: str) -> pl.Series:
    matches = [column for column in frame.columns if str(column).lower() == name]
    if not matches:
        raise InputError(f"{_SOURCE} has no column '{name}'.{did_you_mean(name, map(str, frame.columns))}")
    if len(matches) > 1:
        raise InputError(f"{_SOURCE} has more than one column '{name}', if letter case is ignored.")
    cells = frame[matches[0]]
    return pl.Series(name, cells)
