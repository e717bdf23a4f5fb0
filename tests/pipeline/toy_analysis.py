"""A third analysis, whole in one module."""

from functools import partial

from textpci_dist.analyses.analysis import Analysis
from textpci_dist.checks import Check, verdict
from textpci_dist.results import Estimate, Results

LARGE_ARMS = Check("large_arms", "Large arms", "deciding", "Means of few patients are noisy.", "Find more patients.")


class ToyAnalysis(Analysis):
    name = "toy"
    title = "Toy comparison"
    least_arm: int = 10

    def estimation(self, sample, study):
        return partial(difference_in_means, sample, self.least_arm)


def difference_in_means(sample, least_arm, mapper):
    treated, control = (sample.outcome.filter(arm) for arm in (sample.treated, ~sample.treated))
    gap, smaller = treated.mean() - control.mean(), min(len(treated), len(control))
    se = (treated.var() / len(treated) + control.var() / len(control)) ** 0.5
    found = [LARGE_ARMS(smaller >= least_arm, "The size of the smaller arm.", smaller)]
    numbers = gap, se, gap - 1.96 * se, gap + 1.96 * se
    return Results.of(
        [Estimate("means", "none", "mean_difference", len(sample.outcome), verdict(found), True, *numbers)], found
    )
