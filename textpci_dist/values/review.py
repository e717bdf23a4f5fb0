"""A reviewer's labels, as people type them."""

import polars as pl

from textpci_dist.values.column import Column
from textpci_dist.values.covariates import covariate
from textpci_dist.values.numbers import TRUTH_WORDS

_YES_OR_NO = {
    **TRUTH_WORDS,
    **dict.fromkeys(["1", "1.0", "t", "present", "positive", "pos"], "1"),
    **dict.fromkeys(["0", "0.0", "f", "absent", "negative", "neg"], "0"),
}
_UNDECIDED = r"^(?:[?\-–—]*|unsure|not sure|unclear|uncertain|unknown|maybe|can'?t tell|cannot tell|tbd|to ?do)$"


def review_labels(column: Column, *, categorical: bool = False) -> pl.Series:
    """Floats for yes or no and for numbers, or text for categories. Null where the reviewer gave no answer."""
    if column.cells.dtype.is_numeric() or column.cells.dtype == pl.Boolean:
        return covariate(column, categorical=categorical)
    text = column.text().str.strip_chars_end(".! ")
    text = text.set(text.str.contains(_UNDECIDED).fill_null(False), None)
    answers = text.replace_strict(_YES_OR_NO, default=None, return_dtype=pl.String).cast(pl.Float64)
    other = text.is_not_null() & answers.is_null()
    if not other.any():
        return answers
    in_words = answers.is_not_null() & text.str.contains("^[a-z]")
    if 2 * in_words.sum() > text.count() and not categorical:
        fix = "Write yes or no, or leave it empty. If it is a category of its own, list the column in `categorical`."
        column.refuse(other, "neither yes nor no, as most of the column is", fix)
    return covariate(
        Column(text, column.rows, column.source, column.spelling, column.decimal_commas), categorical=categorical
    )
