"""Weighted Cox regression with Efron's ties, robust variance and the test of proportional hazards.

lifelines' robust variance is wrong under ties and quadratic in n, and statsmodels ignores the weights.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textpci_dist.stats.influence import INDEPENDENT, Clusters, Effect
from textpci_dist.stats.linear import independent_columns
from textpci_dist.stats.risk_sets import PartialLikelihood, RiskSets
from textpci_dist.stats.wald import ChiSquare, Coefficient

_MAX_STEPS = 60
_MAX_HALVINGS = 30
_CONVERGED = 1e-13
# Once the likelihood has stopped rising, only a coefficient on its way to infinity still moves this far.
_RUNNING_OFF = 1e-4


@dataclass(frozen=True)
class CoxFit:
    """`fitted` marks the columns that carry information, and `infinite` those whose likelihood has no maximum."""

    likelihood: PartialLikelihood
    scale: np.ndarray
    order: np.ndarray
    clusters: Clusters
    fitted: np.ndarray
    infinite: np.ndarray

    def __getitem__(self, column: int) -> Coefficient | None:
        """The log hazard ratio with its robust standard error; None where the data cannot give one."""
        return effect.coefficient if (effect := self.effect(column)) else None

    def effect(self, column: int) -> Effect | None:
        if not self.fitted[column] or self.infinite[column] or not self.has_survivors:
            return None
        at = self._place(column)
        value = float(self.likelihood.beta[at] / self.scale[at])
        return Effect(value, self._in_callers_order(self._dfbeta[at]) / self.scale[at], self.clusters)

    def shift(self, column: int, by: int) -> float | None:
        """How far one log hazard ratio moves for having another column in the model, by one Newton step."""
        if not (self.fitted[[column, by]] & ~self.infinite[[column, by]]).all():
            return None
        at, other, covariance = self._place(column), self._place(by), self._inverse_information
        return float(covariance[at, other] / covariance[other, other] * self.likelihood.beta[other] / self.scale[at])

    @property
    def has_survivors(self) -> bool:
        """Whether anyone outlives an event. If not, there is nobody to compare with, and the variance is a false 0."""
        sets = self.likelihood.sets
        return bool(np.sum(sets.tie == 0) < len(sets.time) - sets.first_at_risk[0])

    def proportional_hazards(self, column: int, *, robust: bool = False) -> ChiSquare | None:
        """The score test for a hazard ratio that drifts with time on the Kaplan-Meier scale, as R's `cox.zph`.

        R takes weights for frequencies. With propensity weights or matched pairs, only `robust` is valid.
        """
        likelihood, sets, at = self.likelihood, self.likelihood.sets, self._place(column)
        surviving = 1 - np.bincount(sets.tie) / (len(sets.time) - sets.first_at_risk)
        g = 1 - np.concatenate([[1], np.cumprod(surviving)])[sets.tie]
        g -= g.mean()
        crossed = likelihood.information(g)[at]
        if robust:
            variance = self._variance(likelihood.score_residuals(g)[at] - crossed @ self._dfbeta)
        else:
            variance = likelihood.information(g**2)[at, at] - crossed @ self._inverse_information @ crossed
        return ChiSquare(float(likelihood.score(g)[at] ** 2 / variance), 1) if variance > 1e-10 else None

    def _place(self, column: int) -> int:
        return int(self.fitted[:column].sum())

    def _variance(self, shares: np.ndarray) -> float:
        totals = self.clusters.totals(self._in_callers_order(shares))
        return float(totals @ totals)

    def _in_callers_order(self, shares: np.ndarray) -> np.ndarray:
        return np.bincount(self.order, shares)

    @cached_property
    def _inverse_information(self) -> np.ndarray:
        return np.linalg.pinv(self.likelihood.information(), hermitian=True)

    @cached_property
    def _dfbeta(self) -> np.ndarray:
        return self._inverse_information @ self.likelihood.score_residuals()


def fit_cox(
    time: np.ndarray,
    event: np.ndarray,
    x: np.ndarray,
    weight: np.ndarray | None = None,
    clusters: Clusters = INDEPENDENT,
) -> CoxFit:
    """Fit to patients with positive weights and at least one event. Of collinear columns, the first is kept."""
    order = np.argsort(time, kind="stable")
    x = x[order].astype(float)
    weight = np.ones(len(time)) if weight is None else weight[order]
    sets = RiskSets.of(time[order], event[order], weight)
    # Patients censored before the first death are in no risk set, so their values tell nothing.
    fitted = independent_columns(x[sets.first_at_risk[0] :])
    columns = np.ascontiguousarray(x[:, fitted].T)
    columns -= columns.mean(axis=1, keepdims=True)
    scale = columns.std(axis=1)
    likelihood, last_step = _maximise(PartialLikelihood(sets, columns / scale[:, None], np.zeros(len(scale))))
    infinite = np.zeros(len(fitted), dtype=bool)
    infinite[fitted] = np.abs(last_step) > _RUNNING_OFF
    return CoxFit(likelihood, scale, order, clusters, fitted, infinite)


def _maximise(current: PartialLikelihood) -> tuple[PartialLikelihood, np.ndarray]:
    """Newton's method with step halving. Returns the maximum, and the step that it would take next."""
    rounding = 1e-12 * (1 + abs(current.log))
    for _ in range(_MAX_STEPS):
        score = current.score()
        step = np.linalg.lstsq(current.information(), score, rcond=1e-15)[0]
        if step @ score < _CONVERGED * current.sets.term_weight.sum() ** 0.5:
            break
        for halvings in range(_MAX_HALVINGS):
            trial = PartialLikelihood(current.sets, current.x, current.beta + step / 2**halvings)
            if np.isfinite(trial.log) and trial.log >= current.log - rounding:
                current = trial
                break
        else:
            break
    return current, step
