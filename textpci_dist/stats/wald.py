"""Normal-theory intervals and tests."""

import math
from dataclasses import dataclass

from scipy.special import chdtrc, ndtri, stdtr, stdtrit

Z_95 = float(ndtri(0.975))


@dataclass(frozen=True)
class Coefficient:
    """`df` is finite where the standard error rests on few clusters or few reviewed patients."""

    value: float
    se: float
    df: float = math.inf

    @property
    def interval(self) -> tuple[float, float]:
        margin = self.se * (Z_95 if math.isinf(self.df) else float(stdtrit(self.df, 0.975)))
        return self.value - margin, self.value + margin

    @property
    def p_value(self) -> float | None:
        return float(2 * stdtr(self.df, -abs(self.value / self.se))) if self.se > 0 else None


@dataclass(frozen=True)
class ChiSquare:
    statistic: float
    df: int

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.df, self.statistic))
