"""The bootstrap as count weights, so that a block of replicates is one matrix product."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import ndtr, stdtrit

from textpci_dist.stats.influence import INDEPENDENT, Clusters

# Set by the problem alone, so that rounding does not depend on how many workers share the replicates. A block is about
# this many multiplications: enough to repay sending it to a worker.
BLOCK_WORK, LEAST_SHARING_BLOCK, LARGEST_BLOCK, ONE_BY_ONE_BLOCK = 2e9, 50, 250, 10
# From this width, replicates gain nothing by sharing the products of their columns.
WIDE_COLUMNS = 120
CHUNK_ROWS = 256
_PAIRS_AT_ONCE = 256


def replicate_blocks(replicates: int, rows: int, columns: int, *, one_by_one: bool = False) -> list[range]:
    """Replicates that share their products need some company. Those computed `one_by_one` spread further."""
    sharing = np.clip(BLOCK_WORK // (rows * columns**2), LEAST_SHARING_BLOCK, LARGEST_BLOCK)
    size = ONE_BY_ONE_BLOCK if one_by_one or columns >= WIDE_COLUMNS else int(sharing)
    return [range(replicates)[first : first + size] for first in range(0, replicates, size)]


def draw_counts(n: int, seed: int, replicates: range, clusters: Clusters = INDEPENDENT) -> np.ndarray:
    """How often each replicate draws each of n rows. A replicate depends only on the seed and its number."""
    if clusters.ids is not None:
        return draw_counts(clusters.ids.max() + 1, seed, replicates)[:, clusters.ids]
    counts = np.empty((len(replicates), n), dtype=np.uint8)
    for row, replicate in zip(counts, replicates, strict=True):
        # Twice as fast as `Generator.integers`. A row's chance is within 2⁻³² of 1 / n.
        bits = np.random.PCG64([seed, replicate]).random_raw((n + 1) // 2).view(np.uint32)[:n]
        rows = bits.astype(np.int64)
        rows *= n
        rows >>= 32
        row[:] = np.bincount(rows, minlength=n)
    return counts


def row_chunks(n: int) -> Iterator[slice]:
    """Slices small enough to stay in the processor's cache, and to bound memory at any n."""
    return (slice(first, first + CHUNK_ROWS) for first in range(0, n, CHUNK_ROWS))


def weighted_sums(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """w'X for each row w of `weights`."""
    return reduce(np.add, (weights[:, rows].astype(float) @ x[rows] for rows in row_chunks(len(x))))


def weighted_grams(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """X' diag(w) X for each row w of `weights`, which are not negative."""
    p = x.shape[1]
    if p >= WIDE_COLUMNS:
        return np.stack([_gram(x, row) for row in weights])
    left, right = np.triu_indices(p)
    sums, starts = np.zeros((len(weights), len(left))), np.searchsorted(left, range(p + 1))
    # Some columns' products at a time, so that they stay in the cache.
    groups = np.split(np.arange(p), np.flatnonzero(np.diff(starts[:-1] // _PAIRS_AT_ONCE)) + 1)
    space = np.empty((_PAIRS_AT_ONCE + p, CHUNK_ROWS))
    for rows in row_chunks(len(x)):
        columns, chunk = np.ascontiguousarray(x[rows].T), weights[:, rows].astype(float, copy=False)
        for group in groups:
            first, last = starts[group[0]], starts[group[-1] + 1]
            products = space[: last - first, : columns.shape[1]]
            for own in group:
                np.multiply(columns[own:], columns[own], out=products[starts[own] - first : starts[own + 1] - first])
            sums[:, first:last] += chunk @ products.T
    grams = np.empty((len(weights), p, p))
    grams[:, left, right] = grams[:, right, left] = sums
    return grams


def _gram(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """A resample leaves out a third of the rows, and BLAS computes only half of a matrix's product with itself."""
    drawn = np.flatnonzero(weight)
    scaled = x[drawn]
    scaled *= np.sqrt(weight[drawn], dtype=float)[:, None]
    return scaled.T @ scaled


@dataclass(frozen=True)
class Percentiles:
    low: float
    high: float
    failed: int


def percentile_interval(draws: np.ndarray, clusters: Clusters = INDEPENDENT) -> Percentiles:
    """The middle 95% of the draws that are numbers. Infinite draws count, as the extremes that they are.

    Resamples of few clusters vary too little, so the percentiles are then expanded as in Hesterberg (2015).
    """
    df = clusters.df
    tail = 0.025 if np.isinf(df) else float(ndtr(np.sqrt((df + 1) / df) * stdtrit(df, 0.025)))
    valid = draws[~np.isnan(draws)]
    if not len(valid):
        return Percentiles(-np.inf, np.inf, len(draws))
    huge = 1e300
    bounds = np.quantile(np.clip(valid, -huge, huge), [tail, 1 - tail])
    low, high = np.where(np.abs(bounds) > 1e200, np.copysign(np.inf, bounds), bounds)
    return Percentiles(float(low), float(high), len(draws) - len(valid))


def stratified_folds(strata: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold, dealt in turn so that the folds share each stratum evenly."""
    shuffled = rng.permutation(len(strata))
    dealt = np.empty(len(strata), dtype=int)
    dealt[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(strata)) % folds
    return dealt
