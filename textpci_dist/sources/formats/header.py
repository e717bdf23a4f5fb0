"""Finding a table's header, above which titles may stand."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

HEADER_SEARCH_ROWS = 50
_ROWS_COMPARED = 10


@dataclass(frozen=True)
class Header:
    """`certain` is for formats that mark their names. In others, a wrong guess would be a patient's row."""

    names: list[str]
    rows_above: int = 0
    separator: str = ""
    sheet: str | None = None
    certain: bool = False
    # What an error about a column should add, by its key.
    remarks: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def keys(self) -> dict[str, list[int]]:
        """Each name as a study matches it, with the places at which it stands."""
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(key_of(name), []).append(place)
        return places

    def matches(self, expected: Collection[str]) -> int:
        return len(set(self.keys) & set(expected))

    def is_safe_to_quote(self, expected: Collection[str]) -> bool:
        """Not so a line that only happens to hold a wanted name."""
        like_names = all(
            re.fullmatch(r"[^\W\d][\w.()%/ -]{0,59}|", name) and name.count(" ") < 3 for name in self.names
        )
        mostly_expected = 2 * self.matches(expected) >= len(expected)
        return self.certain or (mostly_expected and like_names and not re.search(r"\d{4}", "".join(self.names)))


def on_one_line(name: str) -> str:
    return re.sub(r"\s*[\r\n]\s*", " ", name).strip()


# JSON Lines repeats its names in every row.
@lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    return on_one_line(name).lower()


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
        if len(named) >= 2 and used <= named | {0}:
            columns = [(names[at], [cell for row in below for cell in row[at : at + 1]]) for at in named]
            # A name can be one of its own values, as "treatment" is, or a year; but not most names.
            doubtful = sum(name in values or not any(map(str.isalpha, name)) for name, values in columns)
            has_an_id = any(re.fullmatch(r"\d{5,}", name) for name, _ in columns)
            if 2 * doubtful < len(named) and not has_an_id and not any(_is_like(*column) for column in columns):
                return place
        if len(named) > 2 and used <= named:
            # The table has begun, so any later row is a patient's.
            return None
    return None


def shape(cell: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", cell.strip()))


def _is_like(cell: str, values: Sequence[str]) -> bool:
    """Whether the cell is a number, an id or prose, as those below it are."""

    def traits(text: str) -> set[str]:
        digits = sum(map(str.isdigit, text))
        marks = {re.sub(r"\d", "0", text): digits > 0, "long id": digits >= 5, "prose": len(text.split()) > 6}
        return {mark for mark, applies in marks.items() if applies}

    return any(traits(cell) & traits(value) for value in values)
