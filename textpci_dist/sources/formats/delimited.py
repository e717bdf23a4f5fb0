"""CSV and its kin, plain or gzipped."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, product
from typing import Any

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.schemas import ROW
from textpci_dist.sources.formats.format import (
    BATCH_ROWS,
    MAX_CELL_CHARACTERS,
    MAX_ROW_CHARACTERS,
    Format,
    Lines,
    in_batches,
)
from textpci_dist.sources.formats.header import HEADER_SEARCH_ROWS, Header, likely_header, shape

SEPARATORS = ",;\t|"
# Under the limit of a cell, which no regular block can then pass.
BLOCK_CHARACTERS = 8_000_000
# Enough for the titles, and for a few rows whose notes have many lines.
_SAMPLE_LINES = 2000
_SAMPLE_CHARACTERS = 2_000_000


class Delimited(Format):
    def header(self, expected: Collection[str]) -> Header:
        lines, candidates = self._first_lines(HEADER_SEARCH_ROWS), []
        for above, mark in product(range(len(lines)), SEPARATORS):
            with suppress(csv.Error):
                # A name may hold a line break.
                names = next(reader := self._reader(lines[above:], mark))
                candidates.append(Header([name.strip() for name in names], above + reader.line_num - 1, mark))
        return max(candidates, key=lambda header: header.matches(expected), default=Header([]))

    def likely_headers(self) -> list[Header]:
        lines, found = self._first_lines(_SAMPLE_LINES), []
        is_partial = len(lines) == _SAMPLE_LINES or sum(map(len, lines)) == _SAMPLE_CHARACTERS
        for mark in SEPARATORS:
            rows = list(islice(self._reader(lines, mark), 2 * HEADER_SEARCH_ROWS))
            # The sample may end within a row.
            place = likely_header(rows[:-1] if is_partial else rows, equally_long=True)
            found += [] if place is None else [Header([name.strip() for name in rows[place]], place, mark)]
        return sorted(found, key=lambda header: header.rows_above - len(header.names))[:1]

    def batches(self, header: Header, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Whole, regular blocks go by the quick road. From the first that is not, the file is read row by row."""
        places, above, unread = {name: header.keys[name][0] for name in columns}, header.rows_above + 1, ""
        with self.text() as text:
            for _ in range(above):
                text.readline(MAX_ROW_CHARACTERS)
            while self.settings.quotes and places:
                unread += text.read(BLOCK_CHARACTERS) + text.readline(MAX_ROW_CHARACTERS + 1)
                # A small file would not repay loading NumPy and Arrow.
                if len(unread) < BLOCK_CHARACTERS:
                    break
                from textpci_dist.sources.formats.regular_rows import regular_rows

                if not (block := regular_rows(unread, header, places)):
                    break
                yield from block.rows.with_columns(pl.col(ROW) + above + 1).iter_slices(BATCH_ROWS)
                above, unread = above + block.lines, block.rest
            lines = Lines([io.StringIO(unread, newline=""), text], self.name, MAX_ROW_CHARACTERS, above)
            yield from in_batches(self._rows(lines, above, header, [*places.values()]), columns)

    def _first_lines(self, count: int) -> list[str]:
        with self.text() as text:
            lines = list(islice(io.StringIO(text.read(_SAMPLE_CHARACTERS), newline=""), count))
        if not lines:
            raise InputError(f"{self.name} is empty.")
        return lines

    def _rows(self, text: Lines, above: int, header: Header, places: list[int]) -> Iterator[tuple[int, list[str]]]:
        width, mark = len(header.names), header.separator
        # Strict, since a lenient parser lets one stray quote merge other patients' rows into a note.
        reader, line = self._reader(text, mark, strict=True), above + 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    if len(cells) < width or any(map(str.strip, cells[width:])):
                        raise InputError(
                            f"{self.name}, row {line}: {len(cells)} cells, but the header has {width}. Put quotes "
                            "around text that holds the separator or a line break, and remove any footer. "
                            "From R, write with `row.names = FALSE`."
                        )
                    if mark in "\t|" and above + reader.line_num > line and _has_swallowed_rows(cells, mark):
                        raise csv.Error
                    yield line, [cells[place] for place in places]
                line = above + reader.line_num + 1
                text.end_row()
        except csv.Error as error:
            problem = (
                "a quote is unclosed or stray; the file may be cut short, or lack doubled quotes. "
                "If its quotes are plain text, set `quotes = false` in this table's section of the study"
            )
            if "field limit" in str(error):
                problem = f"a cell is longer than the limit of {MAX_CELL_CHARACTERS:,} characters"
            raise InputError(f"{self.name}, row {line}: {problem}.") from None

    def _reader(self, lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
        csv.field_size_limit(MAX_CELL_CHARACTERS)
        quoting: Any = csv.QUOTE_MINIMAL if self.settings.quotes else csv.QUOTE_NONE
        is_padded = not self.settings.keeps_leading_spaces
        return csv.reader(lines, delimiter=separator, quoting=quoting, strict=strict, skipinitialspace=is_padded)


def _has_swallowed_rows(cells: list[str], separator: str) -> bool:
    """Databases write tabs and bars without quoting. Two quote marks in their notes then enclose other rows."""
    rows = [line.split(separator) for line in separator.join(cells).splitlines() if line]
    if len(rows) < 2 or any(len(row) != len(cells) for row in rows):
        return False
    return any("0" in shape(one) and shape(one) == shape(other) for one, other in zip(*rows[:2], strict=True))
