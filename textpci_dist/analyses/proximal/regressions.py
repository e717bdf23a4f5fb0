"""The proximal estimators that are regressions, and their backdoor comparisons, on one matrix."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.analyses.proximal.effect import Effect
from textpci_dist.stats.iv import Equations
from textpci_dist.stats.linear import curvature, independent_columns

# A covariate may change the effect only if it varies in this many patients of each arm.
MIN_PATIENTS_TO_MODIFY = 10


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
    equations: Equations
    models: dict[str, Specification]

    @classmethod
    def of(cls, design: ProximalDesign, *, identified: bool, bridge: bool) -> Self:
        blocks: list[np.ndarray] = []

        def add(block: np.ndarray) -> list[int]:
            first = sum(earlier.shape[1] for earlier in blocks)
            blocks.append(block)
            return list(range(first, first + block.shape[1]))

        naive, c = add(np.column_stack([design.a, np.ones(design.n)])), add(design.c)
        w, z = (add(proxies.scores[:, design.informative(proxies)]) for proxies in (design.w, design.z))
        models = {"two_stage": Specification(naive + c + w, naive + c + z)} if identified else {}
        models |= {
            name: Specification(x, x)
            for name, x in (("backdoor", naive + c), ("backdoor_proxy", naive + c + w), ("naive", naive))
        }
        if identified and bridge:
            a, modifying = design.a[:, None], _may_modify(design)
            splines = add(curvature(design.c))
            a_c, a_w, a_z = (add(a * block) for block in (design.c[:, modifying], design.w.scores, design.z.scores))
            exogenous = naive + c + splines + a_c
            modifiers = dict(zip(a_c + a_w, [c[column] for column in modifying] + w, strict=True))
            models["bridge"] = Specification(exogenous + w + a_w, exogenous + z + a_z, modifiers)
        return cls(Equations(design.outcome, np.hstack(blocks)), models)

    def effect(self, model: Specification) -> Effect:
        """The effect, averaged over the cohort. Where it varies, who is in the cohort adds to its error."""
        (beta, influence), v = self.equations.fit_first(model.x, model.q), self.equations.v
        slopes = beta[[model.x.index(column) for column in model.modifiers]]
        return Effect(float(beta[0]), influence + v[:, [*model.modifiers.values()]] @ slopes / len(v))


def _may_modify(design: ProximalDesign) -> np.ndarray:
    arms = [design.c[design.a == arm] for arm in (0, 1)]
    common = np.all([(c != np.median(c, axis=0)).sum(axis=0) >= MIN_PATIENTS_TO_MODIFY for c in arms], axis=0)
    return np.flatnonzero(common & independent_columns(arms[0]) & independent_columns(arms[1]))
