"""The arrays of a discovery analysis."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from textpci_dist.analyses.confounders.term_matrix import column_matrix
from textpci_dist.errors import InputError
from textpci_dist.sample import Sample
from textpci_dist.stats.influence import Clusters
from textpci_dist.values.covariates import dummy_coded

STRUCTURED_PREFIX = "struct:"
MIN_EVENTS = MIN_ARM = 10


@dataclass(frozen=True)
class DiscoveryDesign:
    """`x` (n, p) holds the covariates and the candidates, and the mask `structured` (p,) tells them apart."""

    treated: np.ndarray
    time: np.ndarray
    event: np.ndarray
    x: sparse.csc_array
    names: list[str]
    structured: np.ndarray
    left_out_covariates: list[str]
    left_out_candidates: int
    clusters: Clusters
    # For each patient of the sample, their row here.
    places: np.ndarray
    horizon: float | None
    competing: np.ndarray
    # An outcome that is no time to an event. The Cox Lasso then ranks by it, as `time` with an event for all.
    amount: np.ndarray | None

    @classmethod
    def of(cls, sample: Sample, banned: Collection[str], min_patients: int, seed: int) -> Self:
        treated, time = sample.treated.to_numpy(), sample.outcome.to_numpy()
        amount, event = (
            (time, np.ones(len(time), dtype=bool)) if sample.event is None else (None, sample.event.to_numpy())
        )
        if amount is not None and np.isin(amount, (0, 1)).all():
            time, event = np.ones(len(time)), amount == 1
        elif amount is not None:
            if not np.ptp(amount):
                raise InputError("Every patient has the same outcome, so there is no effect to estimate.")
            time = 1 + np.unique(-amount, return_inverse=True)[1].astype(float)
        covariates = column_matrix(dummy_coded(sample.covariates))
        candidates = [column_matrix(dummy_coded(sample.candidates).drop(banned, strict=False))]
        candidates += [sample.terms] if sample.terms else []
        if event.sum() < MIN_EVENTS:
            raise InputError(f"The cohort has too few events: cross-validation needs at least {MIN_EVENTS}.")
        if min(treated.sum(), (~treated).sum()) < MIN_ARM:
            raise InputError(f"One arm has too few patients: cross-validation needs at least {MIN_ARM} in each.")
        x = sparse.hstack([block.x for block in (covariates, *candidates)], format="csr").tocsc()
        names = [STRUCTURED_PREFIX + name for name in covariates.names]
        names += [name for block in candidates for name in block.names]
        if len(set(names)) < len(names):
            raise InputError("A candidate column has the name of a term or a covariate. Rename it.")
        structured = np.arange(len(names)) < len(covariates.names)
        varies = (x.max(axis=0) - x.min(axis=0)).toarray().ravel() > 0
        usable = varies & (structured | (np.diff(x.indptr) >= min_patients))
        columns = sorted(np.flatnonzero(usable), key=lambda column: (not structured[column], names[column]))
        x = x[:, columns]

        # Sorted by value, to forget the order of the file; then shuffled, so that where scores tie, the
        # choice of a match or a fold owes nothing to the outcome.
        signature = x @ np.random.default_rng(0).random(len(columns))
        last = [series.rank("dense").to_numpy() for series in (sample.has_competed, *sample.cluster, *sample.reviewed)]
        rows = np.lexsort([*last, signature, treated, event, time])[np.random.default_rng(seed).permutation(len(time))]
        # A step at a time, so that at most two copies of a large matrix exist at once.
        x = x.tocsr()
        x = x[rows]
        return cls(
            treated[rows],
            time[rows],
            event[rows],
            x.tocsc(),
            [sample.label_of(names[column]) for column in columns],
            structured[columns],
            [names[column] for column in np.flatnonzero(structured & ~usable)],
            int(np.sum(~structured & ~usable)),
            sample.clusters[rows],
            np.argsort(rows),
            sample.horizon,
            sample.has_competed.to_numpy()[rows],
            None if amount is None else amount[rows],
        )

    @property
    def n(self) -> int:
        return len(self.time)

    @property
    def scale(self) -> str:
        """What each arm has: a risk, or the mean of an amount."""
        return "risk" if self.amount is None or np.isin(self.amount, (0, 1)).all() else "mean"

    def dense(self, columns: np.ndarray) -> np.ndarray:
        """The columns under this mask."""
        return self.x[:, np.flatnonzero(columns)].toarray()

    def named(self, columns: np.ndarray) -> list[str]:
        return [self.names[column] for column in np.flatnonzero(columns)]
