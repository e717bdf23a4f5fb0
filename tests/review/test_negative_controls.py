import numpy as np
import polars as pl
import pytest

from tests.support import diagnostic, primary, proxy_frame, survival_frame
from textpci_dist import find_confounders, proximal_effect
from textpci_dist.stats.calibration import SystematicError


def with_controls(count, bias):
    """A second confounder, which no proxy reads, adds about `bias` to the effect on every outcome."""
    frame, rng = proxy_frame(), np.random.default_rng(5)
    unread = bias * (frame["a"].to_numpy() + rng.normal(size=len(frame)))
    controls = {f"c{k}": frame["u"].to_numpy() + unread + rng.normal(size=len(frame)) for k in range(count)}
    frame = frame.with_columns(y=pl.col("y") + unread, **controls)
    arguments = {"covariates": "age", "negative_controls": list(controls), "bootstraps": 0}
    return proximal_effect(frame, treatment="a", outcome="y", w="w", z=["z", "z2"], **arguments)


@pytest.mark.parametrize(("bias", "finding", "verdict"), [(0, "pass", "unverified"), (0.3, "fail", "fail")])
@pytest.mark.parametrize("count", [2, 12])
def test_controls_can_fail_an_estimate_and_never_pass_it(count, bias, finding, verdict):
    results = with_controls(count, bias)
    assert (diagnostic(results, "negative_controls")["verdict"], primary(results)["verdict"]) == (finding, verdict)
    assert (results.estimates["primary"].sum(), len(results.tables["negative_controls"])) == (1, count)


def test_enough_controls_remove_the_bias_that_they_share():
    results = with_controls(15, 0.14)
    before = results.estimates.filter(method="uncalibrated")["estimate"].item()
    assert before - primary(results)["estimate"] == pytest.approx(0.14, abs=0.05)
    assert primary(results)["ci_low"] < 1.3 < primary(results)["ci_high"]


def test_a_control_with_its_own_follow_up_fails_a_confounded_hazard_ratio():
    frame, rng = survival_frame(3000), np.random.default_rng(1)
    frame = frame.with_columns(t=rng.exponential(np.exp(-1.5 * frame["x0"].to_numpy())), nail=True)
    arguments = {"negative_controls": [{"time": "t", "event": "nail"}], "propensity": "logistic", "repeats": 1}
    for covariates, verdict in ((["age"], "fail"), (["age", "x0", "x1"], "unverified")):
        results = find_confounders(frame, treatment="a", time="days", event="died", covariates=covariates, **arguments)
        assert primary(results)["verdict"] == verdict


def test_calibration_gives_ohdsis_published_figures(reference_data):
    estimates = pl.read_parquet(reference_data / "ohdsi_negative_controls/estimates.parquet")

    def calibration(study):
        own = estimates.filter(study=study).select("log_rr", "se_log_rr", "true_log_rr")
        return SystematicError.fit(*own.drop_nulls().to_numpy().T), own.filter(pl.col("true_log_rr").is_null()).row(0)

    model, (estimate, se, _) = calibration("sccs")
    assert [model.mean, model.sd, model.p_value(estimate, se)] == pytest.approx([0.7922, 0.2834, 0.8389], abs=2e-4)
    model, (estimate, se, _) = calibration("southworthReplication")
    ends = [np.exp(model.effect(estimate, se, side)) for side in (0, -1, 1)]
    assert ends == pytest.approx([0.732, 0.480, 1.113], abs=1e-3)


@pytest.mark.parametrize("common", [False, True])
@pytest.mark.parametrize("labelled", ["u", "hidden"])
@pytest.mark.parametrize("charts", [20, 200])
def test_a_review_never_lifts_the_failure_of_a_control(common, labelled, charts):
    """Not where the control is too rare for the review to correct, and not where the labels explain its bias."""
    frame, rng = proxy_frame(8000), np.random.default_rng(2)
    hidden = frame["a"].to_numpy() + rng.normal(size=8000)
    frame = frame.with_columns(hidden=hidden, nail=rng.random(8000) < 1 / (1 + np.exp(4.7 - 3 * common - hidden)))
    frame = frame.with_columns(label=pl.when(pl.int_range(8000) < charts).then(labelled))
    arguments = {"outcome": "y", "w": "w", "z": ["z", "z2"], "covariates": "age", "negative_controls": ["nail"]}
    for reviewed in (None, "label"):
        results = proximal_effect(frame, treatment="a", **arguments, reviewed=reviewed, bootstraps=0)
        assert (diagnostic(results, "negative_controls")["verdict"], primary(results)["verdict"]) == ("fail", "fail")


def test_controls_with_no_estimate_withhold_a_pass():
    row = pl.int_range(4000)
    frame = proxy_frame().with_columns(label=pl.when(row < 200).then("u"), nail=row % 800 == 0)
    arguments = {"outcome": "y", "w": "w", "z": ["z", "z2"], "covariates": "age", "reviewed": "label", "bootstraps": 0}
    verdicts = [
        primary(proximal_effect(frame, treatment="a", **arguments, negative_controls=own)) for own in ([], ["nail"])
    ]
    assert [row["verdict"] for row in verdicts] == ["pass", "unverified"]


def test_calibration_is_wider_for_the_error_in_the_fitted_bias():
    ses = np.full(10, 0.2)
    known = SystematicError(mean=0.1, sd=0)
    fitted = known.allowing_for_the_fit(ses)
    assert known.effect(1, 0.05, 1) == pytest.approx(0.9 + 1.959964 * 0.05)
    assert fitted.effect(1, 0.05, 1) == pytest.approx(0.9 + 2.262157 * np.sqrt(0.05**2 + 0.2**2 / 10))
