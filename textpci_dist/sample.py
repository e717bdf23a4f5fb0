"""What an estimator is given."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from textpci_dist.checks import Diagnostic

if TYPE_CHECKING:
    from scipy import sparse

    from textpci_dist.stats.influence import Clusters


@dataclass(frozen=True)
class SparseColumns:
    """A matrix of shape (patients, names). `labels` has what outputs show in place of some of the names."""

    names: list[str]
    x: "sparse.csr_array"
    labels: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Sample:
    """One task's patients, row for row, with no ids. Text columns are categories.

    With `event`, `outcome` is the follow-up, which the study may end at a `horizon`, and `competing` marks
    those whose follow-up another kind of event ended. `w` and `z` are null where a
    patient lacks one. `checks` are those that were made while measuring.

    A chart review gives each label's first reading in `reviewed` and its second in `reread`: null where there is
    none or the reviewer was unsure, and NaN for a number that is not stated. `draw` says whose chart was `read`, with
    what `chance`, at what `place` in the order of drawing, and in what `row` of the sheet.
    """

    treated: pl.Series
    outcome: pl.Series
    event: pl.Series | None
    covariates: pl.DataFrame
    w: pl.DataFrame
    z: pl.DataFrame
    candidates: pl.DataFrame
    reviewed: pl.DataFrame = field(default_factory=pl.DataFrame)
    reread: pl.DataFrame = field(default_factory=pl.DataFrame)
    draw: pl.DataFrame = field(default_factory=pl.DataFrame)
    cluster: pl.DataFrame = field(default_factory=pl.DataFrame)
    note_counts: pl.DataFrame = field(default_factory=pl.DataFrame)
    competing: pl.Series | None = None
    horizon: float | None = None
    terms: SparseColumns | None = None
    checks: tuple[Diagnostic, ...] = ()
    # From `column=level` as the user knows it, to what stands here in its place.
    neutral_levels: dict[str, str] = field(default_factory=dict)

    @property
    def has_competed(self) -> pl.Series:
        if self.competing is None or self.event is None:
            return pl.repeat(False, len(self.outcome), eager=True)
        return self.competing & ~self.event

    @property
    def arms(self) -> tuple[pl.Series, pl.Series]:
        return self.treated, ~self.treated

    @property
    def cases(self) -> pl.Series | None:
        """Who had the event, or has a 1 for an outcome that is a yes or no. None for an amount."""
        if self.event is None and self.outcome.is_in([0.0, 1.0]).all():
            return self.outcome == 1
        return self.event

    def label_of(self, name: str) -> str:
        """Return the name under which a term or a level of a category stands in the outputs."""
        return (
            self.terms.labels[name] if self.terms and name in self.terms.labels else self.neutral_levels.get(name, name)
        )

    @property
    def clusters(self) -> "Clusters":
        from textpci_dist.stats.influence import Clusters

        if not self.cluster.width:
            return Clusters()
        treated = self.treated.to_numpy() if len(self.treated) else None
        return Clusters.of(self.cluster.to_series().rank("dense").to_numpy(), treated)
