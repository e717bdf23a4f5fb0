"""Outcomes whose effects solve linear estimating equations: a mean, and an additive hazard."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textpci_dist.stats.resampling import weighted_grams


@dataclass(frozen=True)
class MeanOutcome:
    y: np.ndarray
    weight: np.ndarray

    def grams(self, v: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
        """The cross-products of [v, y], under each row of bootstrap counts or else once."""
        columns = self.columns(v)
        return (columns.T @ columns)[None] if counts is None else weighted_grams(columns, counts)

    def columns(self, v: np.ndarray) -> np.ndarray:
        """[v, y], scaled so that their plain cross-products are the weighted ones."""
        columns = np.column_stack([v, self._centred])
        columns *= np.sqrt(self.weight)[:, None]
        return columns

    def moments(self, q: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        """Each patient's term of the estimating equations with instruments q."""
        return q * (self.weight * (self._centred - fitted))[:, None]

    @cached_property
    def _centred(self) -> np.ndarray:
        return self.y - np.average(self.y, weights=self.weight)


@dataclass(frozen=True)
class HazardOutcome:
    """Lin and Ying's additive hazards: a mean's equations, centred in each risk set and integrated over time.

    Rows are sorted by time.
    """

    time: np.ndarray
    event: np.ndarray
    weight: np.ndarray

    def grams(self, v: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
        counts = np.ones((1, len(v))) if counts is None else counts
        grams = np.zeros((len(counts), v.shape[1] + 1, v.shape[1] + 1))
        columns = np.ascontiguousarray(v.T)
        for gram, count in zip(grams, counts, strict=True):
            weight = count * self.weight
            weighted = columns * weight
            at_risk, sums = self._at_risk(weight), self._at_risk(weighted)
            means = sums / np.where(at_risk > 0, at_risk, 1)
            gram[:-1, :-1] = (weighted * self.time) @ v - (sums * self._gaps) @ means.T
            gram[:-1, -1] = weighted @ self.event - means @ np.add.reduceat(weight * self.event, self._firsts)
        return grams

    def moments(self, q: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        weight = self.weight
        at_risk = self._at_risk(weight).clip(1e-300)
        means, own = self._at_risk(q.T * weight) / at_risk, self._place
        deaths = np.add.reduceat(weight * self.event, self._firsts)
        baseline = (deaths - self._at_risk(weight * fitted) * self._gaps) / at_risk
        expected = np.cumsum(baseline)[own] + fitted * self.time
        centring = np.cumsum(means * baseline, axis=1)[:, own] + fitted * np.cumsum(means * self._gaps, axis=1)[:, own]
        return (weight * (self.event * (q.T - means[:, own]) - q.T * expected + centring)).T

    def _at_risk(self, per_row: np.ndarray) -> np.ndarray:
        return np.cumsum(per_row[..., ::-1], axis=-1)[..., ::-1][..., self._firsts]

    @cached_property
    def _firsts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.time, prepend=-np.inf))

    @cached_property
    def _place(self) -> np.ndarray:
        return np.searchsorted(self.time[self._firsts], self.time)

    @cached_property
    def _gaps(self) -> np.ndarray:
        return np.diff(self.time[self._firsts], prepend=0)


OutcomeEquations = MeanOutcome | HazardOutcome
