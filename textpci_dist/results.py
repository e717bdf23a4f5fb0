"""What an analysis returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

import polars as pl

from textpci_dist import schemas

# Fewer patients than this are never counted or named in a shareable output.
SMALL_COUNT = 5

Verdict = Literal["pass", "fail", "unverified"]
Finding = Literal["pass", "fail", "not_evaluated"]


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
class Diagnostic:
    """One check. `subject` says what it is about, where an analysis makes it more than once."""

    name: str
    verdict: Finding
    message: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    subject: str | None = None


@dataclass(frozen=True)
class Attrition:
    """The patients and notes left after one step of building the cohort."""

    step: str
    patients: int
    notes: int | None


def finding(passed: bool) -> Finding:
    return "pass" if passed else "fail"


@dataclass(frozen=True)
class Results:
    """The tables of one or more analyses, by name. Each has the columns `analysis` and `comparison`."""

    tables: Mapping[str, pl.DataFrame]

    @property
    def estimates(self) -> pl.DataFrame:
        return self.tables["estimates"]

    @property
    def diagnostics(self) -> pl.DataFrame:
        return self.tables["diagnostics"]

    @property
    def attrition(self) -> pl.DataFrame:
        return self.tables["attrition"]

    @property
    def terms(self) -> pl.DataFrame:
        return self.tables["terms"]

    @classmethod
    def of(
        cls,
        analysis: str,
        estimates: Iterable[Estimate] = (),
        diagnostics: Iterable[Diagnostic] = (),
        attrition: Iterable[Attrition] = (),
        **tables: pl.DataFrame,
    ) -> Self:
        def table(records: Iterable[Any], schema: pl.Schema) -> pl.DataFrame:
            return pl.DataFrame([{"analysis": analysis, **asdict(record)} for record in records], schema)

        return cls(
            {
                "estimates": table(estimates, schemas.ESTIMATES),
                "diagnostics": table(diagnostics, schemas.DIAGNOSTICS),
                "attrition": table(attrition, schemas.ATTRITION),
                **{name: frame.with_columns(analysis=pl.lit(analysis)) for name, frame in tables.items()},
            }
        )

    @classmethod
    def combine(cls, parts: Sequence["Results"]) -> Self:
        names = dict.fromkeys(name for part in parts for name in part.tables)
        return cls(
            {
                name: pl.concat([part.tables[name] for part in parts if name in part.tables], how="diagonal")
                for name in names
            }
        )

    def labelled(self, **labels: str) -> Self:
        columns = {name: pl.lit(label) for name, label in labels.items()}
        return type(self)({name: frame.with_columns(**columns) for name, frame in self.tables.items()})

    def without_small_counts(self) -> Self:
        counts = pl.col("^(patients|notes|n)$")
        shareable = pl.when(~counts.is_between(1, SMALL_COUNT - 1)).then(counts)
        return type(self)({name: frame.with_columns(shareable) for name, frame in self.tables.items()})

    def parts(self) -> list[Self]:
        """The results of each analysis and comparison apart."""
        labels = self.estimates.select("analysis", "comparison").unique(maintain_order=True)
        return [self.where(**row) for row in labels.rows(named=True)]

    def where(self, **labels: str) -> Self:
        """The rows of every table that carry these labels, such as `analysis="proximal"`."""
        return type(self)({name: frame.filter(**labels) for name, frame in self.tables.items()})

    def __repr__(self) -> str:
        return f"{self.estimates}\n{self.diagnostics}"
