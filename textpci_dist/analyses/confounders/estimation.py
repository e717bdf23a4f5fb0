"""From a design to chosen terms, hazard ratios and verdicts."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product

import numpy as np
import polars as pl

from textpci_dist.analyses import comparability
from textpci_dist.analyses.confounders import checks, primary, propensity, tables
from textpci_dist.analyses.confounders.design import DiscoveryDesign
from textpci_dist.analyses.confounders.effects import HazardRatio, effects
from textpci_dist.analyses.confounders.means import differences_in_means
from textpci_dist.analyses.confounders.propensity import Propensity
from textpci_dist.analyses.confounders.selection import Selection, select
from textpci_dist.analyses.confounders.settings import Confounders
from textpci_dist.checks import REVIEWED, Diagnostic, verdict
from textpci_dist.errors import InputError, did_you_mean
from textpci_dist.privacy.labels import masked
from textpci_dist.results import Estimate, Results
from textpci_dist.sample import Sample
from textpci_dist.stats.cox import fit_cox
from textpci_dist.stats.mapping import Mapper
from textpci_dist.study.reading import TERM_PREFIX
from textpci_dist.study.source import HISTORY_PREFIX

PRIMARY = ("cox", primary.ADJUSTMENT)


def adjustment_sets(design: DiscoveryDesign, selection: Selection) -> dict[str, np.ndarray]:
    is_term = np.array([name.startswith(TERM_PREFIX) for name in design.names], dtype=bool)
    has_both = is_term.any() and any(name.startswith(HISTORY_PREFIX) for name in design.names)
    return {
        "structured": design.structured,
        # Beside the primary set, this shows what the notes add to the tables.
        **({"struct+codes": design.structured | (selection.union & ~is_term)} if has_both else {}),
        "intersect": selection.intersection,
        "struct+intersect": design.structured | selection.intersection,
        "struct+union": design.structured | selection.union,
    }


@dataclass(frozen=True)
class Adjuster:
    """What is fitted under each adjustment set, as work that tasks can share out."""

    design: DiscoveryDesign
    settings: Confounders
    seed: int

    def fit_all(
        self, sets: Iterable[np.ndarray], mapper: Mapper
    ) -> dict[bytes, tuple[Propensity, dict[str, HazardRatio]]]:
        """The best propensity score and the hazard ratios of each distinct set, under the bytes of its mask."""
        distinct = {columns.tobytes(): columns for columns in sets}
        models = propensity.MODELS if self.settings.propensity == "best" else [self.settings.propensity]
        scores = iter(mapper("Fitting propensity scores", self._score, list(product(distinct.values(), models))))
        best = [propensity.best(islice(scores, len(models))) for _ in distinct]
        ratios = mapper("Estimating effects", self._effects, list(zip(distinct.values(), best, strict=True)))
        return dict(zip(distinct, zip(best, ratios, strict=True), strict=True))

    def _score(self, task: tuple[np.ndarray, str]) -> Propensity:
        columns, model = task
        x, treated = self.design.dense(columns), self.design.treated
        return propensity.fit_propensity(model, x, treated, self.settings.weights, self.seed)

    def _effects(self, task: tuple[np.ndarray, Propensity]) -> dict[str, HazardRatio]:
        return effects(self.design, *task, self.settings.caliper)


def estimate(
    sample: Sample, settings: Confounders, forced: Collection[str], banned: Collection[str], seed: int, mapper: Mapper
) -> Results:
    design = DiscoveryDesign.of(sample, list(map(sample.label_of, banned)), settings.min_patients, seed)
    forced = list(map(sample.label_of, forced))
    for name in forced:
        if name not in design.names:
            raise InputError(
                f"`confounders.force` names '{masked(name)}', which is no candidate, is constant, or is held by fewer "
                f"than {settings.min_patients} patients.{did_you_mean(name, design.names)}"
            )
    horizon = tables.horizon(design, settings.horizon if design.amount is None else None)
    selection = select(design, settings, forced, seed, mapper)
    sets = adjustment_sets(design, selection)
    shared = [*filter(None, (check(design, selection) for check in checks.ON_THE_SELECTION)), *sample.checks]
    shared += comparability.enough_clusters(design.clusters)
    if design.amount is not None:
        return differences_in_means(design, selection, sets, shared, seed)
    fits = Adjuster(design, settings, seed).fit_all(sets.values(), mapper)

    estimates, parts = [], defaultdict(list)
    found: list[Diagnostic] = []
    for adjustment, columns in sets.items():
        score, by_method = fits[columns.tobytes()]
        for method, effect in by_method.items():
            is_primary, own = (method, adjustment) == PRIMARY, [*effect.found]
            estimates.append(replace(effect, found=own + shared).estimate(method, adjustment))
            if is_primary and effect.effect:
                own.append(checks.e_value(effect.effect.coefficient, design.event.mean()))
                if structured := fits[design.structured.tobytes()][1][method].effect:
                    own.append(checks.incomplete_terms_band(effect.effect, structured))
            own = [replace(one, subject=f"{method}, {adjustment}", method=method, adjustment=adjustment) for one in own]
            found = own + found if is_primary else found + own
        curves, means = tables.survival(design, score, horizon)
        for name, table in {
            "curves": curves,
            "rmst": means.with_columns(
                propensity=pl.lit(score.model), verdict=pl.lit(_weighting_verdict(by_method, design))
            ),
            "balance": tables.balance(design, columns, by_method),
            "scores": tables.score_histogram(design, score),
        }.items():
            parts[name].append(table.select(pl.lit(adjustment).alias("adjustment"), pl.all()))

    details = {name: pl.concat(frames) for name, frames in parts.items()}
    on_the_model = fits[sets[primary.ADJUSTMENT].tobytes()][1][PRIMARY[0]].found
    # On a worker, which has already imported the models that it fits.
    beside = partial(primary.beside_the_cox_model, design, sets[primary.ADJUSTMENT], horizon, on_the_model, shared)
    [(others, on_others)] = mapper("Estimating marginal effects", beside, [seed])
    estimates += [_crude(design), *others]
    answer = (REVIEWED if design.review else PRIMARY[0]), primary.ADJUSTMENT, "hazard_ratio"
    estimates = [replace(row, primary=(row.method, row.adjustment, row.estimand) == answer) for row in estimates]
    return Results.of(estimates, found + on_others + shared, (), terms=tables.terms(design, selection), **details)


def _crude(design: DiscoveryDesign) -> Estimate:
    fit = fit_cox(design.time, design.event, design.treated[:, None], clusters=design.clusters)
    return Estimate("cox", "none", "hazard_ratio", design.n, "unverified").with_effect(fit[0])


def _weighting_verdict(by_method: dict[str, HazardRatio], design: DiscoveryDesign) -> str:
    """Restricted means rest on the weights as `iptw` does, but not on its Cox model. They allow no competing risk."""
    if design.competing.any():
        return "fail"
    of_the_model = (checks.PROPORTIONAL_HAZARDS, checks.SEPARATION)
    return verdict(one for one in by_method["iptw"].found if one.check not in of_the_model)
