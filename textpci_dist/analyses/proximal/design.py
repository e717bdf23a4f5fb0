"""The arrays of a proximal analysis."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.sample import Sample
from textpci_dist.stats.concordance import yes_or_no
from textpci_dist.stats.influence import Clusters
from textpci_dist.stats.linear import curvature, independent_columns, standardised, with_intercept
from textpci_dist.stats.moments import HazardOutcome, MeanOutcome, OutcomeEquations
from textpci_dist.values.covariates import dummy_coded


@dataclass(frozen=True)
class Proxies:
    """Named columns of standardised scores (n, k), with the yes-or-no label of each that has one.

    Where a patient lacks a score, `recorded` is false, the score is a stand-in, and the label is NaN.
    """

    names: list[str]
    scores: np.ndarray
    recorded: np.ndarray
    labels: list[np.ndarray | None]

    @classmethod
    def of(cls, names: list[str], scores: np.ndarray) -> Self:
        recorded = ~np.isnan(scores)
        means = np.nansum(scores, axis=0) / recorded.sum(axis=0).clip(1)
        filled = standardised(np.where(recorded, scores, means))
        # The mean of equal scores may differ from them by a rounding, which must not pass for variation.
        filled[:, [len(np.unique(column[own])) < 2 for column, own in zip(scores.T, recorded.T, strict=True)]] = 0
        return cls(names, filled, recorded, [yes_or_no(column) for column in scores.T])

    def __getitem__(self, rows: np.ndarray) -> Self:
        labels = [None if label is None else label[rows] for label in self.labels]
        return type(self)(self.names, standardised(self.scores[rows]), self.recorded[rows], labels)


@dataclass(frozen=True)
class ProximalDesign:
    """Treatment a (n,), outcome y (n,), proxies w and z, and standardised covariates c (n, p).

    With `event`, y is follow-up. `cases` marks the patients who are known to have had an event, if there are such.
    """

    a: np.ndarray
    y: np.ndarray
    event: np.ndarray | None
    cases: np.ndarray | None
    w: Proxies
    z: Proxies
    c: np.ndarray
    covariates: list[str]
    redundant_covariates: list[str]
    weight: np.ndarray
    clusters: Clusters
    # For each patient of the sample, their row in the design of them all.
    places: np.ndarray
    horizon: float | None
    competing: np.ndarray

    @classmethod
    def of(cls, sample: Sample, order: np.ndarray | None = None) -> Self:
        """Rows are in `value_order`, which makes the bootstrap blind to their order and to the spelling of ids."""
        w, z = (dummy_coded(proxies.select(sorted(proxies.columns))) for proxies in (sample.w, sample.z))
        if not 0 < w.width <= z.width:
            raise InputError(
                f"With their categories counted, W has {w.width} column(s) and Z has {z.width}. "
                "W needs at least one, and Z at least as many."
            )
        order = value_order(sample) if order is None else order
        c = dummy_coded(sample.covariates).hstack(sample.note_counts)[order]
        y, event = sample.outcome[order].to_numpy(), None if sample.event is None else sample.event[order].to_numpy()
        return cls(
            sample.treated[order].cast(pl.Float64).to_numpy(),
            y,
            event,
            y == 1 if event is None and np.isin(y, (0, 1)).all() else event,
            Proxies.of(w.columns, w[order].to_numpy().astype(float)),
            Proxies.of(z.columns, z[order].to_numpy().astype(float)),
            c.to_numpy().astype(float),
            c.columns,
            [],
            np.ones(len(y)),
            sample.clusters[order],
            np.argsort(order),
            sample.horizon,
            sample.has_competed[order].to_numpy(),
        )._validated()

    def __getitem__(self, rows: np.ndarray) -> Self:
        """The design of these rows, which must keep their order."""
        own = {field.name: getattr(self, field.name) for field in fields(self) if field.name not in _SHARED}
        arrays = {name: values[rows] for name, values in own.items() if values is not None}
        return replace(self, **arrays)._validated()

    def _validated(self) -> Self:
        """With the covariates that these patients leave independent, or an error if there is nothing to estimate."""
        if self.n <= (needed := 2 + self.c.shape[1] + len(self.w.names) + len(self.z.names)):
            raise InputError(f"The model has {needed} coefficients, so it needs more patients than {self.n}.")
        if np.ptp(self.y) == 0 if self.event is None else not self.event.any():
            raise InputError("Every patient has the same outcome, so there is no effect to estimate.")
        *independent, treatment_varies = independent_columns(np.column_stack([self.c, self.a]))
        if not treatment_varies:
            raise InputError(
                "The covariates determine the treatment, so its effect cannot be told from theirs. "
                "Remove the covariate that encodes it."
            )
        kept = [name for name, keep in zip(self.covariates, independent, strict=True) if keep]
        redundant = self.redundant_covariates + [name for name in self.covariates if name not in kept]
        c = standardised(self.c[:, np.array(independent, dtype=bool)])
        return replace(self, c=c, covariates=kept, redundant_covariates=redundant)

    @property
    def n(self) -> int:
        return len(self.a)

    @property
    def exogenous(self) -> np.ndarray:
        return with_intercept(self.a, self.c)

    @cached_property
    def splines(self) -> np.ndarray:
        return curvature(self.c)

    @property
    def outcome(self) -> OutcomeEquations:
        return (
            MeanOutcome(self.y, self.weight) if self.event is None else HazardOutcome(self.y, self.event, self.weight)
        )

    @property
    def estimand(self) -> str:
        if self.event is not None:
            return "hazard_difference"
        return f"{self.scale}_difference"

    @property
    def scale(self) -> str:
        """What each arm has: a risk, or the mean of an amount."""
        return "mean" if self.cases is None else "risk"

    def informative(self, proxies: Proxies) -> np.ndarray:
        """A mask of the proxies that vary beyond the treatment, the covariates and the proxies before them."""
        columns = np.column_stack([self.a, self.c, proxies.scores])
        return independent_columns(columns)[-len(proxies.names) :]


_SHARED = ("covariates", "redundant_covariates", "horizon", "places")


def value_order(sample: Sample) -> np.ndarray:
    """The order of the design's rows: by outcome, and then by all else."""
    w, z = (dummy_coded(proxies.select(sorted(proxies.columns))) for proxies in (sample.w, sample.z))
    keys = [sample.outcome, sample.event, sample.treated]
    for frame in (dummy_coded(sample.covariates), w, z, sample.note_counts, sample.reviewed, sample.cluster):
        keys += frame.get_columns()[::-1]
    given = [series for series in (*keys, sample.competing) if series is not None and len(series)]
    table = pl.DataFrame({str(place): series for place, series in enumerate(given)})
    return table.select(pl.arg_sort_by(table.columns, nulls_last=True, maintain_order=True)).to_series().to_numpy()
