"""Discovery's answer: one set of overlap weights, on every scale."""

import numpy as np
import polars as pl
import pytest

from tests.support import diagnostic, primary, survival_frame
from textpci_dist import find_confounders
from textpci_dist.analyses.confounders.design import DiscoveryDesign
from textpci_dist.analyses.confounders.overlap import OverlapEstimator
from textpci_dist.sample import Sample
from textpci_dist.stats.censoring import default_horizon

FRAME = survival_frame()


def analyse(frame=FRAME, **arguments):
    defaults = {"time": "days", "event": "died", "covariates": "age", "candidates": ["x0", "x1"], "repeats": 1}
    return find_confounders(frame, treatment="a", **defaults | arguments)


def test_each_quantity_has_one_answer():
    results = analyse()
    rows = results.estimates.filter(method="overlap", adjustment="struct+union")
    value = dict(rows.select("estimand", "estimate").rows())
    end = results.tables["curves"].filter(adjustment="struct+union").row(-1, named=True)
    means = results.tables["rmst"].filter(adjustment="struct+union").row(0, named=True)
    assert [value["risk_treated"], value["risk_control"]] == pytest.approx([1 - end["treated"], 1 - end["control"]])
    assert value["risk_difference"] == pytest.approx(value["risk_treated"] - value["risk_control"])
    assert value["risk_ratio"] == pytest.approx(value["risk_treated"] / value["risk_control"])
    assert rows.filter(estimand="rmst_difference").select("estimate", "ci_low", "verdict").row(0) == (
        means["difference"],
        means["ci_low"],
        means["verdict"],
    )
    assert "could have had either treatment" in diagnostic(results, "population")["message"]


@pytest.mark.parametrize("competes", [False, True])
def test_each_patients_influence_is_what_a_little_more_of_them_would_change(competes):
    frame, nothing = FRAME.head(300).with_columns(pl.col("days") + pl.int_range(300) / 1000), pl.DataFrame(height=300)
    competing = (pl.int_range(300, eager=True) % 3 == 0) & competes
    sample = Sample(
        frame["a"], frame["days"], frame["died"], frame["age", "x0"], nothing, nothing, nothing, competing=competing
    )
    design = DiscoveryDesign.of(sample, (), 5, 0)
    estimator, rows, step = OverlapEstimator(design, design.structured, 500), np.arange(300), 1e-4
    effects = estimator.fit(rows, np.ones(300), None)
    for patient in range(0, 300, 30):
        moved = estimator.fit(rows, 1 + step * (rows == patient), None)
        for name, effect in effects.items():
            slope = (moved[name].value - effect.value) / step
            assert slope == pytest.approx(effect.influence[patient], rel=1e-3, abs=1e-7), name


def test_with_no_event_in_one_arm_a_yes_or_no_fails_as_a_time_does():
    frame = FRAME.with_columns(died=pl.col("died") & ~pl.col("a"), days=1)
    as_time, as_flag = analyse(frame), analyse(frame, time=None, event=None, outcome="died")
    row = as_time.estimates.filter(estimand="risk_difference").row(0, named=True)
    assert (row["estimate"], row["verdict"]) == (pytest.approx(primary(as_flag)["estimate"]), "fail")
    assert primary(as_flag)["verdict"] == "fail"


def test_the_default_horizon_is_one_that_half_of_each_arm_reaches():
    time, treated = np.tile(np.arange(1.0, 1001), 2) * np.repeat([1.234, 3], 1000), np.repeat([True, False], 1000)
    assert default_horizon(time, np.zeros(2000, dtype=bool), treated) == 610
    # Where nobody is censored, a tenth is still at risk; and the end of a fixed follow-up is not rounded.
    assert default_horizon(time, np.ones(2000, dtype=bool), treated) == 1100
    assert default_horizon(time.clip(max=365), time < 365, treated) == 365


def test_a_candidate_may_be_called_weight():
    assert primary(analyse(FRAME.rename({"x0": "weight"}), candidates=["weight", "x1"]))["estimate"] == pytest.approx(
        primary(analyse())["estimate"]
    )
