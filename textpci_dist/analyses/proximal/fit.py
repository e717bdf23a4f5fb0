"""Every estimator's effect on one design."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.analyses.proximal.doubly_robust import DoublyRobust
from textpci_dist.analyses.proximal.regressions import Regressions, Specification
from textpci_dist.analyses.proximal.settings import EstimatorSettings
from textpci_dist.analyses.proximal.terms import ProxyTerms
from textpci_dist.stats.influence import Effect


@dataclass(frozen=True)
class ProximalFit:
    """`effects` has each method's, and the primary estimator's under each of the names in `variants`.

    The first variant uses every Z, and each other leaves one out. There is none if the proxies allow no estimate.
    `arms` has, by estimand, the primary estimator's mean outcome with and without treatment. A hazard has none.
    """

    regressions: Regressions
    effects: dict[str, Effect]
    variants: list[str]
    without_proxies: Effect | None
    arms: dict[str, Effect]

    @classmethod
    def of(
        cls,
        design: ProximalDesign,
        settings: EstimatorSettings,
        seed: int,
        terms: ProxyTerms | None,
        *,
        identified: bool = True,
        spare_z: Sequence[int] = (),
        patient: np.ndarray | None = None,
    ) -> Self:
        """`terms` is None if no bridge can be fitted in each arm. `patient` groups rows that are copies."""
        primary = settings.estimator
        regressions = Regressions.of(design, identified=identified, bridge=terms)
        left_out = {f"{primary} without z{place + 1}": place for place in spare_z}
        if primary == "doubly_robust" and terms:
            fit = DoublyRobust.of(
                design, terms, np.arange(design.n) if patient is None else patient, settings.learner, seed
            )
            own = {name: fit.effect(place) for name, place in {primary: None, **left_out}.items()}
            others = {name: regressions.effect(model) for name, model in regressions.models.items() if name != "bridge"}
            arms = _arms(design, fit.mean_if_untreated(), own[primary])
            return cls(regressions, others | own, list(own), fit.without_proxies(), arms)
        if model := regressions.models.get(primary):
            variants = {name: regressions.without_z(model, place) for name, place in left_out.items()}
            regressions = replace(regressions, models=regressions.models | variants)
        effects = {name: regressions.effect(own) for name, own in regressions.models.items()}
        if model is None:
            return cls(regressions, effects, [], None, {})
        arms = _arms(design, regressions.mean_if_untreated(model), effects[primary]) if design.event is None else {}
        return cls(regressions, effects, [primary, *left_out], regressions.effect(model.without_proxies()), arms)

    @property
    def tested_model(self) -> Specification | None:
        """The one whose assumptions the checks test. The doubly robust estimator has those of the bridge."""
        return self.regressions.models.get("bridge") or self.regressions.models.get("two_stage")


def _arms(design: ProximalDesign, untreated: Effect, effect: Effect) -> dict[str, Effect]:
    return {f"{design.scale}_treated": untreated + effect, f"{design.scale}_control": untreated}
