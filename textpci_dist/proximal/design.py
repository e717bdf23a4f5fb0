"""The arrays of a proximal analysis."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.stats.linear import independent_columns, standardised, with_intercept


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


@dataclass(frozen=True)
class Design:
    """Treatment a, outcome y, proxies w and z, and standardised covariates c, in a canonical row order."""

    a: np.ndarray
    y: np.ndarray
    w: Proxies
    z: Proxies
    c: np.ndarray
    redundant_covariates: list[str]

    @classmethod
    def of(cls, a: pl.Series, y: pl.Series, w: pl.DataFrame, z: pl.DataFrame, c: pl.DataFrame) -> Self:
        # Sorting by value makes the bootstrap blind to the order of rows and the spelling of ids.
        order = np.lexsort([series.to_numpy() for series in (*z, *w, *c, a, y)])
        treated = a.cast(pl.Float64).to_numpy()[order]
        covariates = c.to_numpy().astype(float)[order] if c.width else np.empty((len(a), 0))
        if len(a) <= (needed := 2 + c.width + w.width + z.width):
            raise InputError(f"The model has {needed} coefficients, so it needs more patients than {len(a)}.")
        if y.n_unique() == 1:
            raise InputError("Every patient has the same outcome, so there is no effect to estimate.")
        *independent, treatment_varies = independent_columns(np.column_stack([covariates, treated]))
        if not treatment_varies:
            raise InputError(
                "The covariates determine the treatment, so its effect cannot be told from theirs. "
                "Remove the covariate that encodes it."
            )
        return cls(
            treated,
            y.to_numpy()[order],
            Proxies.of(w[order]),
            Proxies.of(z[order]),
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
    def estimand(self) -> str:
        return "risk_difference" if np.isin(self.y, (0, 1)).all() else "mean_difference"

    def informative(self, proxies: Proxies) -> np.ndarray:
        """A mask of the proxies that vary beyond the treatment, the covariates and the proxies before them."""
        columns = np.column_stack([self.a, self.c, proxies.scores])
        return independent_columns(columns)[-len(proxies.names) :]
