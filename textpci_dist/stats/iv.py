"""Linear instrumental variables with heteroskedasticity-robust (HC0) inference."""

from dataclasses import dataclass

import numpy as np

from textpci_dist.stats.linear import REDUNDANT_SHARE, residuals
from textpci_dist.stats.wald import ChiSquare, Coefficient


@dataclass(frozen=True)
class LinearFit:
    beta: np.ndarray
    covariance: np.ndarray
    residuals: np.ndarray

    def __getitem__(self, column: int) -> Coefficient:
        return Coefficient(float(self.beta[column]), float(np.sqrt(self.covariance[column, column])))


def two_stage_least_squares(y: np.ndarray, x: np.ndarray, q: np.ndarray | None = None) -> LinearFit:
    """Regress y on x with instruments q. Without q this is ordinary least squares."""
    projected = x if q is None else x - residuals(x, q)
    basis, triangle = np.linalg.qr(projected)
    influence = basis @ np.linalg.inv(triangle).T
    beta = influence.T @ y
    left = y - x @ beta
    influence *= left[:, None]
    return LinearFit(beta, influence.T @ influence, left)


def hansen_j(fit: LinearFit, w: np.ndarray, z: np.ndarray, exogenous: np.ndarray) -> ChiSquare:
    """Hansen's test that the instruments z agree, from the residuals of a two-stage fit.

    Only the directions of z that the fit did not use can disagree, so the test is a robust score test on
    those. It equals the J of two-step GMM, and needs no inverse as large as the covariates.
    """
    w, z = residuals(w, exogenous), residuals(z, exogenous)
    spare = z.shape[1] - w.shape[1]
    unused = z @ np.linalg.svd(z.T @ w)[0][:, -spare:]
    moments = unused * fit.residuals[:, None]
    total = moments.sum(axis=0)
    return ChiSquare(float(total @ np.linalg.pinv(moments.T @ moments) @ total), spare)


def first_stage_f(w: np.ndarray, z: np.ndarray, exogenous: np.ndarray) -> np.ndarray:
    """For each column of w, the robust F of the instruments z; infinite where z gives the column exactly.

    With several columns this is Sanderson and Windmeijer's conditional F, which is small when z predicts
    them all through one signal and so cannot tell them apart.
    """
    w, z = residuals(w, exogenous), residuals(z, exogenous)
    predicted = w - residuals(w, z)
    statistics = []
    for column in range(w.shape[1]):
        others = np.arange(w.shape[1]) != column
        own = w[:, column] - w[:, others] @ np.linalg.lstsq(predicted[:, others], w[:, column], rcond=None)[0]
        fit = two_stage_least_squares(own, z)
        if np.linalg.norm(fit.residuals) <= REDUNDANT_SHARE * np.linalg.norm(own):
            statistics.append(np.inf)
        else:
            wald = fit.beta @ np.linalg.pinv(fit.covariance) @ fit.beta
            statistics.append(wald / (z.shape[1] - others.sum()))
    return np.array(statistics)


def two_stage_from_grams(grams: np.ndarray, y: int, x: list[int], q: list[int]) -> np.ndarray:
    """The coefficient of x[0] for each of a stack of cross-product matrices; NaN where not identified.

    Pseudo-inverses let a replicate lose a rare category without losing the coefficient.
    """

    def block(rows: list[int], columns: list[int]) -> np.ndarray:
        return grams[:, rows][:, :, columns]

    def inverse(matrices: np.ndarray) -> np.ndarray:
        return np.linalg.pinv(matrices, REDUNDANT_SHARE**2, hermitian=True)

    if x == q:
        normal, right = block(x, x), block(x, [y])
    else:
        projection = block(x, q) @ inverse(block(q, q))
        normal, right = projection @ block(q, x), projection @ block(q, [y])
    first_row = inverse(normal)[:, :1]
    identified = np.abs((first_row @ normal)[:, 0, 0] - 1) < 1e-4
    return np.where(identified, (first_row @ right)[:, 0, 0], np.nan)
