"""The cross-products of bootstrap resamples."""

from collections.abc import Callable
from functools import partial

import numpy as np

from textpci_dist.stats.influence import Clusters
from textpci_dist.stats.iv import Equations
from textpci_dist.stats.moments import MeanOutcome

# With more, adding up the clusters would save nothing, or take too much memory.
MOST_CLUSTER_GRAMS, MOST_CLUSTER_CELLS = 400, 25_000_000

# From rows of counts to a matrix for each.
ResampledGrams = Callable[[np.ndarray], np.ndarray]


def resampled_grams(equations: Equations, clusters: Clusters) -> ResampledGrams:
    """A function that gives what `equations.outcome.grams` does. A resample of clusters only adds up their own."""
    outcome, v = equations.outcome, equations.v
    if isinstance(outcome, MeanOutcome) and clusters.ids is not None:
        distinct, members = np.unique(clusters.ids, return_index=True)
        if len(distinct) <= MOST_CLUSTER_GRAMS and len(distinct) * v.shape[1] ** 2 <= MOST_CLUSTER_CELLS:
            return partial(_added_up, outcome.grams(v, clusters.ids == distinct[:, None]), members)
    return partial(outcome.grams, v)


def _added_up(grams: np.ndarray, members: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.tensordot(counts[:, members].astype(float), grams, 1)
