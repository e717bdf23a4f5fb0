"""What a reviewer's errors do to an estimate.

Adjusting for a label that is sometimes wrong leaves part of the confounding. How much is measured in a linear working
model of the outcome, where it has a closed form (Fuller, 1987), and is then carried over to each estimand's scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textpci_dist.review.coding import Review
from textpci_dist.review.correction import Correction
from textpci_dist.stats.influence import Clusters, Effect
from textpci_dist.stats.linear import independent_columns, standardised

MIN_READ_TWICE = 30
# The share of cases that a sensitivity band allows to be in no note.
UNWRITTEN = 0.3
# The most of a label's own variance that is ever put down to error. Near all of it, the correction blows up.
_MOST_ERROR = 0.7
_STRONG_INSTRUMENT_F = 10
# The first columns of a working model.
_ARM, _OUTCOME, _SCORE = range(3)


@dataclass(frozen=True)
class LabelError:
    """The `covariance` (q, q) of the errors in one reading.

    If charts were read twice, `gaps` (n, q) are the differences over √2, and `shares` (n,) each pair's weight.
    `measured` (q,) marks the columns that have enough pairs.
    """

    covariance: np.ndarray
    gaps: np.ndarray
    shares: np.ndarray
    measured: np.ndarray

    @classmethod
    def of(cls, review: Review) -> Self:
        """Return what two reviewers who err independently show. A label with too few second readings shows none."""
        gaps = (review.first - review.second) / np.sqrt(2)
        measured = np.isfinite(gaps).sum(axis=0) >= MIN_READ_TWICE
        gaps[:, ~measured] = np.nan
        weights = review.stands_for * np.isfinite(gaps).any(axis=1)
        shares = weights / (weights.sum() or 1)
        # A label that only some of the pairs have must count as if all had it.
        gaps = np.nan_to_num(gaps) / np.sqrt((shares @ np.isfinite(gaps)).clip(1e-12))
        return cls((gaps.T * shares) @ gaps, gaps, shares, measured)

    def with_the_unwritten(self, review: Review) -> Self:
        """Return the error if, besides, the notes miss some cases of each yes or no, and as much of any other label."""
        extra, start = np.zeros(self.covariance.shape), 0
        for label in review.labels:
            values, weights = label.first[label.known], review.stands_for[label.known]
            own = slice(start, start := start + values.shape[1])
            is_flag = label.is_discrete and values.shape[1] == 1
            spread = np.average(values[:, 0], weights=weights) if is_flag else np.cov(values.T, aweights=weights)
            extra[own, own] = UNWRITTEN * spread
        return replace(self, covariance=self.covariance + extra)

    def influence(self, slopes: np.ndarray) -> np.ndarray:
        """Return each pair's influence (n, q) on `covariance @ slopes`."""
        terms = self.gaps * (self.gaps @ slopes)[:, None]
        return self.shares[:, None] * (terms - self.shares @ terms)


@dataclass(frozen=True)
class WorkingModel:
    """Linear regressions among the arm, the outcome, the notes' score, the covariates and the labels.

    `columns` (m, k) holds them for each of the correction's rows, and `moments` (k, k) their corrected cross-products.
    `covariates` and `labels` are places among the columns.
    """

    correction: Correction
    columns: np.ndarray
    moments: np.ndarray
    covariates: list[int]
    labels: list[int]
    clusters: Clusters

    @classmethod
    def of(
        cls, correction: Correction, arm_outcome_score: np.ndarray, covariates: np.ndarray, clusters: Clusters
    ) -> Self:
        covariates = standardised(covariates[:, independent_columns(covariates)])
        fixed = np.column_stack([standardised(arm_outcome_score), np.ones(len(covariates)), covariates])
        columns = np.hstack([fixed[correction.patient], correction.labels])
        places = list(range(columns.shape[1]))
        moments = (columns.T * correction.signed_weight) @ columns
        return cls(correction, columns, moments, places[3 : fixed.shape[1]], places[fixed.shape[1] :], clusters)

    def effect(self, error: LabelError | None = None) -> Effect:
        """Return the arm's coefficient, adjusted for the labels as read or, given their `error`, as they truly are."""
        return self._slopes(_OUTCOME, [_ARM, *self.covariates, *self.labels], error=error)[0]

    def effects_with_proxies(self, error: LabelError) -> list[Effect]:
        """Return the arm's coefficient, and any others that the interval must span.

        The notes' score stands in for a second reviewer of the label that it measures, unless one has shown errors
        in it. Readings that never differ may be copies, so they set the estimate but not the interval.
        """
        corrected = self.effect(error)
        ties = self._slopes(_SCORE, [*self.labels, _ARM, *self.covariates], len(self.labels))
        strength, label = max((_z(tie) ** 2, label) for label, tie in enumerate(ties))
        if strength < _STRONG_INSTRUMENT_F or error.covariance[label, label] > 0:
            return [corrected]
        by_proxies = [corrected + shift for shift in self._shifts_by_score(self.labels[label])] or [corrected]
        return [corrected, *by_proxies] if error.measured[label] else by_proxies

    def _shifts_by_score(self, label: int) -> list[Effect]:
        """Return the two ways in which the score corrects a label, the smaller first; none if they go opposite ways.

        The score can be the label's instrument, unless it bears on the outcome. Or the label can be the score's
        instrument, unless the score bears on the arm.
        """
        as_read, others = self.effect(), [_ARM, *self.covariates, *(place for place in self.labels if place != label)]
        first, second = (
            self._slopes(_OUTCOME, [*others, regressor], instruments=[*others, instrument])[0] - as_read
            for regressor, instrument in ((label, _SCORE), (_SCORE, label))
        )
        return sorted([first, second], key=lambda shift: abs(shift.value)) if first.value * second.value > 0 else []

    def confounding_left(self, error: LabelError) -> float:
        """Return the weaker of the score's ties to the arm and to the outcome, given the labels, as a z statistic.

        Each tie counts as positive in the direction that it has without the labels.
        """
        at_first = self._slopes(_SCORE, [_ARM, _OUTCOME, *self.covariates], 2)
        ties = self._slopes(_SCORE, [_ARM, _OUTCOME, *self.covariates, *self.labels], 2, error=error)
        return min(_z(tie) * float(np.sign(first.value)) for tie, first in zip(ties, at_first, strict=True))

    def _slopes(
        self,
        target: int,
        regressors: Sequence[int],
        wanted: int = 1,
        instruments: Sequence[int] | None = None,
        error: LabelError | None = None,
    ) -> list[Effect]:
        """Solve Σ z (y − x'β) + n × error × β = 0, and return the first `wanted` of β. Labels with error come last."""
        instruments, n, q = instruments or regressors, len(self.correction.stands_for), len(self.labels)
        slope = self.moments[np.ix_(instruments, regressors)]
        if error:
            slope[-q:, -q:] -= self._capped(n * error.covariance, regressors[:-q])
        inverse = np.linalg.pinv(slope, rcond=1e-10)
        beta = inverse @ self.moments[instruments, target]
        residual = self.columns[:, target] - self.columns[:, regressors] @ beta
        effects = []
        for value, row in zip(beta[:wanted], inverse, strict=False):
            terms = self.correction.of_each_patient(self.columns[:, instruments] @ row * residual)
            terms += n * error.influence(beta[-q:]) @ row[-q:] if error else 0
            effects.append(
                Effect(float(value), terms - terms.mean(), self.clusters, inflation=self.correction.inflation)
            )
        return effects

    def _capped(self, error: np.ndarray, given: Sequence[int]) -> np.ndarray:
        """Return the error, less any excess over `_MOST_ERROR` of the labels' spread that the `given` columns leave."""
        across = self.moments[np.ix_(given, self.labels)]
        explained = across.T @ np.linalg.pinv(self.moments[np.ix_(given, given)], rcond=1e-10) @ across
        spreads, directions = np.linalg.eigh(self.moments[np.ix_(self.labels, self.labels)] - explained)
        root = directions * np.sqrt(spreads.clip(0))
        whiten = np.linalg.pinv(root, rcond=1e-5)
        shares, axes = np.linalg.eigh(whiten @ error @ whiten.T)
        return (root @ axes * shares.clip(0, _MOST_ERROR)) @ (root @ axes).T


def shifted(effect: Effect, before: Effect, after: Effect) -> Effect:
    """Return an effect, moved as the working model's was from `before` to `after`.

    The same patients sway both, so the slope of one's influence on the other's converts between their scales.
    """
    scale = float(effect.influence @ before.influence / max(before.influence @ before.influence, 1e-300))
    return effect + (after - before) * scale


def _z(effect: Effect) -> float:
    se = effect.allowing_for_outliers().coefficient.se
    return effect.value / se if se > 1e-9 else 0.0 if abs(effect.value) < 1e-6 else np.inf
