"""An estimate that adjusts for labels which only a sample has, by any estimator that takes weights.

Let φᵢ(L) be patient i's influence on the estimate when their labels are L, and Eφᵢ its mean over the labels that the
imputation gives them. Let Rᵢ be 1 if their chart was read, which had the chance πᵢ. Then

    corrected = fitted + Σᵢ [Eφᵢ + Rᵢ / πᵢ × (φᵢ(Lᵢ) − Eφᵢ)],

and each term of the sum is a patient's influence on the corrected estimate. This is the one-step form of augmented
inverse-probability weighting (Robins, Rotnitzky and Zhao, 1994): a poor imputation costs precision, and to first order
adds no bias.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from textpci_dist.review.coding import Review
from textpci_dist.review.imputation import Imputation
from textpci_dist.stats.influence import Clusters, Effect

# Combinations of labels for one patient. A chart that was read stands for many patients, and so does any noise in it.
_ROWS_IF_UNREAD, _ROWS_IF_READ = 4, 32


@dataclass(frozen=True)
class Correction:
    """Copies of the patients with labels filled in, on which an estimator is fitted once.

    Attributes:
        patient: shape (m,). Whose copy each row is.
        labels: shape (m, q).
        was_read: shape (m,). Whether the labels are a reviewer's, and not imputed.
        chance: shape (m,). It sums to 1 over a patient's imputed rows, and over their rows that were read.
        stands_for: shape (n,). R / π.
        inflation: the variance's small-sample correction.
    """

    patient: np.ndarray
    labels: np.ndarray
    was_read: np.ndarray
    chance: np.ndarray
    stands_for: np.ndarray
    inflation: float

    @classmethod
    def of(cls, review: Review, imputation: Imputation) -> Self:
        """Each of two readings of a chart counts for half."""
        read, unread = np.flatnonzero(review.labelled), np.flatnonzero(~review.labelled)
        first, second = review.first[read], np.where(np.isnan(review.second), review.first, review.second)[read]
        groups = [(read, _ROWS_IF_UNREAD, first, 0.5), (read, _ROWS_IF_UNREAD, second, 0.5)]
        imputed = [(unread, _ROWS_IF_UNREAD, None, 1), (read, _ROWS_IF_READ, None, 1)] if len(unread) else []
        parts = []
        for patients, most, given, share in (*groups, *imputed):
            labels, chances = imputation.rows(patients, most, given)
            row, copy = np.nonzero(chances)
            was_read = np.full(len(row), given is not None)
            parts.append((patients[row], labels[row, copy], was_read, share * chances[row, copy]))
        patient, labels, was_read, chance = map(np.concatenate, zip(*parts, strict=True))
        # Each reviewed patient's label enters the others' imputations, so their errors are not quite independent.
        inflation = 1 + (1 - review.labelled.mean()) * imputation.size / len(read)
        return cls(patient, labels, was_read, chance, review.stands_for, inflation)

    @property
    def fitting_weight(self) -> np.ndarray:
        """Positive weights, 1 in all for each patient. A read chart's imputed rows get some, to have an influence."""
        share_read = (self.stands_for > 0) * max(0.5, float(np.mean(self.stands_for > 0)))
        return self.chance * np.where(self.was_read, share_read[self.patient], 1 - share_read[self.patient])

    def of_each_patient(self, values: np.ndarray) -> np.ndarray:
        """From a value φ for each row, return Eφ + R / π × (φ(L) − Eφ) for each patient."""
        imputed, as_read = (
            np.bincount(self.patient, self.chance * values * rows, len(self.stands_for))
            for rows in (~self.was_read, self.was_read)
        )
        return imputed + self.stands_for * (as_read - imputed)

    @property
    def signed_weight(self) -> np.ndarray:
        """The weights under which a sum over the rows is that of `of_each_patient`."""
        stands_for = self.stands_for[self.patient]
        return self.chance * np.where(self.was_read, stands_for, 1 - stands_for)

    def corrected(self, fitted: Effect, clusters: Clusters) -> Effect:
        """From the estimator's effect on the rows to the corrected one, with one influence a patient."""
        terms = self.of_each_patient(fitted.influence / self.fitting_weight)
        inflation = self.inflation * fitted.inflation
        return Effect(fitted.value + float(terms.sum()), terms - terms.mean(), clusters, inflation=inflation)
