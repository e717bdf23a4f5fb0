"""Numbers, with either decimal mark, and Yes/No as 1/0."""

import polars as pl

from textpci_dist.values.column import Column

TRUTH_WORDS = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}


def numbers(column: Column) -> pl.Series:
    """The column as floats, null where missing. Any other text is an error."""
    values, unread = try_numbers(column)
    if unread.any():
        column.refuse(
            unread,
            "not a number",
            "Correct the value or, if it stands for a missing one, list it in `missing` under [patients].",
        )
    return values


def try_numbers(column: Column) -> tuple[pl.Series, pl.Series]:
    """The cells that are numbers, and a mask of those that hold something else."""
    if column.cells.dtype.is_numeric() or column.cells.dtype == pl.Boolean:
        values = column.cells.cast(pl.Float64).fill_nan(None)
        unread = values.is_infinite().fill_null(False)
    elif (plain := _plain_numbers(column)) is not None:
        values, unread = plain, plain.is_null()
    else:
        text = column.text()
        if text.drop_nulls().is_in([*TRUTH_WORDS, "0", "1"]).all():
            text = text.replace(TRUTH_WORDS)
        values = _from_text(text.str.replace("−", "-"), column)
        unread = text.is_not_null() & ~values.is_finite().fill_null(False)
    # A marker such as -99 must also match -99.0.
    markers = pl.Series(column.spelling.missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    return values.set(values.is_in(markers.to_list()).fill_null(False), None), unread


def _plain_numbers(column: Column) -> pl.Series | None:
    """The quick road, for a column in which every cell is a number as programs write them."""
    if column.cells.dtype != pl.String or column.decimal_commas or column.spelling.decimal:
        return None
    values = column.cells.cast(pl.Float64, strict=False)
    return values if values.is_finite().fill_null(False).all() else None


def _from_text(text: pl.Series, column: Column) -> pl.Series:
    if column.spelling.decimal:
        return _with_decimal_mark(text, column.spelling.decimal)
    point, comma = _with_decimal_mark(text, "."), _with_decimal_mark(text, ",")
    if point.null_count() != comma.null_count():
        return point if point.null_count() < comma.null_count() else comma
    differ = point != comma
    # Only in a table that may use decimal commas is 1.234 as likely to be a thousand as a fraction.
    if differ.any() and (column.decimal_commas or text.str.contains(",", literal=True).any()):
        column.refuse(
            differ,
            "the mark in this number could be a decimal mark or a thousands separator",
            'Set `decimal = "."` or `decimal = ","` under [patients].',
            setting="decimal",
        )
    return point


def _with_decimal_mark(text: pl.Series, mark: str) -> pl.Series:
    other = "," if mark == "." else "."
    grouped = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}([{other} ']\d{{3}})+([{mark}]\d*)?$")
    ungrouped = text.str.replace_all(rf"[{other} ']", "").zip_with(grouped.fill_null(False), text)
    if mark == ",":
        ungrouped = ungrouped.str.replace_many([".", ","], [",", "."])
    return ungrouped.cast(pl.Float64, strict=False)
