"""Predicting labels that only a sample of the patients have."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from textpci_dist.stats.linear import standardised, with_intercept
from textpci_dist.stats.logistic import fit_logistic

# Ridge penalties for the many predictors, per SD. The key ones always have the least.
_PENALTIES = (1, 10, 100, 1000)
_FREE_INTERCEPT = 100


@dataclass(frozen=True)
class Imputation:
    """Each label's `mean` and `sd` (n, q), and the `correlation` (q, q) of their errors.

    No patient's own label enters their prediction, so the sample's errors are as large as anyone else's.
    `coefficients` is the effective number that the largest model fitted.
    """

    mean: np.ndarray
    sd: np.ndarray
    correlation: np.ndarray
    coefficients: float


def impute(labels: np.ndarray, key: np.ndarray, many: np.ndarray) -> Imputation:
    """`labels` (n, q) are NaN outside the sample. Only the `many` predictors (n, p) are shrunk, as far as helps."""
    known = ~np.isnan(labels[:, 0])
    key, many = with_intercept(standardised(key)), standardised(many)
    key[:, 0] = _FREE_INTERCEPT
    designs = [np.hstack([key, many / np.sqrt(penalty)]) for penalty in _PENALTIES[: None if many.size else 1]]
    means, sds, sizes = [], [], []
    for label in labels[known].T:
        is_flag = np.isin(label, (0, 1)).all()
        fits = (_logistic(x, known, label) if is_flag else _linear(x, known, label) for x in designs)
        mean, size = min(fits, key=lambda fit: np.sum((label - fit[0][known]) ** 2))
        means.append(mean)
        sizes.append(size)
        sds.append(np.sqrt(mean * (1 - mean)) if is_flag else np.full(len(mean), np.std(label - mean[known])))
    errors = standardised(labels[known] - np.column_stack(means)[known])
    return Imputation(np.column_stack(means), np.column_stack(sds), errors.T @ errors / len(errors), max(sizes))


def _logistic(x: np.ndarray, known: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, float]:
    """The predictions, and the total leverage. One Newton step leaves each patient out (Rad and Maleki, 2020)."""
    fit = fit_logistic(label, x[known], ridge=1)
    chance, reach = expit(fit.logit), np.sum(x[known] @ fit.covariance * x[known], axis=1)
    log_odds, leverage = x @ fit.beta, reach * chance * (1 - chance)
    log_odds[known] -= reach * (label - chance) / (1 - leverage)
    return expit(log_odds), float(leverage.sum())


def _linear(x: np.ndarray, known: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, float]:
    solver = np.linalg.solve(x[known].T @ x[known] + np.eye(x.shape[1]), x[known].T)
    predicted, leverage = label.mean() + x @ (solver @ (label - label.mean())), np.sum(x[known] * solver.T, axis=1)
    predicted[known] = label - (label - predicted[known]) / (1 - leverage)
    return predicted, float(leverage.sum())


def chance_of_yes(label: np.ndarray, key: np.ndarray, many: np.ndarray) -> np.ndarray:
    """Return each patient's chance that a yes-or-no `label`, which is NaN where it is not known, is a yes."""
    return impute(label[:, None], key, many).mean[:, 0]
