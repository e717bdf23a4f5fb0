"""What every kind of table file supplies."""

import io
from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO, Self, TypeVar

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.privacy.labels import shown_file_name
from textpci_dist.schemas import ROW
from textpci_dist.sources.formats.header import Header
from textpci_dist.store.location import Location
from textpci_dist.study.tables import TableFile

MAX_CELL_CHARACTERS = 10_000_000
MAX_ROW_CHARACTERS = 25_000_000
BATCH_CHARACTERS = 32_000_000
BATCH_ROWS, NARROW_BATCH_ROWS = 100_000, 500_000
# What Python spends on a string, which dominates in a wide table of numbers.
CELL_OVERHEAD = 50
Part = TypeVar("Part")


class EncodingError(InputError):
    """`problem` says which file is not in the encoding, and `how` where to name another."""

    def __init__(
        self,
        problem: str,
        how: str = "Set `encoding` in this table's section of the study",
        usual: str = 'Excel writes "cp1252" for CSV and "utf-16" for Unicode text',
    ) -> None:
        super().__init__(f"{problem} {how}: {usual}.")
        self.problem, self._advice = problem, (how, usual)

    def __reduce__(self) -> tuple[type, tuple[str, ...]]:
        return type(self), (self.problem, *self._advice)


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
        with self.file.stream() as raw, self._unpacked(raw) as binary:
            try:
                yield io.TextIOWrapper(binary, encoding=self.settings.encoding, newline="")
            except UnicodeError:
                encoding = self.settings.encoding.removesuffix("-sig")
                raise EncodingError(f"{self.name} is not {encoding} text.") from None

    @contextmanager
    def _unpacked(self, raw: BinaryIO) -> Iterator[BinaryIO]:
        if not self.file.name.lower().endswith(".gz"):
            yield raw
            return
        # Arrow unpacks a fifth faster than Python's gzip.
        from pyarrow import input_stream

        try:
            yield input_stream(raw, compression="gzip")
        except OSError:
            raise InputError(
                f"{self.name} is a truncated or damaged gzip file, or reading it broke off. Copy or export it again."
            ) from None

    def written(self, number: str) -> str:
        """A cell that the file types as a number, spelled so that it cannot be taken for thousands."""
        padded = f"{number}0" if number[-4:-3] == "." and number[-3:].isdigit() else number
        return padded.replace(".", self.settings.decimal or ".")


def read_ahead(parts: Iterator[Part]) -> Generator[Part, None, None]:
    """Make each part while the last is used, since a compressed file can be read only in order."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, parts, None)
        while (part := coming.result()) is not None:
            coming = thread.submit(next, parts, None)
            yield part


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
