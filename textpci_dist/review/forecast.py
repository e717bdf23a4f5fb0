"""How wide the interval will be after a chart review, told before any model has run."""

import numpy as np
import polars as pl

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


def forecast_widths(sample: Sample, sizes: dict[int, float], *, as_ratio: bool) -> pl.DataFrame:
    """A row for each size of review. `sizes` gives the share of all patients that each would be."""
    rows = []
    if effect := _adjusted_for_covariates(sample, as_ratio=as_ratio):
        for patients, share in sizes.items():
            of_the_sample = np.sum(effect.influence**2) * (1 / share - 1)
            variances = effect.coefficient.se**2 + of_the_sample * np.array([LIKELY_SHARE, 1])
            rows.append((patients, *(2 * Z_95 * np.sqrt(variances)).tolist()))
    scale = "log hazard ratio" if as_ratio and sample.event is not None else "difference in means or risks"
    schema = {"patients": pl.Int64, "likely_width": pl.Float64, "greatest_width": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row").with_columns(scale=pl.lit(scale))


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
