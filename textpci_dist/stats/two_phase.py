"""An estimate that adjusts for labels which only a random sample has, by any estimator that takes weights.

The estimator runs once, with imputed labels where there are none. In the sample, each patient's influence is then
known both with their true label and with an imputed one. The mean gap is the error that imputation leaves, and is
added back. This is the one-step form of augmented inverse-probability weighting (Robins, Rotnitzky and Zhao, 1994):
a poor imputation costs precision, and to first order adds no bias.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from textpci_dist.review.imputation import Imputation
from textpci_dist.stats.influence import Clusters, Effect

# The weight of a row that is there only to have its influence measured.
_WEIGHTLESS = 1e-8


@dataclass(frozen=True)
class TwoPhase:
    """Rows for an estimator: each is a copy of one `patient`, in order, with `labels` (rows, q) and a `weight`.

    `multiplier` turns the rows' influence into that of the corrected estimate, and `inflation` is the variance's
    small-sample correction.
    """

    patient: np.ndarray
    labels: np.ndarray
    weight: np.ndarray
    multiplier: np.ndarray
    inflation: float

    @classmethod
    def of(cls, labels: np.ndarray, imputation: Imputation) -> Self:
        """A patient's imputed labels are 2q equal rows, which have the imputation's mean and covariance."""
        (n, q), sampled = labels.shape, ~np.isnan(labels[:, 0])
        values, vectors = np.linalg.eigh(imputation.correlation)
        steps = (vectors * np.sqrt(q * values.clip(0))).T
        imputed = imputation.mean[:, None] + imputation.sd[:, None] * np.vstack([steps, -steps])
        stands_for = n / sampled.sum()

        def by_row(true: float, imputed_in_sample: float, imputed_outside: float) -> np.ndarray:
            others = np.where(sampled, imputed_in_sample, imputed_outside)
            return np.column_stack([sampled * true, *[others] * (2 * q)])

        weight = by_row(1, 0 if sampled.all() else _WEIGHTLESS / (2 * q), 1 / (2 * q))
        multiplier, used = by_row(stands_for, (1 - stands_for) / _WEIGHTLESS, 1), weight > 0
        rows = np.concatenate([labels[:, None], imputed], axis=1)
        # Each reviewed patient's label enters the others' imputations, so their errors are not quite independent.
        inflation = 1 + (1 - sampled.mean()) * imputation.coefficients / sampled.sum()
        return cls(np.nonzero(used)[0], rows[used], weight[used], multiplier[used], inflation)

    def corrected(self, on_rows: Effect, clusters: Clusters) -> Effect:
        """From the estimator's effect on the rows to the corrected one, with one influence a patient."""
        influence = np.bincount(self.patient, self.multiplier * on_rows.influence)
        value, influence = on_rows.value + float(influence.sum()), influence - influence.mean()
        return Effect(value, influence, clusters, inflation=self.inflation * on_rows.inflation).allowing_for_outliers()
