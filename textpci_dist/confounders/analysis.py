"""From a design to chosen terms, hazard ratios and verdicts."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from textpci_dist.confounders import diagnostics, propensity, tables
from textpci_dist.confounders.design import STRUCTURED_PREFIX, DiscoveryDesign
from textpci_dist.confounders.effects import HazardRatio, effects
from textpci_dist.confounders.propensity import Propensity
from textpci_dist.confounders.selection import Selection, select
from textpci_dist.errors import InputError, did_you_mean
from textpci_dist.results import Diagnostic, Results
from textpci_dist.stats.mapping import Mapper, in_this_process
from textpci_dist.study.confounders import Confounders

PRIMARY = ("cox", "struct+union")


def adjustment_sets(design: DiscoveryDesign, selection: Selection) -> dict[str, np.ndarray]:
    return {
        "structured": design.structured,
        "intersect": selection.intersection,
        "struct+intersect": design.structured | selection.intersection,
        "struct+union": design.structured | selection.union,
    }


@dataclass(frozen=True)
class Adjuster:
    """Everything that is fitted under one adjustment set."""

    design: DiscoveryDesign
    settings: Confounders
    seed: int

    def __call__(self, columns: np.ndarray) -> tuple[Propensity, dict[str, HazardRatio]]:
        models = propensity.MODELS if self.settings.propensity == "best" else [self.settings.propensity]
        x, treated = self.design.dense(columns), self.design.treated
        score = propensity.best(
            {model: propensity.fit_propensity(model, x, treated, self.settings.weights, self.seed) for model in models}
        )
        return score, effects(self.design, columns, score, self.settings.caliper)


def analyse(
    design: DiscoveryDesign, settings: Confounders, forced: Collection[str], seed: int, mapper: Mapper = in_this_process
) -> Results:
    for name in forced:
        if name not in design.names:
            raise InputError(
                f"`confounders.force` names '{name}', which is no candidate, is constant, or is held by fewer than "
                f"{settings.min_patients} patients.{did_you_mean(name, design.names)}"
            )
    horizon = tables.horizon(design, settings.horizon)
    selection = select(design, settings, forced, seed, mapper)
    sets = adjustment_sets(design, selection)
    distinct = {columns.tobytes(): columns for columns in sets.values()}
    fitted = mapper("Estimating effects", Adjuster(design, settings, seed), list(distinct.values()))
    fits = dict(zip(distinct, fitted, strict=True))

    estimates, parts = [], defaultdict(list)
    checks: list[Diagnostic] = []
    for adjustment, columns in sets.items():
        score, by_method = fits[columns.tobytes()]
        for method, effect in by_method.items():
            is_primary = (method, adjustment) == PRIMARY
            estimates.append(effect.estimate(method, adjustment, primary=is_primary))
            own = [*effect.checks]
            if is_primary and effect.coefficient:
                own.append(diagnostics.e_value(effect.coefficient, design.event.mean()))
            own = [replace(check, subject=f"{method}, {adjustment}") for check in own]
            checks = own + checks if is_primary else checks + own
        curves, means = tables.survival(design, score, horizon)
        for name, table in {
            "curves": curves,
            "rmst": means.with_columns(propensity=pl.lit(score.model), verdict=pl.lit(_weighting_verdict(by_method))),
            "balance": tables.balance(design, columns, by_method),
            "scores": tables.score_histogram(design, score),
        }.items():
            parts[name].append(table.select(pl.lit(adjustment).alias("adjustment"), pl.all()))

    details = {name: pl.concat(frames) for name, frames in parts.items()}
    checks += _about_the_selection(design, selection)
    return Results.of("confounders", estimates, checks, (), terms=tables.terms(design, selection), **details)


def _weighting_verdict(by_method: dict[str, HazardRatio]) -> str:
    """Restricted means rest on the weights as `iptw` does, but not on proportional hazards."""
    checks = by_method["iptw"].checks
    return diagnostics.verdict([check for check in checks if check.name not in ("proportional_hazards", "separation")])


def _about_the_selection(design: DiscoveryDesign, selection: Selection) -> list[Diagnostic]:
    found = design.named(selection.intersection & ~design.structured & ~selection.forced)
    if found:
        message = f"These predict both treatment and survival: {', '.join(found)}."
    else:
        message = "The intersection is empty: no candidate predicts both treatment and survival."
    findings = [Diagnostic("intersection", "not_evaluated", message, len(found))]
    if design.left_out:
        # A candidate's name may be a word that identifies its few holders.
        named = [name for name in design.left_out if name.startswith(STRUCTURED_PREFIX)]
        listed = ", ".join([*named, f"{len(design.left_out) - len(named)} of the candidates"])
        message = f"Left out, being constant or held by too few patients: {listed}."
        findings.append(Diagnostic("redundant_covariates", "not_evaluated", message, len(design.left_out)))
    return findings
