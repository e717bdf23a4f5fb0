"""The checks that every estimate needs, whichever analysis gave it."""

from collections.abc import Iterator

from textpci_dist.checks import Check, Diagnostic
from textpci_dist.results import Estimate
from textpci_dist.sample import Sample

MIN_CLUSTERS = 5

CLUSTERS = Check(
    "clusters",
    "Clusters",
    "deciding",
    "Errors are measured between clusters, so each arm needs enough of them. Unequal ones count for fewer.",
    "If each cluster has both arms, list the column in `covariates` instead of `cluster`. If a few clusters make up "
    "one arm, these data cannot tell the treatment from those places.",
)
EVENTS_IN_EACH_ARM = Check(
    "events_in_each_arm",
    "Events in each arm",
    "deciding",
    "An arm with no event shows no variation, so the interval would be too narrow.",
    "Enlarge the cohort, or lengthen its follow-up.",
)
POSSIBLE_RANGE = Check(
    "possible_range",
    "Possible range",
    "deciding",
    "A risk lies between 0 and 1. An estimate that reaches past that rests on a few patients or on weak proxies.",
    "Set an earlier `outcome.horizon`, which more patients reach, or enlarge the cohort.",
)


def of_the_sample(sample: Sample) -> Iterator[Diagnostic]:
    if sample.cluster.width:
        fewest = min(sample.clusters.effective_counts)
        message = f"Each arm should have at least {MIN_CLUSTERS} effective clusters."
        yield CLUSTERS(fewest >= MIN_CLUSTERS, message, fewest)
    if (cases := sample.cases) is not None and not all(cases.filter(arm).any() for arm in sample.arms):
        yield EVENTS_IN_EACH_ARM(False, "One arm has no event.")


def possible_range(row: Estimate) -> Iterator[Diagnostic]:
    """Yield a failure if a risk, or a difference in risks, reaches past what it could be."""
    if row.estimate is None or row.ci_low is None or row.ci_high is None:
        return
    if row.estimand == "risk_difference" and max(-row.ci_low, row.ci_high) > 1:
        yield POSSIBLE_RANGE(False, "The interval reaches past what any effect could be.", estimands=(row.estimand,))
    if row.estimand in ("risk_treated", "risk_control") and not 0 <= row.estimate <= 1:
        yield POSSIBLE_RANGE(False, "The risk is not between 0 and 1.", estimands=(row.estimand, "risk_ratio"))
