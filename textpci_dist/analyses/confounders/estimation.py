"""From a sample to chosen terms, and the effects that adjust for them."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit

from textpci_dist.analyses import comparability
from textpci_dist.analyses.confounders import checks, tables
from textpci_dist.analyses.confounders.design import DiscoveryDesign
from textpci_dist.analyses.confounders.overlap import METHOD, OverlapEstimator, WeightedArms
from textpci_dist.analyses.confounders.paper import HazardRatio, paper_methods
from textpci_dist.analyses.confounders.selection import Selection, select
from textpci_dist.analyses.confounders.settings import CONDITION_PREFIX, Confounders
from textpci_dist.checks import Diagnostic
from textpci_dist.errors import InputError, did_you_mean
from textpci_dist.estimation.findings import Answer, Effects, Findings, answers_of, bearing_on
from textpci_dist.privacy.labels import masked
from textpci_dist.results import from_log
from textpci_dist.sample import Sample
from textpci_dist.stats.cox import fit_cox
from textpci_dist.stats.mapping import Mapper
from textpci_dist.study.reading import TERM_PREFIX
from textpci_dist.study.source import HISTORY_PREFIX

PRIMARY_SET = "struct+union"


def adjustment_sets(design: DiscoveryDesign, selection: Selection) -> dict[str, np.ndarray]:
    """Return a mask of the design's columns for each adjustment."""
    is_term = np.array([name.startswith(TERM_PREFIX) for name in design.names], dtype=bool)
    has_both = is_term.any() and any(name.startswith(HISTORY_PREFIX) for name in design.names)
    return {
        "structured": design.structured,
        # Beside the primary set, this shows what the notes add to the tables.
        **({"struct+codes": design.structured | (selection.union & ~is_term)} if has_both else {}),
        "intersect": selection.intersection,
        "struct+intersect": design.structured | selection.intersection,
        PRIMARY_SET: design.structured | selection.union,
    }


@dataclass(frozen=True)
class Adjusted:
    """What overlap weights give under one adjustment set. `tables` is empty unless the outcome is survival."""

    effects: Effects
    diagnostics: list[Diagnostic]
    tables: dict[str, pl.DataFrame]
    log_odds: np.ndarray
    weights: np.ndarray


def estimate(
    sample: Sample, settings: Confounders, forced: Collection[str], banned: Collection[str], seed: int, mapper: Mapper
) -> Findings:
    """Choose the terms, and estimate the effect under each adjustment set.

    Args:
        forced: the names of the candidates that are always adjusted for. Described conditions are, too.
        banned: the names of the candidate columns that never are.
    """
    design = DiscoveryDesign.of(sample, list(map(sample.label_of, banned)), settings.min_patients, seed)
    described = [one.stream for one in settings.conditions if one.stream not in banned]
    horizon = tables.horizon(design, settings.horizon if design.amount is None else None)
    selection = select(design, settings, [*_forced(design, sample, forced, settings), *described], seed, mapper)
    sets = adjustment_sets(design, selection)
    distinct = {columns.tobytes(): columns for columns in sets.values()}
    fits = mapper("Weighting the arms", partial(_adjusted, design, horizon), list(distinct.values()))
    adjusted = {name: fits[list(distinct).index(columns.tobytes())] for name, columns in sets.items()}
    paper = paper_methods(design, sets, settings, seed, mapper) if design.amount is None else {}

    primary = adjusted[PRIMARY_SET]
    answers = answers_of(primary.effects, METHOD, PRIMARY_SET, design.n)
    estimand = answers[0].estimand
    on_the_primary = [*primary.diagnostics, *_sensitivity(design, adjusted, estimand), checks.population()]
    diagnostics = bearing_on(METHOD, PRIMARY_SET, on_the_primary)
    for name in (name for name in sets if name != PRIMARY_SET):
        answers.append(Answer(METHOD, name, estimand, design.n, adjusted[name].effects[estimand]))
        diagnostics += bearing_on(METHOD, name, adjusted[name].diagnostics)
    for name, by_method in paper.items():
        for method, ratio in by_method.items():
            answers.append(Answer(method, name, estimand, ratio.n, ratio.effect))
            diagnostics += bearing_on(method, name, ratio.diagnostics)
    diagnostics += checks.on_the_selection(design, selection, described)

    chosen = _chosen_columns(design, sets[PRIMARY_SET] & ~design.structured)
    is_a_score = [name for name in chosen.columns if name.startswith(CONDITION_PREFIX)]
    return Findings(
        [*answers, _crude(design, estimand)],
        OverlapEstimator(design, sets[PRIMARY_SET], horizon),
        diagnostics,
        scores=chosen.select(is_a_score),
        adjusted=chosen.drop(is_a_score),
        private=pl.DataFrame({"propensity": expit(primary.log_odds), "weight": primary.weights})[design.places],
        tables={"terms": tables.terms(design, selection), **_survival_tables(design, sets, adjusted, paper)},
        judged={"rmst": {"method": METHOD, "estimand": "rmst_difference"}},
    )


def _forced(design: DiscoveryDesign, sample: Sample, forced: Collection[str], settings: Confounders) -> list[str]:
    labels = list(map(sample.label_of, forced))
    for name in labels:
        if name not in design.names:
            raise InputError(
                f"`confounders.force` names '{masked(name)}', which is no candidate, is constant, or is held by fewer "
                f"than {settings.min_patients} patients.{did_you_mean(name, design.names)}"
            )
    return labels


def _adjusted(design: DiscoveryDesign, horizon: float, columns: np.ndarray) -> Adjusted:
    arms = OverlapEstimator(design, columns, horizon).everyone()
    effects, shown = arms.effects(horizon), {}
    diagnostics = checks.on_the_weights(design, columns, arms.overlap.log_odds, arms.overlap.weights)
    if design.amount is None:
        diagnostics += _on_survival(design, arms, horizon)
        shown = {
            "curves": tables.curves(arms, horizon),
            "rmst": tables.restricted_means(arms, effects["rmst_difference"], horizon),
            "scores": tables.score_histogram(design, arms.overlap.log_odds),
        }
    return Adjusted(effects, diagnostics, shown, arms.overlap.log_odds, arms.overlap.weights)


def _on_survival(design: DiscoveryDesign, arms: WeightedArms, horizon: float) -> list[Diagnostic]:
    fit = arms.cox
    on_the_ratio = [checks.separation(fit, ["the treatment"], []), checks.proportional_hazards(fit, robust=True)]
    return [
        *(replace(check, estimands=("hazard_ratio",)) for check in on_the_ratio),
        *comparability.at_the_horizon(design.time, design.event, design.competing, design.treated, horizon),
    ]


def _sensitivity(design: DiscoveryDesign, adjusted: dict[str, Adjusted], estimand: str) -> Iterator[Diagnostic]:
    effect, structured = (adjusted[name].effects[estimand] for name in (PRIMARY_SET, "structured"))
    is_ratio = estimand == "hazard_ratio"
    if effect and is_ratio:
        yield replace(checks.e_value(effect.coefficient, design.event.mean()), estimands=(estimand,))
    if effect and structured:
        band = checks.incomplete_terms_band(effect, structured, from_log if is_ratio else float)
        yield replace(band, estimands=(estimand,))


def _crude(design: DiscoveryDesign, estimand: str) -> Answer:
    if design.amount is None:
        fit = fit_cox(design.time, design.event, design.treated[:, None], clusters=design.clusters)
        return Answer("cox", "none", estimand, design.n, fit.effect(0))
    # With nothing to adjust for, each arm's weights are equal.
    unweighted = OverlapEstimator(design, np.zeros(len(design.names), dtype=bool), 0).everyone()
    return Answer(METHOD, "none", estimand, design.n, unweighted.effects(0)[estimand])


def _chosen_columns(design: DiscoveryDesign, columns: np.ndarray) -> pl.DataFrame:
    """Return these columns of the design in the sample's order."""
    values = design.dense(columns)[design.places]
    return pl.DataFrame(dict(zip(design.named(columns), values.T, strict=True)))


def _survival_tables(
    design: DiscoveryDesign,
    sets: dict[str, np.ndarray],
    adjusted: dict[str, Adjusted],
    paper: dict[str, dict[str, HazardRatio]],
) -> dict[str, pl.DataFrame]:
    parts = defaultdict(list)
    for name, by_method in paper.items():
        balance = tables.balance(design, sets[name], adjusted[name].weights, by_method["matching"].differences)
        for table_name, table in (adjusted[name].tables | {"balance": balance}).items():
            parts[table_name].append(table.select(pl.lit(name).alias("adjustment"), pl.all()))
    return {name: pl.concat(frames) for name, frames in parts.items()}
