"""The cells of a block of CSV rows, as Arrow parses them."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import compute, csv

from textpci_dist.schemas import ROW
from textpci_dist.sources.formats.blocks import Block, Dialect, RowError
from textpci_dist.sources.formats.format import MAX_CELL_CHARACTERS

# Arrow's vectorised search can take a NUL for the end of the text, so it sees a non-character in its place.
_NUL, _STAND_IN = "\0", "\uffff"


def cells_of(block: Block, dialect: Dialect, places: Mapping[str, int]) -> pl.DataFrame:
    """The columns at these places, and each row's line. Empty rows are skipped."""
    cells, misfits = _parsed(block.data, block.last_break, block.lines, dialect, places)
    trimmed = {}
    empty_row, with_spare_separators = _patterns(dialect)
    for place, width in misfits.items():
        row, line = block.row(place), int(block.lines[place])
        if empty_row.fullmatch(row):
            continue
        if not (fitting := with_spare_separators.fullmatch(row)):
            raise RowError(
                line,
                f"{width} cells, but the header has {dialect.width}. Put quotes around text that holds the separator "
                "or a line break, and remove any footer. From R, write with `row.names = FALSE`.",
            )
        trimmed[line] = fitting[1]
    if trimmed:
        data = "\n".join(["", *trimmed.values()]).encode()
        others, _ = _parsed(data, len(data), np.array(list(trimmed)), dialect, places)
        cells = pl.concat([cells, others]).sort(ROW)
    if len(block.data) > MAX_CELL_CHARACTERS:
        _refuse_long_cells(cells)
    return _without_empty_rows(cells, block, empty_row)


def _patterns(dialect: Dialect) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """That of an empty row; and of one with spare separators at its end, whose group is the row without them."""
    mark = re.escape(dialect.separator)
    cell, blank = f"[^{mark}]*+", rf"[^\S{mark}]*+"
    if dialect.quotes:
        cell, blank = f'(?>(?:"[^"]*+")++|{cell})', rf'(?>"\s*+"|{blank})'
    blanks = f"(?>{mark}{blank})*+"
    return re.compile(blank + blanks), re.compile(f"({cell}(?:{mark}{cell}){{{dialect.width - 1}}}){blanks}")


def _parsed(
    data: bytes, end: int, lines: np.ndarray, dialect: Dialect, places: Mapping[str, int]
) -> tuple[pl.DataFrame, dict[int, int]]:
    """The rows that are as wide as the header; and the place of each other row, with its width."""
    misfits = {}

    def set_aside(row: csv.InvalidRow) -> str:
        # Arrow's own error would quote the row.
        misfits[row.number - 1] = row.actual_columns
        return "skip"

    names = [str(place) for place in range(dialect.width)]
    wanted = {names[place]: pa.large_string() for place in places.values()}
    has_nul = _NUL.encode() in data
    safe = data[:end].replace(_NUL.encode(), _STAND_IN.encode()) if has_nul else memoryview(data)[:end]
    table = csv.read_csv(
        pa.BufferReader(safe),
        csv.ReadOptions(column_names=names, block_size=len(safe), use_threads=False),
        csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char='"' if dialect.quotes else False,
            newlines_in_values=True,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(column_types=wanted, include_columns=list(wanted), check_utf8=False),
    )
    padding = " " if dialect.is_padded else ""
    cells = pl.DataFrame(
        {name: pl.Series(compute.ascii_ltrim(table[names[place]], padding)) for name, place in places.items()}
    )
    if has_nul:
        cells = cells.select(pl.all().str.replace_all(_STAND_IN, _NUL, literal=True))
    return pl.DataFrame([pl.Series(ROW, np.delete(lines, list(misfits))), *cells]), misfits


def _refuse_long_cells(cells: pl.DataFrame) -> None:
    if len(long := cells.filter(pl.any_horizontal(False, pl.col(pl.String).str.len_chars() > MAX_CELL_CHARACTERS))):
        raise RowError(long[ROW][0], f"a cell is longer than the limit of {MAX_CELL_CHARACTERS:,} characters.")


def _without_empty_rows(cells: pl.DataFrame, block: Block, empty_row: re.Pattern[str]) -> pl.DataFrame:
    """A row whose wanted cells are blank may hold something in its others."""
    blank = cells
    for name in cells.drop(ROW).columns:
        if (blank := blank.filter(pl.col(name).str.strip_chars() == "")).is_empty():
            return cells
    places = np.searchsorted(block.lines, blank[ROW].to_numpy())
    empty = [block.lines[place] for place in places if empty_row.fullmatch(block.row(place))]
    return cells.filter(~pl.col(ROW).is_in(pl.Series(empty, dtype=pl.Int64).implode()))
