"""Censored follow-up as plain outcomes, so that an estimator of means can give risks.

Each patient's outcome is weighted by the inverse of their chance of being followed, and the censored lend what
patients like them went on to have (Rubin and van der Laan, 2007). The result has the uncensored outcome's mean given
the arm and the covariates, if censoring is at random given those.
"""

from itertools import pairwise

import numpy as np

from textpci_dist.stats.cox import fit_cox
from textpci_dist.stats.kaplan_meier import kaplan_meier
from textpci_dist.stats.linear import standardised

_PERIODS = 20
_COMMON_END = 0.05
_LEAST_CHANCE = 0.01
# A covariate enters the model of censoring if its score is this many standard errors, and enough patients allow it.
_SCREENING_Z, _CENSORED_A_COVARIATE = 2, 10


def chance_of_being_followed(time: np.ndarray, ended: np.ndarray, horizon: float) -> float:
    """Return the chance of escaping censoring until the horizon. `ended` marks those whose follow-up an event ended."""
    times, chances = _followed_until(time, ended)
    return float(chances[np.searchsorted(times, horizon)])


def default_horizon(time: np.ndarray, ended: np.ndarray, treated: np.ndarray) -> float:
    """Return the last time until which half of each arm escapes censoring, and a tenth is still at risk.

    It is rounded down to two digits, unless follow-up ends there for many patients, as at the end of a year.
    """
    limits = []
    for arm in (treated, ~treated):
        times, chances = _followed_until(time[arm], ended[arm])
        limits += [times[chances[:-1] >= 0.5][-1], np.quantile(time[arm], 0.9, method="lower")]
    horizon = float(min(limits))
    if np.mean(time == horizon) >= _COMMON_END:
        return horizon
    unit = 10.0 ** (np.floor(np.log10(horizon)) - 1)
    return float(f"{np.floor(horizon / unit + 1e-9) * unit:.2g}")


def _followed_until(time: np.ndarray, ended: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct times, and the chance of not being censored before each of them, or ever."""
    curve = kaplan_meier(time, ~ended, np.ones(len(time)))
    # An event comes before a censoring at the same time.
    could_be_censored = curve.at_risk - np.bincount(curve.place, ended)
    return curve.times, np.append(1, np.cumprod(1 - curve.deaths / could_be_censored.clip(1)))


def uncensored_risk(
    time: np.ndarray, event: np.ndarray, competing: np.ndarray, treated: np.ndarray, x: np.ndarray, horizon: float
) -> np.ndarray:
    """Return an outcome (n,) that stands for an event by the horizon. A `competing` event rules the event out.

    Censoring follows a Cox model on x (n, p) in each arm.
    """
    followed_for, risk = np.minimum(time, horizon), (event & (time <= horizon)).astype(float)
    censored = ~event & ~competing & (time < horizon)
    for arm in (treated, ~treated):
        if censored[arm].any():
            risk[arm] = _in_one_arm(risk[arm], followed_for[arm], censored[arm], x[arm], horizon)
    return risk


def _in_one_arm(
    outcomes: np.ndarray, time: np.ndarray, censored: np.ndarray, x: np.ndarray, horizon: float
) -> np.ndarray:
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
    result = known * outcomes
    edges = np.unique([0, *np.quantile(time[censored], np.arange(1, _PERIODS) / _PERIODS), horizon])
    for start, end in pairwise(edges):
        if (later := known * (time > start)).any():
            lent = weight * (censored & (start <= time) & (time < end))
            lent -= weight_until(np.minimum(time, end)) - weight_until(np.minimum(time, start))
            result += lent * (later @ outcomes / later.sum())
    return result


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
