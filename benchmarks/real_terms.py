"""Discovery on the terms of real pathology reports, with a simulated arm that has no effect."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from textpci_dist import find_confounders, pipeline
from textpci_dist.results import Results
from textpci_dist.study.loading import validate
from textpci_dist.study.plan import plan
from textpci_dist.workspace import open_workspace

LUNG_AND_BOWEL = ("LUAD", "LUSC", "COAD", "READ")
CONFOUNDERS = 8
TERM = "term "


@cache
def patients_with_terms(data: Path, out: Path, cancers: tuple[str, ...]) -> pl.DataFrame:
    """The patients of these cancers with their registry values, and a column for each of their reports' terms."""
    if not (file := out / f"terms_{'_'.join(cancers)}.parquet").exists():
        rule = f"cancer_type IN ({', '.join(map(repr, cancers))})"
        sections = {
            "patients": {"path": str(data / "tcga/patients.parquet"), "covariates": ["age"], "include": [rule]},
            "treatment": {"column": "sex", "treated": "male", "control": "female"},
            "outcome": {"time": "os_days", "event": "os_event"},
            "notes": {"path": str(data / "tcga/notes.parquet"), "all_pre_treatment": True},
            "confounders": {},
        }
        study = validate(sections, source="the study")
        with open_workspace(out / "reports", progress=False) as workspace:
            ((_, cohort, (measured,), _),) = pipeline.prepare(study, plan(study), workspace).analysed()
            terms = measured.add_to(cohort.sample(), cohort).terms
        columns = pl.DataFrame(terms.x.toarray(), [f"{TERM}{place}" for place in range(len(terms.names))])
        parsed = cohort.patients.select(patient_id="patient", y="time", event="event").hstack(
            cohort.values("covariates")
        )
        parsed.hstack(columns).sort("patient_id").write_parquet(file)
    return pl.read_parquet(file)


def discovered(frame: pl.DataFrame, seed: int, **settings: Any) -> Results:
    terms = [name for name in frame.columns if name.startswith(TERM)]
    settings = {"covariates": "age", "candidates": terms, "seed": seed, **settings}
    return find_confounders(frame, treatment="a", time="y", event="event", **settings)


def discover(frame: pl.DataFrame, seed: int, **settings: Any) -> pl.DataFrame:
    estimates = discovered(frame, seed, **settings).estimates
    effects = estimates.filter(pl.col("estimand").is_in(["hazard_ratio", "risk_difference"]))
    return effects.with_columns(truth=(pl.col("estimand") == "hazard_ratio").cast(pl.Float64))


def _standardised(x: np.ndarray) -> np.ndarray:
    return (x - x.mean(axis=0)) / x.std(axis=0).clip(1e-12)


def _draw(everyone: pl.DataFrame, n: int, real_deaths: bool, seed: int) -> pl.DataFrame:
    """The arm follows age and eight common terms: the best predictors of real deaths, or causes of simulated ones."""
    rng = np.random.default_rng(seed)
    x = everyone.select(f"^{TERM}.*$").to_numpy()
    x, age = _standardised(x[:, (x != 0).mean(axis=0) > 0.1]), _standardised(everyone["age"].to_numpy())
    # Each patient's deaths less those expected by their follow-up.
    excess = everyone.select(pl.col("event") - pl.col("y") * pl.sum("event") / pl.sum("y")).to_series().to_numpy()
    chosen = (
        np.argsort(-np.abs(excess @ x))[:CONFOUNDERS] if real_deaths else rng.choice(x.shape[1], CONFOUNDERS, False)
    )
    index = _standardised(x[:, chosen] @ np.sign(excess @ x[:, chosen]))
    frame = everyone.with_columns(a=rng.random(len(x)) < expit(-0.3 + 0.3 * age + 0.9 * index))
    if not real_deaths:
        death, followed = rng.exponential(np.exp(-0.4 * age - 0.6 * index)), rng.uniform(0.2, 1, len(x))
        followed *= np.quantile(death / followed, 0.3)
        frame = frame.with_columns(y=np.minimum(death, followed), event=death < followed)
    return discover(frame[rng.permutation(len(frame))[:n]], seed)


def draws(data: Path, out: Path) -> Iterator[tuple[str, Any]]:
    for n, cancers in ((400, ("LGG",)), (1000, LUNG_AND_BOWEL)):
        for deaths in ("real", "simulated"):
            yield f"real_terms_{n}_{deaths}_deaths", partial(_drawn, data, out, cancers, n, deaths == "real")


def _drawn(data: Path, out: Path, cancers: tuple[str, ...], n: int, real_deaths: bool, seed: int) -> pl.DataFrame:
    return _draw(patients_with_terms(data, out, cancers), n, real_deaths, seed)
