"""CSV and its kin, plain or gzipped."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice, product
from typing import Any

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.sources.formats.format import (
    BATCH_ROWS,
    MAX_CELL_CHARACTERS,
    MAX_ROW_CHARACTERS,
    NARROW_BATCH_ROWS,
    Format,
    read_ahead,
)
from textpci_dist.sources.formats.header import HEADER_SEARCH_ROWS, Header, likely_header

SEPARATORS = ",;\t|"
_BLOCKS_A_NARROW_BATCH = 3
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
        # These load NumPy and Arrow, which a command that reads no CSV can do without.
        from textpci_dist.sources.formats.blocks import Dialect, RowError, blocks_of
        from textpci_dist.sources.formats.cells import cells_of

        places, above = {name: header.keys[name][0] for name in columns}, header.rows_above + 1
        is_padded = not self.settings.keeps_leading_spaces
        dialect = Dialect(header.separator, len(header.names), self.settings.quotes, is_padded)
        with self.text() as text:
            for _ in range(above):
                text.readline(MAX_ROW_CHARACTERS)
            try:
                with closing(read_ahead(blocks_of(text, dialect, above + 1))) as blocks:
                    frames = (cells_of(block, dialect, places) for block in blocks if len(block.lines))
                    for frame in _gathered(frames) if self.is_narrow else frames:
                        yield from frame.iter_slices(NARROW_BATCH_ROWS if self.is_narrow else BATCH_ROWS)
            except RowError as error:
                raise InputError(f"{self.name}, {error}") from None

    def _first_lines(self, count: int) -> list[str]:
        with self.text() as text:
            lines = list(islice(io.StringIO(text.read(_SAMPLE_CHARACTERS), newline=""), count))
        if not lines:
            raise InputError(f"{self.name} is empty.")
        return lines

    def _reader(self, lines: Iterable[str], separator: str) -> Any:
        """Python's lenient parser, for the search for the header."""
        csv.field_size_limit(MAX_CELL_CHARACTERS)
        quoting: Any = csv.QUOTE_MINIMAL if self.settings.quotes else csv.QUOTE_NONE
        is_padded = not self.settings.keeps_leading_spaces
        return csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=is_padded)


def _gathered(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Several at a time, since matching a batch to the study's events has a fixed cost."""
    while group := list(islice(frames, _BLOCKS_A_NARROW_BATCH)):
        yield pl.concat(group)
