"""Finding a table's header, above which titles may stand."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

HEADER_SEARCH_ROWS = 50
_LONGEST_NAME = 100
_ROWS_COMPARED = 10


@dataclass(frozen=True)
class Header:
    """`certain` is for formats that mark their names. In others, a wrong guess would be a patient's row."""

    names: list[str]
    rows_above: int = 0
    separator: str = ""
    sheet: str | None = None
    certain: bool = False

    @property
    def keys(self) -> list[str]:
        return [key_of(name) for name in self.names]

    def matches(self, expected: Collection[str]) -> int:
        return len(set(self.keys) & set(expected))

    def is_safe_to_quote(self, expected: Collection[str]) -> bool:
        """Not so a line that only happens to hold a wanted name."""
        like_names = all(
            re.fullmatch(r"[^\W\d][\w.()%/ -]{0,59}|", name) and name.count(" ") < 3 for name in self.names
        )
        mostly_expected = 2 * self.matches(expected) >= len(expected)
        return self.certain or (mostly_expected and like_names and not re.search(r"\d{4}", "".join(self.names)))


def key_of(name: str) -> str:
    return name.strip().lower()


def likely_header(rows: Sequence[Sequence[str]], *, equally_long: bool) -> int | None:
    """The first row that reads as names, and is as wide as the rows that follow it."""
    filled = [(place, [cell.strip() for cell in row]) for place, row in enumerate(rows) if any(map(str.strip, row))]
    for number, (place, names) in enumerate(filled[:HEADER_SEARCH_ROWS]):
        below = [row for _, row in filled[number + 1 : number + 1 + _ROWS_COMPARED]]
        if equally_long and any(len(row) != len(names) for row in below):
            continue
        named = {column for column, name in enumerate(names) if name}
        used = {column for row in below for column, cell in enumerate(row) if cell}
        # pandas and R leave the column of row numbers unnamed.
        if len(named) >= 2 and used <= named | {0} and all(_is_name(names[at], at, below) for at in named):
            return place
        if len(named) > 2 and used <= named:
            # The table has begun, so any later row is a patient's.
            return None
    return None


def _is_name(cell: str, column: int, below: Sequence[Sequence[str]]) -> bool:
    def shape(text: str) -> str:
        return re.sub(r"\d", "0", text)

    like_a_value = any(shape(cell) in map(shape, row[column : column + 1]) for row in below)
    return len(cell) <= _LONGEST_NAME and any(map(str.isalpha, cell)) and not like_a_value
