"""Weighted survival curves and restricted means, with R's infinitesimal-jackknife variance."""

from dataclasses import dataclass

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

    def restricted_mean(self, horizon: float) -> Effect:
        """The area under the curve up to `horizon`. Weights are taken as known."""
        edges = np.minimum([*self.times, horizon], horizon)
        area_after = np.cumsum((self.survival(self.times) * np.diff(edges))[::-1])[::-1]
        survivors = self.at_risk - self.deaths
        effect = np.divide(area_after, survivors, out=np.zeros(len(survivors)), where=survivors > 1e-12 * self.at_risk)
        expected = np.cumsum(effect * self.deaths / self.at_risk)
        influence = self.weight * (expected[self.place] - self.event * effect[self.place])
        return Effect(float(edges[0] + area_after[0]), influence)


def kaplan_meier(time: np.ndarray, event: np.ndarray, weight: np.ndarray) -> KaplanMeier:
    times, place = np.unique(time, return_inverse=True)
    at_risk = np.cumsum(np.bincount(place, weight)[::-1])[::-1]
    return KaplanMeier(times, at_risk, np.bincount(place, weight * event), place, event, weight)


def cumulative_incidence(
    time: np.ndarray, event: np.ndarray, competing: np.ndarray, weight: np.ndarray, at: np.ndarray
) -> np.ndarray:
    """Aalen and Johansen's chance of the event by each time in `at`. With no competing event it is 1 − survival."""
    either = kaplan_meier(time, event | competing, weight)
    event_free_before = np.append(1, either.survival(either.times)[:-1])
    steps = np.cumsum(event_free_before * np.bincount(either.place, weight * event) / either.at_risk)
    return np.append(0, steps)[np.searchsorted(either.times, at, side="right")]
