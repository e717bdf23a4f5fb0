"""What an estimator is given."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from textpci_dist.checks import Diagnostic

if TYPE_CHECKING:
    from scipy import sparse


@dataclass(frozen=True)
class SparseColumns:
    """A matrix of shape (patients, names)."""

    names: list[str]
    x: "sparse.csr_array"


@dataclass(frozen=True)
class Sample:
    """One task's patients, row for row, with no ids. Text columns are categories.

    With `event`, `outcome` is the follow-up. `checks` are those that were made while measuring.
    """

    treated: pl.Series
    outcome: pl.Series
    event: pl.Series | None
    covariates: pl.DataFrame
    w: pl.DataFrame
    z: pl.DataFrame
    candidates: pl.DataFrame
    terms: SparseColumns | None = None
    checks: tuple[Diagnostic, ...] = ()
