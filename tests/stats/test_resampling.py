import numpy as np
import pytest

from textpci_dist.stats.influence import INDEPENDENT
from textpci_dist.stats.iv import Equations, contrasts_from_grams
from textpci_dist.stats.moments import MeanOutcome
from textpci_dist.stats.resampled_grams import resampled_grams
from textpci_dist.stats.resampling import WIDE_COLUMNS, draw_counts, weighted_grams


@pytest.mark.parametrize("columns", [3, WIDE_COLUMNS])
def test_weighted_grams_are_those_of_the_resampled_rows(columns):
    x, counts = np.random.default_rng(0).normal(size=(700, columns)), draw_counts(700, 0, range(3))
    resamples = [np.repeat(x, own, axis=0) for own in counts]
    assert weighted_grams(x, counts) == pytest.approx(np.stack([rows.T @ rows for rows in resamples]))


@pytest.mark.parametrize("n", [1, 2, 7, 1001])
def test_a_resample_is_the_one_that_numpy_draws(n):
    drawn = (np.random.default_rng([3, replicate]).integers(n, size=n) for replicate in range(20))
    assert draw_counts(n, 3, range(20)).tolist() == [np.bincount(rows, minlength=n).tolist() for rows in drawn]


def effects_both_ways(covariates, counts):
    rng, n = np.random.default_rng(1), len(covariates)
    v = np.column_stack([covariates, np.ones(n)])
    equations, x = Equations(MeanOutcome(1e4 * rng.normal(size=n), np.ones(n)), v), list(range(v.shape[1]))
    first = np.eye(len(x))[[0] * len(counts)]
    ways = resampled_grams(equations, INDEPENDENT)(counts), equations.outcome.grams(v, counts)
    return [contrasts_from_grams(grams, x, x, first) for grams in ways]


def test_single_precision_is_not_upset_by_nearly_collinear_columns():
    a, noise = np.random.default_rng(0).normal(size=(2, 3000))
    quick, exact = effects_both_ways(np.column_stack([a, a + 1e-3 * noise]), draw_counts(3000, 0, range(200)))
    assert (quick != exact).any()
    assert quick == pytest.approx(exact, abs=1e-4 * exact.std())


def test_a_resample_that_loses_a_rare_column_is_still_seen_to_fail():
    counts, other = draw_counts(3000, 0, range(200)), np.random.default_rng(0).normal(size=3000)
    quick, _ = effects_both_ways(np.column_stack([other + (np.arange(3000) < 2), other]), counts)
    assert np.isnan(quick).any()
    assert np.isnan(quick).tolist() == (counts[:, :2].sum(axis=1) == 0).tolist()
