"""Linear instrumental variables with heteroskedasticity-robust (HC0) inference, for a mean or a hazard."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from textpci_dist.stats.influence import INDEPENDENT, Clusters
from textpci_dist.stats.linear import REDUNDANT_SHARE, residuals
from textpci_dist.stats.moments import MeanOutcome, OutcomeEquations
from textpci_dist.stats.wald import ChiSquare

_WELL_CONDITIONED = 1e7


@dataclass(frozen=True)
class Fit:
    """`moments @ loadings` is each patient's share of the error in `beta`."""

    beta: np.ndarray
    moments: np.ndarray
    loadings: np.ndarray


@dataclass(frozen=True)
class Equations:
    """An outcome, and a matrix whose columns, named by their places, serve as regressors x and instruments q."""

    outcome: OutcomeEquations
    v: np.ndarray

    @cached_property
    def gram(self) -> np.ndarray:
        return self.outcome.grams(self.v)[0]

    def solve(self, x: list[int], q: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients of `fit` and their loadings, from the cross-products alone."""
        projection, normal = _normal_equations(self.gram, x, q)
        loadings = projection.T @ inverse(normal)
        return self.gram[q, -1] @ loadings, loadings

    def fit(self, x: list[int], q: list[int]) -> Fit:
        """Two-stage least squares. With q equal to x, ordinary least squares."""
        beta, loadings = self.solve(x, q)
        return Fit(beta, self.outcome.moments(self.v[:, q], self._combined(x, beta)), loadings)

    def fit_first(
        self, x: list[int], q: list[int], contrast: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients of `fit`, and each patient's share of the error in the first, or in a `contrast` of them.

        Moments are linear in the instruments, so one combination of those will do in place of them all.
        """
        beta, loadings = self.solve(x, q)
        instrument = self._combined(q, loadings[:, 0] if contrast is None else loadings @ contrast)
        return beta, self.outcome.moments(instrument[:, None], self._combined(x, beta))[:, 0]

    def first_stage(self, column: int, q: list[int]) -> Fit:
        """The regression of one of the matrix's columns on q, weighted as the outcome's equations weigh patients."""
        loadings = inverse(self.gram[np.ix_(q, q)])
        beta, instruments = self.gram[q, column] @ loadings, self.v[:, q]
        # Moments are linear in what is fitted, so the outcome's own part cancels.
        moments = self.outcome.moments(instruments, instruments @ beta - self.v[:, column])
        return Fit(beta, moments - self.outcome.moments(instruments, np.zeros(len(self.v))), loadings)

    def hansen_j(self, x: list[int], q: list[int], clusters: Clusters = INDEPENDENT) -> ChiSquare:
        """Hansen's test that the instruments agree.

        Only the combinations of instruments that are unrelated to x can disagree, so this is a robust score test
        on those. A mean's residuals are LIML's: with those of two-stage least squares, instruments of middling
        strength are rejected nearly twice too often.
        """
        # A hazard's equations have no intercept.
        x, q = ([column for column in columns if self._varies[column]] for columns in (x, q))
        spare = len(q) - len(x)
        beta = self._liml(x, q) if isinstance(self.outcome, MeanOutcome) else self.solve(x, q)[0]
        moments = self.outcome.moments(self.v[:, q], self._combined(x, beta))
        moments = moments @ np.linalg.svd(self.gram[np.ix_(q, x)])[0][:, -spare:]
        total, shares = moments.sum(axis=0), clusters.totals(moments)
        return ChiSquare(float(total @ inverse(shares.T @ shares) @ total), spare)

    def _liml(self, x: list[int], q: list[int]) -> np.ndarray:
        """The coefficients whose residual has the least share of its variance explained by the instruments."""
        columns = [*x, -1]
        # In units of each column's size, so that the outcome's own unit cannot pass for rounding error.
        size = np.sqrt(np.diag(self.gram)[columns])
        total = self.gram[np.ix_(columns, columns)] / np.outer(size, size)
        explained = _normal_equations(self.gram, columns, q)[1] / np.outer(size, size)
        spread, axes = np.linalg.eigh(total)
        whitened = axes[:, spread > REDUNDANT_SHARE**2] / np.sqrt(spread[spread > REDUNDANT_SHARE**2])
        normal = explained - np.linalg.eigvalsh(whitened.T @ explained @ whitened)[0] * total
        return inverse(normal[:-1, :-1]) @ normal[:-1, -1] * size[-1] / size[:-1]

    def _combined(self, columns: list[int], weights: np.ndarray) -> np.ndarray:
        """The weighted sum of these columns, with no copy of them."""
        return self.v @ np.bincount(columns, weights, self.v.shape[1])

    @property
    def _varies(self) -> np.ndarray:
        return np.diag(self.gram) > REDUNDANT_SHARE**2 * np.diag(self.gram)[:-1].max()


def inverse(matrices: np.ndarray) -> np.ndarray:
    """A pseudo-inverse, which lets a bootstrap replicate lose a rare category without losing the effect."""
    # Where the plain inverse is sound it is the same matrix, in a fifth of the time.
    with suppress(np.linalg.LinAlgError):
        plain = np.linalg.inv(matrices)
        if np.abs(plain).max(initial=0) * np.abs(matrices).max(initial=0) < _WELL_CONDITIONED:
            return plain
    return np.linalg.pinv(matrices, REDUNDANT_SHARE**2, hermitian=True)


def _normal_equations(grams: np.ndarray, x: list[int], q: list[int]) -> tuple[np.ndarray, np.ndarray]:
    crossed = grams[..., x, :][..., q]
    if x == q:
        return np.eye(len(x)), crossed
    projection = crossed @ inverse(grams[..., q, :][..., q])
    return projection, projection @ crossed.swapaxes(-1, -2)


def contrasts_from_grams(grams: np.ndarray, x: list[int], q: list[int], contrasts: np.ndarray) -> np.ndarray:
    """For each of a stack of cross-product matrices, its contrast of the coefficients; NaN where not identified."""
    projection, normal = _normal_equations(grams, x, q)
    weights = contrasts[:, None, :] @ inverse(normal)
    identified = np.abs((weights @ normal)[:, 0] - contrasts).max(axis=1) < 1e-4
    return np.where(identified, (weights @ projection @ grams[:, q, -1:])[:, 0, 0], np.nan)


class FirstStage(NamedTuple):
    """The F of the instruments for each column of w; infinite where they give it exactly."""

    robust: np.ndarray
    classical: np.ndarray


def first_stage_f(w: np.ndarray, z: np.ndarray, exogenous: np.ndarray, clusters: Clusters = INDEPENDENT) -> FirstStage:
    """With several columns this is Sanderson and Windmeijer's conditional F.

    That is small when z predicts them all through one signal, and so cannot tell them apart.
    """
    w, z = np.hsplit(residuals(np.column_stack([w, z]), exogenous), [w.shape[1]])
    predicted = w - residuals(w, z)
    statistics = np.full((2, w.shape[1]), np.inf)
    for column in range(w.shape[1]):
        others = np.arange(w.shape[1]) != column
        own = w[:, column] - w[:, others] @ np.linalg.lstsq(predicted[:, others], w[:, column], rcond=None)[0]
        left = residuals(own, z)
        if np.linalg.norm(left) > REDUNDANT_SHARE * np.linalg.norm(own):
            total, moments = own @ z, clusters.totals(z * left[:, None])
            variances = moments.T @ moments, z.T @ z * np.mean(left**2)
            statistics[:, column] = [total @ inverse(variance) @ total for variance in variances]
    return FirstStage(*statistics / (z.shape[1] - w.shape[1] + 1))
