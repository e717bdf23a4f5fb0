"""The hazard ratio by four methods, under one adjustment set."""

from dataclasses import dataclass, replace

import numpy as np

from textpci_dist.analyses.confounders import checks
from textpci_dist.analyses.confounders.design import DiscoveryDesign
from textpci_dist.analyses.confounders.propensity import Propensity
from textpci_dist.checks import Diagnostic, verdict
from textpci_dist.results import Estimate
from textpci_dist.stats.balance import standardised_differences
from textpci_dist.stats.cox import CoxFit, fit_cox
from textpci_dist.stats.matching import match_pairs
from textpci_dist.stats.wald import Coefficient


@dataclass(frozen=True)
class HazardRatio:
    """One method's log hazard ratio, with the checks that bear on it and the balance that it reached."""

    coefficient: Coefficient | None
    n: int
    found: list[Diagnostic]
    differences: np.ndarray | None

    def estimate(self, method: str, adjustment: str, *, primary: bool) -> Estimate:
        row = Estimate(method, adjustment, "hazard_ratio", self.n, verdict(self.found), primary)
        if self.coefficient is None:
            return row
        ratio, low, high = np.exp([self.coefficient.value, *self.coefficient.interval]).tolist()
        return replace(
            row, estimate=ratio, se=self.coefficient.se, ci_low=low, ci_high=high, p_value=self.coefficient.p_value
        )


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
            return HazardRatio(fit[-1] if fit else None, design.n, found, None)
        found.append(checks.effective_sample_size(weights, treated))
        differences = standardised_differences(x, treated, weights) if weights.any() else None
        if differences is not None:
            found.append(checks.balance(differences, names))
        return HazardRatio(fit[-1] if fit else None, int(np.count_nonzero(weights)), found, differences)

    # The treatment comes last, so that it is the column dropped if the covariates determine it.
    everything = np.column_stack([x, treated])
    weighted = fit_cox(design.time, design.event, treated[:, None], propensity.weights)
    return {
        "matching": effect(*_matched(design, propensity.log_odds, caliper), multivariate=False),
        "iptw": effect(weighted, propensity.weights, multivariate=False),
        "multi_cox": effect(
            fit_cox(design.time, design.event, everything, propensity.weights), propensity.weights, multivariate=True
        ),
        "cox": effect(fit_cox(design.time, design.event, everything), None, multivariate=True),
    }


def _matched(design: DiscoveryDesign, log_odds: np.ndarray, caliper: float) -> tuple[CoxFit | None, np.ndarray]:
    """The fit to the matched pairs with variance clustered by pair, and a weight of 1 for each matched patient."""
    rows = match_pairs(log_odds, design.treated, caliper * log_odds.std(ddof=1)).ravel()
    weights = np.bincount(rows, minlength=design.n).astype(float)
    if not design.event[rows].any():
        return None, weights
    pair = np.arange(len(rows)) // 2
    return fit_cox(design.time[rows], design.event[rows], design.treated[rows, None], cluster=pair), weights
