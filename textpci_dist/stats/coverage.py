"""How estimators fare over many draws with a known truth."""

import polars as pl


def summarise_draws(estimates: pl.DataFrame) -> pl.DataFrame:
    """One row a method: means over the draws, bias and coverage with their Monte Carlo errors, and the share failed.

    Each row has its `truth`. A draw with no estimate counts as not covered. The bias of a ratio is that of its log.
    """
    estimate, truth, draws = pl.col("estimate"), pl.col("truth"), pl.len()
    error = pl.when(pl.col("estimand") == "hazard_ratio").then((estimate / truth).log()).otherwise(estimate - truth)
    coverage = ((pl.col("ci_low") <= truth) & (truth <= pl.col("ci_high"))).fill_null(False).mean()
    return estimates.group_by("analysis", "method", "adjustment", "estimand", maintain_order=True).agg(
        pl.col("estimate", "se", "ci_low", "ci_high").mean(),
        pl.col("n", "primary").first(),
        pl.col("verdict").mode().min(),
        truth=truth.mean(),
        draws=draws.cast(pl.Int64),
        bias=error.mean(),
        bias_mc_error=error.std() / error.count().sqrt(),
        rmse=(error**2).mean().sqrt(),
        coverage=coverage,
        coverage_mc_error=(coverage * (1 - coverage) / draws).sqrt(),
        share_failed=(pl.col("verdict") == "fail").mean(),
    )
