"""The checks on a hazard ratio, and the verdict that they add up to."""

from collections.abc import Sequence

import numpy as np

from textpci_dist.confounders.design import STRUCTURED_PREFIX
from textpci_dist.confounders.propensity import Propensity
from textpci_dist.results import Diagnostic, Verdict, finding
from textpci_dist.stats import balance as measures
from textpci_dist.stats.cox import CoxFit
from textpci_dist.stats.wald import Coefficient

MAX_DIFFERENCE = 0.1
MIN_EQUIPOISE = 0.2
MIN_EFFECTIVE_SIZE = 30
# The customary 10 would withhold nearly every answer at 90 events, where the intervals still cover.
MIN_EVENTS_PER_VARIABLE = 5
PROPORTIONAL_HAZARDS_LEVEL = 0.05
RARE_OUTCOME = 0.15


def balance(differences: np.ndarray, names: Sequence[str]) -> Diagnostic:
    if not names:
        return Diagnostic("balance", "not_evaluated", "There is nothing to balance: the estimate is unadjusted.")
    worst = int(np.argmax(np.abs(differences)))
    value = float(abs(differences[worst]))
    message = f"The largest standardised difference, in {names[worst]}, should be at most {MAX_DIFFERENCE}."
    return Diagnostic("balance", finding(value <= MAX_DIFFERENCE), message, value)


def overlap(propensity: Propensity, *, adjusted: bool) -> Diagnostic:
    if not adjusted:
        return Diagnostic("overlap", "not_evaluated", "There is no covariate: the estimate is unadjusted.")
    message = (
        f"The share of patients who could well have had either arm, by the {propensity.model} propensity score, "
        f"should be at least {MIN_EQUIPOISE}."
    )
    return Diagnostic("overlap", finding(propensity.equipoise >= MIN_EQUIPOISE), message, propensity.equipoise)


def effective_sample_size(weights: np.ndarray, treated: np.ndarray) -> Diagnostic:
    arms = [weights[arm] for arm in (treated, ~treated)]
    size = min(measures.effective_size(arm) if arm.any() else 0.0 for arm in arms)
    needed = max(MIN_EFFECTIVE_SIZE, min(map(len, arms)) // 10)
    message = f"The smaller effective size of the two arms should be at least {needed}."
    return Diagnostic("effective_sample_size", finding(size >= needed), message, size)


def events_per_variable(events: int, fit: CoxFit) -> Diagnostic:
    value = events / max(1, int(fit.fitted.sum()))
    message = f"Each coefficient should have at least {MIN_EVENTS_PER_VARIABLE} events."
    return Diagnostic("events_per_variable", finding(value >= MIN_EVENTS_PER_VARIABLE), message, value)


def separation(fit: CoxFit | None, names: Sequence[str]) -> Diagnostic:
    """`names` are the fit's columns, of which the treatment is the last."""
    if fit is None:
        return Diagnostic("separation", "fail", "The matched patients, if there are any, have no event.")
    if not fit.fitted[-1]:
        return Diagnostic("separation", "fail", "The covariates determine the treatment, so its effect is unknown.")
    infinite = [name for name, runs_off in zip(names, fit.infinite, strict=True) if runs_off]
    if infinite:
        # A small category with no event merely drops out of the risk sets, and was not chosen for that.
        harmless = all(name.startswith(STRUCTURED_PREFIX) for name in infinite)
        message = f"No finite hazard ratio for {', '.join(infinite)}, as when a group has no event."
        return Diagnostic("separation", finding(harmless), message, len(infinite))
    return Diagnostic("separation", "pass", "Every coefficient is finite.", 0)


def proportional_hazards(fit: CoxFit | None, *, robust: bool) -> Diagnostic:
    test = fit.proportional_hazards(-1, robust=robust) if fit and fit[-1] else None
    if test is None:
        return Diagnostic("proportional_hazards", "not_evaluated", "No estimate, or too few event times to test it.")
    message = (
        f"The p-value for a treatment effect that changes with time should be at least {PROPORTIONAL_HAZARDS_LEVEL}."
    )
    return Diagnostic(
        "proportional_hazards", finding(test.p_value >= PROPORTIONAL_HAZARDS_LEVEL), message, test.p_value
    )


def giveaways(x: np.ndarray, treated: np.ndarray) -> np.ndarray:
    """A mask of the columns that all but give away the treatment.

    One does if it has an AUC of 0.95, or if a quarter of one arm has it and almost none of the other.
    """
    from scipy.stats import rankdata

    mean_rank = rankdata(x, axis=0)[treated].mean(axis=0)
    auc = (mean_rank - (treated.sum() + 1) / 2) / (~treated).sum()
    shares = np.array([(x[arm] != 0).mean(axis=0) for arm in (treated, ~treated)])
    one_sided = (shares.max(axis=0) >= 0.25) & (shares.min(axis=0) <= shares.max(axis=0) / 50)
    return (np.abs(auc - 0.5) >= 0.45) | (one_sided & ((x != 0).sum(axis=0) >= 20))


def treatment_giveaway(names: Sequence[str]) -> Diagnostic:
    if not names:
        return Diagnostic("treatment_giveaway", "pass", "No term all but gives away the treatment.", 0)
    message = (
        f"The treatment is all but given away by {', '.join(names)}. A note that records the decision is no "
        "confounder: list the term in `ban`, or raise `gap_days`."
    )
    return Diagnostic("treatment_giveaway", "fail", message, len(names))


def e_value(effect: Coefficient, event_share: float) -> Diagnostic:
    def of(log_ratio: float) -> float:
        return measures.e_value(np.exp(log_ratio), rare_outcome=event_share < RARE_OUTCOME)

    low, high = effect.interval
    nearest = 0 if low <= 0 <= high else min(low, high, key=abs)
    message = (
        "The risk ratio with both treatment and death that a remaining confounder would need to explain the "
        "estimate away. The lower figure is that for its interval. It has no threshold."
    )
    return Diagnostic("e_value", "not_evaluated", message, of(effect.value), of(nearest))


def verdict(checks: Sequence[Diagnostic]) -> Verdict:
    findings = {check.verdict for check in checks}
    return "fail" if "fail" in findings else "unverified" if "not_evaluated" in findings else "pass"
