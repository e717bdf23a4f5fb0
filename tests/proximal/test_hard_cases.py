"""Studies that break the simplest assumptions. Each is large enough for one draw to tell right from wrong."""

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

from tests.support import diagnostic, primary, proxy_frame
from textpci_dist import proximal_effect
from textpci_dist.report import answer

N, EFFECT = 40_000, 0.3
AGE, U_DRAW, OTHER = np.random.default_rng(0).normal(size=(3, N))
U, SITE = U_DRAW + 0.3 * AGE > 0.5, np.arange(N) % 2 == 0


def chance(seed, probability):
    return np.random.default_rng([1, seed]).random(N) < probability


def kept(name, probability):
    return pl.when(pl.Series(chance(4, probability))).then(name)


def study(sensitivity=0.7, reads_w=0.0, on_a=0.0, on_y=0.0):
    w, z1, z2 = (chance(seed, np.where(U, sensitivity, 0.05)) for seed in range(3))
    a = chance(3, expit(-0.9 + 1.5 * U + 0.4 * AGE + reads_w * w + on_a))
    y = EFFECT * a + U + 0.4 * AGE + on_y + np.random.default_rng(2).normal(size=N)
    return pl.DataFrame({"a": a, "y": y, "age": AGE, "site": SITE, "w": w, "z1": z1, "z2": z2})


def analyse(frame, **arguments):
    defaults = {"outcome": "y", "w": "w", "z": ["z1", "z2"], "covariates": ["age", "site"], "bootstraps": 0}
    return proximal_effect(frame, treatment="a", **defaults | arguments)


def is_right(results, truth=EFFECT):
    row = primary(results)
    return abs(row["estimate"] - truth) < 3 * row["se"] and row["verdict"] == "unverified"


def test_accuracy_that_varies_by_site():
    frame = study(np.where(SITE, 0.9, 0.3))
    results = analyse(frame)
    assert (is_right(results), is_right(analyse(frame, varying_accuracy=False))) == (True, False)
    assert "site" in diagnostic(results, "varying_accuracy")["message"]


def test_a_stream_that_the_doctor_read_fails_until_it_is_moved_to_z():
    frame = study(reads_w=1.0)
    results = analyse(frame)
    assert (diagnostic(results, "w_and_treatment")["verdict"], primary(results)["verdict"]) == ("fail", "fail")
    assert is_right(analyse(frame, w="z1", z=["w", "z2"]))


def test_patients_who_lack_a_z_stay_though_having_it_is_a_collider():
    frame = study(on_y=0.6 * OTHER)
    frame = frame.with_columns(kept("z2", expit(-1.7 + 2.2 * U + 1.5 * frame["a"].to_numpy() + OTHER)))
    results = analyse(frame)
    assert (is_right(results), primary(results)["n"]) == (True, N)
    assert not is_right(analyse(frame, missing_proxies="exclude"))


def test_patients_who_lack_w_are_weighted_back_and_shown():
    frame = study().with_columns(y=pl.col("y") + pl.col("a") * (pl.col("site") - 0.5))
    frame = frame.with_columns(kept("w", np.where(SITE, 0.9, 0.3)))
    results = analyse(frame)
    assert (is_right(results), is_right(analyse(frame, missing_proxies="exclude"))) == (True, False)
    assert results.tables["left"].select("stayed", "left").row(0) == (
        f"{frame['w'].count():,}",
        f"{frame['w'].null_count():,}",
    )


def test_where_having_w_goes_with_the_confounder_the_answer_names_its_population():
    results = analyse(study().with_columns(kept("w", np.where(U, 0.9, 0.4))))
    assert "patients who have w1 (w)" in answer.summary(results)


@pytest.mark.parametrize("rate_of_loss", [1e-9, 1.0])
def test_survival_gives_the_risk_difference_at_the_horizon_under_censoring(rate_of_loss):
    frame, rng, rate = study(), np.random.default_rng(3), 0.3 * np.exp(1.2 * U + 0.7 * AGE)
    death = (rng.exponential(size=N) / (rate * 0.6 ** frame["a"].to_numpy())) ** 2
    lost = rng.exponential(np.exp(-0.4 * AGE) / rate_of_loss)
    frame = frame.with_columns(y=np.minimum(death, lost), event=death < lost)
    results = analyse(frame, outcome=None, time="y", event="event", horizon=1)
    assert primary(results)["estimand"] == "risk_difference"
    assert is_right(results, np.mean(np.exp(-rate) - np.exp(-0.6 * rate)))
    assert results.estimates.filter(method="bridge", estimand="hazard_difference")["estimate"].item() < 0


def test_a_horizon_that_nobody_reaches_fails():
    frame = study().head(4000).with_columns(y=pl.col("y").abs() + 0.1, event=pl.col("site"))
    results = analyse(frame, outcome=None, time="y", event="event", covariates="age", horizon=50)
    assert (diagnostic(results, "horizon")["verdict"], primary(results)["verdict"]) == ("fail", "fail")


def test_clusters_enter_the_errors_and_the_bootstrap():
    hospital, (taste, level) = np.arange(N) % 41, np.random.default_rng(4).normal(size=(2, 41))
    frame = study(on_a=taste[hospital], on_y=level[hospital]).with_columns(hospital=hospital).head(8000)
    results = analyse(frame, cluster="hospital", bootstraps=400, interval="pooled")
    expected = smf.ols("y ~ a + age + site", frame.cast(pl.Float64).to_pandas()).fit(
        cov_type="cluster", cov_kwds={"groups": hospital[:8000]}
    )
    assert results.estimates.filter(method="backdoor")["se"].item() == pytest.approx(expected.bse["a"], rel=1e-3)
    row = primary(results)
    assert row["se"] > 2 * primary(analyse(frame))["se"]
    assert (row["ci_high"] - row["ci_low"]) / 4 == pytest.approx(row["se"], rel=0.15)
    assert primary(analyse(frame.with_columns(pl.col("hospital") % 3), cluster="hospital"))["verdict"] == "fail"


def test_the_interval_spans_that_of_each_z_alone():
    frame = study().head(4000)
    whole, alone = primary(analyse(frame)), [primary(analyse(frame, z=z)) for z in ("z1", "z2")]
    assert whole["ci_low"] <= min(row["ci_low"] for row in alone) + 1e-9
    assert whole["ci_high"] >= max(row["ci_high"] for row in alone) - 1e-9


def test_scores_that_never_reach_a_half_still_give_the_heuristic_a_value():
    frame = study().head(4000)
    shy = frame.with_columns(w=0.02 + 0.2 * pl.col("w") + 0.001 * pl.col("age").abs())
    assert diagnostic(analyse(shy), "odds_ratio")["value"] == pytest.approx(
        diagnostic(analyse(frame), "odds_ratio")["value"]
    )


@pytest.mark.parametrize(("treated", "finding"), [(1, "fail"), (4, "fail"), (6, "pass"), (12, "pass")])
def test_each_arm_needs_clusters_of_its_own(treated, finding):
    frame = (
        proxy_frame(2400).with_columns(hospital=pl.int_range(2400) % 24).with_columns(a=pl.col("hospital") < treated)
    )
    results = proximal_effect(frame, treatment="a", outcome="y", w="w", z=["z", "z2"], cluster="hospital", bootstraps=0)
    assert (diagnostic(results, "clusters")["value"], diagnostic(results, "clusters")["verdict"]) == (treated, finding)
    assert (set(results.estimates["verdict"]) == {"fail"}) == (finding == "fail")
    if treated == 6:
        # Welch's degrees of freedom for arms of 6 and 18 are 8.6.
        row = results.estimates.filter(method="backdoor").row(0, named=True)
        assert (row["ci_high"] - row["estimate"]) / row["se"] == pytest.approx(2.278, abs=0.002)
