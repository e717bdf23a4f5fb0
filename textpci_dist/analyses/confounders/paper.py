"""The hazard ratio by the four methods of Zeng et al., under each adjustment set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product

import numpy as np

from textpci_dist.analyses.confounders import checks
from textpci_dist.analyses.confounders.design import DiscoveryDesign
from textpci_dist.analyses.confounders.propensity import MODELS, Propensity, best, fit_propensity
from textpci_dist.analyses.confounders.settings import Confounders
from textpci_dist.checks import Diagnostic, events_per_variable
from textpci_dist.stats.balance import standardised_differences
from textpci_dist.stats.cox import CoxFit, fit_cox
from textpci_dist.stats.influence import Clusters, Effect
from textpci_dist.stats.mapping import Mapper
from textpci_dist.stats.matching import match_closest_first, match_pairs


@dataclass(frozen=True)
class HazardRatio:
    """One method's log hazard ratio, with the checks that bear on it and the balance that it reached."""

    effect: Effect | None
    n: int
    diagnostics: list[Diagnostic]
    differences: np.ndarray | None

    @property
    def imbalance(self) -> float:
        return np.inf if self.differences is None else float(np.abs(self.differences).max(initial=0))


def paper_methods(
    design: DiscoveryDesign, sets: Mapping[str, np.ndarray], settings: Confounders, seed: int, mapper: Mapper
) -> dict[str, dict[str, HazardRatio]]:
    """Return each method's hazard ratio under each adjustment set. Sets that are equal are fitted once."""
    distinct = {columns.tobytes(): columns for columns in sets.values()}
    models = MODELS if settings.propensity == "best" else [settings.propensity]
    tasks = list(product(distinct.values(), models))
    scores = iter(mapper("Fitting propensity scores", partial(_score, design, settings.weights, seed), tasks))
    chosen = [(columns, best(islice(scores, len(models)))) for columns in distinct.values()]
    ratios = mapper("Estimating effects", partial(_hazard_ratios, design, settings.caliper), chosen)
    return {name: ratios[list(distinct).index(columns.tobytes())] for name, columns in sets.items()}


def _score(design: DiscoveryDesign, weights: str, seed: int, task: tuple[np.ndarray, str]) -> Propensity:
    columns, model = task
    return fit_propensity(model, design.dense(columns), design.treated, weights, seed)


def _hazard_ratios(
    design: DiscoveryDesign, caliper: float, task: tuple[np.ndarray, Propensity]
) -> dict[str, HazardRatio]:
    columns, propensity = task
    x, names, treated = design.dense(columns), design.named(columns), design.treated
    shared = checks.on_the_set(design, columns, propensity.log_odds, propensity.model)

    def effect(fit: CoxFit | None, weights: np.ndarray | None, *, multivariate: bool) -> HazardRatio:
        found = [
            *shared,
            checks.separation(
                fit, [*(names if multivariate else []), "the treatment"], design.named(design.structured)
            ),
        ]
        found.append(checks.proportional_hazards(fit, robust=weights is not None))
        if multivariate and fit:
            found.append(events_per_variable(int(design.event.sum()), max(1, int(fit.fitted.sum()))))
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
        matching = replace(other, diagnostics=[*other.diagnostics, checks.CLOSEST_FIRST(None, message)])
    # The treatment comes last, so that it is the column dropped if the covariates determine it.
    everything, weights = np.column_stack([x, treated]), propensity.weights
    fit = partial(fit_cox, design.time, design.event, clusters=design.clusters)
    weighting = effect(fit(treated[:, None], weights), weights, multivariate=False)
    return {
        "matching": matching,
        "iptw": replace(weighting, diagnostics=[*weighting.diagnostics, checks.propensity_model(propensity.model)]),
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
