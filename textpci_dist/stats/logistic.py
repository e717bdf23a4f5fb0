"""Unpenalised logistic regression, on the full sample and on bootstrap replicates."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from textpci_dist.stats.resampling import row_chunks, weighted_grams
from textpci_dist.stats.wald import Coefficient

# Too small to move an estimate that exists; it only keeps a separated fit finite.
_RIDGE = 1e-9
_MAX_STEPS = 40
_STEPS_ON_FIRST_HESSIAN = 5
_LARGEST_STEP = 2.0
# A step of a hundredth of a standard error leaves an error of well under a thousandth.
_CONVERGED = 1e-4


@dataclass(frozen=True)
class LogisticFit:
    beta: np.ndarray
    covariance: np.ndarray
    logit: np.ndarray

    def __getitem__(self, column: int) -> Coefficient:
        return Coefficient(float(self.beta[column]), float(np.sqrt(self.covariance[column, column])))


def fit_logistic(y: np.ndarray, x: np.ndarray) -> LogisticFit:
    """The maximum-likelihood fit. `x` holds its own intercept, and columns on a scale near 1."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=1 / _RIDGE, solver="newton-cholesky", fit_intercept=False, tol=1e-12, max_iter=100)
    with warnings.catch_warnings():
        # Callers judge separation from the fit itself, and report it in the study's terms.
        warnings.simplefilter("ignore")
        beta = model.fit(x, y).coef_[0]
    logit = x @ beta
    information = (x.T * (expit(logit) * expit(-logit))) @ x
    return LogisticFit(beta, np.linalg.inv(information + _RIDGE * np.eye(len(beta))), logit)


def refit_logistic(y: np.ndarray, x: np.ndarray, counts: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The coefficients under each row of `counts`, by Newton steps from the full-sample fit `start`.

    A replicate lies so near the start that its first Hessian serves for several steps.
    """
    beta, active = np.tile(start, (len(counts), 1)), np.arange(len(counts))
    for number in range(_MAX_STEPS):
        renew = number == 0 or number >= _STEPS_ON_FIRST_HESSIAN
        # At the start all replicates have one beta, and so share its fitted values.
        gradient, hessian = _derivatives(y, x, counts[active], beta[active] if number else start, with_hessian=renew)
        if renew:
            inverse = np.linalg.inv(hessian + _RIDGE * np.eye(len(start)))
        step = (inverse @ gradient[:, :, None])[:, :, 0]
        beta[active] += step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / _LARGEST_STEP)
        moving = (step * gradient).sum(axis=1) > _CONVERGED
        active, inverse = active[moving], inverse[moving]
        if not len(active):
            break
    return beta


def _derivatives(
    y: np.ndarray, x: np.ndarray, counts: np.ndarray, beta: np.ndarray, *, with_hessian: bool
) -> tuple[np.ndarray, np.ndarray]:
    p = x.shape[1]
    gradient, hessian = np.zeros((len(counts), p)), np.zeros((len(counts), p, p))
    for rows in row_chunks(len(x)):
        # In place, which is faster than scipy's expit.
        fitted = -beta @ x[rows].T
        with np.errstate(over="ignore"):
            np.exp(fitted, out=fitted)
        np.reciprocal(np.add(fitted, 1, out=fitted), out=fitted)
        if with_hessian:
            hessian += weighted_grams(x[rows], fitted * (1 - fitted) * counts[:, rows])
        gradient += (np.subtract(y[rows], fitted, out=fitted) * counts[:, rows]) @ x[rows]
    return gradient, hessian
