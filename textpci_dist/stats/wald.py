"""Normal-theory intervals and tests."""

from dataclasses import dataclass

from scipy.special import chdtrc, ndtr, ndtri

Z_95 = float(ndtri(0.975))


@dataclass(frozen=True)
class Coefficient:
    value: float
    se: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.value - Z_95 * self.se, self.value + Z_95 * self.se

    @property
    def p_value(self) -> float | None:
        return float(2 * ndtr(-abs(self.value / self.se))) if self.se > 0 else None


@dataclass(frozen=True)
class ChiSquare:
    statistic: float
    df: int

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.df, self.statistic))
