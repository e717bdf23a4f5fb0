"""How an estimate would move if the notes had removed only part of a bias."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from textpci_dist.stats.influence import Effect
from textpci_dist.stats.wald import Coefficient

SHARES = np.arange(-50, 91) / 100


def sensitivity_curve(adjusted: Sequence[Effect], unadjusted: Effect) -> pl.DataFrame:
    """The effect if the step from `unadjusted` fell short by each `share` of what it should have been.

    The estimate is that of the first of the `adjusted`, and the interval spans those of all.
    """
    stretch = 1 / (1 - SHARES)
    weights, curves = np.column_stack([stretch, 1 - stretch]), []
    for effect in adjusted:
        shares = effect.clusters.totals(np.column_stack([effect.influence, unadjusted.influence]))
        se = np.sqrt(effect.inflation * np.sum(weights @ (shares.T @ shares) * weights, axis=1).clip(0))
        estimate, margin = (
            weights @ [effect.value, unadjusted.value],
            se * Coefficient(0, 1, effect.clusters.df).interval[1],
        )
        curves.append([estimate, estimate - margin, estimate + margin])
    estimates, lows, highs = np.swapaxes(curves, 0, 1)
    return pl.DataFrame(
        {"share": SHARES, "estimate": estimates[0], "ci_low": lows.min(axis=0), "ci_high": highs.max(axis=0)}
    )


def band(curve: pl.DataFrame, least_share: float, most_share: float) -> tuple[float, float]:
    within = curve.filter(pl.col("share").is_between(least_share, most_share))
    return within.select(pl.col("ci_low").min(), pl.col("ci_high").max()).row(0)
