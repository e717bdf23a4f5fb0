import numpy as np
import pytest

from textpci_dist.stats.resampling import WIDE_COLUMNS, draw_counts, weighted_grams


@pytest.mark.parametrize("columns", [3, WIDE_COLUMNS])
def test_weighted_grams_are_those_of_the_resampled_rows(columns):
    x, counts = np.random.default_rng(0).normal(size=(700, columns)), draw_counts(700, 0, range(3))
    resamples = [np.repeat(x, own, axis=0) for own in counts]
    assert weighted_grams(x, counts) == pytest.approx(np.stack([rows.T @ rows for rows in resamples]))
