"""A study's SQL conditions, less each literal that could single out a person."""

import re
from collections.abc import Collection, Mapping

from textpci_dist.privacy.labels import Risk, risk_of
from textpci_dist.privacy.words import WITHHELD, identifies_people, is_named, words_of

_SQL_PART = re.compile(
    r"(?P<comment>--.*|/\*.*)|'(?P<text>(?:[^']|'')*)'?|(?P<number>\d[\w.]*)"
    r"|(?P<operator>[<>=!~]+|\b(?:between|in|i?like)\b)|(?P<column>\"[^\"]*\"|\w+)",
    re.IGNORECASE | re.DOTALL,
)
_ORDERINGS = ("<", "<=", ">", ">=", "between")
# A shorter word may be somebody's initials.
_SHORTEST_PLAIN_WORD = 4


def shareable_condition(
    sql: str, released: Collection[str], id_column: str, common_words: Mapping[str, Collection[str]]
) -> str:
    """Return the condition with "[withheld]" in place of each literal that is not known to be safe.

    `common_words` has, for each column in lower case, the words of those values that several patients hold and that
    could be shown as a category. A code such as 'KT17', or a number that is tested for equality, is shown only if it
    is among them: any other may be one patient's own.
    """
    if sql.lower() in released:
        return sql
    columns = [part["column"].strip('"') for part in _SQL_PART.finditer(sql) if part["column"]]
    picks_people = any(identifies_people(name) or name.lower() == id_column.lower() for name in columns)
    has_years = any(is_named(name, r"\w*year|yr") for name in columns)
    is_ordering = False
    common: Collection[str] = ()

    def shown(part: re.Match[str]) -> str:
        nonlocal is_ordering, common
        if part["operator"]:
            is_ordering = part[0].lower() in _ORDERINGS
        if part["column"]:
            common = common_words.get(part[0].strip('"').lower(), common)
        if part["operator"] or part["column"] or part[0].strip("'").lower() in released:
            return part[0]
        if part["comment"] or picks_people:
            return "" if part["comment"] else WITHHELD
        literal = part["number"] or part["text"] or ""
        is_year = has_years and re.fullmatch(r"(19|20|21)\d\d", literal)
        is_safe = is_year or (is_ordering and _is_round(literal)) or _is_common(literal, common, released)
        return part[0] if is_safe else WITHHELD

    return _SQL_PART.sub(shown, sql).strip()


def _is_round(threshold: str) -> bool:
    """A round number, or the edge of a month. An exact threshold may be a patient's own value."""
    if re.fullmatch(r"[\d.]+", threshold):
        return len(threshold.replace(".", "").strip("0")) <= 3
    return bool(re.fullmatch(r"\d{4}-(\d\d-01|12-31|06-30)", threshold))


def _is_common(literal: str, common: Collection[str], released: Collection[str]) -> bool:
    if literal in ("0", "1"):
        return True
    is_plain = risk_of(literal, released) == Risk.SAFE
    return risk_of(literal, released) < Risk.UNSAFE and all(
        word in common or word in released or (is_plain and word.isalpha() and len(word) >= _SHORTEST_PLAIN_WORD)
        for word in words_of(literal.lower())
    )
