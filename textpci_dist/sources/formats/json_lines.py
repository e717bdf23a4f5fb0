"""JSON Lines, plain or gzipped: one object a line, whose keys are the columns."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.sources.formats.format import MAX_CELL_CHARACTERS, Format, in_batches
from textpci_dist.sources.formats.header import Header, key_of

# Writers leave out the keys of missing values, so one line does not show them all.
_SAMPLE_LINES = 1000
_MAX_KEYS = 50_000
# An escaped character takes six.
_MAX_LINE = 6 * MAX_CELL_CHARACTERS


class JsonLines(Format):
    def header(self, expected: Collection[str]) -> Header:
        names: dict[str, str] = {}
        uses: Counter[str] = Counter()
        for line, record in self._records():
            names |= {key_of(name): name for name, value in record if not isinstance(value, list)}
            uses.update(key_of(name) for name, _ in record)
            if len(names) > _MAX_KEYS:
                raise InputError(f"{self.name} has more than {_MAX_KEYS:,} keys. Each line should have the same ones.")
            if line >= _SAMPLE_LINES and names.keys() >= set(expected):
                break
        if not names:
            raise InputError(f'{self.name} holds no values. Each line should be one flat object: {{"id": 1, ...}}.')
        # A key that stands once may be a patient's id.
        return Header([name for key, name in names.items() if uses[key] > 1 or key in expected], certain=True)

    def batches(self, header: Header, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return in_batches(self._rows(columns), columns)

    def _rows(self, columns: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
        for line, record in self._records():
            cells = {key_of(name): value for name, value in record}
            if len(cells) < len(record):
                raise InputError(f"{self.name}, row {line}: a key stands twice, if letter case is ignored.")
            if nested := [name for name in columns if isinstance(cells.get(name), list)]:
                raise InputError(f"{self.name}, row {line}: '{nested[0]}' holds a list or a record, not a value.")
            if any(value not in (None, "") for value in cells.values()):
                yield line, [_text(cells.get(name)) for name in columns]

    def _records(self) -> Iterator[tuple[int, list[tuple[str, Any]]]]:
        """Each object as its pairs. Numbers stay text, so that a long id keeps every digit."""
        decoder = json.JSONDecoder(object_pairs_hook=list, parse_float=self.written, parse_int=str, parse_constant=str)
        with self.text() as text:
            for line, content in enumerate(iter(lambda: text.readline(_MAX_LINE + 1), ""), 1):
                if len(content) > _MAX_LINE:
                    raise InputError(
                        f"{self.name}, row {line}: longer than the limit of {_MAX_LINE:,} characters. "
                        f"A cell may have {MAX_CELL_CHARACTERS:,}."
                    )
                if not (content := content.strip()):
                    continue
                try:
                    if not content.startswith("{"):
                        raise ValueError
                    yield line, decoder.decode(content)
                except (ValueError, RecursionError):
                    raise InputError(
                        f"{self.name}, row {line}: not one whole JSON object. JSON Lines has one on each line, with "
                        "no title, and no brackets or commas around them."
                    ) from None


def _text(value: str | bool | None) -> str:
    # JSON can escape half of a character, which no table can hold.
    return "" if value is None else str(value).encode(errors="replace").decode()
