"""Where the quoted cells of CSV text begin and end, found from its quote marks alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_QUOTE, _SPACE = b'" '


@dataclass(frozen=True)
class Quotes:
    """The runs of quote marks in some text, by their `places`.

    `is_open[n]` says whether a quoted cell is open after the first n runs. `strays` are the places at which one
    closes with more text to follow. `padded` pairs the start of each padded cell with the place of its opening quote.
    """

    places: np.ndarray
    is_open: np.ndarray
    strays: np.ndarray
    padded: np.ndarray

    @classmethod
    def of(cls, text: bytes, marks: np.ndarray, separator: str, *, is_padded: bool) -> Self:
        """`marks` are the places of the text's quote marks, each with a line break somewhere before and after it."""
        data, ends_a_cell = np.frombuffer(text, np.uint8), np.zeros(256, bool)
        ends_a_cell[list(f"{separator}\r\n".encode())] = True
        starts, ends = marks[data[marks - 1] != _QUOTE], marks[data[marks + 1] != _QUOTE] + 1
        fronts = _with_padding(text, starts, ends) if is_padded else starts
        # A pair of marks changes nothing. An odd one opens or closes a cell if it follows a separator. Anywhere else
        # it leaves none open: it either closes one, or is plain text, as in 5'8".
        is_odd, may_open = (ends - starts) & 1 == 1, ends_a_cell[data[fronts - 1]]
        switches = np.cumsum(is_odd & may_open, dtype=np.int32)
        since_closed = switches - np.maximum.accumulate(switches * (is_odd & ~may_open))
        is_open = np.concatenate([[False], since_closed & 1 == 1])
        opens = may_open & ~is_open[:-1]
        closes = (opens | is_open[:-1]) & ~is_open[1:]
        padded = opens & (fronts < starts)
        strays = starts[closes & ~ends_a_cell[data[ends]]]
        return cls(starts, is_open, strays, np.array([fronts[padded], starts[padded]]))

    def enclose(self, places: np.ndarray) -> np.ndarray:
        return self.is_open[np.searchsorted(self.places, places)]

    def before_their_padding(self, text: bytes) -> bytes:
        """Arrow sees an opening quote only at the very start of a cell, so it changes places with the first space."""
        if not self.padded.size:
            return text
        data = np.frombuffer(text, np.uint8).copy()
        data[self.padded[0]], data[self.padded[1]] = _QUOTE, _SPACE
        return data.tobytes()


def _with_padding(text: bytes, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Where each run would start if the spaces before it were part of it."""
    data = np.frombuffer(text, np.uint8)
    fronts = starts - (data[starts - 1] == _SPACE)
    # Few have more than one.
    runs = np.flatnonzero(data[fronts - 1] == _SPACE)
    gaps = zip(np.where(runs > 0, ends[runs - 1], 0).data, starts[runs].data, strict=True)
    fronts[runs] = np.fromiter((first + len(text[first:last].rstrip(b" ")) for first, last in gaps), np.int32)
    return fronts
