"""What a table holds, for drafting a study of it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.results import SMALL_COUNT
from textpci_dist.schemas import ROW
from textpci_dist.sources.files import find_files, format_of
from textpci_dist.sources.formats.header import key_of
from textpci_dist.sources.tables import open_tables
from textpci_dist.study.tables import TableFile
from textpci_dist.values.column import Column
from textpci_dist.values.labels import canonical_ids, canonical_labels, count_labels, quotable
from textpci_dist.values.numbers import try_numbers
from textpci_dist.values.times import DATE_SHAPE, times

_MOST_LABELS = 100


@dataclass(frozen=True, eq=False)
class Glance:
    """A column, as its first rows show it."""

    name: str
    column: Column

    def is_named(self, pattern: str) -> bool:
        """Whether the pattern matches whole words of the name, however they are joined."""
        words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", self.name).lower()
        return bool(re.search(rf"\b(?:{pattern})\b", words))

    @cached_property
    def text(self) -> pl.Series:
        return self.column.cells.cast(pl.String) if self.column.cells.dtype == pl.Duration else self.column.text()

    @cached_property
    def ids(self) -> pl.Series:
        return canonical_ids(self.column.cells).drop_nulls()

    @cached_property
    def words(self) -> float:
        return int(self.text.str.count_matches(r"\S+").sum()) / max(self.text.count(), 1)

    @cached_property
    def is_date(self) -> bool:
        return (
            2 * self.text.str.contains(rf"^(?:[a-z]+,? )?(?:{DATE_SHAPE}|(?:19|20)\d{{6}}$)").sum() > self.text.count()
        )

    @cached_property
    def needs_date_format(self) -> bool:
        try:
            times(self.column)
        except InputError as error:
            return self.is_date and "date_format" in str(error)
        return False

    @cached_property
    def is_number(self) -> bool:
        try:
            values, unread = try_numbers(self.column)
        except InputError as error:
            return "decimal" in str(error)
        return values.count() > unread.sum() and not self.is_date

    @cached_property
    def is_flag(self) -> bool:
        return set(canonical_labels(self.text).drop_nulls()) == {"0", "1"}

    @cached_property
    def labels(self) -> dict[str, int]:
        """If it has few values: those that enough rows share to be quoted, with their counts."""
        if self.text.n_unique() > _MOST_LABELS or self.is_date or self.words > 10:
            return {}
        recorded = self.text.is_not_null()
        counts = count_labels(self.column.cells.filter(recorded), self.column.rows.filter(recorded))
        return dict(quotable(counts, SMALL_COUNT).rows())


@dataclass(frozen=True)
class Survey:
    settings: TableFile
    columns: list[Glance]


def survey(settings: TableFile) -> list[Survey]:
    """Each table at this path: a workbook may hold several. Only the first batch of rows is read."""
    file, surveys = find_files(settings.path)[0], []
    for header in format_of(file, settings).likely_headers():
        own = settings.model_copy(update={"sheet": header.sheet})
        names = [name.strip() for name in header.names if name.strip() and header.keys.count(key_of(name)) == 1]
        reader = open_tables(own, dict.fromkeys(map(key_of, names), "the first file"))[0]
        if (rows := next(reader.batches(), None)) is not None:
            columns = (Column(rows[key_of(name)], rows[ROW], own.path, own, header.separator == ";") for name in names)
            surveys.append(Survey(own, list(map(Glance, names, columns))))
    if not surveys:
        raise InputError(f"Found no table in {file}. It needs a row of column names, and rows of values under it.")
    return surveys


def count_holders(batches: Iterable[pl.DataFrame]) -> dict[str, int]:
    """The quotable labels in batches of (patient, label), with the number of patients who hold each."""
    pairs = [pl.DataFrame(schema={"patient": pl.String, "label": pl.String})]
    for batch in batches:
        pairs.append(batch.select(patient=pl.nth(0), label=pl.nth(1)).cast(pl.String).unique())
    held = pl.concat(pairs)
    return dict(quotable(count_labels(held["label"], held["patient"]), SMALL_COUNT).rows())
