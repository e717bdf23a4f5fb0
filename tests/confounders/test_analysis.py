import numpy as np
import polars as pl
import pytest
from lifelines import CoxPHFitter
from polars.testing import assert_frame_equal

from tests.reference.cohort import reference_cohort
from tests.stats.test_against_r import R
from tests.support import diagnostic, primary, survival_frame
from textpci_dist import InputError, find_confounders
from textpci_dist.analyses.confounders.propensity import MODELS, best, fit_propensity
from textpci_dist.stats.balance import e_value
from textpci_dist.stats.cox import fit_cox
from textpci_dist.stats.lasso import Lasso
from textpci_dist.stats.matching import match_pairs

FRAME = survival_frame()
CANDIDATES = [f"x{j}" for j in range(20)]
ROW = pl.int_range(pl.len())
PRIMARY, COX = {"subject": "overlap, struct+union"}, {"subject": "cox, struct+union"}


def analyse(frame=FRAME, **arguments):
    defaults = {"treatment": "a", "time": "days", "event": "died", "covariates": ["age"], "candidates": CANDIDATES}
    return find_confounders(frame, **defaults | {"propensity": "logistic", "repeats": 3} | arguments)


def estimate(results, method, adjustment):
    return results.estimates.filter(method=method, adjustment=adjustment).row(0, named=True)


def lifelines_ratio(frame, covariates, term="a"):
    columns = frame.select(term, "days", "died", *covariates).to_pandas()
    fit = CoxPHFitter().fit(columns, "days", "died", fit_options={"precision": 1e-12, "r_precision": 1e-14})
    return fit.hazard_ratios_[term]


def test_confounders_are_found_and_the_bias_removed():
    results = analyse()
    terms = results.terms
    assert {"x0", "x1"} <= set(terms.filter("in_intersection")["term"])
    assert {"x0", "x1", "x2", "x3"} <= set(terms.filter("in_union")["term"])
    assert len(results.estimates) == 26
    assert estimate(results, "cox", "structured")["ci_low"] > 1
    assert (primary(results)["ci_low"] < 1 < primary(results)["ci_high"], primary(results)["verdict"]) == (
        True,
        "unverified",
    )
    union = terms.filter("in_union", ~pl.col("structured"))["term"]
    ratio = estimate(results, "cox", "struct+union")["estimate"]
    assert ratio == pytest.approx(lifelines_ratio(FRAME, ["age", *union]), rel=1e-5)


def test_term_hazard_ratios_are_per_standard_deviation():
    row = analyse(FRAME.with_columns(x0=pl.col("x0") * 1e-6)).terms.filter(term="x0").row(0, named=True)
    per_sd = lifelines_ratio(FRAME, [], "x0") ** FRAME["x0"].std(ddof=0)
    assert row["univariate_hr"] == pytest.approx(per_sd, rel=1e-5)


@pytest.mark.parametrize("weights", ["att", "stabilised", "overlap"])
def test_every_method_equals_r_through_the_public_function(weights):
    results = find_confounders(
        reference_cohort(),
        treatment="W",
        time="time",
        event="event",
        covariates=["age", "male", "stage"],
        propensity="logistic",
        weights=weights,
        horizon=12,
    )
    weighted = R["weights"][weights]
    fits = [R["matching"], weighted["univariate"], weighted["multivariate"], R["weights"]["unweighted"]["multivariate"]]
    overlap, *papers = results.estimates.filter(adjustment="structured").rows(named=True)
    for row, fit in zip(papers, fits, strict=True):
        assert [np.log(row["estimate"]), row["se"]] == pytest.approx(
            [np.ravel(fit[key])[0] for key in ("coef", "se")], abs=1e-6
        )
    weighted = R["weights"]["overlap"]
    assert np.log(overlap["estimate"]) == pytest.approx(np.ravel(weighted["univariate"]["coef"])[0], abs=1e-6)
    difference = results.tables["rmst"].filter(adjustment="structured")["difference"].item()
    assert difference == pytest.approx(weighted["treated"]["mean"] - weighted["control"]["mean"], abs=1e-6)


def test_tied_scores_and_the_order_of_rows_and_columns_change_nothing():
    frame = FRAME.with_columns(age=pl.col("age") > 60)
    expected = analyse(frame, propensity="best")
    shuffled = analyse(frame.sample(fraction=1, shuffle=True, seed=1), propensity="best", candidates=CANDIDATES[::-1])
    for name, table in expected.tables.items():
        assert_frame_equal(shuffled.tables[name], table, check_exact=True)
    # Ties broken by the outcome would hand the treated the shortest-lived controls.
    matched, adjusted = (estimate(expected, method, "structured")["estimate"] for method in ("matching", "iptw"))
    assert matched == pytest.approx(adjusted, rel=0.08)


def test_an_empty_intersection_is_a_result():
    results = analyse(candidates=["x3"], covariates=[], intersection_lambda="lambda.1se")
    assert "intersection is empty" in diagnostic(results, "intersection")["message"]
    row = estimate(results, "cox", "intersect")
    assert (row["estimate"], row["verdict"]) == (pytest.approx(lifelines_ratio(FRAME, []), rel=1e-5), "unverified")


def test_constant_and_repeated_columns_change_nothing():
    frame = FRAME.with_columns(site=pl.lit("A"), year=2020, never=0, months=pl.col("age") * 12)
    results = analyse(frame, covariates=["age", "site", "year", "months"], candidates=[*CANDIDATES, "never"])
    assert estimate(results, "cox", "structured")["estimate"] == pytest.approx(
        lifelines_ratio(FRAME, ["age"]), rel=1e-5
    )
    assert "struct:year, 1 of the candidates" in diagnostic(results, "redundant_covariates")["message"]


@pytest.mark.parametrize("model", MODELS)
def test_a_propensity_of_zero_gives_finite_numbers(model):
    frame = FRAME.with_columns(unfit=~pl.col("a") & (ROW % 2 == 0))
    results = analyse(frame, covariates=["unfit"], candidates=[], propensity=model, weights="att")
    eligible = lifelines_ratio(frame.filter(~pl.col("unfit")), [])
    assert estimate(results, "iptw", "structured")["estimate"] == pytest.approx(eligible, rel=0.02)


def test_a_term_seen_only_in_survivors_has_no_hazard_ratio():
    frame = FRAME.with_columns(x5=(~pl.col("died") & (ROW % 5 == 0)).cast(pl.Float64))
    results = analyse(frame, candidates=["x5"], force=["x5"])
    assert (
        results.terms.filter(term="x5").select("univariate_hr", "univariate_p", "multivariate_p").row(0) == (None,) * 3
    )
    assert "x5" in diagnostic(results, "separation", **COX)["message"]
    limit, row = lifelines_ratio(frame.filter(x5=0), ["age"]), estimate(results, "cox", "struct+union")
    assert (row["estimate"], row["verdict"]) == (pytest.approx(limit, rel=1e-5), "fail")


def test_a_small_category_with_no_event_does_not_withhold_the_answer():
    results = analyse(FRAME.with_columns(rare=~pl.col("died") & (ROW % 50 == 0)), covariates=["age", "rare"])
    assert "struct:rare" in diagnostic(results, "separation", **COX)["message"]
    assert primary(results)["verdict"] == estimate(results, "cox", "struct+union")["verdict"] == "unverified"


def test_an_arm_with_no_event_has_no_hazard_ratio():
    results = analyse(FRAME.with_columns(died=pl.col("died") & ~pl.col("a")))
    assert set(results.estimates["verdict"]) == {"fail"}
    assert results.estimates.filter(estimand="hazard_ratio")["estimate"].count() == 0


def test_events_that_all_fall_at_the_last_time_give_no_interval():
    results = analyse(FRAME.with_columns(days=pl.when("died").then(2000).otherwise("days")), candidates=[])
    assert (primary(results)["ci_low"], primary(results)["verdict"]) == (None, "fail")
    assert "one last time" in diagnostic(results, "separation", **PRIMARY)["message"]


def test_the_primary_set_holds_the_intersection():
    terms = analyse(FRAME.head(500)).terms
    assert terms["in_intersection"].any()
    assert terms.filter("in_intersection")["in_union"].all()


@pytest.mark.parametrize(("share", "verdict"), [(0.33, "pass"), (0.27, "pass"), (0.1, "pass"), (0.03, "fail")])
def test_overlap_falls_smoothly_with_one_strong_confounder(share, verdict):
    frame = FRAME.with_columns(sick=ROW % 2 == 0, a=(100 * share > ROW // 2 % 100) ^ (ROW % 2 == 0))
    found = diagnostic(analyse(frame, covariates=["sick"], candidates=[]), "overlap", **PRIMARY)
    assert (found["value"], found["verdict"]) == (pytest.approx(4 * share * (1 - share), abs=0.01), verdict)


def test_matching_keeps_a_covariate_balanced_where_the_treated_outnumber_controls_in_one_stratum():
    rng = np.random.default_rng(0)
    sick, age = rng.random(len(FRAME)) < 0.3, rng.normal(size=len(FRAME))
    frame = FRAME.with_columns(sick=sick, age=age, a=rng.random(len(FRAME)) < np.where(sick, 0.75, 0.2))
    results = analyse(frame, covariates=["sick", "age"], candidates=[])
    assert diagnostic(results, "balance", subject="matching, structured")["value"] < 0.1


def test_the_marginal_estimates_cover_a_known_risk_difference_and_restricted_mean():
    rng, n = np.random.default_rng(0), 8000
    age = rng.normal(size=n)
    a, rate = rng.random(n) < 1 / (1 + np.exp(-age)), np.exp(0.8 * age)
    death, lost = rng.exponential(1 / (rate * 0.5**a)), rng.exponential(2 * np.exp(-0.5 * age))
    frame = pl.DataFrame({"a": a, "age": age, "days": np.minimum(death, lost), "died": death < lost})
    risks = [-np.expm1(-rate * ratio) for ratio in (0.5, 1)]
    differences = risks[0] - risks[1], risks[0] / (0.5 * rate) - risks[1] / rate
    truths = np.average(differences, axis=1, weights=1 / (1 + np.cosh(age)))
    estimates = analyse(frame, candidates=[], horizon=1).estimates
    rows = estimates.filter(pl.col("estimand").str.ends_with("difference")).rows(named=True)
    for row, truth in zip(rows, truths, strict=True):
        assert abs(row["estimate"] - truth) < 2.5 * row["se"] < abs(truth) / 3


def test_events_coded_1_and_2_need_a_setting():
    frame = FRAME.with_columns(died=pl.col("died") + 1)
    with pytest.raises(InputError, match=r"such as 1 and 2.*event_value"):
        analyse(frame)
    assert_frame_equal(analyse(frame, event_value=2).estimates, analyse().estimates)


def test_a_fold_with_no_event_has_no_say():
    lasso = Lasso.of(FRAME.select(CANDIDATES).to_numpy(), FRAME["died"].to_numpy(), FRAME["days"].to_numpy())
    folds = np.where(FRAME["died"], np.arange(len(FRAME)) % 4, np.arange(len(FRAME)) % 5)
    assert -lasso.cross_validate(folds).loss.min() == pytest.approx(0.67, abs=0.03)
    with pytest.raises(InputError, match="too few events"):
        analyse(FRAME.with_columns(died=ROW < 9))


def test_with_more_treated_than_controls_every_control_gets_its_nearest():
    score, treated = np.array([0.9, 0.5, 0.42, 0.11, 0.4, 0.1]), np.arange(6) < 4
    assert sorted(match_pairs(score, treated, 0.6).tolist()) == [[2, 4], [3, 5]]
    flipped = analyse(treated=0, control=1)
    assert estimate(flipped, "matching", "structured")["estimate"] == pytest.approx(
        1 / estimate(analyse(), "matching", "structured")["estimate"], rel=0.03
    )


def test_patients_censored_before_the_first_event_change_no_fit():
    frame = FRAME.with_columns(days=pl.col("days") + 10, early=0)
    early = frame.head(30).with_columns(days=1.0, died=False, early=1)
    results = analyse(pl.concat([frame, early]), covariates=["age", "early"], candidates=[])
    row, expected = (estimate(own, "cox", "struct+union") for own in (results, analyse(candidates=[])))
    assert [row["estimate"], row["se"]] == pytest.approx([expected["estimate"], expected["se"]])
    assert primary(results)["n"] == 1230


def test_a_term_that_gives_away_the_treatment_fails_until_it_is_banned():
    frame = FRAME.with_columns(x9=(pl.col("a") & (ROW % 3 > 0)).cast(pl.Float64))
    results = analyse(frame)
    assert "x9" in diagnostic(results, "treatment_giveaway", **PRIMARY)["message"]
    assert primary(results)["verdict"] == "fail"
    assert primary(analyse(frame, ban=["x9"]))["verdict"] == "unverified"


def test_too_few_events_fail_the_cox_model_of_every_term_and_not_the_answer():
    results = analyse(FRAME.with_columns(died=ROW % 20 == 0), force=CANDIDATES)
    assert diagnostic(results, "events_per_variable", **COX)["value"] == pytest.approx(60 / 22)
    assert (estimate(results, "cox", "struct+union")["verdict"], primary(results)["verdict"]) == ("fail", "unverified")


def test_crossing_hazards_warn():
    days = pl.when("a").then(pl.col("days") ** 0.4 * 30).otherwise("days")
    results = analyse(FRAME.with_columns(days=days))
    assert set(results.diagnostics.filter(name="proportional_hazards")["verdict"]) == {"fail"}
    assert primary(results)["verdict"] == "unverified"


def test_the_robust_test_of_proportional_hazards_keeps_its_level_under_weights():
    def p_values(seed):
        rng = np.random.default_rng(seed)
        fit = fit_cox(
            rng.exponential(size=400), rng.random(400) < 0.7, rng.random((400, 1)) < 0.5, rng.exponential(3, 400)
        )
        return [fit.proportional_hazards(0, robust=robust).p_value for robust in (True, False)]

    robust, as_frequencies = np.mean(np.array([p_values(seed) for seed in range(400)]) < 0.05, axis=0)
    assert 0.025 < robust < 0.085 < 0.3 < as_frequencies


def test_a_landmark_excludes_early_exits_and_restarts_the_clock():
    results, by_hand = (
        analyse(landmark=100),
        analyse(FRAME.filter(pl.col("days") > 100).with_columns(pl.col("days") - 100)),
    )
    assert results.attrition.select("step", "patients").row(-1) == (
        "Followed beyond the landmark at 100",
        primary(by_hand)["n"],
    )
    assert_frame_equal(results.tables["rmst"], by_hand.tables["rmst"])


def test_trees_are_cross_fitted_and_the_best_balance_wins():
    rng = np.random.default_rng(0)
    x, treated = rng.normal(size=(600, 10)), rng.random(600) < 0.5
    fits = {model: fit_propensity(model, x, treated, "overlap", 0) for model in MODELS}
    for model in ("boosting", "forest"):
        assert abs(np.corrcoef(fits[model].log_odds, treated)[0, 1]) < 0.15
    # Overlap weights from a logistic model balance exactly.
    assert (best(fits.values()).model, best(fits.values()).imbalance) == ("logistic", pytest.approx(0, abs=1e-8))


def test_e_values_equal_the_published_example():
    assert [e_value(ratio, rare_outcome=True) for ratio in (3.9, 1 / 3.9)] == pytest.approx([7.26] * 2, abs=0.005)
    assert 1 < e_value(3.9, rare_outcome=False) < 7


@pytest.mark.parametrize("count", [1001, 20_000])
def test_as_many_candidates_as_the_limit(count):
    frame = FRAME.head(400)
    noise = pl.DataFrame(np.random.default_rng(0).random((len(frame), count - 2)) < 0.02)
    results = analyse(frame.hstack(noise), candidates=["x0", "x1", *noise.columns], min_patients=15, repeats=1)
    assert len(results.terms) - 1 + diagnostic(results, "redundant_covariates")["value"] == count
    assert {"x0", "x1"} <= set(results.terms.filter("in_union")["term"])


@pytest.mark.parametrize("is_flag", [True, False])
def test_an_outcome_that_is_no_time(is_flag):
    rng, frame = np.random.default_rng(1), survival_frame(6000)
    y = 0.2 + 0.1 * frame["a"] + 0.3 * frame["x0"] + 0.3 * frame["x1"]
    frame = frame.with_columns(y=pl.Series(rng.random(len(y))) < y if is_flag else y + rng.normal(0, 0.4, len(y)))
    results = analyse(
        frame.with_columns(label=pl.when(ROW < 600).then("x0")),
        time=None,
        event=None,
        outcome="y",
        reviewed="label",
        ban=["x0"],
    )
    assert "x1" in results.terms.filter("in_intersection")["term"]
    assert estimate(results, "overlap", "struct+union")["ci_low"] > 0.1
    row = primary(results)
    assert (row["estimand"], row["verdict"]) == ("risk_difference" if is_flag else "mean_difference", "pass")
    assert row["ci_low"] < 0.1 < row["ci_high"]
    assert "passed its checks" in results._repr_html_()


def test_a_competing_event_is_not_censoring():
    rng, n = np.random.default_rng(0), 8000
    a = rng.random(n) < 0.5
    times = rng.exponential([np.ones(n), 1 / (1 + 2 * a), np.full(n, 3)])
    frame = pl.DataFrame({"a": a, "age": rng.random(n), "days": times.min(axis=0), "died": times.argmin(axis=0) == 0})
    results = analyse(frame.with_columns(left=times.argmin(axis=0) == 1), candidates=[], competing="left", horizon=1)
    row = results.estimates.filter(estimand="risk_difference").row(0, named=True)
    truth = -np.expm1(-4) / 4 + np.expm1(-2) / 2
    assert abs(row["estimate"] - truth) < 2.5 * row["se"]
    last = results.tables["curves"].filter(adjustment="structured").row(-1, named=True)
    assert last["control"] - last["treated"] == pytest.approx(row["estimate"])
