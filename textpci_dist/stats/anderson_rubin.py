"""An interval for the effect that holds however weak the proxies are."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from textpci_dist.stats.influence import Clusters
from textpci_dist.stats.iv import Fit, inverse

_POINTS_ON_A_LINE, _POINTS_IN_A_SPACE = 1001, 40_000


def anderson_rubin(
    outcome: Fit, proxies: Sequence[Fit], tested: list[int], clusters: Clusters
) -> tuple[float, float] | None:
    """The hull of the effects that some coefficient γ of W makes compatible with the data; None if there are none.

    `outcome` and `proxies` are the regressions of Y and of each W on the instruments, and `tested` the places
    there of the treatment and then each Z. At the true γ, Y − γW has the effect as its coefficient on the treatment
    and zero on every Z. The joint test of that, projected on the effect, is conservative.
    """
    fits, k = [outcome, *proxies], len(tested)
    beta = np.array([fit.beta[tested] for fit in fits])
    influence = clusters.totals(np.hstack([fit.moments @ fit.loadings[:, tested] for fit in fits]))
    covariance = (influence.T @ influence).reshape(len(fits), k, len(fits), k)
    critical = chdtri(k, 0.05)

    def test(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each combination of Y and W: the statistic of the Zs, and the best effect with its variance."""
        gap, variance = weights @ beta, np.einsum("ga,aibj,gb->gij", weights, covariance, weights, optimize=True)
        solved = inverse(variance[:, 1:, 1:]) @ np.stack([gap[:, 1:], variance[:, 1:, 0]], axis=2)
        statistic, shift = np.einsum("gi,gij->jg", gap[:, 1:], solved)
        return statistic, gap[:, 0] - shift, variance[:, 0, 0] - np.sum(variance[:, 0, 1:] * solved[:, :, 1], axis=1)

    # Candidates lie around the two-stage γ, on the scale of its error, with tails that reach to infinity.
    slopes = beta[1:, 1:] @ inverse(covariance[0, 1:, 0, 1:])
    spread = inverse(slopes @ beta[1:, 1:].T)
    values, vectors = np.linalg.eigh(spread)
    offsets = _heavy_tailed(len(proxies)) @ (vectors * np.sqrt(values.clip(0))).T
    if (
        not offsets.any()
        or test(np.column_stack([np.zeros(len(offsets)), offsets])[offsets.any(axis=1)])[0].min() <= critical
    ):
        return -np.inf, np.inf
    gammas = spread @ slopes @ beta[0, 1:] + offsets
    statistic, centre, variance = test(np.column_stack([np.ones(len(gammas)), -gammas]))
    if not (accepted := statistic <= critical).any():
        return None
    reach = np.sqrt(variance[accepted].clip(0) * (critical - statistic[accepted]))
    return float((centre[accepted] - reach).min()), float((centre[accepted] + reach).max())


def _heavy_tailed(dimensions: int) -> np.ndarray:
    if dimensions == 1:
        return 3 * np.tan(np.linspace(-1, 1, _POINTS_ON_A_LINE)[:, None] * (np.pi / 2 - 1e-4))
    points = np.random.default_rng(0).normal(size=(_POINTS_IN_A_SPACE, dimensions + 1))
    return np.vstack([np.zeros(dimensions), points[:, 1:] / points[:, :1]])
