"""The sums over risk sets from which a Cox model's likelihood, information and residuals follow."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True)
class RiskSets:
    """Rows sorted by time. With Efron's ties each death is one term, whose risk set has lost `fraction` of the tied."""

    time: np.ndarray
    weight: np.ndarray
    deaths: np.ndarray
    first_death: np.ndarray
    first_at_risk: np.ndarray
    tie: np.ndarray
    fraction: np.ndarray
    ties_seen: np.ndarray

    @classmethod
    def of(cls, time: np.ndarray, event: np.ndarray, weight: np.ndarray) -> Self:
        deaths = np.flatnonzero(event)
        times, first, tie, sizes = np.unique(time[deaths], return_index=True, return_inverse=True, return_counts=True)
        fraction = (np.arange(len(deaths)) - first[tie]) / sizes[tie]
        at_risk, seen = np.searchsorted(time, times), np.searchsorted(times, time, side="right")
        return cls(time, weight, deaths, first, at_risk, tie, fraction, seen)

    def over_ties(self, per_death: np.ndarray) -> np.ndarray:
        return np.add.reduceat(per_death, self.first_death, axis=-1)

    def tie_means(self, per_death: np.ndarray) -> np.ndarray:
        return (self.over_ties(per_death) / np.bincount(self.tie))[..., self.tie]

    @cached_property
    def term_weight(self) -> np.ndarray:
        return self.tie_means(self.weight[self.deaths])

    def sums(self, per_row: np.ndarray) -> np.ndarray:
        """For each term, the sum over the rows at risk in it. Rows lie along the last axis."""
        between = np.add.reduceat(per_row, self.first_at_risk, axis=-1)
        at_risk = np.cumsum(between[..., ::-1], axis=-1)[..., ::-1]
        tied = self.over_ties(per_row[..., self.deaths])
        return at_risk[..., self.tie] - self.fraction * tied[..., self.tie]

    def exposures(self, per_term: np.ndarray) -> np.ndarray:
        """For each row, the sum over the terms in which it is at risk: the transpose of `sums`."""
        running = np.cumsum(self.over_ties(per_term), axis=-1)
        total = np.concatenate([np.zeros((*per_term.shape[:-1], 1)), running], axis=-1)[..., self.ties_seen]
        total[..., self.deaths] -= self.over_ties(per_term * self.fraction)[..., self.tie]
        return total


class PartialLikelihood:
    """The partial likelihood at one beta. `x` has a row for each covariate, and a column for each patient.

    `g` is a function of time, with a value for each death. Its powers give the derivatives for the added
    covariates x·g(t) that test proportional hazards.
    """

    def __init__(self, sets: RiskSets, x: np.ndarray, beta: np.ndarray) -> None:
        self.sets, self.x, self.beta = sets, x, beta
        eta = beta @ x
        eta -= eta.max()
        self._risk = sets.weight * np.exp(eta)
        self._total = sets.sums(self._risk)
        with np.errstate(divide="ignore", invalid="ignore"):
            self.log = float(sets.weight[sets.deaths] @ eta[sets.deaths] - sets.term_weight @ np.log(self._total))

    @cached_property
    def _means(self) -> np.ndarray:
        return self.sets.sums(self.x * self._risk) / self._total

    def score(self, g: np.ndarray | float = 1) -> np.ndarray:
        sets = self.sets
        return self.x[:, sets.deaths] @ (g * sets.weight[sets.deaths]) - self._means @ (g * sets.term_weight)

    def information(self, g: np.ndarray | float = 1) -> np.ndarray:
        weight = g * self.sets.term_weight
        expected = self._risk * self.sets.exposures(weight / self._total)
        return (self.x * expected) @ self.x.T - (self._means * weight) @ self._means.T

    def score_residuals(self, g: np.ndarray | float = 1) -> np.ndarray:
        """Each patient's weighted share of the score."""
        sets = self.sets
        hazard = g * sets.term_weight / self._total
        residuals = self._risk * (sets.exposures(self._means * hazard) - self.x * sets.exposures(hazard))
        observed = self.x[:, sets.deaths] - sets.tie_means(self._means)
        residuals[:, sets.deaths] += g * sets.weight[sets.deaths] * observed
        return residuals
