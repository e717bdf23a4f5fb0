from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest

from tests.support import proximal_design, proxy_frame
from textpci_dist.analyses.proximal.bootstrap import Refit, plan_refits
from textpci_dist.analyses.proximal.fit import ProximalFit
from textpci_dist.analyses.proximal.settings import EstimatorSettings
from textpci_dist.analyses.proximal.terms import ProxyTerms
from textpci_dist.stats.influence import Clusters
from textpci_dist.stats.resampling import draw_counts


def fit_of(frame):
    frame = frame.with_columns(y=pl.col("y") + pl.col("a") * (2 * pl.col("age") + pl.col("u")) + pl.col("age") ** 2)
    design = proximal_design(frame, ["w"], ["z", "z2"], ["age"])
    return ProximalFit.of(design, EstimatorSettings(), 0, ProxyTerms.of(design, varying_accuracy=False))


def refit_in_full(fit):
    equations = fit.regressions.equations
    return Refit(equations, fit.regressions.models, partial(equations.outcome.grams, equations.v))


@pytest.mark.parametrize("rates", [((0.8, 0.1),) * 3, ((0.55, 0.35),) * 3], ids=["strong", "weak"])
def test_holding_the_covariates_fixed_in_a_large_cohort_leaves_the_draws_alone(rates):
    fit = fit_of(proxy_frame(6000, rates=rates))
    counts = draw_counts(6000, 0, range(10_000))
    exact = refit_in_full(fit)(counts)
    others, bridge = (refit(counts) for refit in plan_refits(fit))
    assert others["two_stage"] == pytest.approx(exact["two_stage"], abs=1e-4 * exact["two_stage"].std())
    interval = np.quantile(exact["bridge"], [0.025, 0.975])
    assert np.quantile(bridge["bridge"], [0.025, 0.975]) == pytest.approx(interval, abs=0.015 * np.ptp(interval))
    assert np.median(np.abs(bridge["bridge"] - exact["bridge"])) < 0.01 * np.ptp(interval)


def test_a_small_cohort_a_small_arm_or_a_skewed_covariate_refits_everything():
    large = proxy_frame(6000)
    skewed = large.with_columns(age=(2 * pl.col("age")).exp())
    for frame in (proxy_frame(300), skewed, pl.concat([large.filter(a=0), large.filter(a=1).head(60)])):
        (refit,) = plan_refits(fit_of(frame))
        assert "bridge" in refit.models


def test_holding_hundreds_of_terms_gives_the_spread_of_the_jackknife():
    frame, names = proxy_frame(1500), [f"x{number}" for number in range(22)]
    frame = frame.hstack(pl.DataFrame(np.random.default_rng(0).normal(size=(1500, 22)), names))
    design = proximal_design(frame, ["w"], ["z", "z2"], names)
    fit = ProximalFit.of(design, EstimatorSettings(), 0, ProxyTerms.of(design, varying_accuracy=False))
    left_out = 1 - np.eye(1500, dtype=np.uint8)[::10]
    exact = refit_in_full(fit)(left_out)["bridge"]
    _, bridge = plan_refits(fit)
    assert bridge(left_out)["bridge"] == pytest.approx(exact, abs=0.15 * exact.std())
    assert bridge(left_out)["bridge"].std() == pytest.approx(exact.std(), rel=0.02)


def test_adding_up_clusters_gives_the_draws_of_their_rows():
    fit, clusters = fit_of(proxy_frame(600)), Clusters(np.arange(600) * 7 % 40)
    (refit,) = plan_refits(replace(fit, regressions=replace(fit.regressions, clusters=clusters)))
    counts = draw_counts(600, 0, range(20), clusters)
    for method, draws in refit_in_full(fit)(counts).items():
        assert refit(counts)[method] == pytest.approx(draws, rel=1e-8)
