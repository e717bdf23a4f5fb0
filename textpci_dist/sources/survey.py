"""What a table holds, for drafting a study of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.privacy.words import identifies_people, is_named
from textpci_dist.results import SMALL_COUNT
from textpci_dist.schemas import ROW
from textpci_dist.sources.files import find_files, format_of
from textpci_dist.sources.formats.header import key_of, on_one_line
from textpci_dist.study.tables import TableFile
from textpci_dist.values.column import Column
from textpci_dist.values.labels import canonical_ids, canonical_labels, count_labels, quotable
from textpci_dist.values.numbers import try_numbers
from textpci_dist.values.times import DATE_SHAPE, times

PATIENT = r"(patient|subject|person|participant|pat|pt) ?(id|no|number|key)?|mrn"
_NEVER_QUOTED = r"text|comments?|^(notes?|patient|subject)$"
_MOST_LABELS = 100


@dataclass(frozen=True, eq=False)
class ColumnSummary:
    """A column, as its first rows show it."""

    name: str
    column: Column
    # Each row's patient, where a column seems to say; else its number.
    patients: pl.Series

    def is_named(self, pattern: str) -> bool:
        return is_named(self.name, pattern)

    @cached_property
    def text(self) -> pl.Series:
        return self.column.text()

    @cached_property
    def ids(self) -> pl.Series:
        return canonical_ids(self.column.cells).drop_nulls()

    @cached_property
    def words(self) -> float:
        return int(self.text.str.count_matches(r"\S+").sum()) / max(self.text.count(), 1)

    @cached_property
    def is_date(self) -> bool:
        # Also as a count of days or seconds, which `check` goes on to refuse.
        counted = r"|(?:\d{5}|\d{9,})(?:\.\d+)?$" if self.is_named(r"\w*date\w*|timestamp") else ""
        dated = self.text.str.contains(rf"^(?:[a-z]+,? )?(?:{DATE_SHAPE}|(?:19|20)\d{{6}}${counted})")
        return 2 * dated.sum() > self.text.count()

    @cached_property
    def needs_date_format(self) -> bool:
        try:
            times(self.column)
        except InputError as error:
            return self.is_date and error.setting == "date_format"
        return False

    @cached_property
    def is_number(self) -> bool:
        try:
            values, unread = try_numbers(self.column)
        except InputError as error:
            return error.setting == "decimal"
        return values.count() > unread.sum() and not self.is_date

    @cached_property
    def is_flag(self) -> bool:
        return set(canonical_labels(self.text).drop_nulls()) == {"0", "1"}

    @property
    def _is_private(self) -> bool:
        return self.is_named(_NEVER_QUOTED) or identifies_people(self.name)

    @cached_property
    def labels(self) -> dict[str, int]:
        """If it has few values: those that enough patients share to be quoted, with their counts."""
        if self.text.n_unique() > _MOST_LABELS or self.is_date or self.words > 10 or self._is_private:
            return {}
        recorded = self.text.is_not_null()
        counts = count_labels(self.column.cells.filter(recorded), self.patients.filter(recorded))
        return dict(quotable(counts, SMALL_COUNT, self.name).rows())


@dataclass(frozen=True)
class Survey:
    settings: TableFile
    columns: list[ColumnSummary]


def survey(settings: TableFile) -> list[Survey]:
    """Each table at this path: a workbook may hold several. Only the first batch of rows is read."""
    file, surveys = find_files(settings.path)[0], []
    for header in format_of(file, settings).likely_headers():
        own = settings.model_copy(update={"sheet": header.sheet})
        names = {key_of(name): on_one_line(name) for name in header.names}
        keys = [key for key in names if key and len(header.keys[key]) == 1]
        kind = format_of(file, own)
        if keys and (rows := kind.sample(kind.header(keys), keys)) is not None:
            ids = [rows[key] for pattern in (PATIENT, "id") for key in keys if is_named(names[key], f"^({pattern})$")]
            columns = {key: Column(rows[key], rows[ROW], own.path, own, header.separator == ";") for key in keys}
            surveys.append(Survey(own, [ColumnSummary(names[key], columns[key], [*ids, rows[ROW]][0]) for key in keys]))
    if not surveys:
        raise InputError(f"Found no table in {file}. It needs a row of column names, and rows of values under it.")
    return surveys


def count_patients_by_label(batches: Iterable[pl.DataFrame]) -> dict[str, int]:
    """The quotable labels in batches of (patient, label), with the number of patients who hold each."""
    pairs = [pl.DataFrame(schema={"patient": pl.String, "label": pl.String})]
    for batch in batches:
        pairs.append(batch.select(patient=pl.nth(0), label=pl.nth(1)).cast(pl.String).unique())
    held = pl.concat(pairs)
    return dict(quotable(count_labels(held["label"], held["patient"]), SMALL_COUNT).rows())
