"""The cross-products of bootstrap resamples, by the quickest way that is sound for the sample."""

from collections.abc import Callable
from functools import partial

import numpy as np

from textpci_dist.stats.influence import Clusters
from textpci_dist.stats.iv import Equations
from textpci_dist.stats.moments import MeanOutcome
from textpci_dist.stats.resampling import weighted_grams

MOST_CLUSTER_GRAMS, MOST_CLUSTER_CELLS = 400, 25_000_000
# Below this, a resample loses a dimension only by missing 25 given patients: a chance of 1 in 10¹⁰.
MAX_LEVERAGE_FOR_FLOAT32 = 1 / 25

# From rows of counts to a matrix for each.
ResampledGrams = Callable[[np.ndarray], np.ndarray]


def resampled_grams(equations: Equations, clusters: Clusters) -> ResampledGrams:
    """A function that gives what `equations.outcome.grams` does for resamples of these clusters."""
    outcome, v, quicker = equations.outcome, equations.v, None
    if isinstance(outcome, MeanOutcome):
        quicker = _in_float32(outcome.columns(v)) if clusters.ids is None else _by_cluster(outcome, v, clusters.ids)
    return quicker or partial(outcome.grams, v)


def _by_cluster(outcome: MeanOutcome, v: np.ndarray, ids: np.ndarray) -> ResampledGrams | None:
    """A resample of clusters only adds up their own. None where that would save nothing, or take too much memory."""
    distinct, members = np.unique(ids, return_index=True)
    if len(distinct) > MOST_CLUSTER_GRAMS or len(distinct) * v.shape[1] ** 2 > MOST_CLUSTER_CELLS:
        return None
    return partial(_added_up, outcome.grams(v, ids == distinct[:, None]), members)


def _added_up(grams: np.ndarray, members: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.tensordot(counts[:, members].astype(float), grams, 1)


def _in_float32(columns: np.ndarray) -> ResampledGrams | None:
    """Twice as fast. It works on orthonormal columns, so that collinear ones do not magnify its rounding.

    None if a resample could be singular, which that rounding would hide.
    """
    # The leverages add up to the number of columns.
    if columns.shape[1] > MAX_LEVERAGE_FOR_FLOAT32 * len(columns):
        return None
    orthonormal, triangle = np.linalg.qr(columns)
    regressors = orthonormal[:, :-1]
    if np.einsum("ij,ij->i", regressors, regressors).max() > MAX_LEVERAGE_FOR_FLOAT32:
        return None
    return partial(_from_orthonormal, orthonormal.astype(np.float32), triangle)


def _from_orthonormal(orthonormal: np.ndarray, triangle: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return triangle.T @ weighted_grams(orthonormal, counts) @ triangle
