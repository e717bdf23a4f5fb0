"""Logistic regression, on the full sample and on bootstrap replicates."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from textpci_dist.stats.resampling import row_chunks, weighted_grams, weighted_sums
from textpci_dist.stats.wald import Coefficient

# Too small to move an estimate that exists; it only keeps a separated fit finite.
_RIDGE = 1e-9
_MAX_STEPS = 40
# A step whose gain is more than this share of the last one's was taken on a poor Hessian. A wide
# Hessian costs as much as dozens of steps, so it is borne with for longer.
_SLOW_A_COLUMN, _SLOW_LIMITS = 0.004, (0.02, 0.3)
_LARGEST_STEP = 2.0
# The gain of a step of a thousandth of a standard error.
_CONVERGED = 1e-6


@dataclass(frozen=True)
class LogisticFit:
    beta: np.ndarray
    covariance: np.ndarray
    logit: np.ndarray

    def __getitem__(self, column: int) -> Coefficient:
        return Coefficient(float(self.beta[column]), float(np.sqrt(self.covariance[column, column])))


def fit_logistic(y: np.ndarray, x: np.ndarray, ridge: float = _RIDGE, weights: np.ndarray | None = None) -> LogisticFit:
    """By default the maximum-likelihood fit. `x` holds its own intercept, and columns on a scale near 1."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=1 / ridge, solver="newton-cholesky", fit_intercept=False, tol=1e-12, max_iter=100)
    with warnings.catch_warnings():
        # Callers judge separation from the fit itself, and report it in the study's terms.
        warnings.simplefilter("ignore")
        beta = model.fit(x, y, sample_weight=weights).coef_[0]
    logit = x @ beta
    information = (x.T * (expit(logit) * expit(-logit) * (1 if weights is None else weights))) @ x
    return LogisticFit(beta, np.linalg.inv(information + ridge * np.eye(len(beta))), logit)


def refit_logistic(y: np.ndarray, x: np.ndarray, counts: np.ndarray, start: LogisticFit) -> np.ndarray:
    """The coefficients under each row of `counts`, by Newton steps from the full-sample fit.

    A large sample's own Hessian serves its replicates too. One that converges slowly on it gets its own.
    """
    # With the outcome's sign in each row, every residual is the chance of the other outcome.
    sign = np.where(y, 1, -1)
    signed, ridge = x * sign[:, None], _RIDGE * np.eye(x.shape[1])
    gradient = weighted_sums(signed * expit(-sign * start.logit)[:, None], counts)
    beta, inverse = np.tile(start.beta, (len(counts), 1)), np.tile(start.covariance, (len(counts), 1, 1))
    active, last_gain = np.arange(len(counts)), np.zeros(len(counts))
    slow_share = np.clip(_SLOW_A_COLUMN * x.shape[1], *_SLOW_LIMITS)
    for number in range(_MAX_STEPS):
        if number:
            gradient = _gradients(signed, counts, beta[active])
            slow = (gradient[:, None] @ inverse @ gradient[:, :, None])[:, 0, 0] > slow_share * last_gain
            if slow.any():
                inverse[slow] = np.linalg.inv(_hessians(signed, counts[slow], beta[active[slow]]) + ridge)
        step = (inverse @ gradient[:, :, None])[:, :, 0]
        beta[active] += step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / _LARGEST_STEP)
        # The gains fall geometrically, so the last two foretell the next.
        gain = (step * gradient).sum(axis=1)
        moving = gain**2 > _CONVERGED * np.maximum(gain, last_gain)
        if not moving.any():
            break
        active, counts, inverse, last_gain = active[moving], counts[moving], inverse[moving], gain[moving]
    return beta


def _gradients(signed: np.ndarray, counts: np.ndarray, beta: np.ndarray) -> np.ndarray:
    """In place, which is faster than SciPy's `expit`."""
    gradients = np.zeros(beta.shape)
    with np.errstate(over="ignore"):
        for rows in row_chunks(len(signed)):
            odds = beta @ signed[rows].T
            np.exp(odds, out=odds)
            odds += 1
            gradients += np.divide(counts[:, rows], odds, out=odds) @ signed[rows]
    return gradients


def _hessians(signed: np.ndarray, counts: np.ndarray, beta: np.ndarray) -> np.ndarray:
    hessians = np.zeros((*beta.shape, beta.shape[1]))
    for rows in row_chunks(len(signed)):
        eta = beta @ signed[rows].T
        hessians += weighted_grams(signed[rows], counts[:, rows] * expit(eta) * expit(-eta))
    return hessians
