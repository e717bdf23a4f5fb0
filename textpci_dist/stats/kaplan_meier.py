"""Weighted survival curves and restricted means, with R's infinitesimal-jackknife variance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from textpci_dist.stats.influence import Effect


@dataclass(frozen=True)
class KaplanMeier:
    """One entry for each distinct time, of which `place` gives each patient's."""

    times: np.ndarray
    at_risk: np.ndarray
    deaths: np.ndarray
    place: np.ndarray
    event: np.ndarray
    weight: np.ndarray

    def survival(self, at: np.ndarray) -> np.ndarray:
        steps = np.concatenate([[1], np.cumprod(np.clip(1 - self.deaths / self.at_risk, 0, 1))])
        return steps[np.searchsorted(self.times, at, side="right")]

    @property
    def cumulative_hazard(self) -> np.ndarray:
        """Nelson and Aalen's, at each patient's own time."""
        return np.cumsum(self.deaths / self.at_risk)[self.place]


def kaplan_meier(time: np.ndarray, event: np.ndarray, weight: np.ndarray) -> KaplanMeier:
    times, place = np.unique(time, return_inverse=True)
    at_risk = np.cumsum(np.bincount(place, weight)[::-1])[::-1]
    return KaplanMeier(times, at_risk, np.bincount(place, weight * event), place, event, weight)


@dataclass(frozen=True)
class Incidence:
    """Aalen and Johansen's chance of the event by each time. With no competing event it is 1 − survival.

    `either` is the curve of escaping both kinds of event, and `event` says who had the one of interest.
    """

    either: KaplanMeier
    event: np.ndarray

    @classmethod
    def of(cls, time: np.ndarray, event: np.ndarray, competing: np.ndarray, weight: np.ndarray) -> Self:
        return cls(kaplan_meier(time, event | competing, weight), event)

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.append(0, np.cumsum(self._steps))[np.searchsorted(self.either.times, times, side="right")]

    def risk(self, horizon: float) -> Effect:
        return self._sum_of_steps(self.either.times <= horizon)

    def restricted_mean(self, horizon: float) -> Effect:
        """The mean time until `horizon` without the event. A competing event does not end that time."""
        lost = self._sum_of_steps((horizon - self.either.times).clip(0))
        return Effect(horizon - lost.value, -lost.influence)

    @property
    def _free_before(self) -> np.ndarray:
        return np.append(1, self.either.survival(self.either.times)[:-1])

    @property
    def _steps(self) -> np.ndarray:
        curve = self.either
        return self._free_before * np.bincount(curve.place, curve.weight * self.event) / curve.at_risk

    def _sum_of_steps(self, worth: np.ndarray) -> Effect:
        """Return the sum of the curve's steps, each times its `worth`. Weights are taken as known.

        A patient moves a step through the events at its own time, and all later steps through who is left.
        """
        curve, terms = self.either, worth * self._steps
        later, survivors = np.cumsum(terms[::-1])[::-1] - terms, curve.at_risk - curve.deaths
        of_an_event = worth * self._free_before / curve.at_risk
        of_leaving = np.divide(later, survivors, out=np.zeros(len(later)), where=survivors > 1e-12 * curve.at_risk)
        expected = np.cumsum((terms - of_leaving * curve.deaths) / curve.at_risk)
        observed = self.event * of_an_event[curve.place] - curve.event * of_leaving[curve.place]
        return Effect(float(terms.sum()), curve.weight * (observed - expected[curve.place]))
