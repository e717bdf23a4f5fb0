"""The cross-fitted doubly robust estimator.

In each arm the bridge is linear in W and flexible in the covariates. Its mean is then the augmented
inverse-probability estimate for Y, less γ times the same estimate's error for W, on which the treatment has no
effect. γ comes from two-stage least squares on residuals. The result is consistent if either the model of the
treatment or the models of Y and W are right, and first-order errors in all of them cancel.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.analyses.proximal.terms import ProxyTerms
from textpci_dist.stats.cross_fitting import Arm, cross_fit
from textpci_dist.stats.influence import Effect
from textpci_dist.stats.iv import inverse


@dataclass(frozen=True)
class DoublyRobust:
    """The targets of each arm are Y, W's terms and Z's terms."""

    design: ProximalDesign
    terms: ProxyTerms
    arms: tuple[Arm, Arm]

    @classmethod
    def of(cls, design: ProximalDesign, terms: ProxyTerms, patient: np.ndarray, learner: str, seed: int) -> Self:
        targets = np.column_stack([design.y, terms.w, terms.z])
        return cls(design, terms, cross_fit(design.c, design.a == 1, targets, design.weight, patient, learner, seed))

    def effect(self, without_z: int | None = None) -> Effect:
        treated, control = (self._mean_under(arm, self.terms.of_z != without_z) for arm in self.arms)
        return Effect.mean_of(treated - control, self.design.weight, self.design.clusters)

    def mean_if_untreated(self) -> Effect:
        terms = self._mean_under(self.arms[1], np.ones(len(self.terms.of_z), dtype=bool))
        return Effect.mean_of(terms, self.design.weight, self.design.clusters)

    def without_proxies(self) -> Effect:
        treated, control = (arm.as_if[:, 0] for arm in self.arms)
        return Effect.mean_of(treated - control, self.design.weight, self.design.clusters)

    def _mean_under(self, arm: Arm, used_z: np.ndarray) -> np.ndarray:
        """A term for each patient, whose weighted mean is that of Y if everyone were in this arm."""
        weight, edges = self.design.weight, [1, 1 + self.terms.w.shape[1]]
        (y, w, z), (y_as_if, w_as_if, _) = np.hsplit(arm.residuals, edges), np.hsplit(arm.as_if, edges)
        z, w_error = z[:, used_z], w_as_if - self.terms.w
        instruments = z @ inverse(z.T * weight @ z) @ (z.T * weight @ w)
        loadings = inverse(instruments.T * weight @ w)
        gamma = loadings @ (instruments.T * weight @ y)
        gamma_influence = instruments * (y - w @ gamma) @ loadings
        return (y_as_if - w_error @ gamma)[:, 0] - gamma_influence @ (weight @ w_error)
