"""The checks on a hazard ratio."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from textpci_dist.analyses import comparability
from textpci_dist.analyses.confounders.design import DiscoveryDesign
from textpci_dist.analyses.confounders.selection import Selection
from textpci_dist.analyses.sensitivity import band, sensitivity_curve
from textpci_dist.checks import OVERLAP, POPULATION, REDUNDANT_COVARIATES, SENSITIVITY_BAND, Check, Diagnostic
from textpci_dist.stats import balance as measures
from textpci_dist.stats.cox import CoxFit
from textpci_dist.stats.influence import Effect
from textpci_dist.stats.wald import Coefficient

MAX_DIFFERENCE = 0.1
MIN_EFFECTIVE_SIZE = 30
PROPORTIONAL_HAZARDS_LEVEL = 0.05
RARE_OUTCOME = 0.15
# What the terms of real pathology reports remove of the bias from a cancer's stage.
LEAST_SHARE_REMOVED = 0.25
_MODEL_NAMES = {
    "logistic": "logistic regression",
    "lasso": "a logistic Lasso",
    "boosting": "cross-fitted gradient boosting",
    "forest": "a cross-fitted random forest",
}

BALANCE = Check(
    "balance",
    "Balance",
    "deciding",
    "After weighting or matching, the arms should look alike in everything that was adjusted for.",
    'Try `weights = "overlap"` or a smaller `caliper`, or narrow the cohort with `include`.',
)
EFFECTIVE_SAMPLE_SIZE = Check(
    "effective_sample_size",
    "Effective sample size",
    "deciding",
    "A few large weights can let a few patients stand for a whole arm.",
    'Try `weights = "overlap"`, or narrow the cohort with `include`.',
)
SEPARATION = Check(
    "separation",
    "Separation",
    "deciding",
    "If a group has no event, or a term settles the treatment, the model has no finite answer.",
    "`ban` the term that is named, or merge rare categories.",
)
PROPORTIONAL_HAZARDS = Check(
    "proportional_hazards",
    "Proportional hazards",
    "advisory",
    "If the effect changes over time, the hazard ratio is an average over this study's follow-up.",
    "Report the risk difference and restricted mean beside it. An early gap between the curves can mean "
    "that patients had to survive to be treated: set `outcome.landmark`.",
)
TREATMENT_GIVEAWAY = Check(
    "treatment_giveaway",
    "Terms that reveal the treatment",
    "deciding",
    "A note that records the decision to treat is not a confounder, and adjusting for it distorts the estimate.",
    "Read the term's sentences in private/review.html. Then `ban` it, or raise `gap_days`.",
)
E_VALUE = Check(
    "e_value",
    "E-value",
    "informing",
    "Compare it with the strongest known risk factor that neither the tables nor the notes record.",
    of_proxies=True,
)
OVERLAP_POPULATION = replace(
    POPULATION, meaning="The effect may differ in patients whose treatment was never in doubt.", of_proxies=False
)
PROPENSITY_MODEL = Check("propensity_model", "Propensity model", "informing", "It serves the paper's methods only.")
UNREAD_CONDITION = Check(
    "unread_condition",
    "Conditions that were not found",
    "advisory",
    "A described condition is always adjusted for, but a score that does not vary adjusts for nothing.",
    "Try its description on a few notes with `score_notes`, and add `synonyms` or `signs`.",
)
CLOSEST_FIRST = Check(
    "closest_pairs_first",
    "Order of matching",
    "informing",
    "Where one arm runs out, the usual order makes every pair lean one way.",
)
INTERSECTION = Check(
    "intersection",
    "Intersection",
    "informing",
    "These are the likely confounders. Have a clinician read their sentences in private/review.html.",
)


def balance(differences: np.ndarray, names: Sequence[str]) -> Diagnostic:
    if not names:
        return BALANCE(None, "There is nothing to balance: the estimate is unadjusted.")
    worst = int(np.argmax(np.abs(differences)))
    value = float(abs(differences[worst]))
    message = f"The largest standardised difference, in {names[worst]}, should be at most {MAX_DIFFERENCE}."
    return BALANCE(value <= MAX_DIFFERENCE, message, value)


def on_the_set(design: DiscoveryDesign, columns: np.ndarray, log_odds: np.ndarray, model: str) -> list[Diagnostic]:
    """Return the checks on an adjustment set, whatever the method: its overlap, and any term that reveals the arm."""
    overlap = OVERLAP(None, "There is no covariate: the estimate is unadjusted.")
    if columns.any():
        overlap = comparability.overlap(log_odds, f"the {model} propensity score")
    flagged = giveaways(design.dense(columns), design.treated) & ~design.structured[columns]
    return [overlap, treatment_giveaway(list(compress(design.named(columns), flagged)))]


def on_the_weights(
    design: DiscoveryDesign, columns: np.ndarray, log_odds: np.ndarray, weights: np.ndarray
) -> list[Diagnostic]:
    """Return the checks on the overlap weights of one adjustment set."""
    differences = measures.standardised_differences(design.dense(columns), design.treated, weights)
    # Exact balance leaves only rounding error, which would name another column on each machine.
    balanced = balance(differences.round(6), design.named(columns))
    if balanced.value == 0:
        balanced = BALANCE(True, "The weights balance the mean of everything that was adjusted for.", 0)
    size = effective_sample_size(weights, design.treated)
    advice = "Enlarge the smaller arm, or `ban` the terms that all but settle the treatment."
    return [
        *on_the_set(design, columns, log_odds, "logistic"),
        *(replace(one, check=replace(one.check, advice=advice)) for one in (size, balanced)),
    ]


def population() -> Diagnostic:
    message = (
        "The estimate is for patients who could have had either treatment. Each counts by their chance of having had "
        "the other one, so those whose treatment was all but certain count for little."
    )
    return OVERLAP_POPULATION(None, message, subject="weighted towards those who could have had either treatment")


def propensity_model(model: str) -> Diagnostic:
    return PROPENSITY_MODEL(None, f"Their propensity scores were from {_MODEL_NAMES[model]}.")


def effective_sample_size(weights: np.ndarray, treated: np.ndarray) -> Diagnostic:
    arms = [weights[arm] for arm in (treated, ~treated)]
    size = min(measures.effective_size(arm) if arm.any() else 0.0 for arm in arms)
    needed = max(MIN_EFFECTIVE_SIZE, min(map(len, arms)) // 10)
    message = f"The smaller effective size of the two arms should be at least {needed}."
    return EFFECTIVE_SAMPLE_SIZE(size >= needed, message, size)


def separation(fit: CoxFit | None, names: Sequence[str], covariates: Sequence[str]) -> Diagnostic:
    """`names` are the fit's columns, of which the treatment is the last."""
    if fit is None:
        return SEPARATION(False, "The matched patients, if there are any, have no event.")
    if not fit.has_survivors:
        return SEPARATION(False, "Every event is at one last time, and nobody outlives it, so there is no comparison.")
    if not fit.fitted[-1]:
        return SEPARATION(False, "The covariates determine the treatment, so its effect is unknown.")
    infinite = [name for name, runs_off in zip(names, fit.infinite, strict=True) if runs_off]
    if infinite:
        # A small category with no event merely drops out of the risk sets, and was not chosen for that.
        harmless = set(infinite) <= set(covariates)
        message = f"No finite hazard ratio for {', '.join(infinite)}, as when a group has no event."
        return SEPARATION(harmless, message, len(infinite))
    return SEPARATION(True, "Every coefficient is finite.", 0)


def proportional_hazards(fit: CoxFit | None, *, robust: bool) -> Diagnostic:
    test = fit.proportional_hazards(-1, robust=robust) if fit and fit[-1] else None
    if test is None:
        return PROPORTIONAL_HAZARDS(None, "No estimate, or too few event times to test it.")
    message = (
        f"The p-value for a treatment effect that changes with time should be at least {PROPORTIONAL_HAZARDS_LEVEL}."
    )
    return PROPORTIONAL_HAZARDS(test.p_value >= PROPORTIONAL_HAZARDS_LEVEL, message, test.p_value)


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
        return TREATMENT_GIVEAWAY(True, "No term all but gives away the treatment.", 0)
    message = (
        f"The treatment is all but given away by {', '.join(names)}. A note that records the decision is no "
        "confounder: list the term in `ban`, or raise `gap_days`."
    )
    return TREATMENT_GIVEAWAY(False, message, len(names))


def e_value(effect: Coefficient, event_share: float) -> Diagnostic:
    def of(log_ratio: float) -> float:
        return measures.e_value(np.exp(log_ratio), rare_outcome=event_share < RARE_OUTCOME)

    low, high = effect.interval
    nearest = 0 if low <= 0 <= high else min(low, high, key=abs)
    message = (
        "The risk ratio with both treatment and death that a remaining confounder would need to explain the "
        "estimate away. The lower figure is that for its interval. It has no threshold."
    )
    return E_VALUE(None, message, of(effect.value), of(nearest))


def incomplete_terms_band(adjusted: Effect, structured: Effect, scale: Callable[[float], float]) -> Diagnostic:
    low, high = band(sensitivity_curve([adjusted], structured), 0, 1 - LEAST_SHARE_REMOVED)
    message = (
        "Words are a rough measure of a condition. The band allows for the chosen terms having removed as little as "
        f"{LEAST_SHARE_REMOVED:.0%} of the bias that they stand for. It cannot allow for what no term records."
    )
    return SENSITIVITY_BAND(None, message, None, scale(low), scale(high))


def on_the_selection(design: DiscoveryDesign, selection: Selection, described: Sequence[str]) -> Iterator[Diagnostic]:
    """Yield the findings that bear on every estimate. `described` has the names of the study's own conditions."""
    in_both = design.named(selection.intersection & ~design.structured & ~selection.forced)
    empty = "The intersection is empty: no candidate predicts both treatment and outcome."
    message = f"These predict both treatment and outcome: {', '.join(sorted(in_both))}."
    yield INTERSECTION(None, message if in_both else empty, len(in_both))
    if count := len(design.left_out_covariates) + design.left_out_candidates:
        # A candidate's name may be a word that identifies the few patients who have it.
        listed = ", ".join([*design.left_out_covariates, f"{design.left_out_candidates} of the candidates"])
        yield REDUNDANT_COVARIATES(None, f"Left out, being constant or held by too few patients: {listed}.", count)
    if unread := [name for name in described if name not in design.names]:
        message = f"Not adjusted for, since all or nearly all patients have the same score: {', '.join(unread)}."
        yield UNREAD_CONDITION(False, message, len(unread))
