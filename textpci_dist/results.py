"""What an analysis returns."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

from textpci_dist import schemas
from textpci_dist.checks import REVIEWED, Diagnostic, Verdict, bears_on

# Fewer patients than this are never counted or named in a shareable output.
SMALL_COUNT = 5
# The `method` of the one row of a task whose data allowed no estimate.
NOT_ESTIMATED = "not_estimated"
# The estimands whose `se` is that of their log.
RATIOS = ("hazard_ratio", "risk_ratio", "mean_ratio")
_PRIVATE = "private/"


def from_log(value: float) -> float:
    return math.exp(value) if value < 700 else math.inf


@dataclass(frozen=True)
class Estimate:
    """One method's answer. Numbers that the data cannot give are None."""

    method: str
    adjustment: str
    estimand: str
    n: int
    verdict: Verdict
    primary: bool = False
    estimate: float | None = None
    se: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class Attrition:
    """The patients and notes left after one step of building the cohort."""

    step: str
    patients: int
    notes: int | None


@dataclass(frozen=True)
class Results:
    """The tables of one or more analyses, by name. Each row names its analysis, comparison, outcome and subgroup.

    The `private` tables have a row for each patient, and are never shown.
    """

    tables: Mapping[str, pl.DataFrame]
    private: Mapping[str, pl.DataFrame] = field(default_factory=dict, kw_only=True)

    @property
    def estimates(self) -> pl.DataFrame:
        return self.tables["estimates"]

    @property
    def diagnostics(self) -> pl.DataFrame:
        return self.tables["diagnostics"].drop(*schemas.GUIDANCE)

    @property
    def attrition(self) -> pl.DataFrame:
        return self.tables["attrition"]

    @property
    def terms(self) -> pl.DataFrame:
        return self.tables["terms"]

    @property
    def before_review(self) -> dict[str, Any] | None:
        """Of one task's results, the estimate that a chart review corrected; None if there was no review."""
        primary = self.estimates.filter("primary").row(0, named=True)
        others = self.estimates.filter(pl.col("method") != REVIEWED, estimand=primary["estimand"])
        return others.row(0, named=True) if primary["method"] == REVIEWED else None

    def checks_on(self, estimate: Mapping[str, Any]) -> pl.DataFrame:
        """Of one task's results, the diagnostics that bear on this estimate, with their guidance."""
        table = self.tables["diagnostics"]
        return table.filter(
            pl.Series([bears_on(row, estimate) for row in table.iter_rows(named=True)], dtype=pl.Boolean)
        )

    @classmethod
    def of(
        cls,
        estimates: Iterable[Estimate] = (),
        diagnostics: Iterable[Diagnostic] = (),
        attrition: Iterable[Attrition] = (),
        **tables: pl.DataFrame,
    ) -> Self:
        return cls(
            {
                "estimates": pl.DataFrame(list(map(vars, estimates)), schemas.ESTIMATES),
                "diagnostics": pl.DataFrame(
                    [row.as_row() for row in diagnostics], schemas.DIAGNOSTICS | schemas.GUIDANCE
                ),
                "attrition": pl.DataFrame(list(map(vars, attrition)), schemas.ATTRITION),
                **tables,
            }
        )

    def packed(self) -> pl.DataFrame:
        """All the tables as one row, which the store can keep as one piece."""
        tables = {**self.tables, **{_PRIVATE + name: frame for name, frame in self.private.items()}}
        return pl.DataFrame([frame.to_struct(name).implode() for name, frame in tables.items()])

    @classmethod
    def unpacked(cls, row: pl.DataFrame) -> Self:
        tables = {column.name: column.item().struct.unnest() for column in row}
        private = {name.removeprefix(_PRIVATE): tables.pop(name) for name in list(tables) if name.startswith(_PRIVATE)}
        return cls(tables, private=private)

    @classmethod
    def combine(cls, parts: Sequence["Results"]) -> Self:
        names = dict.fromkeys(name for part in parts for name in part.tables)
        return cls(
            {
                name: pl.concat([part.tables[name] for part in parts if name in part.tables], how="diagonal")
                for name in names
            },
            private={name: table for part in parts for name, table in part.private.items()},
        )

    def labelled(self, **labels: str | None) -> Self:
        columns = {name: pl.lit(label, pl.String) for name, label in labels.items()}
        return self._each(lambda frame: frame.with_columns(**columns))

    def without_small_counts(self) -> Self:
        counts = pl.col("^(patients|notes|n)$")
        return self._each(
            lambda frame: frame.with_columns(pl.when(~counts.is_between(1, SMALL_COUNT - 1)).then(counts))
        )

    def parts(self) -> list[Self]:
        """The results of each task apart."""
        labels = self.estimates.select(schemas.TASK).unique(maintain_order=True)
        return [self.where(**row) for row in labels.rows(named=True)]

    def where(self, **labels: str | None) -> Self:
        """The rows of every table that carry these labels, such as `analysis="proximal", subgroup=None`."""
        return self._each(lambda frame: frame.filter(True, *(pl.col(k).eq_missing(v) for k, v in labels.items())))

    def _each(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> Self:
        return replace(self, tables={name: change(frame) for name, frame in self.tables.items()})

    def __repr__(self) -> str:
        return f"{self.estimates}\n{self.diagnostics}"
