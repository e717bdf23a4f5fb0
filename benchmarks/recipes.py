"""Each paper's own recipe beside ours, in simulations that obey the assumptions of both."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from hard_cases import Scenario
from simulations import DiscoveryScenario, ProximalScenario
from sklearn.linear_model import LinearRegression, LogisticRegression

from textpci_dist import find_confounders, proximal_effect

DRAWS = 100
# One set of folds, and matching with no caliper.
_ZENG = {"repeats": 1, "intersection_lambda": "lambda.1se", "caliper": 1e9}


def _chen(frame: pl.DataFrame) -> float:
    """A logistic first stage on half the rows, with class weights where W is lopsided."""
    frame = frame.cast(pl.Float64)
    first, second = frame[: len(frame) // 2], frame[len(frame) // 2 :]
    weights = None if 0.2 <= first["w"].to_numpy().mean() <= 0.8 else "balanced"
    model = LogisticRegression(C=np.inf, class_weight=weights, solver="newton-cholesky")
    model.fit(first["a", "z1", "age"].to_numpy(), first["w"].to_numpy())
    fitted = model.predict_proba(second["a", "z1", "age"].to_numpy())[:, 1]
    return (
        LinearRegression().fit(np.column_stack([second["a"], fitted, second["age"]]), second["y"].to_numpy()).coef_[0]
    )


def _proximal(scenario: ProximalScenario, seed: int) -> pl.DataFrame:
    frame = scenario.draw(np.random.default_rng(seed))
    ours = proximal_effect(frame, treatment="a", outcome="y", w="w", z=["z1", "z2"], covariates="age", bootstraps=0)
    theirs = pl.DataFrame(
        {"method": "paper", "adjustment": "", "estimand": "mean_difference", "estimate": _chen(frame)}
    )
    return pl.concat([ours.estimates, theirs], how="diagonal").with_columns(truth=scenario.truth)


def _discovery(scenario: DiscoveryScenario, seed: int) -> pl.DataFrame:
    frame = scenario.draw(np.random.default_rng(seed))
    columns = {"covariates": "age", "candidates": frame.select("^x.*$").columns}
    analyse = partial(find_confounders, frame, treatment="a", time="y", event="event", **columns, propensity="logistic")
    theirs = analyse(**_ZENG).estimates.filter(adjustment="struct+intersect")
    rows = [analyse().estimates.filter("primary"), theirs.with_columns(method="paper " + pl.col("method"))]
    return pl.concat(rows).with_columns(truth=scenario.truth)


def scenarios() -> Iterator[Scenario]:
    proximal = {
        "accurate": ProximalScenario(n=4000),
        "rare": ProximalScenario("rare"),
        "lopsided": ProximalScenario("lopsided", n=4000),
        "varying_effect": ProximalScenario(shape="varying effect", n=4000),
        "curved": ProximalScenario(shape="curved in age", n=4000),
    }
    for name, scenario in proximal.items():
        yield Scenario(f"recipe_{name}", partial(_proximal, scenario), DRAWS)
    for events in (90, 450):
        yield Scenario(f"recipe_{events}_events", partial(_discovery, DiscoveryScenario(events)), DRAWS)
