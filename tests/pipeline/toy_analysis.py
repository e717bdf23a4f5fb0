"""A third analysis, whole in one module. It gets the chart review, negative controls and clusters for nothing."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from textpci_dist.analyses.analysis import Analysis
from textpci_dist.checks import Check
from textpci_dist.estimation.findings import Findings
from textpci_dist.sample import Sample
from textpci_dist.stats.influence import Effect

LARGE_ARMS = Check("large_arms", "Large arms", "deciding", "Means of few patients are noisy.", "Find more patients.")


class ToyAnalysis(Analysis):
    name = "toy"
    title = "Toy comparison"
    least_arm: int = 10

    def estimation(self, sample, study):
        return partial(difference_in_means, sample, self.least_arm)


@dataclass
class LeastSquares:
    sample: Sample

    def fit(self, rows, weights, labels):
        treated, y = self.sample.treated.to_numpy()[rows], self.sample.outcome.to_numpy()[rows]
        x = np.column_stack([treated, np.ones(len(rows)), *([] if labels is None else [labels])])
        solver = np.linalg.solve(x.T * weights @ x, x.T * weights)
        return {"mean_difference": Effect(solver[0] @ y, solver[0] * (y - x @ (solver @ y)))}


def difference_in_means(sample, least_arm, mapper):
    smaller = min(arm.sum() for arm in sample.arms)
    checks = [LARGE_ARMS(smaller >= least_arm, "The size of the smaller arm.", smaller)]
    return Findings.of(LeastSquares(sample), sample, "means", "none", checks)
