"""Draws with a known effect, for measuring bias and coverage."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import expit

# True and false positive rates of W, and then of each Z.
RATES = {
    "accurate": ((0.9, 0.1), (0.9, 0.1), (0.9, 0.1)),
    "rare": ((0.17, 0.01), (0.48, 0.04), (0.48, 0.04)),
    "lopsided": ((0.98, 0.6), (0.5, 0.1), (0.95, 0.5)),
    "dependent": ((0.6, 0.4), (0.6, 0.4), (0.6, 0.4)),
    "noise in W": ((0.3, 0.3), (0.9, 0.1), (0.9, 0.1)),
    "noise in Z": ((0.9, 0.1), (0.3, 0.3), (0.3, 0.3)),
}
PREVALENCE = 0.3
# For each outcome: its level, the treatment's effect, and the weight of the confounder and of age.
_SCALES = {"continuous": (0.0, 1.3, 1.0), "binary": (0.2, 0.1, 0.15), "survival": (0.4, 0.2, 0.5)}


@dataclass(frozen=True)
class ProximalScenario:
    """A hidden u confounds treatment a and outcome y (or time y and `event`), and is read as w, z1 and z2.

    `proxies` is a key of RATES, or "soft". In the dependent case z1 repeats w for a fifth of the patients.
    """

    proxies: str = "accurate"
    outcome: Literal["continuous", "binary", "survival"] = "continuous"
    shape: Literal["linear", "varying effect", "curved in age"] = "linear"
    n: int = 15_000

    @property
    def truth(self) -> float:
        return _SCALES[self.outcome][1]

    def draw(self, rng: np.random.Generator) -> pl.DataFrame:
        n, (level, effect, weight) = self.n, _SCALES[self.outcome]
        u, age = rng.random(n) < PREVALENCE, rng.uniform(-1.7, 1.7, n)
        of_age = age**2 / 2 if self.shape == "curved in age" else (age + 1.7) / 3
        a = rng.random(n) < expit(-1 + 1.5 * u + 0.9 * age + (of_age - 0.5 if self.shape == "curved in age" else 0))
        mean = (
            level + a * (effect + (self.shape == "varying effect") * weight * (u - PREVALENCE)) + weight * (u + of_age)
        )
        if self.outcome == "survival":
            death, censoring = rng.exponential(1 / mean), rng.uniform(0, 3, n)
            outcome = {"y": np.minimum(death, censoring), "event": death < censoring}
        else:
            outcome = {"y": rng.random(n) < mean if self.outcome == "binary" else mean + rng.normal(size=n)}
        if self.proxies == "soft":
            w, z1, z2 = expit(-3 + 2.5 * u + rng.normal(0, 1.2, (3, n)))
        else:
            w, z1, z2 = (rng.random(n) < np.where(u, *rates) for rates in RATES[self.proxies])
        if self.proxies == "dependent":
            z1 = np.where(rng.random(n) < 0.2, w, z1)
        return pl.DataFrame({"a": a, **outcome, "age": age, "u": u, "w": w, "z1": z1, "z2": z2})


@dataclass(frozen=True)
class DiscoveryScenario:
    """A cohort of the size of Zeng et al.'s, with a true hazard ratio of 1 and eight confounders among its terms.

    Two are strong on both sides, three weak on the treatment's and three weak on survival's.
    """

    events: int
    n: int = 1373
    terms: int = 500
    truth: float = 1.0

    def draw(self, rng: np.random.Generator) -> pl.DataFrame:
        x = rng.uniform(0.5, 1, (self.n, self.terms)) * (rng.random((self.n, self.terms)) < 0.1)
        confounders, age = (x[:, :8] - x[:, :8].mean(axis=0)) / x[:, :8].std(axis=0), rng.normal(size=self.n)
        on_treatment, on_survival = np.repeat([[0.5, 0.15, 0.5], [0.4, 0.4, 0.12]], [2, 3, 3], axis=1)
        a = rng.random(self.n) < expit(-0.5 + 0.4 * age + confounders @ on_treatment)
        death, followed = rng.exponential(np.exp(-0.4 * age - confounders @ on_survival)), rng.uniform(0.2, 1, self.n)
        # The study runs for as long as it takes to see this many deaths.
        followed *= np.sort(death / followed)[self.events - 1 : self.events + 1].mean()
        terms = pl.DataFrame(x, [f"x{term}" for term in range(self.terms)])
        return terms.with_columns(a=a, age=age, y=np.minimum(death, followed), event=death < followed)
