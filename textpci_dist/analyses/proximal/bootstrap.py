"""Refitting the estimators and the odds ratios on resamples of the patients."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from textpci_dist.analyses.proximal.effect import Effect
from textpci_dist.analyses.proximal.odds_ratio import OddsRatio
from textpci_dist.analyses.proximal.regressions import Regressions, Specification
from textpci_dist.stats.iv import Equations, contrasts_from_grams, inverse
from textpci_dist.stats.mapping import Mapper
from textpci_dist.stats.moments import MeanOutcome
from textpci_dist.stats.resampling import draw_counts, replicate_blocks, weighted_sums

# The covariates' terms are held fixed only in arms this large, in all and for each term, and only if no outlier
# matters: correcting for their leverage, as the jackknife does, must add under this share to the variance.
MIN_ARM_TO_HOLD, PATIENTS_TO_HOLD_A_TERM, MAX_LEVERAGE_CORRECTION = 2000, 50, 0.02

Draws = dict[str, np.ndarray]


@dataclass(frozen=True)
class Refit:
    """Models that share one matrix. The mean of `drift` over a resample is added to their effects."""

    equations: Equations
    models: Mapping[str, Specification]
    drift: np.ndarray | None = None

    def __call__(self, counts: np.ndarray) -> Draws:
        v, draws = self.equations.v, {}
        grams = self.equations.outcome.grams(v, counts)
        for method, model in self.models.items():
            contrasts = np.zeros((len(counts), len(model.x)))
            contrasts[:, 0] = 1
            if model.modifiers:
                means = weighted_sums(v[:, [*model.modifiers.values()]], counts) / len(v)
                contrasts[:, [model.x.index(column) for column in model.modifiers]] = means
            draws[method] = contrasts_from_grams(grams, model.x, model.q, contrasts)
            if self.drift is not None:
                draws[method] += weighted_sums(self.drift, counts) / len(v)
        return draws


def bootstrap(
    planned: Sequence[Refit],
    cross_fitted: Mapping[str, Effect],
    ratios: Sequence[OddsRatio],
    replicates: int,
    seed: int,
    mapper: Mapper,
) -> Draws:
    """The draws of each method and of each log odds ratio. Cross-fitted models are held fixed."""
    if not replicates:
        return {}
    refits: list[Callable[[np.ndarray], Draws]] = [*planned]
    refits += [partial(_linearised, cross_fitted), partial(_log_odds, ratios)]
    work = partial(_block, refits, len(planned[0].equations.v), seed)
    blocks = mapper("Bootstrap", work, replicate_blocks(replicates))
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def _block(refits: Sequence[Callable[[np.ndarray], Draws]], n: int, seed: int, replicates: range) -> Draws:
    counts = draw_counts(n, seed, replicates)
    return {name: draws for refit in refits for name, draws in refit(counts).items()}


def _linearised(effects: Mapping[str, Effect], counts: np.ndarray) -> Draws:
    return {method: effect.value + weighted_sums(effect.influence, counts) for method, effect in effects.items()}


def _log_odds(ratios: Sequence[OddsRatio], counts: np.ndarray) -> Draws:
    return {ratio.pair: ratio.refit(counts) for ratio in ratios}


def plan_refits(regressions: Regressions) -> list[Refit]:
    """The bridge's splines make its matrix several times as wide as the others need, so it goes apart if it can."""
    equations, others = regressions.equations, dict(regressions.models)
    if "bridge" not in others or (bridge := _with_covariates_held(regressions, others.pop("bridge"))) is None:
        return [Refit(equations, regressions.models)]
    width = 1 + max(column for model in others.values() for column in (*model.x, *model.q))
    return [Refit(Equations(equations.outcome, equations.v[:, :width].copy()), others), bridge]


def _with_covariates_held(regressions: Regressions, model: Specification) -> Refit | None:
    """The same model on what the covariates' terms leave unexplained; None where that is not as good.

    By the Frisch-Waugh-Lovell theorem it has the same estimate, and each patient the same influence. The steps
    that weak proxies make far from normal are still refitted.
    """
    equations, held = regressions.equations, [column for column in model.x[1:] if column in model.q]
    v, gram = equations.v, equations.gram
    smaller_arm = min(v[:, 0].sum(), len(v) - v[:, 0].sum())
    needed = max(MIN_ARM_TO_HOLD, PATIENTS_TO_HOLD_A_TERM * len(held))
    if smaller_arm < needed or not isinstance(equations.outcome, MeanOutcome):
        return None
    covariates = v[:, held]
    loadings = covariates @ inverse(gram[np.ix_(held, held)])
    influence, leverage = regressions.effect(model).influence, np.einsum("ij,ij->i", loadings, covariates)
    if np.sum((influence / (1 - leverage).clip(1e-6)) ** 2) > (1 + MAX_LEVERAGE_CORRECTION) * np.sum(influence**2):
        return None

    kept = [column for column in dict.fromkeys(model.x + model.q) if column not in held]
    explained = loadings @ gram[held][:, [*kept, -1]]
    refitted = {column: base for column, base in model.modifiers.items() if column not in held}
    fixed = [column for column in model.modifiers if column in held]
    beta, _ = equations.solve(model.x, model.q)
    slopes = beta[[model.x.index(column) for column in fixed]]
    x, q = ([kept.index(column) for column in columns if column in kept] for columns in (model.x, model.q))
    modifiers = {kept.index(column): len(kept) + place for place, column in enumerate(refitted)}
    matrix = np.hstack([v[:, kept] - explained[:, :-1], v[:, [*refitted.values()]]])
    return Refit(
        Equations(MeanOutcome(equations.outcome.y - explained[:, -1]), matrix),
        {"bridge": Specification(x, q, modifiers)},
        v[:, [model.modifiers[column] for column in fixed]] @ slopes,
    )
