"""Empirical calibration by outcomes whose effect is known (Schuemie et al., 2014 and 2018)."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import erf, stdtr, stdtrit


@dataclass(frozen=True)
class SystematicError:
    """The estimate of an effect θ errs by a normal bias, with mean `mean + mean_slope θ` and SD `sd + sd_slope |θ|`.

    OHDSI takes these as known. Where they are not, `mean_se` is the error of the mean, and `df` that of the SD.
    """

    mean: float
    sd: float
    mean_slope: float = 0
    sd_slope: float = 0
    mean_se: float = 0
    df: float = math.inf

    @classmethod
    def fit(cls, estimates: np.ndarray, ses: np.ndarray, truths: np.ndarray) -> Self:
        """By maximum likelihood. With only negative controls, the bias is taken to be the same at every effect."""
        unit = float(np.median(ses))
        errors, ses, truths = (estimates - truths) / unit, ses / unit, truths / unit

        def loss(parameters: np.ndarray) -> float:
            model = cls(*parameters)
            variance = model._sd_at(truths) ** 2 + ses**2
            return float(np.sum((errors - model.mean - model.mean_slope * truths) ** 2 / variance + np.log(variance)))

        start = [np.median(errors), np.std(errors) + 0.1, 0, 0][: 4 if truths.any() else 2]
        mean, sd, *slopes = minimize(loss, start, method="Nelder-Mead", tol=1e-9, options={"maxiter": 10_000}).x
        return cls(mean * unit, (sd if slopes else abs(sd)) * unit, *slopes)

    def allowing_for_the_fit(self, ses: np.ndarray) -> Self:
        """Return the model with the uncertainty that is left by controls with these standard errors."""
        return replace(self, mean_se=float(np.sum(1 / (ses**2 + self.sd**2)) ** -0.5), df=len(ses) - 1)

    def total_se(self, se: float, effect: float = 0) -> float:
        return math.hypot(se, float(self._sd_at(effect)), self.mean_se)

    @property
    def expected_size(self) -> float:
        """The expected absolute systematic error at no effect."""
        z = self.mean / max(self.sd, 1e-12)
        return float(self.sd * np.sqrt(2 / np.pi) * np.exp(-(z**2) / 2) + self.mean * erf(z / np.sqrt(2)))

    def p_value(self, estimate: float, se: float) -> float:
        return float(2 * stdtr(self.df, -abs(estimate - self.mean) / self.total_se(se)))

    def effect(self, estimate: float, se: float, side: int = 0) -> float:
        """The calibrated estimate; with `side` −1 or 1, that end of its 95% interval."""

        def gap(effect: float) -> float:
            expected = effect + self.mean + self.mean_slope * effect
            return expected - estimate - side * float(stdtrit(self.df, 0.975)) * self.total_se(se, effect)

        reach = 100 * (abs(estimate) + abs(self.mean) + self.total_se(se))
        return float(brentq(gap, -reach, reach, xtol=1e-14 * reach))

    def _sd_at(self, effect: np.ndarray | float) -> np.ndarray:
        return self.sd + self.sd_slope * np.abs(effect)
