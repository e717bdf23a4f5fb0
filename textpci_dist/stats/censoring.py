"""Censored follow-up as plain outcomes, so that an estimator of means can give risks and restricted means.

Each patient's outcome is weighted by the inverse of their chance of being followed, and the censored lend what
patients like them went on to have (Rubin and van der Laan, 2007). The result has the uncensored outcome's mean given
the arm and the covariates, if censoring is at random given those.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from textpci_dist.stats.cox import fit_cox
from textpci_dist.stats.kaplan_meier import kaplan_meier
from textpci_dist.stats.linear import standardised

_PERIODS = 20
_LEAST_CHANCE = 0.01
# A covariate enters the model of censoring if its score is this many standard errors, and enough patients allow it.
_SCREENING_Z, _CENSORED_A_COVARIATE = 2, 10


@dataclass(frozen=True)
class Uncensored:
    """`risk` and `time_free` (n,) stand for an event by the horizon, and the time without one until then.

    `followed` is the chance of escaping censoring until the horizon, in the arm where it is lower.
    """

    risk: np.ndarray
    time_free: np.ndarray
    followed: float


def default_horizon(time: np.ndarray, treated: np.ndarray) -> float:
    """The time to which a tenth of each arm is still followed."""
    return float(min(np.quantile(time[arm], 0.9) for arm in (treated, ~treated)))


def uncensor(
    time: np.ndarray, event: np.ndarray, competing: np.ndarray, treated: np.ndarray, x: np.ndarray, horizon: float
) -> Uncensored:
    """Censoring follows a Cox model on x (n, p) in each arm. A `competing` event rules the event out."""
    followed_for = np.minimum(time, horizon)
    outcomes = np.column_stack([event & (time <= horizon), np.where(competing, horizon, followed_for)])
    censored, followed = ~event & ~competing & (time < horizon), 1.0
    for arm in (treated, ~treated):
        if censored[arm].any():
            outcomes[arm], chance = _in_one_arm(outcomes[arm], followed_for[arm], censored[arm], x[arm], horizon)
            followed = min(followed, chance)
    return Uncensored(outcomes[:, 0], outcomes[:, 1], followed)


def _in_one_arm(
    outcomes: np.ndarray, time: np.ndarray, censored: np.ndarray, x: np.ndarray, horizon: float
) -> tuple[np.ndarray, float]:
    # An event comes before a censoring at the same time.
    turn = 2 * np.unique(time, return_inverse=True)[1] + censored
    rate = _relative_rate(turn, censored, x)
    turns, place = np.unique(turn, return_inverse=True)
    hazard = np.bincount(place, censored) / np.cumsum(np.bincount(place, rate)[::-1])[::-1]
    log_followed = np.append(0, np.cumsum(np.log1p(-hazard.clip(0, 1 - 1e-12))))
    times = np.unique(time)[turns // 2]

    def weight_until(moment: np.ndarray) -> np.ndarray:
        return 1 / np.exp(rate * log_followed[np.searchsorted(times, moment)]).clip(_LEAST_CHANCE)

    weight = weight_until(time)
    known = weight * ~censored
    result = known[:, None] * outcomes
    edges = np.unique([0, *np.quantile(time[censored], np.arange(1, _PERIODS) / _PERIODS), horizon])
    for start, end in pairwise(edges):
        if (later := known * (time > start)).any():
            lent = weight * (censored & (start <= time) & (time < end))
            lent -= weight_until(np.minimum(time, end)) - weight_until(np.minimum(time, start))
            result += np.outer(lent, later @ outcomes / later.sum())
    return result, float(kaplan_meier(turn, censored, np.ones(len(turn))).survival(turn.max()))


def _relative_rate(turn: np.ndarray, censored: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Each patient's rate of censoring, with a mean of 1."""
    x = standardised(x)
    scores = x * (censored - kaplan_meier(turn, censored, np.ones(len(x))).cumulative_hazard)[:, None]
    z = np.abs(scores.sum(axis=0)) / np.linalg.norm(scores, axis=0).clip(1e-12)
    strongest = np.argsort(-z, kind="stable")[: censored.sum() // _CENSORED_A_COVARIATE]
    x = x[:, strongest[z[strongest] > _SCREENING_Z]]
    if not x.shape[1]:
        return np.ones(len(x))
    fit = fit_cox(turn, censored, x)
    log_rate = x[:, fit.fitted] @ (fit.likelihood.beta / fit.scale)
    rate = np.exp((log_rate - log_rate.max()).clip(-30))
    return rate / rate.mean()
