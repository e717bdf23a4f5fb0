"""A column of the user's table, with what an error about it must say."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NoReturn, Self

import polars as pl

from textpci_dist.errors import FollowOnError, InputError
from textpci_dist.schemas import ROW, ROWS_A_FILE
from textpci_dist.study.tables import Spelling

# "None" and "Unknown" are absent on purpose: they are often real categories.
MISSING_MARKERS = ("", "na", "n/a", "#n/a", "nan", "null", ".", "<na>", "nat", "\\n")


@dataclass(frozen=True)
class Column:
    cells: pl.Series
    rows: pl.Series
    source: str
    spelling: Spelling = field(default_factory=Spelling)
    decimal_commas: bool = False
    # Why the cells may not be what the user sees in the program that wrote them.
    remark: str = ""

    def text(self) -> pl.Series:
        """The cells in lower case and without padding; null where a value is missing."""
        if self.cells.dtype == pl.Duration:
            raise InputError(
                f"{self.source}: column '{self.cells.name}' holds durations. Give them as numbers of days."
            )
        text = fold(self.cells.cast(pl.String))
        return text.set(text.is_in(missing_markers(self.spelling)).fill_null(False), None)

    def refuse(self, faulty: pl.Series, problem: str, fix: str, setting: str | None = None) -> NoReturn:
        """Raise an error that points at the first faulty row. It quotes no cell: any may identify a patient."""
        rows = self.rows.filter(faulty.fill_null(False))
        others = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        file, row = divmod(rows.sort()[0], ROWS_A_FILE)
        source = f"{self.source}, file {file} by name" if file else self.source
        advice = f"{self.remark} {fix}".strip()
        raise InputError(
            f"{source}, column '{self.cells.name}', row {row}{others}: {problem}. {advice}", setting=setting
        )


@dataclass(frozen=True)
class Table:
    """Unparsed cells under lower-case names, with each row's place in the file.

    For a table derived from a database, `criteria` names the columns that hold its steps of eligibility, and `matches`
    has the names and routes of the records in each of the study's events.
    """

    frame: pl.DataFrame
    source: str
    spelling: Spelling = field(default_factory=Spelling)
    decimal_commas: bool = False
    criteria: tuple[str, ...] = ()
    matches: pl.DataFrame = field(default_factory=pl.DataFrame)
    remarks: Mapping[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Column:
        if (cells := self.frame.get_column(name.lower(), default=None)) is None:
            raise FollowOnError(f"{self.source} has no column '{name}'.")
        remark = self.remarks.get(name.lower(), "")
        return Column(cells.alias(name), self.frame[ROW], self.source, self.spelling, self.decimal_commas, remark)

    def filter(self, keep: pl.Series) -> Self:
        return replace(self, frame=self.frame.filter(keep))


def missing_markers(spelling: Spelling) -> list[str]:
    return [*MISSING_MARKERS, *(" ".join(mark.lower().split()) for mark in spelling.missing)]


def fold(text: pl.Series) -> pl.Series:
    # Exports of fixed width pad with NULs.
    folded = pl.first().str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s\x00]+", " ").str.strip_chars()
    return text.to_frame().select(folded).to_series()
