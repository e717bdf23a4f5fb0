"""One reader for every kind of table file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Any, Self

import polars as pl
import pyarrow as pa

from textpci_dist.errors import InputError, did_you_mean
from textpci_dist.schemas import ROW, ROWS_A_FILE
from textpci_dist.sources.delimited import Header, find_header, read_rows
from textpci_dist.store import Location
from textpci_dist.study.tables import TableFile
from textpci_dist.values.column import Table

PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (*PARQUET_SUFFIXES, *(kind + zipped for kind in (".csv", ".tsv") for zipped in ("", ".gz")))
BATCH_CHARACTERS = 32_000_000
BATCH_ROWS = 100_000
# What Python spends on a string, which dominates in a wide table of numbers.
CELL_OVERHEAD = 50
PARQUET_BATCH_ROWS = 8192


def find_files(path: str) -> list[Location]:
    """The files that a path means: itself, the tables in a folder, or the matches of a glob."""
    location = Location.of(path)
    if location.is_folder():
        files = [file for file in location.files(recursive=True) if file.name.lower().endswith(TABLE_SUFFIXES)]
    elif location.exists():
        files = [location]
    else:
        parts = location.path.split("/")
        fixed = list(takewhile(lambda part: not set(part) & set("*?["), parts))
        folder = Location(location.filesystem, "/".join(fixed))
        candidates = folder.files(recursive=len(parts) - len(fixed) > 1) if fixed != parts else []
        files = [file for file in candidates if _matches(file.path.split("/"), parts)]
    if not files:
        raise InputError(f"No table file at {location}. Paths are relative to the study file.")
    return files


def _matches(path: list[str], glob: list[str]) -> bool:
    if glob[:1] == ["**"]:
        return any(_matches(path[skipped:], glob[1:]) for skipped in range(len(path) + 1))
    if not (path and glob):
        return path == glob
    return fnmatchcase(path[0], glob[0]) and _matches(path[1:], glob[1:])


@dataclass(frozen=True)
class TableReader:
    """A file whose header is known to hold the wanted columns."""

    file: Location
    encoding: str
    header: Header
    columns: tuple[str, ...]
    absent: tuple[str, ...]
    # Its place among the files of a folder or glob, from 1; 0 for a file on its own.
    number: int = 0

    @classmethod
    def open(cls, file: Location, encoding: str, columns: Mapping[str, str], optional: Sequence[str] = ()) -> Self:
        """`columns` maps each wanted name, in lower case, to the study key that asks for it."""
        if _is_parquet(file):
            with _parquet(file) as table:
                header = Header(table.schema_arrow.names, "", 0)
        else:
            header = find_header(file, encoding, columns)
        _check_columns(file, header.names, columns)
        absent = tuple(name for name in optional if name not in map(str.lower, header.names))
        return cls(file, encoding, header, (*columns, *(name for name in optional if name not in absent)), absent)

    def batches(self) -> Iterator[pl.DataFrame]:
        """The wanted columns and each row's place, a bounded batch at a time. Empty rows are skipped."""
        names = [name.strip().lower() for name in self.header.names]
        places = [names.index(name) for name in self.columns]
        batches = self._parquet_batches(places) if _is_parquet(self.file) else self._text_batches(places)
        added = [pl.lit(None, pl.String).alias(name) for name in self.absent]
        return (batch.with_columns(pl.col(ROW) + self.number * ROWS_A_FILE, *added) for batch in batches)

    def _parquet_batches(self, places: list[int]) -> Iterator[pl.DataFrame]:
        names, first_row = [self.header.names[place] for place in places], 1
        with _parquet(self.file) as table:
            for batch in table.iter_batches(PARQUET_BATCH_ROWS, columns=names):
                frame = pl.DataFrame(batch.rename_columns(self.columns))
                if nested := [name for name, kind in frame.schema.items() if kind.is_nested()]:
                    raise InputError(f"{self.file}: column '{nested[0]}' holds lists or records, not values.")
                frame = frame.with_row_index(ROW, first_row).cast({ROW: pl.Int64})
                yield frame.filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
                first_row += len(batch)

    def _text_batches(self, places: list[int]) -> Iterator[pl.DataFrame]:
        def frame() -> pl.DataFrame:
            cells = zip(self.columns, zip(*rows, strict=True), strict=True)
            return pl.DataFrame([pl.Series(ROW, lines), *(pl.Series(*pair, pl.String) for pair in cells)])

        lines, rows, characters = [], [], 0
        for line, cells in read_rows(self.file, self.encoding, self.header):
            wanted = [cells[place] for place in places]
            lines.append(line)
            rows.append(wanted)
            characters += sum(map(len, wanted)) + CELL_OVERHEAD * len(wanted)
            if characters >= BATCH_CHARACTERS or len(rows) >= BATCH_ROWS:
                yield frame()
                lines, rows, characters = [], [], 0
        if rows:
            yield frame()


def open_tables(settings: TableFile, columns: Mapping[str, str]) -> list[TableReader]:
    readers = [TableReader.open(file, settings.encoding, columns) for file in find_files(settings.path)]
    return readers if len(readers) == 1 else [replace(reader, number=n) for n, reader in enumerate(readers, 1)]


def read_table(settings: TableFile, columns: Mapping[str, str]) -> Table:
    readers = open_tables(settings, columns)
    batches = [batch for reader in readers for batch in reader.batches()]
    if not batches:
        raise InputError(f"{settings.path} has a header but no rows.")
    semicolons = any(reader.header.separator == ";" for reader in readers)
    return Table(pl.concat(batches, how="vertical_relaxed", rechunk=True), settings.path, settings, semicolons)


def _is_parquet(file: Location) -> bool:
    return file.name.lower().endswith(PARQUET_SUFFIXES)


@contextmanager
def _parquet(file: Location) -> Iterator[Any]:
    from pyarrow import parquet

    try:
        with file.open() as raw:
            yield parquet.ParquetFile(raw, buffer_size=1 << 22, pre_buffer=False)
    except (pa.ArrowInvalid, OSError):
        raise InputError(f"{file} is not a whole, readable Parquet file. Copy or export it again.") from None


def _check_columns(file: Location, header: list[str], columns: Mapping[str, str]) -> None:
    names = [name.strip().lower() for name in header]
    absent = [name for name in columns if name not in names]
    # A line that only happens to hold one wanted name may be a patient's row, so it is not quoted.
    like_names = all(re.fullmatch(r"[^\W\d][\w.()%/ -]{0,59}|", name) and name.count(" ") < 3 for name in header)
    is_header = _is_parquet(file) or (
        2 * len(absent) <= len(columns) and like_names and not re.search(r"\d{4}", "".join(header))
    )
    faults = [
        f"{file} has no column '{name}', which `{columns[name]}` names."
        + (did_you_mean(name, header) if is_header else "")
        for name in absent
    ]
    if absent and is_header:
        faults.append(f"Its columns are: {', '.join(filter(None, header[:60]))}.")
    faults += [f"{file} has more than one column '{name}'." for name in columns if names.count(name) > 1]
    if faults:
        raise InputError("\n".join(faults))
