"""The quick road through a CSV file: a block of rows that no two parsers would read differently.

Arrow's parser is several times faster than Python's, but it reads past a stray quote and cannot say on which line a
row began. So it gets only blocks that are first shown to be regular.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from textpci_dist.schemas import ROW
from textpci_dist.sources.formats.format import MAX_CELL_CHARACTERS
from textpci_dist.sources.formats.header import Header

_QUOTE, _RETURN, _BREAK, _SPACE = b'"\r\n '


class RegularRows(NamedTuple):
    """`ROW` counts lines from 0. `rest` is the start of a row that the block does not finish."""

    rows: pl.DataFrame
    lines: int
    rest: str


def regular_rows(text: str, header: Header, places: Mapping[str, int]) -> RegularRows | None:
    """The whole rows at the start of `text`, with the columns at these places. None if one is irregular or empty."""
    # Arrow's vectorised search can take a NUL for the end of the text.
    if len(text) > MAX_CELL_CHARACTERS or "\0" in text:
        return None
    # The break in front gives the first cell a start like any other's.
    block = b"\n" + text.encode()
    data, separator = np.frombuffer(block, np.uint8), ord(header.separator)
    quotes, breaks, separators = (np.flatnonzero(data == mark) for mark in (_QUOTE, _BREAK, separator))
    first_lines = np.flatnonzero(_are_unquoted(breaks, quotes))
    edges = breaks[first_lines]
    end = edges[-1]
    quotes, separators = quotes[quotes < end], separators[separators < end]
    cell_starts = 1 + np.concatenate([edges[:-1], separators[_are_unquoted(separators, quotes)]])
    is_regular = (
        end > 0
        and np.isin(data[quotes[::2] - 1], [separator, _BREAK, _QUOTE]).all()
        and np.isin(data[quotes[1::2] + 1], [separator, _BREAK, _QUOTE, _RETURN]).all()
        and (data[np.flatnonzero(data[:end] == _RETURN) + 1] == _BREAK).all()
        and (data[cell_starts] != _SPACE).all()
        # Between tabs or bars, a quoted line break may be two stray quotes that enclose other rows.
        and (header.separator in ",;" or first_lines[-1] == len(edges) - 1)
    )
    rows = _parsed(memoryview(block)[: end + 1], header, places) if is_regular else None
    if rows is None or len(rows) < len(edges) - 1 or _has_an_empty_row(rows):
        return None
    numbered = rows.select(pl.Series(ROW, first_lines[:-1]), pl.all())
    return RegularRows(numbered, int(first_lines[-1]), block[end + 1 :].decode())


def _are_unquoted(places: np.ndarray, quotes: np.ndarray) -> np.ndarray:
    return np.searchsorted(quotes, places) % 2 == 0


def _parsed(block: memoryview, header: Header, places: Mapping[str, int]) -> pl.DataFrame | None:
    """None if a row has more or fewer cells than the header."""
    import pyarrow as pa
    from pyarrow import csv

    names = [str(place) for place in range(len(header.names))]
    wanted = {names[place]: pa.large_string() for place in places.values()}
    try:
        table = csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(column_names=names, block_size=len(block), use_threads=False),
            csv.ParseOptions(delimiter=header.separator, newlines_in_values=True),
            csv.ConvertOptions(column_types=wanted, include_columns=list(wanted), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return pl.DataFrame({name: pl.Series(table[names[place]]) for name, place in places.items()})


def _has_an_empty_row(rows: pl.DataFrame) -> bool:
    # Python takes four control characters for white space too.
    return not rows.select(pl.any_horizontal(pl.all().str.contains(r"[^\s\x1c-\x1f]")).all()).item()
