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


def wide_fit(frame):
    names = [f"x{number}" for number in range(22)]
    others = pl.DataFrame(np.random.default_rng(0).normal(size=(len(frame), 22)), names)
    design = proximal_design(frame.hstack(others), ["w"], ["z", "z2"], names)
    return ProximalFit.of(design, EstimatorSettings(), 0, ProxyTerms.of(design, varying_accuracy=False))


@pytest.mark.parametrize("rates", [((0.8, 0.1),) * 3, ((0.55, 0.35),) * 3], ids=["strong", "weak"])
def test_a_narrow_design_refits_every_term_however_large_the_cohort(rates):
    fit, counts = fit_of(proxy_frame(6000, rates=rates)), draw_counts(6000, 0, range(3))
    (refit,) = plan_refits(fit)
    draws, equations = refit(counts), fit.regressions.equations
    for method, model in fit.regressions.models.items():
        for draw, count in zip(draws[method], counts, strict=True):
            v, y = equations.v.repeat(count, axis=0), equations.outcome.y.repeat(count)
            fitted = v[:, model.q] @ np.linalg.lstsq(v[:, model.q], v[:, model.x], rcond=None)[0]
            beta = dict(zip(model.x, np.linalg.lstsq(fitted, y, rcond=None)[0], strict=True))
            average = beta[0] + sum(beta[column] * v[:, base].mean() for column, base in model.modifiers.items())
            assert draw == pytest.approx(average, rel=1e-9)


def test_holding_the_terms_of_the_bridge_leaves_the_other_draws_alone():
    fit, counts = wide_fit(proxy_frame(1500)), draw_counts(1500, 0, range(50))
    others, bridge = plan_refits(fit)
    assert bridge.held
    assert others(counts)["two_stage"] == pytest.approx(refit_in_full(fit)(counts)["two_stage"], rel=1e-9)


def test_a_wide_design_with_a_small_arm_refits_everything():
    large = proxy_frame(6000)
    (refit,) = plan_refits(wide_fit(pl.concat([large.filter(a=0), large.filter(a=1).head(300)])))
    assert "bridge" in refit.models


def test_holding_hundreds_of_terms_gives_the_spread_of_the_jackknife():
    fit = wide_fit(proxy_frame(1500))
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
