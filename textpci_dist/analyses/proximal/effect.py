"""What every estimator of the proximal analysis returns."""

from dataclasses import dataclass

import numpy as np

from textpci_dist.stats.wald import Coefficient


@dataclass(frozen=True)
class Effect:
    """An estimate, and each patient's share of its error."""

    value: float
    influence: np.ndarray

    @property
    def coefficient(self) -> Coefficient:
        return Coefficient(self.value, float(np.linalg.norm(self.influence)))
