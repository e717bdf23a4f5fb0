"""Refitting the estimators and the odds ratios on resamples of the patients."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from textpci_dist.analyses.proximal.fit import ProximalFit
from textpci_dist.analyses.proximal.odds_ratio import OddsRatio
from textpci_dist.analyses.proximal.regressions import Regressions, Specification
from textpci_dist.stats.influence import Clusters, Effect
from textpci_dist.stats.iv import Equations, contrasts_from_grams, inverse
from textpci_dist.stats.mapping import Mapper
from textpci_dist.stats.moments import MeanOutcome
from textpci_dist.stats.resampled_grams import ResampledGrams, resampled_grams
from textpci_dist.stats.resampling import WIDE_COLUMNS, draw_counts, replicate_blocks, weighted_sums

# Refitting hundreds of covariate terms takes minutes, so a wide design holds them fixed. Each arm needs this many
# patients a term, and correcting for their leverage, as the jackknife does, must add under this share to the variance.
PATIENTS_TO_HOLD_A_TERM, MAX_LEVERAGE_CORRECTION = 3, 0.5

Draws = dict[str, np.ndarray]


@dataclass(frozen=True)
class Held:
    """What stands in for refitting the covariates' terms.

    The mean of `drift` over a resample is added to the effect. A resample's cross-products weigh each patient by
    1 / (1 - leverage), so that leaving one out changes them exactly as it would if those terms were refitted.
    `offset` takes those of the whole sample back to their true values.
    """

    drift: np.ndarray
    offset: np.ndarray


@dataclass(frozen=True)
class Refit:
    """Models that share one matrix, from which other terms may be `held`. `grams` needs only the columns they fit."""

    equations: Equations
    models: Mapping[str, Specification]
    grams: ResampledGrams
    held: Held | None = None

    def __call__(self, counts: np.ndarray) -> Draws:
        v, outcome, draws = self.equations.v, self.equations.outcome, {}
        grams = self.grams(counts) + (self.held.offset if self.held else 0)
        bases = sorted({base for model in self.models.values() for base in model.modifiers.values()})
        drift, means = 0, []
        if bases:
            averaged = np.column_stack(
                [np.ones(len(v)), self.held.drift if self.held else np.zeros(len(v)), v[:, bases]]
            )
            sums = weighted_sums(averaged * outcome.weight[:, None], counts)
            _, drift, *means = (sums / sums[:, :1]).T
        for method, model in self.models.items():
            contrasts = np.zeros((len(counts), len(model.x)))
            contrasts[:, 0] = 1
            for column, base in model.modifiers.items():
                contrasts[:, model.x.index(column)] = means[bases.index(base)]
            draws[method] = contrasts_from_grams(grams, model.x, model.q, contrasts) + drift
        return draws


def bootstrap(
    fit: ProximalFit, planned: Sequence[Refit], ratios: Sequence[OddsRatio], replicates: int, seed: int, mapper: Mapper
) -> Draws:
    """The draws of each effect and of each log odds ratio. Cross-fitted models are held fixed."""
    if not replicates:
        return {}
    cross_fitted = {name: effect for name, effect in fit.effects.items() if name not in fit.regressions.models}
    refits: list[Callable[[np.ndarray], Draws]] = [*planned]
    refits += [partial(_linearised, cross_fitted), partial(_log_odds, ratios)]
    work = partial(_block, refits, len(planned[0].equations.v), fit.regressions.clusters, seed)
    widest = max((one.equations for one in planned), key=lambda equations: equations.v.shape[1])
    parts = replicate_blocks(replicates, *widest.v.shape, one_by_one=not isinstance(widest.outcome, MeanOutcome))
    blocks = mapper("Bootstrap", work, parts)
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def _block(
    refits: Sequence[Callable[[np.ndarray], Draws]], n: int, clusters: Clusters, seed: int, replicates: range
) -> Draws:
    counts = draw_counts(n, seed, replicates, clusters)
    return {name: draws for refit in refits for name, draws in refit(counts).items()}


def _linearised(effects: Mapping[str, Effect], counts: np.ndarray) -> Draws:
    return {method: effect.value + weighted_sums(effect.influence, counts) for method, effect in effects.items()}


def _log_odds(ratios: Sequence[OddsRatio], counts: np.ndarray) -> Draws:
    return {ratio.pair: ratio.refit(counts) for ratio in ratios}


def plan_refits(fit: ProximalFit) -> list[Refit]:
    """One refit for every model, or a second for the bridge if its covariates' terms are held fixed."""
    equations, models, clusters = fit.regressions.equations, fit.regressions.models, fit.regressions.clusters
    bridges = {name: model for name, model in models.items() if model.modifiers and name in fit.effects}
    others = {name: model for name, model in models.items() if not model.modifiers}
    held = [_with_covariates_held(fit.regressions, bridges)] if bridges else []
    if None in held:
        others, held = others | bridges, []
    else:
        width = 1 + max(column for model in others.values() for column in (*model.x, *model.q))
        equations = Equations(equations.outcome, equations.v[:, :width].copy())
    return [Refit(equations, others, resampled_grams(equations, clusters)), *filter(None, held)]


def _with_covariates_held(regressions: Regressions, bridges: Mapping[str, Specification]) -> Refit | None:
    """The same models on what the covariates' terms leave unexplained; None where they must be refitted.

    By the Frisch-Waugh-Lovell theorem it has the same estimate, and each patient the same influence. The steps
    that weak proxies make far from normal are still refitted.
    """
    model = bridges["bridge"]
    equations, held = regressions.equations, [column for column in model.x[1:] if column in model.q]
    v, gram = equations.v, equations.gram
    smaller_arm = min(v[:, 0].sum(), len(v) - v[:, 0].sum())
    if len(held) < WIDE_COLUMNS or smaller_arm < PATIENTS_TO_HOLD_A_TERM * len(held):
        return None
    if not isinstance(equations.outcome, MeanOutcome) or regressions.clusters.ids is not None:
        return None
    covariates = v[:, held]
    loadings = covariates @ inverse(gram[np.ix_(held, held)])
    influence = regressions.effect(model).influence
    leverage = equations.outcome.weight * np.einsum("ij,ij->i", loadings, covariates)
    stretch = 1 / (1 - leverage).clip(1e-6)
    if np.sum((influence * stretch) ** 2) > (1 + MAX_LEVERAGE_CORRECTION) * np.sum(influence**2):
        return None

    kept = [column for column in dict.fromkeys(model.x + model.q) if column not in held]
    explained = loadings @ gram[held][:, [*kept, -1]]
    refitted = {column: base for column, base in model.modifiers.items() if column not in held}
    fixed = [column for column in model.modifiers if column in held]
    beta, _ = equations.solve(model.x, model.q)
    slopes = beta[[model.x.index(column) for column in fixed]]

    def places(columns: list[int]) -> list[int]:
        return [kept.index(column) for column in columns if column in kept]

    modifiers = {kept.index(column): len(kept) + place for place, column in enumerate(refitted)}
    matrix = v[:, kept] - explained[:, :-1]
    outcome = replace(equations.outcome, y=equations.outcome.y - explained[:, -1])
    plain = Equations(outcome, matrix)
    stretched = Equations(replace(outcome, weight=outcome.weight * stretch), matrix)
    return Refit(
        Equations(outcome, np.hstack([matrix, v[:, [*refitted.values()]]])),
        {name: Specification(places(own.x), places(own.q), modifiers) for name, own in bridges.items()},
        resampled_grams(stretched, regressions.clusters),
        Held(v[:, [model.modifiers[column] for column in fixed]] @ slopes, plain.gram - stretched.gram),
    )
