"""Estimates that know each patient's share of their error, and the clusters within which those shares add up."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from textpci_dist.stats.wald import Coefficient


@dataclass(frozen=True)
class Clusters:
    """Each patient's cluster, from 0; None if patients are independent. R corrects nothing for matched `pairs`.

    Where it is known who is `treated`, each arm's own clusters set the degrees of freedom.
    """

    ids: np.ndarray | None = None
    pairs: bool = False
    treated: np.ndarray | None = None

    @classmethod
    def of(cls, labels: np.ndarray | None, treated: np.ndarray | None = None) -> Self:
        """Numbered as they first appear, so that their spelling does not move a bootstrap."""
        if labels is None:
            return cls()
        _, first, places = np.unique(labels, return_index=True, return_inverse=True)
        return cls(np.argsort(np.argsort(first))[places], treated=treated)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return self.of(
            None if self.ids is None else self.ids[rows], None if self.treated is None else self.treated[rows]
        )

    @cached_property
    def effective_counts(self) -> list[float]:
        """The effective number of clusters in each arm that has any; in all, if the arms are not known."""
        if self.ids is None:
            return [math.inf]
        arms = [self.ids] if self.treated is None else [self.ids[self.treated], self.ids[~self.treated]]
        return [_effective_count(ids) for ids in arms if len(ids)]

    @cached_property
    def df(self) -> float:
        """Welch and Satterthwaite's, since an arm of few clusters has most of the variance and says least about it."""
        if self.ids is None or self.pairs:
            return math.inf
        counts = np.maximum(self.effective_counts, 2)
        welch = np.sum(1 / counts) ** 2 / np.sum(1 / (counts**2 * (counts - 1)))
        return max(min(float(welch), _effective_count(self.ids) - 1), 1)

    def totals(self, shares: np.ndarray) -> np.ndarray:
        """From (patients, ...) to (clusters, ...), scaled so that their sum of squares is the variance."""
        if self.ids is None:
            return shares
        members = sparse.csr_array((np.ones(len(self.ids)), (self.ids, np.arange(len(self.ids)))))
        count = members.shape[0]
        return members @ shares * (1 if self.pairs else math.sqrt(count / max(count - 1, 1)))


def _effective_count(ids: np.ndarray) -> float:
    """As many equal clusters would say as much. A few large ones count for fewer than their number."""
    return len(ids) ** 2 / float(np.sum(np.bincount(ids) ** 2))


INDEPENDENT = Clusters()


@dataclass(frozen=True)
class Effect:
    """An estimate, and each patient's `influence` (n,) on it. `inflation` corrects its variance for a small sample."""

    value: float
    influence: np.ndarray
    clusters: Clusters = INDEPENDENT
    df: float = math.inf
    inflation: float = 1

    @classmethod
    def mean_of(cls, terms: np.ndarray, weight: np.ndarray, clusters: Clusters = INDEPENDENT) -> Self:
        mean = float(np.average(terms, weights=weight))
        return cls(mean, weight * (terms - mean) / weight.sum(), clusters)

    def __add__(self, other: "Effect") -> Self:
        value, influence = self.value + other.value, self.influence + other.influence
        return replace(self, value=value, influence=influence, df=min(self.df, other.df))

    def __mul__(self, factor: float) -> Self:
        return replace(self, value=self.value * factor, influence=self.influence * factor)

    def __sub__(self, other: "Effect") -> Self:
        return self + other * -1

    def log(self) -> Self:
        return replace(self, value=math.log(self.value), influence=self.influence / self.value)

    def allowing_for_outliers(self) -> Self:
        """With Satterthwaite's degrees of freedom: a variance that rests on a few patients is itself unsure."""
        df = float(np.sum(self.influence**2) ** 2 / np.sum(self.influence**4).clip(1e-300))
        return replace(self, df=max(df, 1))

    @property
    def coefficient(self) -> Coefficient:
        se = float(np.linalg.norm(self.clusters.totals(self.influence))) * math.sqrt(self.inflation)
        return Coefficient(self.value, se, min(self.df, self.clusters.df))
