"""Covariates: telling numbers from categories, and coding them as a matrix."""

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.results import SMALL_COUNT
from textpci_dist.values.column import Column
from textpci_dist.values.numbers import numbers, try_numbers
from textpci_dist.values.times import DATE_SHAPE

MAX_LEVELS = 200
_WITH_A_UNIT = r"(?:[$€£] ?-?[\d.,]+|-?[\d.,]+ ?(?:[%$€£]|[a-z/]{1,8}2?))"


def covariate(column: Column, *, categorical: bool = False) -> pl.Series:
    """The column as floats, or as lower-case text when it holds categories; null where missing."""
    if column.cells.dtype.is_temporal():
        raise InputError(
            f"{column.source}: covariate '{column.cells.name}' holds dates. Turn it into a number or a category."
        )
    if categorical or column.cells.dtype in (pl.Categorical, pl.Enum):
        return _categories(column)
    values, unread = try_numbers(column)
    if not unread.any():
        return values
    if column.cells.dtype.is_numeric():
        return numbers(column)
    # Mostly numbers: one stray ">89" must not quietly turn age into seventy categories.
    if values.count() >= unread.sum() or values.n_unique() > 10:
        column.refuse(
            unread,
            "text in a column of numbers",
            "Under [patients], list the text in `missing` if it stands for a missing value, "
            "or list the column in `categorical`.",
        )
    text = column.text()
    measured = text.str.contains(rf"^(?:{DATE_SHAPE}|{_WITH_A_UNIT}$)")
    if text.n_unique() > 10 and 2 * measured.sum() > text.count():
        fix = "Turn it into plain numbers or, under [patients], list the column in `categorical`."
        column.refuse(measured, "a date, or a number with a unit, which would be taken for a category", fix)
    return _categories(column)


def _categories(column: Column) -> pl.Series:
    levels = column.text()
    if (count := levels.drop_nulls().n_unique()) > MAX_LEVELS:
        raise InputError(
            f"{column.source}: covariate '{column.cells.name}' has {count:,} categories; "
            f"the limit is {MAX_LEVELS}. Group them, or leave the column out."
        )
    return levels


def shareable_levels(categories: pl.Series) -> pl.Series:
    """The categories, with a number in place of the name of each that too few patients hold."""
    counts = categories.alias("level").drop_nulls().value_counts()
    rare = counts.filter(pl.col("count") < SMALL_COUNT)["level"].sort()
    return categories.replace(rare, [f"(rare level {number})" for number in range(1, len(rare) + 1)])


def dummy_coded(covariates: pl.DataFrame) -> pl.DataFrame:
    """Numbers as they are; for categories, an indicator named `column=level` of all but the commonest."""
    columns = []
    for series in covariates:
        if series.dtype != pl.String:
            columns.append(series)
            continue
        series = shareable_levels(series)
        counts = series.alias("level").drop_nulls().value_counts().sort("count", "level", descending=[True, False])
        for level in counts["level"][1:].sort():
            columns.append((series == level).cast(pl.Float64).alias(f"{series.name}={level}"))
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=len(covariates))
