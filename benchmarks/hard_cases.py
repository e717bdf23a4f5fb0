"""Studies with a known effect that break the methods' assumptions, several of them on real text.

The generators are in a module beside the reference data. Each takes a seed, and returns a frame and the true effect.
The frame has `a`, `y`, the proxies `w`, `z1` and `z2`, and the hidden confounder as `truth`.
"""

import runpy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from textpci_dist import pipeline, proximal_effect
from textpci_dist.analyses.confounders.estimation import estimate
from textpci_dist.sample import Sample
from textpci_dist.stats.mapping import in_this_process
from textpci_dist.study.loading import validate
from textpci_dist.study.plan import plan
from textpci_dist.workspace import open_workspace

PROXIMAL_DRAWS, DISCOVERY_DRAWS = 500, 200
COVARIATES = ("age", "sex", "site", "notes_w", "notes_z1", "notes_z2")
# The trial's own risk difference, before its patients are sampled so as to confound it.
ASPIRIN_EFFECT = -0.0125
Draw = tuple[pl.DataFrame, float]


@dataclass(frozen=True)
class Scenario:
    """`draw` takes a seed, and returns that draw's estimates with their `truth`."""

    name: str
    draw: Callable[[int], pl.DataFrame]
    draws: int = PROXIMAL_DRAWS


@cache
def _generators(cases: Path) -> dict[str, Any]:
    return runpy.run_path(str(cases))


def _generated(cases: Path, name: str, seed: int, **options: Any) -> Draw:
    return _generators(cases)[name](seed, **options)


def _randomly_censored(cases: Path, seed: int) -> Draw:
    """Half of the patients would be lost within the year, the older ones sooner."""
    frame, truth = _generated(cases, "proportional_hazards", seed)
    lost = np.random.default_rng([seed, 1]).exponential(530 * np.exp(-0.3 * frame["age"].to_numpy()))
    return frame.with_columns(y=pl.min_horizontal("y", lost), event=pl.col("event") & (pl.col("y") < lost)), truth


def _confounded_trial(cases: Path, seed: int) -> Draw:
    """A resample of the International Stroke Trial, thinned so that the drowsy get aspirin three times in four."""

    def deficits(first: int) -> pl.Expr:
        return pl.sum_horizontal(pl.col(f"RDEF{number}") == "Y" for number in range(first, 9, 2))

    trial = pl.read_parquet(_generators(cases)["DATA"] / "ist/patients.parquet").select(
        a="aspirin", y="dead_or_dependent_6m", truth="impaired_consciousness", w=deficits(1), z1=deficits(2)
    )
    rng, trial = np.random.default_rng(seed), trial.drop_nulls()
    trial = trial[rng.integers(len(trial), size=len(trial))]
    return trial.filter(rng.random(len(trial)) < np.where(trial["a"] == trial["truth"], 1, 1 / 3)), ASPIRIN_EFFECT


def _proximal(cases: Path, generate: Callable[[int], Draw], seed: int, **settings: Any) -> pl.DataFrame:
    frame, truth = generate(seed)
    settings = {"w": "w", "z": [name for name in ("z1", "z2") if name in frame], "bootstraps": 0, **settings}
    settings |= {"time": "y", "event": "event", "horizon": 365} if "event" in frame else {"outcome": "y"}
    if "truth" in frame and not settings["bootstraps"]:
        frame, settings["reviewed"] = _generators(cases)["with_review"](frame, 200, seed), "reviewed"
    covariates = [name for name in COVARIATES if name in frame]
    results = proximal_effect(frame, treatment="a", covariates=covariates, seed=seed, **settings)
    return results.estimates.filter(pl.col("estimand") != "hazard_difference").with_columns(truth=truth)


@cache
def _reports(cases: Path, out: Path) -> tuple[Sample, pl.Series, Any]:
    """The reports' terms, their patients and the settings. No draw changes these."""
    _generated(cases, "real_reports", 0)[0].write_parquet(patients := out / "patients.parquet")
    sections = {
        "patients": {"path": str(patients), "covariates": ["age", "cancer_type"]},
        "treatment": {"column": "a"},
        "outcome": {"time": "y", "event": "event"},
        "notes": {"path": str(_generators(cases)["DATA"] / "tcga/notes.parquet"), "all_pre_treatment": True},
        # The primary estimate uses no propensity score, and trying four would treble the time.
        "confounders": {"propensity": "logistic"},
    }
    study = validate(sections, source="the study")
    with open_workspace(out / "reports") as workspace:
        ((task, cohort, (terms,), _),) = pipeline.prepare(study, plan(study), workspace).analysed()
    return terms.add_to(cohort.sample(), cohort), cohort.patients["patient"], task.analysis


def _real_reports(cases: Path, sample: Sample, patients: pl.Series, settings: Any, seed: int) -> pl.DataFrame:
    frame, truth = _generated(cases, "real_reports", seed)
    frame = patients.to_frame("patient_id").join(frame, "patient_id", maintain_order="left")
    reviewed = _generators(cases)["with_review"](frame, 300, seed).select(pl.col("reviewed").cast(pl.Float64))
    sample = replace(sample, treated=frame["a"], outcome=frame["y"], event=frame["event"], reviewed=reviewed)
    estimates = estimate(sample, settings, (), (), seed, in_this_process).estimates
    return estimates.with_columns(truth=pl.when(estimand="hazard_ratio").then(truth).otherwise(0.0))


@dataclass(frozen=True)
class _RealReports:
    """It reads the notes when it is first sent to the workers, so a study without it starts no Ray."""

    cases: Path
    out: Path

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (_real_reports, self.cases, *_reports(self.cases, self.out))

    def __call__(self, seed: int) -> pl.DataFrame:
        return _real_reports(self.cases, *_reports(self.cases, self.out), seed)


def scenarios(cases: Path, out: Path) -> Iterator[Scenario]:
    def named(name: str, **options: Any) -> Callable[[int], Draw]:
        return partial(_generated, cases, name, **options)

    plain = "valid", "curved_age", "accuracy_by_site", "documentation_intensity", "missing_stream"
    hard = "doctor_reads", "shared_author", "undiagnosed", "severity", "real_captions", "grace_period"
    proximal: dict[str, tuple[Callable[[int], Draw], dict[str, Any]]] = {
        **{name: (named(name), {}) for name in (*plain, "proportional_hazards", *hard)},
        "missing_stream_workup": (named("missing_stream", workup=True), {}),
        "hospitals": (named("hospitals"), {"cluster": "hospital"}),
        "proportional_hazards_with_effect": (named("proportional_hazards", ratio=0.7), {}),
        "proportional_hazards_censored": (partial(_randomly_censored, cases), {}),
        "doctor_reads_moved_to_z": (named("doctor_reads"), {"w": "z1", "z": ["w", "z2"]}),
        "stroke_trial": (partial(_confounded_trial, cases), {}),
    }
    for name in ("valid", "missing_stream", "hospitals", "shared_author"):
        generate, settings = proximal[name]
        proximal[f"bootstrap_{name}"] = generate, settings | {"bootstraps": 1000}
    for name, (generate, settings) in proximal.items():
        yield Scenario(name, partial(_proximal, cases, generate, **settings))
    yield Scenario("real_reports", _RealReports(cases, out), DISCOVERY_DRAWS)
