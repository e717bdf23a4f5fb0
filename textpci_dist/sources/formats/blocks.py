"""CSV text, cut into blocks of whole rows that are safe to hand to Arrow.

Arrow reads past a stray quote, and so would merge other patients' rows into a note. Nor can it say on which line a
row began.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import TextIO

import numpy as np

from textpci_dist.sources.formats.format import MAX_CELL_CHARACTERS, MAX_ROW_CHARACTERS
from textpci_dist.sources.formats.header import shape
from textpci_dist.sources.formats.quotes import Quotes

BLOCK_CHARACTERS = 8_000_000
_QUOTE, _RETURN, _FEED = b'"\r\n'
_STRAY_QUOTE = (
    "a quote is unclosed or stray; the file may be cut short, or lack doubled quotes. "
    "If its quotes are plain text, set `quotes = false` in this table's section of the study."
)
_LONG_ROW = (
    f"longer than the limit of {MAX_ROW_CHARACTERS:,} characters, or a quote is unclosed. "
    f"A cell may have {MAX_CELL_CHARACTERS:,}."
)


class RowError(Exception):
    """What is wrong with the row that begins on this line."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"row {line}: {problem}")


@dataclass(frozen=True)
class Dialect:
    """How a file writes its rows. With `is_padded`, spaces at the start of a cell mean nothing."""

    separator: str
    width: int
    quotes: bool
    is_padded: bool


@dataclass(frozen=True)
class Block:
    """Rows as UTF-8, up to the `last_break`.

    Each that holds anything is `data[start:end]`, and begins on one of `lines` in its file.
    """

    data: bytes
    last_break: int
    starts: np.ndarray
    ends: np.ndarray
    lines: np.ndarray
    next_line: int

    def row(self, place: int) -> str:
        return self.data[self.starts[place] : self.ends[place]].decode()


def blocks_of(text: TextIO, dialect: Dialect, line: int) -> Iterator[Block]:
    """The rest of the text, which begins on this line of its file."""
    # Each block begins with the line break that ended the last.
    rest, is_over = "\n", False
    while not is_over:
        room = MAX_ROW_CHARACTERS + 2 - len(rest)
        if room <= 0:
            raise RowError(line, _LONG_ROW)
        more = text.read(min(room, max(BLOCK_CHARACTERS, 2 * len(rest))))
        is_over, data = not more, (rest + (more or "\n")).encode()
        block, has_stray_quote = _sound_rows(data, dialect, line)
        yield block
        line, rest = block.next_line, data[block.last_break :].decode()
        if has_stray_quote or (is_over and len(rest) > 1):
            raise RowError(line, _STRAY_QUOTE)


def _sound_rows(text: bytes, dialect: Dialect, first_line: int) -> tuple[Block, bool]:
    """The whole rows in this text, up to any with a stray quote; and whether there is one."""
    data = np.frombuffer(text, np.uint8, 1 + max(text.rfind(b"\n"), text.rfind(b"\r")))
    marks = _places_of(data == _QUOTE) if dialect.quotes else np.empty(0, np.int32)
    quotes = Quotes.of(text, marks, dialect.separator, is_padded=dialect.is_padded)
    breaks = _places_of(data <= _RETURN)
    breaks = breaks[(data[breaks] == _RETURN) | (data[breaks] == _FEED)]
    ends_a_row = ~quotes.enclose(breaks)
    whole = len(breaks) - ends_a_row[::-1].argmax()
    breaks, ends_a_row = breaks[:whole], ends_a_row[:whole]
    # Windows ends a line with both.
    ends_a_line = (data[breaks[1:]] == _RETURN) | (data[breaks[1:] - 1] != _RETURN)
    lines = first_line + np.concatenate([[0], np.cumsum(ends_a_line)])
    strays = [*quotes.strays[:1], *islice(_swallowed_rows(text, breaks, ends_a_row, dialect), 1)]
    is_edge = ends_a_row & (breaks < min(strays, default=len(text)))
    edges, lines = breaks[is_edge], lines[is_edge]
    filled = np.flatnonzero(np.diff(edges) > 1)
    rows = edges[filled] + 1, edges[filled + 1], lines[filled]
    return Block(quotes.before_their_padding(text), int(edges[-1]), *rows, int(lines[-1])), bool(strays)


def _places_of(is_marked: np.ndarray) -> np.ndarray:
    """In half the usual bytes, since a row that is past the limit may be nothing but marks."""
    return np.flatnonzero(is_marked).astype(np.int32)


def _swallowed_rows(text: bytes, breaks: np.ndarray, ends_a_row: np.ndarray, dialect: Dialect) -> Iterator[int]:
    """Where a row starts whose every line is like a row.

    Databases write their tables without quoting. Two quote marks in their notes then enclose other rows.
    """
    if ends_a_row.all():
        return
    separators = _places_of(np.frombuffer(text, np.uint8, breaks[-1]) == ord(dialect.separator))
    edges = breaks[ends_a_row]
    lines = np.add.reduceat(np.diff(breaks) > 1, np.flatnonzero(ends_a_row)[:-1], dtype=np.int32)
    each, spare = np.divmod(np.diff(np.searchsorted(separators, edges)), np.maximum(lines, 1))
    for row in np.flatnonzero((lines > 1) & (spare == 0) & (each >= dialect.width - 1)):
        if _reads_as_rows(text[edges[row] : edges[row + 1]].decode(), dialect):
            yield edges[row] + 1


def _reads_as_rows(text: str, dialect: Dialect) -> bool:
    """Whether these lines are equally wide, and the first two have ids or dates of one shape in one column."""
    mark = dialect.separator
    lines = (line[0].replace('"', "") for line in re.finditer(r"[^\r\n]+", text))
    first, second = next(lines), next(lines)
    # Prose has commas and semicolons too. It puts a space after them, and two lines with one each prove nothing.
    if mark in ",;" and (f"{mark} " in second or text.count(mark) <= 2):
        return False
    if any(line.count(mark) != first.count(mark) for line in chain([second], lines)):
        return False
    cells = zip(first.split(mark), second.split(mark), strict=True)
    return any("0" in shape(one) and shape(one) == shape(other) for one, other in cells)
