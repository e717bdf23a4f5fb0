"""The checks that any comparison of two arms needs."""

from collections.abc import Iterator

import numpy as np

from textpci_dist.checks import AT_THE_HORIZON, HORIZON, MIN_OVERLAP, OVERLAP, SAMPLE_SIZE, Diagnostic
from textpci_dist.stats import balance
from textpci_dist.stats.censoring import chance_of_being_followed

MIN_FOLLOWED = 0.05
MIN_EVENTS = 10


def overlap(log_odds: np.ndarray, given: str) -> Diagnostic:
    value = balance.overlap(log_odds)
    message = f"The share of the treatment's variance that is left, given {given}, should be at least {MIN_OVERLAP}."
    return OVERLAP(value >= MIN_OVERLAP, message, value)


def at_the_horizon(
    time: np.ndarray, event: np.ndarray, competing: np.ndarray, treated: np.ndarray, horizon: float
) -> Iterator[Diagnostic]:
    """Yield the checks on whatever is measured at the horizon: the risks, and the restricted mean."""
    followed = min(
        chance_of_being_followed(time[arm], (event | competing)[arm], horizon) for arm in (treated, ~treated)
    )
    message = (
        f"In each arm, the chance of escaping censoring until this time should be at least {MIN_FOLLOWED:.0%}. "
        f"The lower is {followed:.0%}."
    )
    yield HORIZON(followed >= MIN_FOLLOWED, message, horizon, estimands=AT_THE_HORIZON)
    cases = event & (time <= horizon)
    if cases.sum() < MIN_EVENTS or not (cases[treated].any() and cases[~treated].any()):
        message = f"By the horizon, an arm has no event, or both together have under {MIN_EVENTS}."
        yield SAMPLE_SIZE(False, message, estimands=AT_THE_HORIZON)
