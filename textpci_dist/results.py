"""What an analysis returns."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import polars as pl

from textpci_dist import schemas
from textpci_dist.checks import Diagnostic, Verdict

if TYPE_CHECKING:
    from textpci_dist.stats.wald import Coefficient

# Fewer patients than this are never counted or named in a shareable output.
SMALL_COUNT = 5
# The `method` of the one row of a task whose data allowed no estimate.
NOT_ESTIMATED = "not_estimated"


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

    def with_effect(self, effect: "Coefficient | None") -> Self:
        """A ratio's `effect` is its log. A standard error of 0 comes only from data that cannot give one."""
        if effect is None or not effect.se > 0:
            return replace(self, verdict="fail")
        numbers = (effect.value, *effect.interval)
        value, low, high = map(from_log if self.estimand == "hazard_ratio" else float, numbers)
        return replace(self, estimate=value, se=effect.se, ci_low=low, ci_high=high, p_value=effect.p_value)


@dataclass(frozen=True)
class Attrition:
    """The patients and notes left after one step of building the cohort."""

    step: str
    patients: int
    notes: int | None


@dataclass(frozen=True)
class Results:
    """The tables of one or more analyses, by name. Each row names its analysis, comparison, outcome and subgroup."""

    tables: Mapping[str, pl.DataFrame]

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
        return pl.DataFrame([frame.to_struct(name).implode() for name, frame in self.tables.items()])

    @classmethod
    def unpacked(cls, row: pl.DataFrame) -> Self:
        return cls({column.name: column.item().struct.unnest() for column in row})

    @classmethod
    def combine(cls, parts: Sequence["Results"]) -> Self:
        names = dict.fromkeys(name for part in parts for name in part.tables)
        return cls(
            {
                name: pl.concat([part.tables[name] for part in parts if name in part.tables], how="diagonal")
                for name in names
            }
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
