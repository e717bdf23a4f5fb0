"""The proximal analysis's estimator, as a chart review refits it."""

from dataclasses import dataclass, replace

import numpy as np

from textpci_dist.analyses.proximal.design import Proxies, ProximalDesign
from textpci_dist.analyses.proximal.fit import ProximalFit
from textpci_dist.analyses.proximal.missing import with_z_filled
from textpci_dist.analyses.proximal.settings import EstimatorSettings
from textpci_dist.analyses.proximal.terms import ProxyTerms
from textpci_dist.estimation.findings import Effects
from textpci_dist.stats.influence import INDEPENDENT


@dataclass(frozen=True)
class ProximalEstimator:
    """`scales` has a design of all the patients, with its settings, for each scale on which the effect is given."""

    scales: list[tuple[ProximalDesign, EstimatorSettings]]
    seed: int

    def fit(self, rows: np.ndarray, weights: np.ndarray, labels: np.ndarray | None) -> Effects:
        """With labels, each is its own instrument: they take the place of both proxies."""
        effects: Effects = {}
        for everyone, settings in self.scales:
            # A design's rows must stay in the order of their outcome.
            order = np.argsort(everyone.places[rows], kind="stable")
            patients = everyone.places[rows][order]
            design = replace(everyone[patients], weight=weights[order], clusters=INDEPENDENT)
            if labels is None:
                design = with_z_filled(design)
            else:
                proxies = Proxies.of([f"label {place}" for place in range(labels.shape[1])], labels[order])
                design = replace(design, w=proxies, z=proxies)
            terms = None if settings.estimator == "two_stage" else ProxyTerms.of(design, varying_accuracy=False)
            fit = ProximalFit.of(design, settings, self.seed, terms, patient=patients)
            for estimand, effect in {design.estimand: fit.effects[settings.estimator], **fit.arms}.items():
                effects[estimand] = replace(effect, influence=effect.influence[np.argsort(order)])
        return effects
