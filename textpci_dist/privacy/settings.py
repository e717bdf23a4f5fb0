"""A study's settings as outputs may show them."""

import re
from collections.abc import Collection
from pathlib import PurePath
from typing import Any

from textpci_dist.privacy.words import WITHHELD, identifies_people, is_named, masked

# Columns, arms, kinds of note, the condition under study, and the product's own choices.
_SHOWN = """
    id index_time covariates categorical cluster impute bands column columns time event negative_controls patient text
    category stored author note line truth drivers treated control event_value categories sections condition icd9 icd10
    encoding date_format decimal time_zone kind estimator learner interval survival missing_proxies copied_text passages
    backend dtype extractor negation intersection_lambda union_lambda propensity weights templates
    competing measures start
""".split()  # noqa: SIM905
_NEVER_SHOWN = ("path", "notes_path", "join", "file_names", "sheet", "authors", "stop_words", "drop_lines", "release")
_PROSE = ("prompt", "for", "against", "pattern", "name", "drugs", "exclude", "missing")
_SQL_PART = re.compile(
    r"(?P<comment>--.*|/\*.*)|'(?P<text>(?:[^']|'')*)'?|(?P<number>\d[\w.]*)"
    r"|(?P<operator>[<>=!~]+|\b(?:between|in|i?like)\b)|(?P<column>\"[^\"]*\"|\w+)",
    re.IGNORECASE | re.DOTALL,
)
_ORDERINGS = ("<", "<=", ">", ">=", "between")


def shareable_setting(key: str, value: Any, released: Collection[str], id_column: str) -> Any:
    """`value` is as in TOML or JSON. Text under a key that is not listed here is masked word by word."""
    if isinstance(value, list):
        return [shareable_setting(key, item, released, id_column) for item in value]
    if isinstance(value, dict) and key == "synonyms":
        return f"{len(value)} entries"
    if isinstance(value, dict) and key not in _SHOWN:
        return {
            inner: shareable_setting(inner.rpartition(".")[2], item, released, id_column)
            for inner, item in value.items()
        }
    if key in _NEVER_SHOWN and value is not None:
        return WITHHELD
    if not isinstance(value, str) or key in _SHOWN:
        return value
    if key in ("include", "subgroups"):
        return shareable_condition(value, released, id_column)
    return model_label(value) if key == "model" else masked(value, released, is_prose=key in _PROSE)


def model_label(name: str) -> str:
    """A hub name as it is, and a folder without its path."""
    return PurePath(name).name if name.startswith(("/", ".", "~")) or "://" in name else name


def shareable_condition(sql: str, released: Collection[str], id_column: str) -> str:
    """A SQL condition, less each literal that could single out a person."""
    if sql.lower() in released:
        return sql
    columns = [part["column"].strip('"') for part in _SQL_PART.finditer(sql) if part["column"]]
    picks_people = any(identifies_people(name) or name.lower() == id_column.lower() for name in columns)
    has_years, is_ordering = any(is_named(name, r"\w*year|yr") for name in columns), False

    def shown(part: re.Match[str]) -> str:
        nonlocal is_ordering
        if part["operator"]:
            is_ordering = part[0].lower() in _ORDERINGS
        if part["operator"] or part["column"] or part[0].strip("'").lower() in released:
            return part[0]
        literal = part["number"] or part["text"] or ""
        if part["comment"] or picks_people:
            return "" if part["comment"] else WITHHELD
        if has_years and re.fullmatch(r"(19|20|21)\d\d", literal):
            return part[0]
        return part[0] if _is_safe(literal, released, is_ordering=is_ordering) else WITHHELD

    return _SQL_PART.sub(shown, sql).strip()


def _is_safe(literal: str, released: Collection[str], *, is_ordering: bool) -> bool:
    """A threshold is a round number or the edge of a month. An exact one may be a patient's own."""
    if re.fullmatch(r"[\d.]+", literal):
        return len(literal.replace(".", "").strip("0")) <= (3 if is_ordering else 2)
    if re.search(r"\d\W+\d", literal):
        return is_ordering and bool(re.fullmatch(r"\d{4}-(\d\d-01|12-31|06-30)", literal))
    return masked(literal, released) == literal
