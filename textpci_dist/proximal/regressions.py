"""The two-stage estimator and its backdoor comparisons, as regressions on one matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from textpci_dist.proximal.design import Design
from textpci_dist.stats.iv import LinearFit, two_stage_from_grams, two_stage_least_squares
from textpci_dist.stats.resampling import weighted_grams

ADJUSTMENTS = {
    "two_stage": "covariates+proxies",
    "backdoor": "covariates",
    "backdoor_proxy": "covariates+w",
    "naive": "none",
}


@dataclass(frozen=True)
class Regressions:
    """Each method as the columns of `matrix` that are its regressors and its instruments.

    The treatment is every method's first regressor, and the outcome is the matrix's last column.
    """

    matrix: np.ndarray
    methods: dict[str, tuple[list[int], list[int]]]

    @classmethod
    def of(cls, design: Design, *, identified: bool) -> Self:
        w, z = (proxies.scores[:, design.informative(proxies)] for proxies in (design.w, design.z))
        matrix = np.column_stack([design.a, np.ones(design.n), design.c, w, z, design.y - design.y.mean()])
        base = list(range(2 + design.c.shape[1]))
        with_w = [*base, *range(len(base), len(base) + w.shape[1])]
        with_z = [*base, *range(len(with_w), len(with_w) + z.shape[1])]
        methods = {
            "backdoor": (base, base),
            "backdoor_proxy": (with_w, with_w),
            "naive": (base[:2], base[:2]),
        }
        return cls(matrix, {"two_stage": (with_w, with_z), **methods} if identified else methods)

    def fit(self, method: str) -> LinearFit:
        x, q = self.methods[method]
        return two_stage_least_squares(self.matrix[:, -1], self.matrix[:, x], None if x == q else self.matrix[:, q])

    def refit(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        """Each method's effect under each row of bootstrap counts."""
        grams, outcome = weighted_grams(self.matrix, counts), self.matrix.shape[1] - 1
        return {method: two_stage_from_grams(grams, outcome, x, q) for method, (x, q) in self.methods.items()}
