"""CSV and its kin, plain or gzipped, as a stream of rows."""

import csv
import gzip
import io
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from textpci_dist.errors import InputError
from textpci_dist.store import Location

MAX_CELL_CHARACTERS = 10_000_000
SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 50


class Header(NamedTuple):
    names: list[str]
    separator: str
    lines_above: int


@contextmanager
def _lines(file: Location, encoding: str) -> Iterator[io.TextIOWrapper]:
    try:
        with file.stream() as raw:
            binary = gzip.GzipFile(fileobj=raw) if file.name.lower().endswith(".gz") else raw
            yield io.TextIOWrapper(binary, encoding=encoding, newline="")
    except UnicodeError:
        raise InputError(
            f"{file} is not {encoding.removesuffix('-sig')} text. Set `encoding` in this table's section of "
            'the study: Excel writes "cp1252" for CSV and "utf-16" for Unicode text.'
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{file} is a truncated or damaged gzip file. Copy or export it again.") from None


def find_header(file: Location, encoding: str, expected: Collection[str]) -> Header:
    """The line and separator that give most of the expected names; titles may stand above it."""
    with _lines(file, encoding) as text:
        lines = list(islice(iter(lambda: text.readline(MAX_CELL_CHARACTERS), ""), HEADER_SEARCH_LINES))
    if not lines:
        raise InputError(f"{file} is empty.")
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    candidates = [
        Header(
            [name.strip() for name in next(csv.reader([line], delimiter=mark, skipinitialspace=True))],
            mark,
            n,
        )
        for n, line in enumerate(lines)
        for mark in SEPARATORS
    ]
    return max(candidates, key=lambda header: len({name.lower() for name in header.names} & set(expected)))


def read_rows(file: Location, encoding: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line on which it starts."""
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    width, above = len(header.names), header.lines_above + 1
    with _lines(file, encoding) as text:
        # Strict, since a lenient parser lets one stray quote merge other patients' rows into a note.
        reader = csv.reader(islice(text, above, None), delimiter=header.separator, strict=True, skipinitialspace=True)
        line = above + 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    if len(cells) < width or any(map(str.strip, cells[width:])):
                        raise InputError(
                            f"{file}, row {line}: {len(cells)} cells, but the header has {width}. Put quotes "
                            "around text that holds the separator or a line break, and remove any footer."
                        )
                    yield line, cells
                line = above + reader.line_num + 1
        except csv.Error as error:
            if "field limit" in str(error):
                problem = f"a cell is longer than the limit of {MAX_CELL_CHARACTERS:,} characters"
            else:
                problem = "a quote is unclosed or stray; the file may be cut short, or lack doubled quotes"
            raise InputError(f"{file}, row {line}: {problem}.") from None
