"""How wide the interval will be after a chart review, told before any model has run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from textpci_dist.review.checks import MIN_REVIEWED
from textpci_dist.sample import Sample
from textpci_dist.stats.censoring import default_horizon, uncensored_risk
from textpci_dist.stats.cox import fit_cox
from textpci_dist.stats.influence import Effect
from textpci_dist.stats.iv import Equations
from textpci_dist.stats.linear import standardised
from textpci_dist.stats.moments import MeanOutcome
from textpci_dist.stats.wald import Z_95
from textpci_dist.values.covariates import dummy_coded

# The share of a reviewed patient's influence, by variance, that cannot be had without their label. In the coverage
# study it is seldom more. At worst it is all, and the review says no more than its own patients would.
LIKELY_SHARE = 0.25
_LEAST_SHARE = 0.02
WORDS_A_MINUTE = 240


@dataclass(frozen=True)
class Forecast:
    """With m charts of the `eligible` patients, the variance is `variance` + `share` × `spread` × (eligible / m − 1).

    `variance` is that with every label known, or None if the data give no estimate. `spread` is the sum of the
    squared influences.
    """

    eligible: int
    scale: str
    variance: float | None = None
    spread: float = 0
    share: float = LIKELY_SHARE

    @classmethod
    def of(cls, sample: Sample, eligible: int, *, as_ratio: bool) -> Self:
        scale = "log hazard ratio" if as_ratio and sample.event is not None else "difference in means or risks"
        if (effect := _adjusted_for_covariates(sample, as_ratio=as_ratio)) is None:
            return cls(eligible, scale)
        return cls(eligible, scale, effect.coefficient.se**2, float(np.sum(effect.influence**2)))

    def matching(self, charts: int, se: float) -> Self:
        """Return the forecast that gives the standard error which a run found with this many charts."""
        if self.variance is None or not (0 < charts < self.eligible and self.spread):
            return self
        share = (se**2 - self.variance) / (self.spread * (self.eligible / charts - 1))
        return replace(self, share=max(share, _LEAST_SHARE))

    def widths(self, sizes: Sequence[int]) -> pl.DataFrame:
        """Return the likely and the greatest width of the 95% interval for each size of review."""
        rows = []
        for charts in sizes:
            if self.variance is not None:
                of_the_sample = self.spread * max(self.eligible / charts - 1, 0)
                variances = self.variance + of_the_sample * np.array([self.share, max(self.share, 1)])
                rows.append((charts, *(2 * Z_95 * np.sqrt(variances)).tolist()))
        schema = {"patients": pl.Int64, "likely_width": pl.Float64, "greatest_width": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row").with_columns(scale=pl.lit(self.scale))

    def charts_for(self, width: float) -> int | None:
        """Return how many charts this width is likely to take, or None if reviewing everyone would not reach it."""
        if self.variance is None or (spare := (width / (2 * Z_95)) ** 2 - self.variance) <= 0:
            return None
        of_labels = self.share * self.spread
        return min(max(math.ceil(self.eligible * of_labels / (of_labels + spare)), MIN_REVIEWED), self.eligible)


def _adjusted_for_covariates(sample: Sample, *, as_ratio: bool) -> Effect | None:
    treated, y = sample.treated.to_numpy(), sample.outcome.to_numpy()
    c = standardised(dummy_coded(sample.covariates).to_numpy().astype(float).reshape(len(y), -1))
    if sample.event is not None:
        event = sample.event.to_numpy()
        if not event.any():
            return None
        if as_ratio:
            return fit_cox(y, event, np.column_stack([c, treated]), clusters=sample.clusters).effect(-1)
        competing = sample.has_competed.to_numpy()
        horizon = sample.horizon or default_horizon(y, event | competing, treated)
        y = uncensored_risk(y, event, competing, treated, c, horizon)
    x = np.column_stack([treated, np.ones(len(y)), c])
    columns = list(range(x.shape[1]))
    beta, influence = Equations(MeanOutcome(y, np.ones(len(y))), x).fit_first(columns, columns)
    return Effect(float(beta[0]), influence, sample.clusters)
