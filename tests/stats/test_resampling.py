import numpy as np
import pytest

from textpci_dist.stats.iv import contrasts_from_grams
from textpci_dist.stats.moments import MeanOutcome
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


def test_a_resample_that_loses_a_rare_column_is_seen_to_fail():
    counts, (other, y) = draw_counts(3000, 0, range(200)), np.random.default_rng(0).normal(size=(2, 3000))
    v, x = np.column_stack([other + (np.arange(3000) < 2), other, np.ones(3000)]), [0, 1, 2]
    effects = contrasts_from_grams(MeanOutcome(1e4 * y, np.ones(3000)).grams(v, counts), x, x, np.eye(3)[[0] * 200])
    assert np.isnan(effects).any()
    assert np.isnan(effects).tolist() == (counts[:, :2].sum(axis=1) == 0).tolist()
