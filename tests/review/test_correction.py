"""A reviewed sample corrects what the notes all miss, and only then does an estimate pass."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit
from scipy.stats import somersd
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from tests.support import diagnostic, primary, survival_frame
from textpci_dist import InputError, find_confounders, proximal_effect
from textpci_dist.report import answer
from textpci_dist.stats.concordance import concordance

ROW = pl.int_range(pl.len())


def undiagnosed(seed=0, n=4000, reviewed=200):
    """No stream can mention the half of the cases who have no diagnosis. The effect on y is 0.3."""
    rng = np.random.default_rng(seed)
    u, age = rng.random(n) < 0.3, rng.normal(size=n)
    known, a = u & (rng.random(n) < 0.5), rng.random(n) < expit(-0.9 + 1.5 * u + 0.4 * age)
    proxies = {name: rng.random(n) < np.where(known, 0.85, 0.05) for name in ("w", "z1", "z2")}
    death = rng.exponential(np.exp(-1.5 * u - 0.4 * age))
    columns = {"y": 0.3 * a + 2 * u + 0.4 * age + rng.normal(size=n), "days": death.clip(max=1), "died": death < 1}
    frame = pl.DataFrame({"a": a, "age": age, "u": u, **proxies, **columns})
    return frame.with_columns(label=pl.when(reviewed > ROW).then("u"))


FRAME = undiagnosed()


def analyse(frame=FRAME, **arguments):
    defaults = {"outcome": "y", "w": "w", "z": ["z1", "z2"], "covariates": "age", "reviewed": "label", "bootstraps": 0}
    return proximal_effect(frame, treatment="a", **defaults | arguments)


def test_the_corrected_interval_covers_where_the_proxies_never_do():
    draws = pl.concat(analyse(undiagnosed(seed, 2000)).estimates for seed in range(100))
    draws = draws.filter(estimand="mean_difference")
    covers = draws.group_by("method").agg(((pl.col("ci_low") < 0.3) & (pl.col("ci_high") > 0.3)).mean())
    coverage = dict(covers.rows())
    assert (coverage["reviewed"] >= 0.89, coverage["bridge"] < 0.1) == (True, True)
    assert (draws.filter("primary")["verdict"] == "pass").mean() >= 0.9
    assert set(draws.filter(verdict="pass")["method"]) == {"reviewed"}


@pytest.mark.parametrize(
    ("arguments", "truth"),
    [
        ({"estimator": "two_stage"}, 0.3),
        ({"estimator": "doubly_robust"}, 0.3),
        ({"outcome": "died"}, 0),
        ({"outcome": None, "time": "days", "event": "died", "horizon": 1}, 0),
        ({"outcome": None, "time": "days", "event": "died", "survival": "hazard_difference"}, 0),
    ],
)
def test_every_estimator_and_outcome_is_corrected(arguments, truth):
    frame = undiagnosed(n=30_000, reviewed=3000)
    corrected, uncorrected = analyse(frame, **arguments).estimates.head(2).rows(named=True)
    assert (corrected["method"], corrected["primary"], corrected["verdict"]) == ("reviewed", True, "pass")
    assert abs(corrected["estimate"] - truth) < 2.5 * corrected["se"] < abs(uncorrected["estimate"] - truth)


def test_with_everyone_reviewed_it_is_the_estimate_that_adjusts_for_the_label():
    oracle = analyse(covariates=["age", "u"], reviewed=None).estimates.filter(method="backdoor").row(0, named=True)
    twice = {"reviewed": "u", "second_review": {"u": "again"}}
    row = primary(analyse(FRAME.with_columns(again="u"), **twice, estimator="two_stage"))
    assert [row["estimate"], row["se"]] == pytest.approx([oracle["estimate"], oracle["se"]])


@pytest.mark.parametrize("label", [pl.col("x0"), pl.col("x0").replace_strict({0: "mild", 1: "severe"})])
def test_discovery_is_corrected_for_a_confounder_that_no_term_records(label):
    frame = survival_frame(8000).with_columns(label=pl.when(ROW < 1500).then(label))
    arguments = {"covariates": ["age", "x1", "x3"], "reviewed": "label", "propensity": "logistic", "repeats": 1}
    results = find_confounders(frame, treatment="a", time="days", event="died", **arguments)
    assert results.estimates.filter(method="cox", adjustment="struct+union")["ci_low"].item() > 1.1
    rows = results.estimates.filter(method="reviewed").head(3)
    assert rows["verdict"].to_list() == ["pass"] * 3
    for row, truth in zip(rows.rows(named=True), (1, 0, 0), strict=True):
        assert row["ci_low"] < truth < row["ci_high"]


@pytest.mark.parametrize(
    ("chosen", "check"),
    [
        (ROW < 40, "review_size"),
        (ROW < 0, "review_size"),
        ((ROW < 300) & ~pl.col("u"), "review_size"),
        (pl.when("a").then(400).otherwise(100) > ROW, "review_randomness"),
        ((ROW < 500) & (pl.col("y") > 0.5), "review_randomness"),
        ((ROW < 150) | (ROW < 600) & pl.col("w"), "review_randomness"),
    ],
)
def test_a_sample_that_is_too_small_or_picked_cannot_pass(chosen, check):
    results = analyse(FRAME.with_columns(label=pl.when(chosen).then("u")))
    assert (diagnostic(results, check)["verdict"], primary(results)["verdict"]) == ("fail", "fail")


def test_labels_as_people_type_them_and_any_order_of_rows_give_one_result():
    spellings = pl.Series(["No", "n", " no.", "0", "FALSE", "Yes", "y ", "YES!", "1", "true"])
    typed = spellings.gather(FRAME.select(5 * pl.col("u") + ROW % 5).to_series())
    blanks = pl.Series(["", "?", "unsure", None]).gather(np.arange(len(FRAME)) % 4)
    frame = FRAME.with_columns(label=pl.when(ROW < 200).then(typed).otherwise(blanks))
    assert_frame_equal(analyse(frame.sample(fraction=1, shuffle=True, seed=0)).estimates, analyse().estimates)
    with pytest.raises(InputError, match="neither yes nor no"):
        analyse(frame.with_columns(label=pl.when(ROW == 3).then(pl.lit("yse")).otherwise("label")))


def test_each_proxy_is_measured_against_the_labels():
    results, sample = analyse(), FRAME.head(200)
    metrics = {"proxy_auc": roc_auc_score, "proxy_sensitivity": recall_score, "proxy_predictive_value": precision_score}
    for name, metric in metrics.items():
        assert diagnostic(results, name, subject="w1 (w)")["value"] == pytest.approx(metric(sample["u"], sample["w"]))
    assert diagnostic(results, "dependence_given_label")["low"] > 0


def test_concordance_with_a_measured_label_is_somers_d():
    truth, score = np.random.default_rng(0).integers(8, size=(2, 300))
    assert concordance(score + truth, truth) == pytest.approx((1 + somersd(truth, score + truth).statistic) / 2)
    assert concordance(np.arange(10_000.0), np.arange(10_000.0)) == pytest.approx(1)


def test_an_unverified_answer_comes_with_its_band_and_the_command():
    results = analyse(reviewed=None)
    assert "could be anywhere from" in answer.band(results)
    assert "`textpci review 'my study.toml' --out out --patients 200`" in answer.way_to_verify(
        results, "my study.toml", "out"
    )
    assert "were never written down" in answer.band(analyse())
    assert answer.way_to_verify(analyse()) == ""
