"""The primary adjustment on every scale, corrected by a reviewed sample if there is one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textpci_dist.analyses import comparability
from textpci_dist.analyses.confounders.checks import TREATMENT_GIVEAWAY, possible_range
from textpci_dist.analyses.confounders.design import MIN_EVENTS, DiscoveryDesign
from textpci_dist.analyses.review import Review, is_large_enough, survival_predictors
from textpci_dist.checks import OVERLAP, REVIEWED, SAMPLE_SIZE, Diagnostic, verdict
from textpci_dist.results import Estimate
from textpci_dist.stats.censoring import Uncensored, uncensor
from textpci_dist.stats.cox import fit_cox
from textpci_dist.stats.cross_fitting import cross_fit
from textpci_dist.stats.influence import INDEPENDENT, Clusters, Effect
from textpci_dist.stats.linear import standardised

ADJUSTMENT = "struct+union"
MARGINAL_METHOD = "doubly_robust"
MARGINAL_ESTIMANDS = ("risk_difference", "rmst_difference")


def beside_the_cox_model(
    design: DiscoveryDesign,
    columns: np.ndarray,
    horizon: float,
    on_the_model: Sequence[Diagnostic],
    shared: Sequence[Diagnostic],
    seed: int,
) -> tuple[list[Estimate], list[Diagnostic]]:
    """The marginal estimates, and before them any reviewed ones; and the checks on each, but for the `shared`.

    `on_the_model` are the checks on the Cox model that adjusts for these `columns`.
    """
    x = design.dense(columns)
    outcomes = uncensor(design.time, design.event, design.competing, design.treated, x, horizon)
    on_the_set = [one for one in on_the_model if one.check in (OVERLAP, TREATMENT_GIVEAWAY)]
    marginal = [comparability.follow_up(outcomes, horizon), *on_the_set]
    if np.sum(design.event & (design.time <= horizon)) < MIN_EVENTS or not all(
        design.event[arm].any() for arm in (design.treated, ~design.treated)
    ):
        marginal.append(SAMPLE_SIZE(False, f"An arm has no event, or under {MIN_EVENTS} precede the horizon."))
    effects: dict[str, Sequence[Effect | None]] = {}
    checks = {(MARGINAL_METHOD, estimand): marginal for estimand in MARGINAL_ESTIMANDS}
    if design.review:
        watched = {"the follow-up": design.time, "the event": design.event}
        watched |= dict(zip(design.named(columns), x.T, strict=True))
        on_the_review = design.review.checks(design.treated, design.event, watched)
        on_each = {"hazard_ratio": on_the_model, **dict.fromkeys(MARGINAL_ESTIMANDS, marginal)}
        checks = {(REVIEWED, estimand): [*on_the_review, *own] for estimand, own in on_each.items()} | checks
        enough = is_large_enough(on_the_review)
        effects[REVIEWED] = _reviewed(design, design.review, x, outcomes, seed) if enough else [None] * 3
    everyone = np.arange(design.n)
    targets = np.column_stack([outcomes.risk, outcomes.time_free])
    effects[MARGINAL_METHOD] = marginal_effects(
        x, design.treated, targets, everyone, np.ones(design.n), design.clusters, seed
    )

    estimates, found, limits = [], [], {"risk_difference": 1, "rmst_difference": horizon}
    in_order = (effect for own in effects.values() for effect in own)
    for ((method, estimand), on_its_model), effect in zip(checks.items(), in_order, strict=True):
        row = Estimate(method, ADJUSTMENT, estimand, design.n, "fail")
        coefficient = effect.coefficient if effect else None
        own = [*on_its_model, *possible_range(row.with_effect(coefficient), limits.get(estimand, np.inf))]
        row = replace(row, verdict=verdict([*own, *shared], reviewed=method == REVIEWED))
        estimates.append(row.with_effect(coefficient))
        subject = f"{method}, {ADJUSTMENT}" + f", {estimand}" * (estimand != "hazard_ratio")
        found += [replace(one, subject=subject, method=method, adjustment=ADJUSTMENT, estimand=estimand) for one in own]
    return estimates, found


def marginal_effects(
    x: np.ndarray,
    treated: np.ndarray,
    targets: np.ndarray,
    patient: np.ndarray,
    weight: np.ndarray,
    clusters: Clusters,
    seed: int,
) -> list[Effect]:
    """The difference in the mean of each of the `targets`, over the whole cohort. `x` has a row for each `patient`."""
    if_treated, if_not = cross_fit(standardised(x), treated[patient], targets[patient], weight, patient, "linear", seed)
    differences = (if_treated.as_if - if_not.as_if).T
    return [Effect.mean_of(terms, weight, clusters).allowing_for_outliers() for terms in differences]


def _reviewed(
    design: DiscoveryDesign, review: Review, x: np.ndarray, outcomes: Uncensored, seed: int
) -> list[Effect | None]:
    rows = review.two_phase(x, np.column_stack([design.treated, survival_predictors(design.time, design.event)]))
    patient, with_labels = rows.patient, np.hstack([x[rows.patient], rows.labels])
    everything = np.column_stack([with_labels, design.treated[patient]])
    ratio = fit_cox(design.time[patient], design.event[patient], everything, rows.weight).effect(-1)
    targets = np.column_stack([outcomes.risk, outcomes.time_free])
    marginal = marginal_effects(with_labels, design.treated, targets, patient, rows.weight, INDEPENDENT, seed)
    return [effect and rows.corrected(effect, design.clusters) for effect in (ratio, *marginal)]
