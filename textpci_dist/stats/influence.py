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
    """Each patient's cluster, from 0; None if patients are independent. R corrects nothing for matched `pairs`."""

    ids: np.ndarray | None = None
    pairs: bool = False

    @classmethod
    def of(cls, labels: np.ndarray | None) -> Self:
        """Numbered as they first appear, so that their spelling does not move a bootstrap."""
        if labels is None:
            return cls()
        _, first, places = np.unique(labels, return_index=True, return_inverse=True)
        return cls(np.argsort(np.argsort(first))[places])

    def __getitem__(self, rows: np.ndarray) -> Self:
        return self.of(None if self.ids is None else self.ids[rows])

    @cached_property
    def effective_count(self) -> float:
        """As many equal clusters would say as much. A few large ones count for fewer than their number."""
        return math.inf if self.ids is None else len(self.ids) ** 2 / float(np.sum(np.bincount(self.ids) ** 2))

    @property
    def df(self) -> float:
        return math.inf if self.pairs else max(self.effective_count - 1, 1)

    def totals(self, shares: np.ndarray) -> np.ndarray:
        """From (patients, ...) to (clusters, ...), scaled so that their sum of squares is the variance."""
        if self.ids is None:
            return shares
        members = sparse.csr_array((np.ones(len(self.ids)), (self.ids, np.arange(len(self.ids)))))
        count = members.shape[0]
        return members @ shares * (1 if self.pairs else math.sqrt(count / max(count - 1, 1)))


INDEPENDENT = Clusters()


@dataclass(frozen=True)
class Effect:
    """An estimate, and each patient's `influence` (n,) on it."""

    value: float
    influence: np.ndarray
    clusters: Clusters = INDEPENDENT
    df: float = math.inf

    @classmethod
    def mean_of(cls, terms: np.ndarray, weight: np.ndarray, clusters: Clusters) -> Self:
        mean = float(np.average(terms, weights=weight))
        return cls(mean, weight * (terms - mean) / weight.sum(), clusters)

    def allowing_for_outliers(self) -> Self:
        """With Satterthwaite's degrees of freedom: a variance that rests on a few patients is itself unsure."""
        df = float(np.sum(self.influence**2) ** 2 / np.sum(self.influence**4).clip(1e-300))
        return replace(self, df=max(df, 1))

    @property
    def coefficient(self) -> Coefficient:
        se = float(np.linalg.norm(self.clusters.totals(self.influence)))
        return Coefficient(self.value, se, min(self.df, self.clusters.df))
