"""CSV and its kin, plain or gzipped."""

import csv
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.sources.formats.format import MAX_CELL_CHARACTERS, Format, in_batches
from textpci_dist.sources.formats.header import HEADER_SEARCH_ROWS, Header, likely_header

SEPARATORS = ",;\t|"
# Enough for the titles, and for a few rows whose notes have many lines.
_SAMPLE_LINES = 2000


class Delimited(Format):
    def header(self, expected: Collection[str]) -> Header:
        candidates = [
            Header([name.strip() for name in next(_reader([line], mark))], above, mark)
            for above, line in enumerate(self._first_lines(HEADER_SEARCH_ROWS))
            for mark in SEPARATORS
        ]
        return max(candidates, key=lambda header: header.matches(expected))

    def likely_headers(self) -> list[Header]:
        lines, found = self._first_lines(_SAMPLE_LINES), []
        for mark in SEPARATORS:
            rows = list(islice(_reader(lines, mark), 2 * HEADER_SEARCH_ROWS))
            # The sample may end within a row.
            place = likely_header(rows[:-1] if len(lines) == _SAMPLE_LINES else rows, equally_long=True)
            found += [] if place is None else [Header([name.strip() for name in rows[place]], place, mark)]
        return sorted(found, key=lambda header: header.rows_above - len(header.names))[:1]

    def batches(self, header: Header, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return in_batches(self._rows(header, list(map(header.keys.index, columns))), columns)

    def _first_lines(self, count: int) -> list[str]:
        with self.lines() as text:
            lines = list(islice(iter(lambda: text.readline(MAX_CELL_CHARACTERS), ""), count))
        if not lines:
            raise InputError(f"{self.file} is empty.")
        return lines

    def _rows(self, header: Header, places: list[int]) -> Iterator[tuple[int, list[str]]]:
        width, above = len(header.names), header.rows_above + 1
        with self.lines() as text:
            # Strict, since a lenient parser lets one stray quote merge other patients' rows into a note.
            reader, line = _reader(islice(text, above, None), header.separator, strict=True), above + 1
            try:
                for cells in reader:
                    if any(map(str.strip, cells)):
                        if len(cells) < width or any(map(str.strip, cells[width:])):
                            raise InputError(
                                f"{self.file}, row {line}: {len(cells)} cells, but the header has {width}. Put quotes "
                                "around text that holds the separator or a line break, and remove any footer."
                            )
                        yield line, [cells[place] for place in places]
                    line = above + reader.line_num + 1
            except csv.Error as error:
                if "field limit" in str(error):
                    problem = f"a cell is longer than the limit of {MAX_CELL_CHARACTERS:,} characters"
                else:
                    problem = "a quote is unclosed or stray; the file may be cut short, or lack doubled quotes"
                raise InputError(f"{self.file}, row {line}: {problem}.") from None


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    return csv.reader(lines, delimiter=separator, strict=strict, skipinitialspace=True)
