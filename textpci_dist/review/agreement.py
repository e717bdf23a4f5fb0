"""How well two reviewers agree."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from textpci_dist.checks import AGREEMENT, Diagnostic
from textpci_dist.results import SMALL_COUNT
from textpci_dist.review.reviewer_error import MIN_READ_TWICE
from textpci_dist.sample import Sample
from textpci_dist.stats.wald import Z_95

# Below what Landis and Koch (1977) call moderate.
MIN_KAPPA = 0.4


def agreement(sample: Sample, stands_for: np.ndarray) -> Iterator[Diagnostic]:
    """Yield each label's agreement among the charts that were read twice, weighted to stand for the cohort."""
    for name in sample.reviewed.columns:
        first, second = sample.reviewed[name], sample.reread[name]
        is_number = first.dtype != pl.String and not first.drop_nulls().is_in([0.0, 1.0]).all()
        if is_number:
            first, second = first.fill_nan(None), second.fill_nan(None)
        pairs = (first.is_not_null() & second.is_not_null()).to_numpy() & (stands_for > 0)
        readings = np.array([first.filter(pairs).to_numpy(), second.filter(pairs).to_numpy()])
        if pairs.sum() < 2 * SMALL_COUNT or len(np.unique(readings)) < 2:
            continue
        shares = stands_for[pairs] / stands_for[pairs].sum()
        value, low, high = (_concordance if is_number else _kappa)(readings, shares)
        measure = "Lin's concordance" if is_number else "Cohen's kappa"
        message = f"{measure} for {name}, in {pairs.sum():,} charts read twice, should be at least {MIN_KAPPA}."
        if pairs.sum() < MIN_READ_TWICE:
            message += f" The correction needs {MIN_READ_TWICE} of them."
        yield AGREEMENT(value >= MIN_KAPPA, message, value, low, high, subject=name)


def _kappa(readings: np.ndarray, shares: np.ndarray) -> tuple[float, float, float]:
    """The interval is Wilson's for the share of disagreements, so it has a width even where there is none."""
    from statsmodels.stats.proportion import proportion_confint

    levels, codes = np.unique(readings, return_inverse=True)
    first, second = codes.reshape(readings.shape)
    by_chance = 1 - np.bincount(first, shares, len(levels)) @ np.bincount(second, shares, len(levels))
    observed, pairs = shares @ (first != second), 1 / (shares @ shares)
    low, high = proportion_confint(observed * pairs, pairs, method="wilson")
    return float(1 - observed / by_chance), float(max(1 - high / by_chance, -1)), float(1 - low / by_chance)


def _concordance(readings: np.ndarray, shares: np.ndarray) -> tuple[float, float, float]:
    covariance = np.cov(readings, aweights=shares, ddof=0)
    value = 2 * covariance[0, 1] / (np.trace(covariance) + (shares @ (readings[0] - readings[1])) ** 2)
    margin = Z_95 / np.sqrt(max(1 / (shares @ shares) - 3, 1))
    low, high = np.tanh(np.arctanh(np.clip(value, -1 + 1e-12, 1 - 1e-12)) + np.array([-margin, margin]))
    return float(value), float(low), float(high)
