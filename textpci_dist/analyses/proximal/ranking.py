"""Which two of a study's proxies to pair, judged without the outcome."""

from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from textpci_dist.analyses.proximal.analysis import ProximalAnalysis
from textpci_dist.analyses.proximal.checks import strength
from textpci_dist.errors import InputError
from textpci_dist.results import SMALL_COUNT, Results
from textpci_dist.sample import Sample
from textpci_dist.stats.linear import independent_columns, residuals, with_intercept
from textpci_dist.stats.mapping import Mapper
from textpci_dist.study.analyses import WhenMissing
from textpci_dist.study.study import Study
from textpci_dist.values.covariates import dummy_coded

_SCHEMA = {"w": pl.String, "z": pl.String, "patients": pl.Int64} | dict.fromkeys(
    ["coverage", "correlation", "strength"], pl.Float64
)


class StreamRanking(ProximalAnalysis):
    """The proximal analysis's own measurements, on every patient, with a table of pairs in place of an effect."""

    def when_missing(self, proxy: str) -> WhenMissing:
        return "keep"

    def estimation(self, sample: Sample, study: Study) -> partial[Results]:
        return partial(rank_pairs, sample, list(self.proxies))


def rank_pairs(sample: Sample, names: list[str], mapper: Mapper) -> Results:
    proxies = sample.w.hstack(sample.z)
    if text := proxies.select(pl.col(pl.String)).columns:
        raise InputError(f"Ranking needs numbers, but {text[0]} holds categories.")
    exogenous = with_intercept(sample.treated.to_numpy(), *dummy_coded(sample.covariates))
    rows = [(w, z, *_pair(proxies[w].to_numpy(), proxies[z].to_numpy(), exogenous)) for w, z in combinations(names, 2)]
    ranking = pl.DataFrame(rows, _SCHEMA, orient="row")
    return Results({"streams": ranking.sort("strength", descending=True, nulls_last=True, maintain_order=True)})


def _pair(w: np.ndarray, z: np.ndarray, exogenous: np.ndarray) -> tuple[float | None, ...]:
    """Patients, coverage, partial correlation and first-stage F. F grows with both of the last, so it ranks."""
    both = ~np.isnan(w + z)
    if (n := int(both.sum())) < SMALL_COUNT + exogenous.shape[1]:
        return None, None, None, None
    w, z, exogenous = w[both, None], z[both, None], exogenous[both]
    if not all(independent_columns(np.column_stack([exogenous, proxy]))[-1] for proxy in (w, z)):
        return n, both.mean(), None, None
    correlation = np.corrcoef(residuals(np.hstack([w, z]), exogenous).T)[0, 1]
    return n, both.mean(), correlation, strength(w, z, exogenous)[0]
