"""The authors' experiment: real proxies and a true label, with treatment and outcome simulated around them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import expit

from textpci_dist.analyses.proximal.design import ProximalDesign, value_order
from textpci_dist.analyses.proximal.estimation import analyse
from textpci_dist.analyses.proximal.odds_ratio import ODDS_RATIO, OddsRatio, odds_ratios
from textpci_dist.analyses.proximal.settings import EstimatorSettings
from textpci_dist.checks import Check, Diagnostic
from textpci_dist.errors import InputError
from textpci_dist.estimation.rows import judge
from textpci_dist.results import Results
from textpci_dist.sample import Sample
from textpci_dist.stats.concordance import concordance
from textpci_dist.stats.coverage import summarise_draws
from textpci_dist.stats.linear import standardised
from textpci_dist.stats.mapping import Mapper
from textpci_dist.study.study import SemiSynthetic
from textpci_dist.values.covariates import dummy_coded

COVARIATE_WEIGHT = 0.9


_GIVEN_TRUTH = Check("odds_ratio_given_truth", "Odds ratio given the truth", "informing", "It is 1 for valid proxies.")


def simulate(
    sample: Sample, estimator: EstimatorSettings, settings: SemiSynthetic, seed: int, mapper: Mapper
) -> Results:
    """Each method's mean estimate and interval over the draws, its bias and coverage, and the proxies' accuracy.

    The sample's outcome holds the true label.
    """
    if set(sample.outcome) != {0, 1}:
        raise InputError(f"`semi_synthetic.truth` names '{settings.truth}', which must hold both 0 and 1.")
    # Until each draw replaces it, the treatment is a stand-in that no covariate can determine.
    order = value_order(sample)
    stand_in = pl.Series(np.random.default_rng(0).random(len(order)) < 0.5)[np.argsort(order)]
    design = ProximalDesign.of(replace(sample, treated=stand_in), order)
    drivers = dummy_coded(sample.covariates.select(settings.drivers) if settings.drivers else sample.covariates)
    # As the authors do: indicators as they are, and other covariates standardised.
    total = sum(x if np.isin(x, (0, 1)).all() else standardised(x) for x in map(pl.Series.to_numpy, drivers[order]))
    confounding = design.y + COVARIATE_WEIGHT * total

    def draw(number: int, bootstraps: int) -> Results:
        rng = np.random.default_rng([seed, number])
        a = (rng.random(design.n) < expit(confounding)).astype(float)
        y = settings.effect * a + confounding + rng.normal(size=design.n)
        own = estimator.model_copy(update={"bootstraps": bootstraps})
        drawn = replace(sample, treated=pl.Series(a[design.places] == 1), outcome=pl.Series(y[design.places]))
        return judge(analyse(replace(design, a=a, y=y, cases=None), own, seed), drawn)

    draws = pl.concat(draw(number, 0).estimates for number in range(settings.draws))
    estimates = summarise_draws(draws.filter(estimand="mean_difference").with_columns(truth=settings.effect))
    # The heuristic reads neither treatment nor outcome, so it is the same in every draw.
    heuristic = draw(0, estimator.bootstraps).tables["diagnostics"].filter(name=ODDS_RATIO.name)
    checks = Results.of(diagnostics=[*_odds_ratios_given_truth(design), *_accuracies(design), *sample.checks])
    return Results.combine([Results({"estimates": estimates, "diagnostics": heuristic}), checks])


def _odds_ratios_given_truth(design: ProximalDesign) -> Iterator[Diagnostic]:
    for ratio in odds_ratios(replace(design, c=np.column_stack([design.c, standardised(design.y[:, None])]))):
        found = ratio.diagnostic(None, (0, np.inf)) if isinstance(ratio, OddsRatio) else ratio
        yield replace(found, check=_GIVEN_TRUTH, verdict="not_evaluated", message="")


def _accuracies(design: ProximalDesign) -> Iterator[Diagnostic]:
    """Named for each proxy's column in a sweep, such as `auc_z2`."""
    from sklearn import metrics

    for role, proxies in (("w", design.w), ("z", design.z)):
        for number, (score, rows, label) in enumerate(
            zip(proxies.scores.T, proxies.recorded.T, proxies.labels, strict=True), 1
        ):
            truth = design.y[rows]
            values: dict[str, float | None] = {"auc": concordance(score[rows], truth)}
            if label is not None:
                values["accuracy"] = metrics.accuracy_score(truth, label[rows])
                values["precision"] = metrics.precision_score(truth, label[rows]) if label[rows].any() else None
                values["recall"] = metrics.recall_score(truth, label[rows])
            for measure, value in values.items():
                yield Check(f"{measure}_{role}{number}", measure, "informing", "")(None, "Against the truth.", value)
