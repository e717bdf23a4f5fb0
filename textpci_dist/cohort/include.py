"""The study's SQL conditions on the patients table."""

import re

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.study.tables import Patients
from textpci_dist.values.column import Column, Table
from textpci_dist.values.labels import canonical_labels
from textpci_dist.values.numbers import TRUTH_WORDS, try_numbers
from textpci_dist.values.times import times

_QUOTED = re.compile(r"'([^']*)'")
_DATE = re.compile(r"'\d{4}-\d\d-\d\d")
_DATE_IN_A_CELL = r"^\d+[-/. ]\w+[-/. ]\d+|^[a-z]+\.? \d+,? \d{4}|^\d{8}$"
_AGAINST_TEXT = r"\"?\s*(=|!=|<>|(not\s+)?(i?like|in\s*\())\s*'"


def columns_in(settings: Patients) -> dict[str, str]:
    """The columns that the conditions read, each with the key that names it."""
    return {
        name: f"patients.include[{number}]"
        for number, condition in enumerate(settings.include, 1)
        for name in _parse(condition, number).meta.root_names()
    }


def shareable(condition: str, id_column: str) -> str:
    """The condition as outputs may show it: one that picks patients by id is withheld."""
    names_patients = re.search(rf"(?<!\w){re.escape(id_column)}(?!\w)", condition, re.IGNORECASE)
    return f"a condition on {id_column}" if names_patients else condition


def satisfies(table: Table, condition: str, number: int) -> pl.Series:
    """Whether each row meets the condition; null where a value it needs is missing. Letter case is ignored."""
    names = _parse(condition, number).meta.root_names()
    frame = pl.DataFrame([_comparable(table[name], condition) for name in dict.fromkeys(names)])
    # 'Yes' in the condition must match TRUE in the file.
    sql = _QUOTED.sub(lambda quoted: f"'{TRUTH_WORDS.get(quoted[1], quoted[1])}'", condition.lower())
    try:
        met = frame.sql(f"select ({sql}) as met from self")["met"]
    except pl.exceptions.PolarsError:
        met = None
    if met is None or met.dtype != pl.Boolean or len(met) != len(table.frame):
        kinds = ", ".join(f"'{name}' as {_kind(kind)}" for name, kind in frame.schema.items())
        raise InputError(
            f"`patients.include[{number}]` does not give true or false for each patient. It reads {kinds}. "
            "Put text and dates in single quotes. If a column of numbers holds text that stands for a "
            "missing value, list that text in `missing`."
        )
    return met


def _parse(condition: str, number: int) -> pl.Expr:
    try:
        return pl.sql_expr(condition.lower())
    except pl.exceptions.PolarsError:
        raise InputError(
            f"`patients.include[{number}]` is not a SQL condition, such as \"age >= 18 AND sex = 'F'\"."
        ) from None


def _comparable(column: Column, condition: str) -> pl.Series:
    """The column in the type that the condition compares it with."""
    name, text = column.cells.name, column.text()
    looks_like_dates = _DATE.search(condition) and text.str.contains(_DATE_IN_A_CELL).all()
    if column.cells.dtype.is_temporal() or looks_like_dates:
        return times(column)["clock"].alias(name)
    if not re.search(rf"(?<!\w){re.escape(name)}{_AGAINST_TEXT}", condition, re.IGNORECASE):
        values, unread = try_numbers(column)
        if not unread.any():
            return values.cast(pl.Boolean) if text.drop_nulls().is_in(list(TRUTH_WORDS)).all() else values
    return canonical_labels(text)


def _kind(dtype: pl.DataType) -> str:
    return "dates" if dtype.is_temporal() else "text" if dtype == pl.String else "numbers"
