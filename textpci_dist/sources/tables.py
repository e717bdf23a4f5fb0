"""One reader for every kind of table file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from textpci_dist.errors import Faults, InputError, did_you_mean
from textpci_dist.schemas import ROW, ROWS_A_FILE
from textpci_dist.sources.files import find_files, format_of
from textpci_dist.sources.formats.format import Format
from textpci_dist.sources.formats.header import Header
from textpci_dist.store.location import Location
from textpci_dist.study.tables import TableFile
from textpci_dist.values.column import Table

_LISTED_COLUMNS = 60
_DECIMAL_COMMA = r"^\s*-?\d+,(?:\d\d?|\d{4,})\s*$"


@dataclass(frozen=True)
class TableReader:
    """A file whose header is known to hold the wanted `columns`. The `absent` ones read as null."""

    format: Format
    header: Header
    columns: tuple[str, ...]
    absent: tuple[str, ...] = ()

    @classmethod
    def open(
        cls,
        kind: Format,
        columns: Mapping[str, str],
        optional: Sequence[str] = (),
        faults: Faults | None = None,
    ) -> Self:
        """`columns` maps each wanted name, in lower case, to the study key that asks for it.

        Given `faults`, missing columns are noted there, and the others can still be read.
        """
        header = kind.header(columns)
        found = Faults(_column_faults(kind, header, columns))
        if faults is None or not header.matches(columns):
            found.raise_any()
        else:
            faults.add(*found.found)
        wanted = [*columns, *optional]
        present = tuple(name for name in wanted if name in header.keys)
        return cls(kind, header, present, tuple(name for name in wanted if name not in present))

    @property
    def file(self) -> Location:
        return self.format.file

    def batches(self) -> Iterator[pl.DataFrame]:
        added = [pl.lit(None, pl.String).alias(name) for name in self.absent]
        for batch in self.format.batches(self.header, self.columns):
            yield batch.with_columns(pl.col(ROW) + self.format.number * ROWS_A_FILE, *added)


def open_tables(settings: TableFile, columns: Mapping[str, str], faults: Faults | None = None) -> list[TableReader]:
    files = find_files(settings.path)
    numbered = enumerate(files, 1 if len(files) > 1 else 0)
    return [TableReader.open(format_of(file, settings, n), columns, faults=faults) for n, file in numbered]


def read_table(settings: TableFile, columns: Mapping[str, str], faults: Faults | None = None) -> Table:
    """With `faults`, the table may lack some of the columns."""
    readers = open_tables(settings, columns, faults)
    absent = {name for reader in readers for name in reader.absent}
    batches = [batch.drop(absent) for reader in readers for batch in reader.batches()]
    if not batches:
        raise InputError(f"{settings.path} has a header but no rows.")
    cells = pl.concat(batches, how="vertical_relaxed", rechunk=True)
    has_commas = cells.select(pl.any_horizontal(False, pl.col(pl.String).str.contains(_DECIMAL_COMMA).any())).item()
    has_commas |= any(reader.header.separator == ";" for reader in readers)
    remarks = {name: remark for reader in readers for name, remark in reader.header.remarks.items()}
    return Table(cells, settings.path, settings, has_commas, remarks=remarks)


def _column_faults(kind: Format, header: Header, columns: Mapping[str, str]) -> list[str]:
    file, keys, found = kind.name, header.keys, header.matches(columns)
    is_header = header.is_safe_to_quote(columns) or (
        0 < found < len(columns) and any(header.names == likely.names for likely in kind.likely_headers())
    )
    names = header.names if is_header else []
    faults = [
        f"{file} has no column '{name}', which `{key}` names.{did_you_mean(name, names)}"
        for name, key in columns.items()
        if name not in keys
    ]
    if faults and names:
        faults[-1] += f"\nIts columns are: {', '.join(filter(None, names[:_LISTED_COLUMNS]))}."
    return faults + [f"{file} has more than one column '{name}'." for name in columns if len(keys.get(name, ())) > 1]
