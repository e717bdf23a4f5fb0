"""Excel's xlsx. Cells become the text that a CSV file would hold, and the known ways to lose data are refused."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from itertools import islice
from typing import Any

import polars as pl

from textpci_dist.errors import InputError, did_you_mean
from textpci_dist.sources.formats.format import MAX_CELL_CHARACTERS, Format, in_batches
from textpci_dist.sources.formats.header import HEADER_SEARCH_ROWS, Header, likely_header

MAX_UNPACKED_BYTES = 2_000_000_000
_PIECE_BYTES = 4 * MAX_CELL_CHARACTERS
_PARSED_PART = re.compile(r"(?i)worksheets/|sharedStrings|styles|workbook|theme|docProps|Content_Types")
_END_OF_A_RECORD = re.compile(rb"[/:](?:c|si|xf)>")
_EXCELS_LONGEST_TEXT = 32_767
_EXCELS_DIGITS = 15
_DAY_AND_MONTH = re.compile(r"\s*\d\d?[-/.]\d\d?[-/.]\d\d")


class Workbook(Format):
    def header(self, expected: Collection[str]) -> Header:
        best = [
            max((Header(row, above, sheet=sheet) for above, row in enumerate(rows)), key=lambda h: h.matches(expected))
            for sheet, rows in self._tops().items()
        ]
        whole = [header.sheet for header in best if header.matches(expected) == len(expected)]
        if len(whole) > 1:
            raise InputError(
                f"{self.name} has these columns on the sheets {', '.join(map(repr, whole))}. "
                "Name one in `sheet`, in this table's section of the study."
            )
        return max(best, key=lambda header: header.matches(expected))

    def likely_headers(self) -> list[Header]:
        places = ((sheet, rows, likely_header(rows, equally_long=False)) for sheet, rows in self._tops().items())
        return [Header(rows[place], place, sheet=sheet) for sheet, rows, place in places if place is not None]

    def batches(self, header: Header, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return in_batches(self._rows(header, columns, checked=columns), columns)

    def sample(self, header: Header, columns: Sequence[str]) -> pl.DataFrame | None:
        # Damage matters only in the columns that a study goes on to use.
        return next(in_batches(self._rows(header, columns, checked=()), columns), None)

    def _tops(self) -> dict[str, list[list[str]]]:
        """The first rows of each sheet that has any."""
        with self._sheets() as sheets:
            tops = {
                name: [[self._text(cell).strip() for cell in row] for row in islice(rows, HEADER_SEARCH_ROWS)]
                for name, rows in sheets.items()
            }
        if not any(tops.values()):
            raise InputError(f"{self.name} is empty.")
        return {name: rows for name, rows in tops.items() if rows}

    def _rows(self, header: Header, columns: Sequence[str], checked: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
        places = {name: header.keys[name][0] for name in columns}
        dates: dict[str, set[type]] = {name: set() for name in checked}
        with self._sheets() as sheets:
            for number, row in islice(enumerate(sheets[header.sheet or ""], 1), header.rows_above + 1, None):
                if all(cell.value is None or not str(cell.value).strip() for cell in row):
                    continue
                cells = {name: row[place] for name, place in places.items() if place < len(row)}
                for name, cell in cells.items():
                    if name in dates and (damage := _damage(cell.value, dates[name])):
                        raise InputError(f"{self.name}, column '{name}', row {number}: {damage}")
                yield number, [self._text(cells[name]) if name in cells else "" for name in columns]

    def _text(self, cell: Any) -> str:
        value = cell.value
        if isinstance(value, str):
            return re.sub(r"_x(00[01][0-9A-Fa-f])_", lambda escape: chr(int(escape[1], 16)), value)
        if isinstance(value, bool) or not isinstance(value, int | float):
            return "" if value is None else str(value)
        if not float(value).is_integer():
            return self.written(repr(value))
        return str(int(value)).zfill(_digits_shown(cell))

    def _refuse_oversized(self, archive: zipfile.ZipFile) -> None:
        """Before any parser holds a cell, which may unpack to a thousand times its size."""
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{self.name} unpacks to more than {MAX_UNPACKED_BYTES / 1e9:g} GB. Save it as CSV.")
        for part in archive.infolist():
            if part.file_size > _PIECE_BYTES and _PARSED_PART.search(part.filename):
                with archive.open(part) as xml:
                    while len(piece := xml.read(_PIECE_BYTES)) == _PIECE_BYTES:
                        if not _END_OF_A_RECORD.search(piece):
                            raise InputError(f"{self.name} has a cell far longer than Excel allows. Export it as CSV.")

    @contextmanager
    def _sheets(self) -> Iterator[dict[str, Iterator[Any]]]:
        """The rows of the sheet that the study names, or of every sheet."""
        import openpyxl

        content, wanted = io.BytesIO(self.file.read_bytes()), self.settings.sheet
        try:
            self._refuse_oversized(zipfile.ZipFile(content))
            # openpyxl's warnings quote cells.
            with warnings.catch_warnings(action="ignore"):
                book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
                sheets: list[Any] = [s for s in book.worksheets if wanted is None or s.title.lower() == wanted.lower()]
                if wanted and not sheets:
                    raise InputError(f"{self.name} has no sheet '{wanted}'.{did_you_mean(wanted, book.sheetnames)}")
                for sheet in sheets:
                    # Some programs state a size that is too small, and the rest would be dropped.
                    sheet.reset_dimensions()
                yield {sheet.title: iter(sheet.rows) for sheet in sheets}
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, SyntaxError, ValueError):
            raise InputError(
                f"{self.name} is not a whole xlsx file, or has a password. Save it again as xlsx or CSV, without one."
            ) from None


def _digits_shown(cell: Any) -> int:
    """A format of zeros is how Excel shows an id's leading zeros."""
    try:
        return len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0
    except IndexError:
        # Some programs number the styles of their cells, and then write none.
        return 0


def _damage(value: Any, dates: set[type]) -> str | None:
    """What Excel may have done to this value. `dates` gathers the ways in which its column holds them."""
    if isinstance(value, date):
        dates.add(date)
    elif isinstance(value, str) and len(value) <= len("31/12/2020 12:00:00 PM") and _DAY_AND_MONTH.match(value):
        dates.add(str)
    if len(dates) > 1:
        return (
            "some dates are date cells and some are text. Excel leaves a column so when it takes days for months. "
            "Export the table again as CSV, without opening it in Excel."
        )
    if isinstance(value, str) and len(value) == _EXCELS_LONGEST_TEXT:
        return f"Excel has cut this text at {_EXCELS_LONGEST_TEXT:,} characters. Export the table as CSV."
    if isinstance(value, int | float) and abs(value) >= 10**_EXCELS_DIGITS:
        return f"Excel keeps only {_EXCELS_DIGITS} digits of a number. Export the column as text."
    return None
