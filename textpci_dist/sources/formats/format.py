"""What every kind of table file supplies."""

import gzip
import io
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self, TextIO

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.privacy.words import shown_file_name
from textpci_dist.schemas import ROW
from textpci_dist.sources.formats.header import Header
from textpci_dist.store.location import Location
from textpci_dist.study.tables import TableFile

MAX_CELL_CHARACTERS = 10_000_000
MAX_ROW_CHARACTERS = 25_000_000
BATCH_CHARACTERS = 32_000_000
BATCH_ROWS = 100_000
# What Python spends on a string, which dominates in a wide table of numbers.
CELL_OVERHEAD = 50
_RUN_CHARACTERS = 1 << 16


class EncodingError(InputError):
    """`problem` says which file is not in the encoding, and `how` where to name another."""

    def __init__(self, problem: str, how: str = "Set `encoding` in this table's section of the study") -> None:
        super().__init__(f'{problem} {how}: Excel writes "cp1252" for CSV and "utf-16" for Unicode text.')
        self.problem = problem

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.problem,)


class Lines:
    """The lines of some streams in turn, which follow `above` others in their file.

    It refuses to read much more than `limit` characters between two calls of `end_row`.
    """

    def __init__(self, streams: Sequence[TextIO], name: str, limit: int, above: int = 0) -> None:
        self._streams, self._name, self._limit, self._left, self._line = streams, name, limit, limit, above

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(run for text in self._streams for run in self._runs(text))

    def _runs(self, text: TextIO) -> Iterator[list[str]]:
        """Many lines at a time, since counting each in Python would cost as much as parsing it."""
        while run := text.read(_RUN_CHARACTERS):
            run += text.readline(self._limit + 1)
            *lines, last = io.StringIO(run, newline="")
            yield lines
            self._line += len(lines) + 1
            self._left -= len(run)
            if len(last) > self._limit or self._left < -_RUN_CHARACTERS:
                raise InputError(
                    f"{self._name}, row {self._line}: longer than the limit of {self._limit:,} characters. "
                    f"A cell may have {MAX_CELL_CHARACTERS:,}."
                )
            yield [last]

    def end_row(self) -> None:
        self._left = self._limit


@dataclass(frozen=True)
class Format(ABC):
    """`number` is the file's place among those of a folder or glob, from 1; 0 for a file on its own."""

    file: Location
    settings: TableFile
    number: int = 0
    # For a table that is known to have short rows, and so can be read in larger batches.
    is_narrow: bool = False
    # Those of the file that precede this slice of it.
    rows_before: int = 0

    @property
    def name(self) -> str:
        """The file, for an error. One of many may be named after its patient."""
        return (
            f"{self.settings.path}, file {self.number} by name"
            if self.number and not self.shown_name
            else str(self.file)
        )

    @property
    def shown_name(self) -> str | None:
        """For one of several files: its name, if that is known to be safe."""
        return self.file.name if self.number and shown_file_name(self.file.name) == self.file.name else None

    @property
    def members(self) -> Sequence[Location]:
        return [self.file]

    @property
    def naming(self) -> Any:
        """What is read from the names of the `members`, as opposed to their bytes."""
        return self.shown_name

    @abstractmethod
    def header(self, expected: Collection[str]) -> Header:
        """The header that holds most of these lower-case names."""

    def likely_headers(self) -> list[Header]:
        """With no name to go by: what looks like the header of each table in the file."""
        return [self.header(())]

    @abstractmethod
    def batches(self, header: Header, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """These columns and each row's place, a bounded batch at a time. Empty rows are skipped."""

    def sliced(self, most: int) -> Sequence[Self]:
        """At most this many runs of rows, in order, that can be read apart."""
        return [self]

    def sample(self, header: Header, columns: Sequence[str]) -> pl.DataFrame | None:
        """The first rows, if there are any."""
        return next(self.batches(header, columns), None)

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        try:
            with self.file.stream() as raw:
                binary = gzip.GzipFile(fileobj=raw) if self.file.name.lower().endswith(".gz") else raw
                yield io.TextIOWrapper(binary, encoding=self.settings.encoding, newline="")
        except UnicodeError:
            raise EncodingError(f"{self.name} is not {self.settings.encoding.removesuffix('-sig')} text.") from None
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise InputError(f"{self.name} is a truncated or damaged gzip file. Copy or export it again.") from None

    def written(self, number: str) -> str:
        """A cell that the file types as a number, spelled so that it cannot be taken for thousands."""
        padded = f"{number}0" if number[-4:-3] == "." and number[-3:].isdigit() else number
        return padded.replace(".", self.settings.decimal or ".")


def in_batches(numbered_rows: Iterable[tuple[int, list[str]]], columns: Sequence[str]) -> Iterator[pl.DataFrame]:
    def frame() -> pl.DataFrame:
        cells = zip(columns, zip(*rows, strict=True), strict=True)
        return pl.DataFrame([pl.Series(ROW, numbers), *(pl.Series(*pair, pl.String) for pair in cells)])

    numbers, rows, characters = [], [], 0
    for number, row in numbered_rows:
        numbers.append(number)
        rows.append(row)
        characters += sum(map(len, row)) + CELL_OVERHEAD * len(row)
        if characters >= BATCH_CHARACTERS or len(rows) >= BATCH_ROWS:
            yield frame()
            numbers, rows, characters = [], [], 0
    if rows:
        yield frame()
