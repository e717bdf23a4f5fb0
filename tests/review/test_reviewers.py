"""Reviewers who err, doubt or answer the wrong question, and charts that were drawn with unequal chances."""

import tracemalloc
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import cohen_kappa_score, recall_score, roc_auc_score

from tests.review.test_correction import FRAME, ROW, analyse, undiagnosed
from tests.support import diagnostic, primary, survival_frame
from textpci_dist import InputError, find_confounders
from textpci_dist.review.coding import Label, Review
from textpci_dist.review.sheet_order import sheet_order

LARGE = undiagnosed(n=30_000, reviewed=4000)
TWICE = {"second_review": {"label": "second"}}


def misread(truth, seed, sensitivity=0.8, false_rate=0.05):
    return pl.Series(np.random.default_rng([seed, 5]).random(len(truth)) < np.where(truth, sensitivity, false_rate))


def read_twice(frame, truth, charts, again):
    first, second = misread(truth, 1), misread(truth, 2)
    return frame.with_columns(label=pl.when(charts > ROW).then(first), second=pl.when(again > ROW).then(second))


def covers(row, truth=0.3):
    return row["ci_low"] < truth < row["ci_high"]


@pytest.mark.parametrize("settings", [{}, TWICE], ids=["by the proxies", "by a second reviewer"])
def test_a_reviewers_errors_are_taken_out(settings):
    frame = read_twice(LARGE, LARGE["u"], 4000, 1500)
    as_read = analyse(frame.with_columns(second="label"), **TWICE)
    row = primary(analyse(frame, **settings))
    assert abs(row["estimate"] - 0.3) < 2.5 * row["se"] < primary(as_read)["estimate"] - 0.3
    # Two reviewers who make the same errors show none, but the notes do.
    assert diagnostic(as_read, "labels_explain_notes")["verdict"] == "fail"
    assert primary(as_read)["verdict"] == "unverified"


def test_second_readings_that_are_copies_or_of_another_label_do_not_hide_a_labels_errors():
    frame = read_twice(LARGE, LARGE["u"], 4000, 1500).with_columns(other=pl.when(ROW < 4000).then(ROW % 3 == 0))
    frame = frame.with_columns(copy="label", other_again=pl.when(ROW < 1500).then("other"))
    assert covers(primary(analyse(frame, second_review={"label": "copy"})))
    results = analyse(frame, reviewed=["label", "other"], second_review={"other": "other_again"})
    assert abs((row := primary(results))["estimate"] - 0.3) < 2.5 * row["se"]
    assert "too few second readings of label," in diagnostic(results, "reviewer_error")["message"]


@pytest.mark.parametrize("rescaled", [pl.col("label") * 1e5, pl.col("label") * 1e-5, pl.col("label") + 2000])
def test_a_labels_unit_changes_nothing(rescaled):
    frame = FRAME.with_columns(label=pl.col("label") + pl.Series(np.random.default_rng(7).normal(0, 0.2, len(FRAME))))
    assert_frame_equal(analyse(frame.with_columns(rescaled)).estimates, analyse(frame).estimates)


def test_a_second_reviewer_corrects_a_hazard_ratio_in_discovery():
    frame = survival_frame(12_000)
    frame = read_twice(frame, frame["x0"] == 1, 6000, 3000)
    arguments = {"time": "days", "event": "died", "covariates": ["age", "x1", "x3"], "reviewed": "label", "repeats": 1}
    once, twice = (primary(find_confounders(frame, treatment="a", **arguments, **own)) for own in ({}, TWICE))
    assert (covers(once, 1), covers(twice, 1)) == (False, True)


def test_agreement_is_cohens_kappa_and_a_poor_one_withholds_the_pass():
    frame = read_twice(FRAME, FRAME["u"], 200, 100)
    kappa = diagnostic(analyse(frame, **TWICE), "reviewer_agreement")
    assert kappa["value"] == pytest.approx(cohen_kappa_score(*frame.head(100).select("label", "second")))
    assert kappa["low"] < kappa["value"] < kappa["high"] < 1
    guessed = analyse(FRAME.with_columns(second=pl.when(ROW < 100).then(ROW % 3 == 0)), **TWICE)
    assert (diagnostic(guessed, "reviewer_agreement")["verdict"], primary(guessed)["verdict"]) == ("fail", "unverified")


def test_a_label_that_the_notes_do_not_predict_cannot_pass_in_either_analysis():
    noise = pl.when(ROW < 300).then(ROW % 3 == 0)
    arguments = {"time": "days", "event": "died", "candidates": ["x0", "x1", "x3"], "reviewed": "label", "repeats": 1}
    discovery = find_confounders(survival_frame(2000).with_columns(label=noise), treatment="a", **arguments)
    # Discovery still adjusts for its terms, but the proximal estimate is left with nothing.
    for results, verdict in ((analyse(FRAME.with_columns(label=noise)), "fail"), (discovery, "unverified")):
        assert "the question looks wrong" in diagnostic(results, "labels_fit_notes")["message"]
        assert primary(results)["verdict"] == verdict


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda labels: labels, "No column"),
        (np.sort, "sorted"),
        (lambda labels: np.roll(labels, 1), "shifted"),
        (lambda labels: np.roll(labels, 7), "shifted"),
        (lambda labels: np.r_[labels[:100], np.roll(labels[100:], -2)], "shifted"),
    ],
)
@pytest.mark.parametrize("reordered", [False, True], ids=["as drawn", "after the rows were sorted by id"])
def test_a_sorted_or_shifted_column_is_named_among_sound_ones(spoil, said, reordered):
    rng = np.random.default_rng(0)
    truth = (rng.random((2, 200)) < 0.3).astype(float)
    evidence, none = truth.T + rng.normal(0, 0.4, (200, 2)), np.full((200, 1), np.nan)
    sound = Label("sound", ["sound"], truth[0][:, None], none, is_discrete=True)
    spoilt = replace(sound, name="spoilt", first=spoil(truth[1])[:, None])
    rows, ones = np.arange(200.0), np.ones(200)
    review = Review([sound, spoilt], [], ones > 0, ones, rng.permutation(rows) if reordered else rows, rows)
    (found,) = sheet_order(review, evidence)
    if said == "No column":
        by_label = np.argsort(np.argsort(truth[1], stable=True)).astype(float)
        assert [one.verdict for one in sheet_order(replace(review, row=by_label), evidence)] == ["pass"]
    assert said in found.message
    assert (found.verdict == "fail") == ("spoilt" in found.message) == (said != "No column")


def test_the_band_holds_the_effect_where_the_reviewer_sees_only_what_was_written():
    written = misread(LARGE["u"], 3, sensitivity=0.75, false_rate=0)
    proxies = {name: misread(written, seed, 0.85) for seed, name in enumerate(["w", "z1", "z2"], 10)}
    results = analyse(LARGE.with_columns(**proxies, label=pl.when(ROW < 4000).then(written)))
    band = results.checks_on(row := primary(results)).filter(name="sensitivity_band").row(0, named=True)
    assert (row["verdict"], covers(row), band["low"] < 0.3 < band["high"]) == ("pass", False, True)


def test_doubts_widen_the_interval_and_too_many_withhold_the_pass():
    def doubting(every):
        typed = pl.when(pl.col("u") & ~pl.col("w") & (ROW % every == 0)).then(pl.lit("unsure"))
        return FRAME.with_columns(label=pl.when(ROW < 200).then(typed.otherwise(pl.col("u").cast(pl.String))))

    marked = primary(analyse(frame := doubting(2)))
    blank = primary(analyse(frame.with_columns(pl.col("label").replace("unsure", None))))
    assert marked["estimate"] == blank["estimate"]
    assert marked["ci_low"] < blank["ci_low"] < blank["ci_high"] <= marked["ci_high"]
    often = FRAME.with_columns(label=pl.when(ROW < 200).then("u").when(ROW < 300).then(pl.lit("?")))
    assert primary(analyse(often))["verdict"] == "unverified"


def test_unequal_chances_are_weighted_out_of_the_estimate_and_the_accuracy():
    chance = LARGE.select(pl.when(pl.col("a") & (pl.col("y") > 1) & ~pl.col("w")).then(0.4).otherwise(0.05))[:, 0]
    drawn = pl.Series(np.random.default_rng(4).random(len(LARGE))) < chance
    frame = LARGE.with_columns(label=pl.when(drawn).then("u"), chance=chance)
    results, read = analyse(frame, review_chance="chance"), frame.filter(drawn)
    assert (covers(row := primary(results)), row["verdict"]) == (True, "pass")
    assert diagnostic(analyse(frame), "review_randomness")["verdict"] == "fail"
    for name, metric in {"proxy_auc": roc_auc_score, "proxy_sensitivity": recall_score}.items():
        expected = metric(read["u"], read["w"], sample_weight=1 / read["chance"])
        assert diagnostic(results, name, subject="w1 (w)")["value"] == pytest.approx(expected, abs=0.01)
    with pytest.raises(InputError, match="every patient's chance"):
        analyse(frame.with_columns(chance=pl.when(drawn).then("chance")), review_chance="chance")


def test_many_labels_and_categories_take_little_memory_and_ignore_the_order_of_rows():
    rng, is_read = np.random.default_rng(6), ROW < 1000
    frame = FRAME.with_columns(
        site=pl.when(is_read).then("site " + pl.Series(rng.integers(50, size=len(FRAME))).cast(pl.String)),
        size=pl.when(is_read).then(pl.col("u") + pl.Series(rng.normal(size=len(FRAME)))),
        label=pl.when(is_read).then("u"),
    )
    arguments = {"reviewed": ["label", "site", "size"], "estimator": "two_stage"}
    results = analyse(frame, **arguments)
    tracemalloc.start()
    shuffled = analyse(frame.sample(fraction=1, shuffle=True, seed=0), **arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_frame_equal(results.estimates, shuffled.estimates)
    assert covers(primary(results))
    assert peak < 400e6
