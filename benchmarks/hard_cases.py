"""Studies with a known effect that break the methods' assumptions, several of them on real text.

The generators are in a module beside the reference data. Each takes a seed, and returns a frame and the true effect.
The frame has `a`, `y`, the proxies `w`, `z1` and `z2`, and the hidden confounder as `truth`.
"""

import runpy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import real_terms

from textpci_dist import proximal_effect

PROXIMAL_DRAWS, DISCOVERY_DRAWS = 500, 200
COVARIATES = ("age", "sex", "site", "notes_w", "notes_z1", "notes_z2")
CONTROLS = [f"control{number}" for number in range(10)]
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
    covariates = [name for name in COVARIATES if name in frame]
    results = proximal_effect(frame, treatment="a", covariates=covariates, seed=seed, **settings)
    on_one_scale = results.estimates.filter(estimand=results.estimates["estimand"][0])
    return on_one_scale.filter(pl.col("outcome") == pl.first("outcome")).with_columns(truth=truth)


def _real_reports(cases: Path, out: Path, seed: int) -> pl.DataFrame:
    terms = real_terms.patients_with_terms(_generators(cases)["DATA"], out, real_terms.LUNG_AND_BOWEL)
    frame = _generated(cases, "real_reports", seed)[0].join(
        terms.drop("y", "event", "age"), "patient_id", maintain_order="left"
    )
    return real_terms.discover(frame, seed, covariates=["age", "cancer_type"])


def _treated_hospitals(cases: Path, treated: int, seed: int) -> Draw:
    """Of 24 hospitals, each with its own level of the outcome, these few treat everyone and the rest nobody."""
    (frame, effect), rng = _generated(cases, "valid", seed, n=2400), np.random.default_rng([seed, 2])
    hospital = rng.integers(24, size=len(frame))
    y = (
        pl.col("y")
        + effect * (pl.Series(hospital < treated).cast(int) - pl.col("a"))
        + rng.normal(0, 0.3, 24)[hospital]
    )
    return frame.with_columns(y=y, a=hospital < treated, hospital=hospital), effect


def _noisy_controls(cases: Path, seed: int) -> Draw:
    """Ten negative controls that share the outcome's confounder, and have no bias that the proxies leave."""
    (frame, effect), rng = _generated(cases, "valid", seed, n=2000), np.random.default_rng([seed, 3])
    controls = {name: frame["truth"].to_numpy() + rng.normal(0, 2, len(frame)) for name in CONTROLS}
    return frame.with_columns(**controls), effect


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
        **{
            f"treated_hospitals_{count}": (partial(_treated_hospitals, cases, count), {"cluster": "hospital"})
            for count in (1, 2, 4, 6, 12)
        },
        "noisy_controls": (partial(_noisy_controls, cases), {"negative_controls": CONTROLS}),
        "stroke_trial": (partial(_confounded_trial, cases), {}),
    }
    for name in ("valid", "missing_stream", "hospitals", "shared_author"):
        generate, settings = proximal[name]
        proximal[f"bootstrap_{name}"] = generate, settings | {"bootstraps": 1000}
    for name, (generate, settings) in proximal.items():
        yield Scenario(name, partial(_proximal, cases, generate, **settings))
    data = _generators(cases)["DATA"]
    for name, draw in [("real_reports", partial(_real_reports, cases, out)), *real_terms.draws(data, out)]:
        yield Scenario(name, draw, DISCOVERY_DRAWS)
