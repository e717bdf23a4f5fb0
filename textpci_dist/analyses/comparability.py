"""The checks that any comparison of two arms needs."""

from collections.abc import Iterator

import numpy as np

from textpci_dist.checks import HORIZON, OVERLAP, Check, Diagnostic
from textpci_dist.stats import balance
from textpci_dist.stats.censoring import Uncensored
from textpci_dist.stats.influence import Clusters

MIN_OVERLAP = 0.25
MIN_FOLLOWED = 0.05
MIN_CLUSTERS = 5

CLUSTERS = Check(
    "clusters",
    "Clusters",
    "deciding",
    "Errors are measured between clusters, so there must be enough of them. Unequal ones count for fewer.",
    "With so few, list the column in `covariates` instead of `cluster`.",
)


def overlap(log_odds: np.ndarray, given: str) -> Diagnostic:
    value = balance.overlap(log_odds)
    message = f"The share of the treatment's variance that is left, given {given}, should be at least {MIN_OVERLAP}."
    return OVERLAP(value >= MIN_OVERLAP, message, value)


def follow_up(outcomes: Uncensored, horizon: float) -> Diagnostic:
    message = (
        f"In each arm, the chance of escaping censoring until this time should be at least {MIN_FOLLOWED:.0%}. "
        f"The lower is {outcomes.followed:.0%}."
    )
    return HORIZON(outcomes.followed >= MIN_FOLLOWED, message, horizon)


def enough_clusters(clusters: Clusters) -> Iterator[Diagnostic]:
    if clusters.ids is not None:
        message = f"The effective number of clusters should be at least {MIN_CLUSTERS}."
        yield CLUSTERS(clusters.effective_count >= MIN_CLUSTERS, message, clusters.effective_count)
