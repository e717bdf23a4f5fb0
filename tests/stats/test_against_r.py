"""R's answers, for a cohort that the project generates and for the outside reference data."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from tests.reference.cohort import reference_cohort
from textpci_dist.stats.balance import effective_size, propensity_weights, standardised_differences
from textpci_dist.stats.cox import fit_cox
from textpci_dist.stats.influence import Clusters
from textpci_dist.stats.kaplan_meier import Incidence
from textpci_dist.stats.lasso import Lasso
from textpci_dist.stats.linear import standardised, with_intercept
from textpci_dist.stats.logistic import fit_logistic
from textpci_dist.stats.matching import match_pairs

R = json.loads((Path(__file__).parents[1] / "reference" / "r_values.json").read_text())
WEIGHTS = pytest.mark.parametrize("kind", ["unweighted", "att", "stabilised", "overlap"])
ROTTERDAM = pytest.mark.parametrize("case", ["rotterdam", "rotterdam_ties"])


def close(expected):
    return pytest.approx(expected, abs=1e-6, rel=1e-6)


class Cohort:
    def __init__(self, frame, covariates):
        self.frame, self.x = frame, frame.select(covariates).to_numpy().astype(float)
        self.time, self.event, self.treated = (
            frame["time"].to_numpy(),
            frame["event"].to_numpy(),
            frame["W"].to_numpy() == 1,
        )
        self.log_odds = fit_logistic(self.treated, with_intercept(standardised(self.x))).logit

    def weights(self, kind):
        return np.ones(len(self.x)) if kind == "unweighted" else propensity_weights(self.treated, self.log_odds, kind)

    def cox(self, model, kind):
        x = np.column_stack([self.treated, *([self.x] if model == "multivariate" else [])])
        fit = fit_cox(self.time, self.event, x, self.weights(kind))
        columns = [fit[j] for j in range(x.shape[1])]
        return [c.value for c in columns], [c.se for c in columns], fit.proportional_hazards(0).statistic

    def curve(self, arm, kind):
        rows = self.treated == (arm == "treated")
        return Incidence.of(
            self.time[rows], self.event[rows], np.zeros(rows.sum(), dtype=bool), self.weights(kind)[rows]
        )

    def pairs(self):
        return match_pairs(self.log_odds, self.treated, 0.2 * self.log_odds.std(ddof=1))

    def paired_cox(self, pairs):
        rows = pairs.ravel()
        clusters = Clusters(np.arange(len(rows)) // 2, pairs=True)
        return fit_cox(self.time[rows], self.event[rows], self.treated[rows, None], clusters=clusters)[0]


OWN = Cohort(reference_cohort(), ["age", "male", "stage"])


def outside(reference_data, case):
    folder = reference_data / "r_reference" / case
    expected = json.loads((folder / "expected.json").read_text())
    return pl.read_csv(folder / "input.csv", infer_schema_length=None), expected


def lasso_of(frame, family):
    x = frame.select("^x.*$").to_numpy()
    outcome = (
        (frame["W"].to_numpy(),) if family == "logistic" else (frame["event"].to_numpy(), frame["time"].to_numpy())
    )
    return Lasso.of(x, *outcome)


@WEIGHTS
def test_cox_and_restricted_means(kind):
    expected = R["weights"][kind]
    for model in ("univariate", "multivariate"):
        assert np.hstack(OWN.cox(model, kind)) == close(np.hstack(list(expected[model].values())))
    for arm in ("treated", "control"):
        mean = OWN.curve(arm, kind).restricted_mean(12)
        assert {"mean": mean.value, "se": mean.coefficient.se} == close(expected[arm])


def test_matching():
    fit = OWN.paired_cox(OWN.pairs())
    assert {"n": OWN.pairs().size, "coef": fit.value, "se": fit.se} == close(R["matching"])


@pytest.mark.parametrize("family", ["logistic", "cox"])
def test_lasso(family):
    expected, lasso = R[f"{family}_lasso"], lasso_of(OWN.frame, family)
    validation = lasso.cross_validate(OWN.frame["fold"].to_numpy())
    assert lasso.lambdas[0] == close(expected["largest"])
    assert np.abs(validation.loss[:30]) == pytest.approx(expected["cvm"][:30], abs=1e-3)
    for rule in ("lambda.min", "lambda.1se"):
        assert validation.choice(rule) == expected[rule]["index"]
        beta = lasso.steps(validation.choice(rule) + 1)[-1].beta
        assert beta == pytest.approx(expected[rule]["coef"], abs=2e-4)
        assert np.flatnonzero(beta).tolist() == np.flatnonzero(expected[rule]["coef"]).tolist()


@ROTTERDAM
@WEIGHTS
def test_rotterdam_weighting(reference_data, case, kind):
    frame, expected = outside(reference_data, case)
    cohort, key = Cohort(frame, expected["covariates"]), kind.replace("stabilised", "ate_stabilised")
    weights = cohort.weights(kind)
    assert expit(cohort.log_odds) == close(expected["propensity"]["score"])
    if kind != "unweighted":
        assert weights == close(expected["weights"][key])
        assert effective_size(weights[~cohort.treated]) == close(expected["ess"][key]["control"])
    balance = expected["smd"][key]["pooled"]
    assert standardised_differences(cohort.x, cohort.treated, weights) == close(list(balance.values()))
    for model in ("univariate", "multivariate"):
        fit = expected["cox"][key][model]
        values = [*fit["coef"].values(), *fit["se_robust"].values(), fit["zph"]["km"]["chisq"]["W"]]
        assert np.hstack(cohort.cox(model, kind)) == close(values)
    km = expected["km"][key]
    for arm in ("treated", "control"):
        curve = cohort.curve(arm, kind)
        mean = curve.restricted_mean(km["tau"])
        assert 1 - curve.at(km["times"]) == close(km[arm]["surv"])
        assert [mean.value, mean.coefficient.se] == close([km[arm]["rmst"], km[arm]["rmst_se_robust"]])


@ROTTERDAM
def test_rotterdam_matching(reference_data, case):
    frame, expected = outside(reference_data, case)
    cohort, matching = Cohort(frame, expected["covariates"]), expected["matching"]["caliper_logit"]
    assert np.sort(expit(cohort.log_odds[cohort.pairs()[:, 1]])) == close(matching["sorted_matched_control_scores"])
    row_of = {patient: row for row, patient in enumerate(frame["id"])}
    fit = cohort.paired_cox(np.array([[row_of[i] for i in matching[f"{arm}_id"]] for arm in ("treated", "control")]).T)
    clustered = matching["cox_pair_clustered"]
    assert [fit.value, fit.se] == close([clustered["coef"]["W"], clustered["se_robust"]["W"]])


@pytest.mark.parametrize(("family", "key"), [("logistic", "binomial"), ("cox", "cox_breslow_C")])
def test_outside_lasso(reference_data, family, key):
    frame, expected = outside(reference_data, "lasso")
    lasso, expected, names = lasso_of(frame, family), expected[key], frame.select("^x.*$").columns
    assert lasso.lambdas[:60] == close(expected["lambda"])
    whole = lasso.cross_validate(frame["fold"].to_numpy(), whole_path=True)
    assert np.abs(whole.loss[:60]) == pytest.approx(expected["cvm"], abs=3e-3)
    assert whole.se[:60] == pytest.approx(expected["cvsd"], abs=3e-3)
    validation = lasso.cross_validate(frame["fold"].to_numpy())
    for rule in ("min", "1se"):
        chosen = expected[f"at_lambda_{rule}"]
        assert validation.choice(f"lambda.{rule}") == chosen["index0"]
        beta = lasso.steps(chosen["index0"] + 1)[-1].beta
        assert {names[j]: beta[j] for j in np.flatnonzero(beta)} == pytest.approx(chosen["coef"], abs=2e-4)


def test_cumulative_incidence():
    expected, i = json.loads((Path(__file__).parents[1] / "reference/incidence.json").read_text()), np.arange(1, 501)
    ending = (i * i + i // 7) % 3
    incidence = Incidence.of(i * 37 % 41 + 1, ending == 1, ending == 2, 1 + i % 5 / 4).at(np.array(expected["at"]))
    assert incidence == close(expected["incidence"])
