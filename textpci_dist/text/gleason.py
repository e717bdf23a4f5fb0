"""Putting a Gleason score's sum first, since its two patterns are numbers on another scale."""

import re

import polars as pl

from textpci_dist.values.rewriting import only_where

_BETWEEN = r"[\s:=.,'’()/-]"
_HEADING = (
    rf"gleason(?:{_BETWEEN}{{0,4}}(?:s|scores?|sum|grades?|patterns?|system|total|combined|predominant|of|is|was"
    r"|primary ?(?:\+|and|plus) ?secondary)(?![a-z])){0,6}"
    rf"{_BETWEEN}{{0,5}}"
)
_SUM = r"(?:10|[2-9])(?![\d%]|[.,]\d)"
_OUT_OF_TEN = r"(?: ?(?:/|(?:out )?of) ?10)?"
# As in "3+4", "7 (3+4)", "3 + 4 = 7" and "3+4, sum 7/10".
_ADDED = re.compile(
    rf"{_HEADING}(?:(?P<before>{_SUM}){_OUT_OF_TEN}[ ,:]{{0,2}}(?:(?P<opens>[(\[])|=)? ?(?:(?:grades?|patterns?) )?)?"
    r"(?P<primary>[1-5])\s?(?:\+|plus)\s?(?P<secondary>[1-5])(?!\d)(?(opens) ?[)\]]?)"
    rf"(?:(?: ?=| ?, ?(?=sum|score))\s?(?:(?:sum|score)(?: of|:)? ?)?(?P<after>\d\d?){_OUT_OF_TEN})?",
    re.IGNORECASE,
)
_PATTERN = rf"(?:{_BETWEEN}{{1,4}}(?:gleason|pattern|grade|is|of)){{1,4}}{_BETWEEN}{{0,4}}"
_APART = re.compile(
    rf"primary{_PATTERN}(?P<primary>[1-5])(?!\d)(?:/5)?[^\d]{{1,30}}?secondary{_PATTERN}(?P<secondary>[1-5])(?!\d)(?:/5)?",
    re.IGNORECASE,
)
_ALONE = re.compile(
    rf"(?P<heading>{_HEADING})(?P<number>10|[1-9])(?![\d%]|[.,]\d|(?<=\n\d)[.)] )"
    rf"{_OUT_OF_TEN}(?P<more>(?=\W{{1,3}}\d| and \d))?",
    re.IGNORECASE,
)
_HIGHEST_PATTERN = 5


def with_gleason_sums(text: pl.Series) -> pl.Series:
    """`Gleason grade 3 + 4` becomes `Gleason 7 (3+4)`, and `Gleason 4` becomes `Gleason pattern 4`."""
    return only_where(text.str.contains("(?i)gleason"), text, lambda notes: pl.Series(map(_respelled, notes)))


def _respelled(note: str) -> str:
    return _APART.sub(_added, _ALONE.sub(_alone, _ADDED.sub(_added, note)))


def _added(found: re.Match[str]) -> str:
    total, patterns = int(found["primary"]) + int(found["secondary"]), f"({found['primary']}+{found['secondary']})"
    stated = {int(number) for name in ("before", "after") if (number := found.groupdict().get(name))}
    # Where the sum is not that of the patterns, one of the three was mistyped.
    return f"Gleason {total} {patterns} " if stated <= {total} else f"Gleason unclear {patterns} "


def _alone(found: re.Match[str]) -> str:
    """A low number is one pattern, unless it is called the score and stands alone."""
    is_called_a_sum = re.search("(?i)score|sum|total|combined", found["heading"]) and found["more"] is None
    is_added = re.match(r" \([1-5]\+[1-5]\)", found.string[found.end() : found.end() + 6])
    is_sum = int(found["number"]) > _HIGHEST_PATTERN or is_called_a_sum or is_added
    return f"Gleason {found['number']}" if is_sum else f"Gleason pattern {found['number']}"
