"""Published numbers, and coverage by simulation."""

import json

import numpy as np
import polars as pl
import pytest

from tests.support import diagnostic, primary, proximal_design, proxy_frame
from textpci_dist import proximal_effect
from textpci_dist.analyses.proximal.regressions import Regressions
from textpci_dist.analyses.proximal.terms import ProxyTerms


def two_stage(results):
    return results.estimates.filter(method="two_stage").row(0, named=True)


@pytest.mark.parametrize(
    ("name", "effect", "se", "odds", "verdict"),
    [
        ("p1m", 1.2910, 0.0322, (1.391, 1.31, 1.48), "unverified"),
        ("p1m_same", 1.4461, 0.0167, None, "fail"),
        ("p2m", 1.3458, 0.0265, (1.877, 1.73, 2.04), "fail"),
        ("p2m_same", 1.4356, 0.0176, (8.232, 7.51, 9.02), "fail"),
    ],
)
def test_the_posters_tables(reference_data, name, effect, se, odds, verdict):
    frame = pl.read_parquet(reference_data / "poster" / f"{name}.parquet")
    results = proximal_effect(frame, treatment="A", outcome="Y", w=["W"], z=["Z"], covariates=["C"], bootstraps=0)
    assert primary(results)["verdict"] == verdict
    row, ratio = two_stage(results), diagnostic(results, "odds_ratio")
    assert (round(row["estimate"], 4), round(row["se"], 4), row["verdict"]) == (effect, se, verdict)
    if odds:
        assert (round(ratio["value"], 3), round(ratio["low"], 2), round(ratio["high"], 2)) == odds
    else:
        assert ratio["value"] == np.inf


def test_right_heart_catheterisation(reference_data):
    names = json.loads((reference_data / "rhc" / "reference.json").read_text())
    frame = pl.read_parquet(reference_data / "rhc" / "analysis.parquet")
    results = proximal_effect(
        frame, treatment="rhc", outcome="t3d30", w=names["W"], z=names["Z"], covariates=names["X67"], bootstraps=0
    )
    assert (round(two_stage(results)["estimate"], 4), round(two_stage(results)["se"], 4)) == (-1.7984, 0.4355)


def test_additive_hazards_in_right_heart_catheterisation(reference_data):
    names = json.loads((reference_data / "rhc" / "reference.json").read_text())
    published = names["specs"]["li_pci2s_additive_hazards"]["published"]
    frame = pl.read_parquet(reference_data / "rhc" / "analysis.parquet").with_columns(
        years=pl.col("followup_days") / 365.25
    )
    frame = frame.with_columns(pl.col(name).alias(f"{name}_too") for name in names["W"] + names["Z"])

    def estimates(covariates):
        arguments = {"w": names["W"], "z": names["Z"], "bootstraps": 0, "estimator": "two_stage"}
        table = proximal_effect(
            frame, treatment="rhc", time="years", event="death", covariates=covariates, **arguments
        ).estimates.filter(estimand="hazard_difference")
        return dict(table.select("method", "estimate").rows())

    found, with_proxies = (
        estimates(names["X67"]),
        estimates(names["X67"] + [f"{name}_too" for name in names["W"] + names["Z"]]),
    )
    expected = [published[key][0] for key in ("unadjusted", "adjusted_X", "adjusted_XZW")]
    assert [found["naive"], found["backdoor"], with_proxies["backdoor"]] == pytest.approx(expected, abs=1e-6)

    # The published figure comes from regressing W within each arm, and putting the fitted W in an ordinary model.
    q, a = frame.select(pl.lit(1.0), *names["Z"], *names["X67"]).to_numpy(), frame[["rhc"]].to_numpy()
    q = np.hstack([q, a * q])
    fitted = pl.DataFrame(q @ np.linalg.lstsq(q, frame.select(names["W"]).to_numpy(), rcond=None)[0])
    frame = frame.hstack(fitted)
    assert estimates(names["X67"] + fitted.columns)["backdoor"] == pytest.approx(published["proximal"][0], abs=1e-6)
    assert published["proximal"][1] < found["two_stage"] == pytest.approx(0.1266, abs=1e-4)


def test_rare_proxies_are_unbiased_and_covered():
    def fitted(seed):
        frame = proxy_frame(15_000, seed, rates=((0.17, 0.01), (0.48, 0.04)))
        design = proximal_design(frame, ["w"], ["z"], ["age"])
        return Regressions.of(design, identified=True, bridge=ProxyTerms.of(design, varying_accuracy=False))

    draws = [
        [regressions.effect(regressions.models[method]).coefficient for method in ("bridge", "two_stage")]
        for regressions in map(fitted, range(400))
    ]
    for effects in zip(*draws, strict=True):
        assert abs(np.mean([effect.value for effect in effects]) - 1.3) < 0.02
        assert 0.93 <= np.mean([effect.interval[0] < 1.3 < effect.interval[1] for effect in effects]) <= 0.97
