"""Numbers with the digits that their precision supports."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from textpci_dist.results import RATIOS

_LEAST_RATIO_WITH_TWO_DECIMALS = 0.05


class Rounded(NamedTuple):
    value: str
    interval: str


def number(value: float | None) -> str:
    """For a value with no interval: three significant digits, or two if it is small. None is rounded to zero."""
    if value is None:
        return "–"
    if math.isinf(value):
        return "infinite" if value > 0 else "−infinite"
    size = abs(value)
    if size == round(size) or size >= 99.95:
        return _fixed(value, 0)
    return (f"{value:#.3g}" if size >= 0.1 else f"{value:.2g}").replace("-", "−")


def rounded(value: float | None, low: float | None, high: float | None, *, is_ratio: bool = False) -> Rounded:
    """A value and its interval, all to the second significant digit of half the interval's width."""
    if low is None or high is None or not 0 < high - low < math.inf:
        ends = "–" if low is None else f"from {number(low)}" if high is None else f"{number(low)} to {number(high)}"
        return Rounded(number(value), ends)
    decimals = max(0, 1 - math.floor(math.log10((high - low) / 2)))

    def shown(one: float | None) -> str:
        if one is None or (is_ratio and one < _LEAST_RATIO_WITH_TWO_DECIMALS):
            return number(one)
        # Journals give ratios to two decimals, however wide or lopsided their intervals.
        return _fixed(one, max(decimals - 1, 2) if is_ratio and one < 10 else decimals)

    return Rounded(shown(value), f"{shown(low)} to {shown(high)}")


def of_estimate(row: Mapping[str, Any]) -> Rounded:
    return rounded(row["estimate"], row["ci_low"], row["ci_high"], is_ratio=row["estimand"] in RATIOS)


def count(value: int | None) -> str:
    return "–" if value is None else f"{value:,}"


def p_value(value: float | None) -> str:
    return "–" if value is None else "<0.001" if value < 0.001 else f"{value:.{3 if value < 0.1 else 2}f}"


def _fixed(value: float, decimals: int) -> str:
    return f"{value:z,.{decimals}f}".replace("-", "−")
