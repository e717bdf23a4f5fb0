"""The study's SQL conditions on the patients table."""

import re

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import Faults, InputError
from textpci_dist.study.section import decided
from textpci_dist.study.study import Study
from textpci_dist.study.tables import Condition
from textpci_dist.values.column import Column, Table
from textpci_dist.values.numbers import TRUTH_WORDS, numbers, try_numbers
from textpci_dist.values.times import DATE_SHAPE, times

_QUOTED = re.compile(r"'([^']*)'")
_ISO_DATE = re.compile(r"'\d{4}-\d\d-\d\d")
_AGAINST_TEXT = r"\"?\s*(=|!=|<>|(not\s+)?(i?like|in\s*\())\s*'"
_AGAINST_NUMBER = r"(=|!=|<>|in\s*\()\s*-?\d"
_ORDER = r"(<(?!>)|(?<!<)>|\bbetween\b)=?"


def columns_in(study: Study, faults: Faults) -> dict[str, str]:
    """The columns that the study's conditions read, each with the key that names it."""
    columns: dict[str, str] = {}
    late = {name for name, key in study.patient_columns.items() if key in ("outcome", "treatment.column")}
    for condition in (*study.patients.conditions, *study.subgroup_conditions):
        with faults.noting():
            columns |= dict.fromkeys(names := _columns_of(condition), condition.key)
            if condition in study.subgroup_conditions and (used := late.intersection(names)):
                faults.add(f"`{condition.key}` uses '{min(used)}', which is not known before the treatment.")
    return columns


def apply_include(cohort: Cohort, condition: Condition) -> Cohort:
    return cohort.keep_patients(satisfies(cohort.table, condition), f"Include: {condition.label}")


def satisfies(table: Table, rule: Condition) -> pl.Series:
    """Whether each row meets the condition; null where a value it needs is missing. Letter case is ignored."""
    names, condition = _columns_of(rule), rule.sql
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
            f"`{rule.key}` does not give true or false for each patient. It reads {kinds}. "
            "Put text and dates in single quotes. If a column of numbers holds text that stands for a "
            "missing value, list that text in `missing`."
        )
    return met


def _columns_of(condition: Condition) -> list[str]:
    try:
        return pl.sql_expr(decided(condition.sql).lower()).meta.root_names()
    except pl.exceptions.PolarsError:
        raise InputError(f"`{condition.key}` is not a SQL condition, such as \"age >= 18 AND sex = 'F'\".") from None


def _comparable(column: Column, condition: str) -> pl.Series:
    """The column in the type that the condition compares it with."""
    name, text, condition = column.cells.name, column.text(), condition.lower()
    pattern = rf"(?<!\w)\"?{re.escape(name)}\"?(?!\w)"
    date_shapes = f"^({DATE_SHAPE}|\\d{{8}}$)" if _ISO_DATE.search(condition) else f"^({DATE_SHAPE})"
    if column.cells.dtype.is_temporal() or 2 * text.str.contains(date_shapes).sum() > text.count():
        if re.search(f"'({DATE_SHAPE})", _ISO_DATE.sub("", condition)):
            raise InputError(f"In a condition, write the dates that '{name}' is compared with as '2020-01-31'.")
        return times(column)["clock"].alias(name)
    if re.search(rf"{pattern}\s*(not\s+)?({_ORDER}|{_AGAINST_NUMBER})|{_ORDER}\s*{pattern}", condition):
        # As text, 9 would come after 10.
        return numbers(column)
    if not re.search(pattern + _AGAINST_TEXT, condition):
        values, unread = try_numbers(column)
        if not unread.any():
            return values.cast(pl.Boolean) if text.drop_nulls().is_in(list(TRUTH_WORDS)).all() else values
    return text.replace(TRUTH_WORDS)


def _kind(dtype: pl.DataType) -> str:
    return "dates" if dtype.is_temporal() else "text" if dtype == pl.String else "numbers"
