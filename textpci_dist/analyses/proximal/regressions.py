"""The proximal estimators that are regressions, and their backdoor comparisons, on one matrix."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.analyses.proximal.terms import MIN_TO_MODIFY_EFFECT, ProxyTerms, varying_in_each_arm
from textpci_dist.stats.influence import Clusters, Effect
from textpci_dist.stats.iv import Equations
from textpci_dist.stats.linear import centred
from textpci_dist.stats.moments import MeanOutcome


@dataclass(frozen=True)
class Specification:
    """Regressors and instruments, as columns of the matrix. The treatment is the first regressor.

    `modifiers` maps a regressor that is the treatment times some centred column to that column.
    """

    x: list[int]
    q: list[int]
    modifiers: dict[int, int] = field(default_factory=dict)

    def without_proxies(self) -> "Specification":
        exogenous = [column for column in self.x if column in self.q]
        return Specification(
            exogenous, exogenous, {key: base for key, base in self.modifiers.items() if key in exogenous}
        )


@dataclass(frozen=True)
class Regressions:
    """`of_z` maps each column that is made of a Z to that Z's place."""

    equations: Equations
    models: dict[str, Specification]
    of_z: dict[int, int]
    clusters: Clusters

    @classmethod
    def of(cls, design: ProximalDesign, *, identified: bool, bridge: ProxyTerms | None) -> Self:
        blocks: list[np.ndarray] = []

        def add(block: np.ndarray) -> list[int]:
            first = sum(earlier.shape[1] for earlier in blocks)
            blocks.append(block)
            return list(range(first, first + block.shape[1]))

        covariates = centred(design.c, design.weight)
        naive, c = add(np.column_stack([design.a, np.ones(design.n)])), add(covariates)
        w, z = (
            add(centred(proxies.scores[:, design.informative(proxies)], design.weight))
            for proxies in (design.w, design.z)
        )
        of_z = dict(zip(z, range(len(z)), strict=True))
        models = {"two_stage": Specification(naive + c + w, naive + c + z)} if identified else {}
        models |= {
            name: Specification(x, x)
            for name, x in (("backdoor", naive + c), ("backdoor_proxy", naive + c + w), ("naive", naive))
        }
        if bridge:
            a, modifying = design.a[:, None], varying_in_each_arm(design, MIN_TO_MODIFY_EFFECT)
            w, z = w + add(bridge.w[:, len(w) :]), z + add(bridge.z[:, len(z) :])
            splines = add(design.splines)
            a_c, a_w, a_z = (add(a * block) for block in (covariates[:, modifying], bridge.w, bridge.z))
            exogenous = naive + c + splines + a_c
            modifiers = dict(zip(a_c + a_w, [c[column] for column in modifying] + w, strict=True))
            models["bridge"] = Specification(exogenous + w + a_w, exogenous + z + a_z, modifiers)
            of_z = dict(zip(z + a_z, [*bridge.of_z, *bridge.of_z], strict=True))
        return cls(Equations(design.outcome, np.hstack(blocks)), models, of_z, design.clusters)

    def without_z(self, model: Specification, place: int) -> Specification:
        return replace(model, q=[column for column in model.q if self.of_z.get(column) != place])

    def mean_if_untreated(self, model: Specification) -> Effect:
        """The mean outcome if nobody were treated: the observed mean, less each treated patient's own effect."""
        outcome = self.equations.outcome
        assert isinstance(outcome, MeanOutcome)
        of_treatment = self.equations.v[:, model.x] * np.isin(model.x, [model.x[0], *model.modifiers])
        contrast = np.average(of_treatment, axis=0, weights=outcome.weight)
        beta, of_the_effects = self.equations.fit_first(model.x, model.q, contrast)
        mean = Effect.mean_of(outcome.y - of_treatment @ beta, outcome.weight, self.clusters)
        return replace(mean, influence=mean.influence - of_the_effects)

    def effect(self, model: Specification) -> Effect:
        """The effect, averaged over the cohort. Where it varies, who is in the cohort adds to its error."""
        (beta, influence), v = self.equations.fit_first(model.x, model.q), self.equations.v
        slopes, weight = beta[[model.x.index(column) for column in model.modifiers]], self.equations.outcome.weight
        of_the_cohort = weight * (v[:, [*model.modifiers.values()]] @ slopes) / weight.sum()
        return Effect(float(beta[0]), influence + of_the_cohort, self.clusters)
