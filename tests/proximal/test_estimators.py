import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import chi2

from benchmarks.simulations import ProximalScenario
from tests.support import diagnostic, primary
from textpci_dist import InputError, proximal_effect


def draw(*settings, n=40_000, seed=0):
    return ProximalScenario(*settings, n=n).draw(np.random.default_rng(seed))


def analyse(frame, **arguments):
    outcome = {"time": "y", "event": "event"} if "event" in frame else {"outcome": "y"}
    defaults = {"treatment": "a", "w": ["w"], "z": ["z1", "z2"], "covariates": ["age"], "bootstraps": 0}
    return proximal_effect(frame, **defaults | outcome | arguments)


def covers(row, truth, standard_errors=3):
    return abs(row["estimate"] - truth) < standard_errors * row["se"]


def method(results, name):
    return results.estimates.filter(method=name).row(0, named=True)


def test_the_bridge_is_two_stage_least_squares_in_each_arm_averaged_over_everyone():
    frame = (
        draw("accurate", "continuous", "varying effect", n=3000).with_columns(age=pl.col("age") > 0).cast(pl.Float64)
    )
    x, q = (frame.select(pl.lit(1.0), "age", *proxies).to_numpy() for proxies in (["w"], ["z1", "z2"]))
    means = []
    for arm in (frame["a"].to_numpy() == 1, frame["a"].to_numpy() == 0):
        fitted = q[arm] @ np.linalg.lstsq(q[arm], x[arm], rcond=None)[0]
        means.append(x.mean(axis=0) @ np.linalg.lstsq(fitted, frame["y"].to_numpy()[arm], rcond=None)[0])
    assert primary(analyse(frame))["estimate"] == pytest.approx(means[0] - means[1])


@pytest.mark.parametrize("shape", ["varying effect", "curved in age"])
@pytest.mark.parametrize(
    "arguments", [{}, {"estimator": "doubly_robust"}, {"estimator": "doubly_robust", "learner": "boosting"}]
)
def test_flexible_estimators_hold_where_the_linear_one_does_not(shape, arguments):
    frame = draw("accurate", "continuous", shape, n=20_000)
    if shape == "varying effect":
        # The treatment hardly varies among those who have u, whom the linear estimator then underweights.
        a = pl.Series(np.random.default_rng(1).random(len(frame)) < np.where(frame["u"], 0.92, 0.5))
        frame = frame.with_columns(a=a, y=pl.col("y") + (a.cast(float) - pl.col("a")) * (1.0 + pl.col("u")))
        frame = frame.with_columns(y=pl.col("y") + 2 * pl.col("a") * (pl.col("u") - 0.3))
    results = analyse(frame, **arguments)
    assert covers(primary(results), 1.3)
    assert not covers(method(results, "two_stage"), 1.3)


@pytest.mark.parametrize(
    ("outcome", "estimand", "estimator"),
    [
        ("binary", "risk_difference", "doubly_robust"),
        ("survival", "hazard_difference", "bridge"),
        ("continuous", "mean_difference", "bridge"),
    ],
)
def test_each_outcome_with_a_bootstrap_that_agrees_with_the_standard_error(outcome, estimand, estimator):
    scenario = ProximalScenario("accurate", outcome, "varying effect", 4000)
    settings = {"estimator": estimator, "interval": "pooled"} | (
        {"survival": estimand} if outcome == "survival" else {}
    )
    row = primary(analyse(scenario.draw(np.random.default_rng(0)), bootstraps=600, **settings))
    assert (row["estimand"], covers(row, scenario.truth)) == (estimand, True)
    assert (row["ci_high"] - row["ci_low"]) / 3.92 == pytest.approx(row["se"], rel=0.1)


def test_a_confounder_with_three_categories():
    rng, n = np.random.default_rng(0), 30_000
    u = rng.integers(3, size=n)
    readings = {
        name: np.array(["a", "b", "c"])[np.where(rng.random(n) < 0.7, u, rng.integers(3, size=n))]
        for name in ("w", "z1", "z2")
    }
    a = rng.random(n) < expit(np.array([-1, 1, 0])[u])
    frame = pl.DataFrame({"a": a, "y": 1.3 * a + np.array([0, 1, 3])[u] + rng.normal(size=n), **readings})
    results = analyse(frame, covariates=[])
    assert (covers(primary(results), 1.3), primary(results)["verdict"]) == (True, "unverified")
    assert not covers(
        method(analyse(frame.with_columns(pl.col("w", "z1", "z2") == "b"), covariates=[]), "two_stage"), 1.3
    )
    with pytest.raises(InputError, match="W has 2 column"):
        analyse(frame.with_columns(pl.col("z1") == "b"), z=["z1"], covariates=[])


def test_an_arm_with_too_little_signal_fails_the_bridge_but_not_the_pooled_estimate():
    frame = draw(n=5000)
    results = analyse(pl.concat([frame.filter(~pl.col("a")), frame.filter("a").head(15)]))
    assert (primary(results)["estimate"], primary(results)["verdict"]) == (None, "fail")
    assert 'estimator = "two_stage"' in diagnostic(results, "arm_strength")["message"]
    assert method(results, "two_stage")["verdict"] == "unverified"


def test_anderson_rubin_equals_a_search_over_effect_and_slope():
    frame = draw("lopsided", n=1500).cast(pl.Float64)
    interval = diagnostic(analyse(frame), "anderson_rubin")
    q = frame.select("a", "z1", "z2", "age", pl.lit(1.0)).to_numpy()
    projector, effects, accepted = np.linalg.pinv(q), np.linspace(0, 2.5, 2501), []
    for gamma in np.linspace(-3, 12, 1501):
        target = (frame["y"] - gamma * frame["w"]).to_numpy()
        beta = projector @ target
        influence = projector[:3] * (target - q @ beta)
        gaps = beta[:3] - np.outer(effects, [1, 0, 0])
        accepted += list(
            effects[np.sum(gaps @ np.linalg.inv(influence @ influence.T) * gaps, axis=1) <= chi2.ppf(0.95, 3)]
        )
    assert [interval["low"], interval["high"]] == pytest.approx([min(accepted), max(accepted)], abs=0.003)


@pytest.mark.parametrize("proxies", ["noise in W", "noise in Z"])
@pytest.mark.parametrize("outcome", ["continuous", "survival"])
def test_a_proxy_of_pure_noise_fails_and_rules_out_no_effect(proxies, outcome):
    results = analyse(draw(proxies, outcome, n=4000))
    interval = diagnostic(results, "anderson_rubin")
    assert (primary(results)["verdict"], interval["low"], interval["high"]) == ("fail", -np.inf, np.inf)


def test_the_sensitivity_curve_recovers_the_truth_at_the_true_dependence():
    # With an effect of 0.1, which some dependence could explain away.
    frame = draw("lopsided", n=400_000).cast(pl.Float64).with_columns(y=pl.col("y") - 1.2 * pl.col("a"))
    frame = frame.with_columns(z1=pl.when(pl.int_range(pl.len()) % 20 == 0).then("w").otherwise("z1"))

    def covariance(*given):
        return frame.select(pl.cov(*(pl.col(name) - pl.col(name).mean().over(given) for name in ("w", "z1")))).item()

    share, results = round(covariance("a", "u") / covariance("a"), 2), analyse(frame, z=["z1"], estimator="two_stage")
    curve = results.tables["sensitivity"]
    assert curve.filter(share=0)["ci_low"].item() == pytest.approx(primary(results)["ci_low"])
    assert primary(results)["ci_low"] > 0.15
    assert curve.filter(share=share).select((pl.col("ci_low") < 0.1) & (pl.col("ci_high") > 0.1)).item()
    tipping = diagnostic(results, "sensitivity")["value"]
    assert curve.filter(share=tipping)["ci_low"].item() <= 0 < curve.filter(pl.col("share") < tipping)["ci_low"].min()


def test_rare_labels_that_never_coincide_are_not_strong():
    place = pl.int_range(pl.len()) % 100
    results = analyse(draw(n=2000).with_columns(w=place == 0, z1=place == 1, z2=place == 2), estimator="two_stage")
    assert (primary(results)["verdict"], diagnostic(results, "anderson_rubin")["high"]) == ("fail", np.inf)


def test_a_useless_spare_proxy_cannot_pass_a_dependent_one():
    results = analyse(draw("noise in Z", n=600).with_columns(z1=pl.col("w") ^ (pl.int_range(pl.len()) % 30 == 0)))
    assert (diagnostic(results, "overidentification")["verdict"], primary(results)["verdict"]) == (
        "not_evaluated",
        "fail",
    )


@pytest.mark.parametrize(("a", "name"), [(pl.col("age") > 0, "overlap"), (pl.int_range(pl.len()) < 2, "sample_size")])
def test_arms_that_cannot_be_compared_fail(a, name):
    results = analyse(draw(n=2000).with_columns(a=a), estimator="two_stage")
    assert (diagnostic(results, name)["verdict"], primary(results)["verdict"]) == ("fail", "fail")


@pytest.mark.parametrize("estimator", ["bridge", "two_stage", "doubly_robust"])
def test_each_arms_risk_and_their_ratio(estimator):
    scenario = ProximalScenario(outcome="binary", n=40_000)
    frame = scenario.draw(np.random.default_rng(0))
    untreated = 0.2 + 0.15 * frame.select((pl.col("u") + (pl.col("age") + 1.7) / 3).mean()).item()
    arguments = {"w": "w", "z": ["z1", "z2"], "covariates": "age", "estimator": estimator, "bootstraps": 0}
    rows = proximal_effect(frame, treatment="a", outcome="y", **arguments).estimates.filter(method=estimator)
    truths = {"risk_control": untreated, "risk_treated": untreated + 0.1, "risk_ratio": 1 + 0.1 / untreated}
    for estimand, truth in truths.items():
        row = rows.filter(estimand=estimand).row(0, named=True)
        assert row["ci_low"] < truth < row["ci_high"] < 1.1 * truth
    difference, treated, control, _ = rows["estimate"]
    assert treated - control == pytest.approx(difference)
