"""The hazard ratio by four methods, under one adjustment set."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from textpci_dist.analyses.confounders import checks
from textpci_dist.analyses.confounders.design import DiscoveryDesign
from textpci_dist.analyses.confounders.propensity import Propensity
from textpci_dist.checks import Diagnostic, verdict
from textpci_dist.results import Estimate
from textpci_dist.stats.balance import standardised_differences
from textpci_dist.stats.cox import CoxFit, fit_cox
from textpci_dist.stats.influence import Clusters, Effect
from textpci_dist.stats.matching import match_closest_first, match_pairs


@dataclass(frozen=True)
class HazardRatio:
    """One method's log hazard ratio, with the checks that bear on it and the balance that it reached."""

    effect: Effect | None
    n: int
    found: list[Diagnostic]
    differences: np.ndarray | None

    @property
    def imbalance(self) -> float:
        return np.inf if self.differences is None else float(np.abs(self.differences).max(initial=0))

    def estimate(self, method: str, adjustment: str) -> Estimate:
        row = Estimate(method, adjustment, "hazard_ratio", self.n, verdict(self.found))
        return row.with_effect(self.effect.coefficient if self.effect else None)


def effects(
    design: DiscoveryDesign, columns: np.ndarray, propensity: Propensity, caliper: float
) -> dict[str, HazardRatio]:
    x, names, treated = design.dense(columns), design.named(columns), design.treated
    flagged = checks.giveaways(x, treated) & ~design.structured[columns]
    shared = [
        checks.overlap(propensity, adjusted=bool(names)),
        checks.treatment_giveaway([name for name, flag in zip(names, flagged, strict=True) if flag]),
    ]

    def effect(fit: CoxFit | None, weights: np.ndarray | None, *, multivariate: bool) -> HazardRatio:
        found = [
            *shared,
            checks.separation(
                fit, [*(names if multivariate else []), "the treatment"], design.named(design.structured)
            ),
        ]
        found.append(checks.proportional_hazards(fit, robust=weights is not None))
        if multivariate and fit:
            found.append(checks.events_per_variable(int(design.event.sum()), fit))
        if weights is None:
            return HazardRatio(fit.effect(-1) if fit else None, design.n, found, None)
        found.append(checks.effective_sample_size(weights, treated))
        differences = standardised_differences(x, treated, weights) if weights.any() else None
        if differences is not None:
            found.append(checks.balance(differences, names))
        return HazardRatio(fit.effect(-1) if fit else None, int(np.count_nonzero(weights)), found, differences)

    def matched(match: Callable[..., np.ndarray]) -> HazardRatio:
        rows = match(propensity.log_odds, treated, caliper * propensity.log_odds.std(ddof=1)).ravel()
        return effect(
            _fit_to_pairs(design, rows), np.bincount(rows, minlength=design.n).astype(float), multivariate=False
        )

    matching = matched(match_pairs)
    if (
        matching.imbalance > checks.MAX_DIFFERENCE
        and (other := matched(match_closest_first)).imbalance < matching.imbalance
    ):
        message = "Matching the highest scores first left the arms unbalanced, so the closest pairs were made first."
        matching = replace(other, found=[*other.found, checks.CLOSEST_FIRST(None, message)])
    # The treatment comes last, so that it is the column dropped if the covariates determine it.
    everything, weights = np.column_stack([x, treated]), propensity.weights
    fit = partial(fit_cox, design.time, design.event, clusters=design.clusters)
    return {
        "matching": matching,
        "iptw": effect(fit(treated[:, None], weights), weights, multivariate=False),
        "multi_cox": effect(fit(everything, weights), weights, multivariate=True),
        "cox": effect(fit(everything), None, multivariate=True),
    }


def _fit_to_pairs(design: DiscoveryDesign, rows: np.ndarray) -> CoxFit | None:
    """The variance is by the study's clusters, or with none by pair."""
    if not design.event[rows].any():
        return None
    pairs = Clusters(np.arange(len(rows)) // 2, pairs=True)
    clusters = pairs if design.clusters.ids is None else design.clusters[rows]
    return fit_cox(design.time[rows], design.event[rows], design.treated[rows, None], clusters=clusters)
