"""The arrays of a proximal analysis."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.sample import Sample
from textpci_dist.stats.linear import independent_columns, standardised, with_intercept
from textpci_dist.stats.moments import HazardOutcome, MeanOutcome, OutcomeEquations
from textpci_dist.values.covariates import dummy_coded


@dataclass(frozen=True)
class Proxies:
    """Named columns of scores, with the yes-or-no label of each that has one."""

    names: list[str]
    scores: np.ndarray
    labels: list[np.ndarray | None]

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Self:
        scores = frame.to_numpy().astype(float)
        return cls(frame.columns, standardised(scores), [_label(column) for column in scores.T])


def _label(score: np.ndarray) -> np.ndarray | None:
    if score.min() >= 0 and score.max() <= 1:
        return (score > 0.5).astype(float)
    return (score == score.max()).astype(float) if len(np.unique(score)) == 2 else None


def coded(sample: Sample) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """W, Z and the covariates as numbers."""
    w, z = (dummy_coded(proxies.select(sorted(proxies.columns))) for proxies in (sample.w, sample.z))
    return w, z, dummy_coded(sample.covariates)


@dataclass(frozen=True)
class ProximalDesign:
    """Treatment a (n,), outcome y (n,), proxies w and z, and standardised covariates c (n, p).

    With `event`, y is follow-up.
    """

    a: np.ndarray
    y: np.ndarray
    event: np.ndarray | None
    w: Proxies
    z: Proxies
    c: np.ndarray
    redundant_covariates: list[str]

    @classmethod
    def of(cls, sample: Sample) -> Self:
        """Rows are sorted by value, which makes the bootstrap blind to their order and to the spelling of ids."""
        (w, z, c), a, y, event = coded(sample), sample.treated, sample.outcome, sample.event
        order = np.lexsort([series.to_numpy() for series in (*z, *w, *c, a, event, y) if series is not None])
        return cls.in_order(a[order], y[order], None if event is None else event[order], w[order], z[order], c[order])

    @classmethod
    def in_order(
        cls, a: pl.Series, y: pl.Series, event: pl.Series | None, w: pl.DataFrame, z: pl.DataFrame, c: pl.DataFrame
    ) -> Self:
        treated = a.cast(pl.Float64).to_numpy()
        covariates = c.to_numpy().astype(float)
        if not 0 < w.width <= z.width:
            raise InputError(
                f"With their categories counted, W has {w.width} column(s) and Z has {z.width}. "
                "W needs at least one, and Z at least as many."
            )
        if len(a) <= (needed := 2 + c.width + w.width + z.width):
            raise InputError(f"The model has {needed} coefficients, so it needs more patients than {len(a)}.")
        if y.n_unique() == 1 if event is None else not event.any():
            raise InputError("Every patient has the same outcome, so there is no effect to estimate.")
        *independent, treatment_varies = independent_columns(np.column_stack([covariates, treated]))
        if not treatment_varies:
            raise InputError(
                "The covariates determine the treatment, so its effect cannot be told from theirs. "
                "Remove the covariate that encodes it."
            )
        return cls(
            treated,
            y.to_numpy(),
            None if event is None else event.to_numpy(),
            Proxies.of(w),
            Proxies.of(z),
            standardised(covariates[:, np.array(independent, dtype=bool)]),
            [name for name, kept in zip(c.columns, independent, strict=True) if not kept],
        )

    @property
    def n(self) -> int:
        return len(self.a)

    @property
    def exogenous(self) -> np.ndarray:
        return with_intercept(self.a, self.c)

    @property
    def outcome(self) -> OutcomeEquations:
        return MeanOutcome(self.y) if self.event is None else HazardOutcome(self.y, self.event)

    @property
    def estimand(self) -> str:
        if self.event is not None:
            return "hazard_difference"
        return "risk_difference" if np.isin(self.y, (0, 1)).all() else "mean_difference"

    def informative(self, proxies: Proxies) -> np.ndarray:
        """A mask of the proxies that vary beyond the treatment, the covariates and the proxies before them."""
        columns = np.column_stack([self.a, self.c, proxies.scores])
        return independent_columns(columns)[-len(proxies.names) :]
