"""A reviewer's answers, as people type them."""

import re
from collections import Counter
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import combinations

import polars as pl

from textpci_dist.study.questions import Number, Question
from textpci_dist.values.column import Column, fold
from textpci_dist.values.covariates import covariate
from textpci_dist.values.labels import canonical_labels
from textpci_dist.values.numbers import TRUTH_WORDS, try_numbers

# The notes are silent, which is an answer; and the reviewer could not tell, which is none.
NOT_STATED, UNSURE = "not stated", "unsure"

_YES_OR_NO = {
    **TRUTH_WORDS,
    **dict.fromkeys(["1", "1.0", "t", "present", "positive", "pos"], "1"),
    **dict.fromkeys(["0", "0.0", "f", "absent", "negative", "neg"], "0"),
}
_UNREAD = r"^(?:[\-–—]*|tbd|to ?do)$"
_UNSURE = r"^(?:\?+|unsure|not sure|unclear|uncertain|unknown|maybe|can['’]?t tell|cannot tell)$"
_NOT_STATED = r"^not[ _-](?:stated|mentioned|documented|recorded|reported)$"
_CODE_FOR_UNKNOWN = re.compile(r"-?9+|-1")
_STRUCK_TWICE = range(11, 99, 11)
_ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "v": "5"}
_DECLARE = "If it is meant, list the label's `answers`, or make it a `number`, under [questions]."
_OR_ELSE = f"or '{NOT_STATED}' or '{UNSURE}'"


def answers_in(column: Column, question: Question | None, *, categorical: bool = False) -> pl.Series:
    """Return one spelling of each answer, or refuse the rows that hold none.

    An answer is "1" or "0" for yes or no, a number, a category in lower case, `NOT_STATED` or `UNSURE`. It is null
    where the cell is blank. With no `question`, the column itself shows what kind of answer it takes.
    """
    declared = _declared(column, question) if question and question.answers else None
    text = _typed(column)
    if declared is not None:
        text = text.set(declared.is_not_null(), None)
    marks = text.to_frame("text").select(
        pl.when(pl.col("text").str.contains(_UNSURE))
        .then(pl.lit(UNSURE))
        .when(pl.col("text").str.contains(_NOT_STATED))
        .then(pl.lit(NOT_STATED))
    )[:, 0]
    given = replace(column, cells=text.set(marks.is_not_null(), None))
    if question is None:
        answers = _undeclared(given, column.cells.dtype, categorical=categorical)
    elif question.number:
        answers = _measurements(given, column.cells.dtype, question.number)
    else:
        answers = _flags(given.cells) if declared is None else declared
        if (other := given.cells.is_not_null() & answers.is_null()).any():
            fix = f"Write {', '.join(map(repr, question.choices))}, {_OR_ELSE}."
            column.refuse(other, "not one of the question's answers", fix)
    return answers.zip_with(answers.is_not_null(), marks).alias(column.cells.name)


def _typed(column: Column) -> pl.Series:
    cells = column.cells.fill_nan(None) if column.cells.dtype.is_float() else column.cells
    text = replace(column, cells=cells).text().str.strip_chars_end(".! ")
    return text.set(text.str.contains(_UNREAD).fill_null(False), None)


def _declared(column: Column, question: Question) -> pl.Series:
    """A declared answer counts even where it looks like a blank or a doubt, as `N/A` and `unknown` do."""
    answers = pl.Series(question.answers)
    spellings = dict(zip(canonical_labels(answers), fold(answers), strict=True))
    return canonical_labels(column.cells).replace_strict(spellings, default=None, return_dtype=pl.String)


def _flags(text: pl.Series) -> pl.Series:
    return text.replace_strict(_YES_OR_NO, default=None, return_dtype=pl.String)


def _as_numbers(given: Column, dtype: pl.DataType) -> Column:
    """Cells that were numbers have a decimal point, whatever mark the file's text uses."""
    return replace(given, cells=given.cells.cast(pl.Float64)) if dtype.is_numeric() else given


def _measurements(given: Column, dtype: pl.DataType, number: Number) -> pl.Series:
    bare = given.cells.str.strip_suffix(number.unit.lower()).str.strip_chars()
    values, unread = try_numbers(_as_numbers(replace(given, cells=bare), dtype))
    if unread.any():
        given.refuse(unread, "not a number", f"Write one{f' in {number.unit}' if number.unit else ''}, {_OR_ELSE}.")
    if number.low is not None and (values < number.low).any():
        given.refuse(values < number.low, f"below the question's limit of {number.low:g}", "Correct it.")
    if number.high is not None and (values > number.high).any():
        given.refuse(values > number.high, f"above the question's limit of {number.high:g}", "Correct it.")
    if number.low is None or number.high is None:
        _refuse_outliers(given, values)
    return values.cast(pl.String)


def _undeclared(given: Column, dtype: pl.DataType, *, categorical: bool) -> pl.Series:
    text, flags = given.cells, _flags(given.cells)
    if not (other := text.is_not_null() & flags.is_null()).any():
        return flags
    in_words = flags.is_not_null() & text.str.contains("^[a-z]")
    if 2 * in_words.sum() > text.count() and not categorical:
        given.refuse(other, "neither yes nor no, as most of the column is", f"Write yes or no, {_OR_ELSE}. {_DECLARE}")
    values = covariate(_as_numbers(given, dtype), categorical=categorical)
    if values.dtype == pl.String:
        values = values.str.replace(r"^(-?\d+)\.0$", "$1")
        if slips := _second_spellings(Counter(values.drop_nulls())):
            given.refuse(values.is_in(slips), "another spelling of an answer in this column", f"Use one. {_DECLARE}")
    elif strays := _stray_numbers(Counter(values.drop_nulls())):
        fix = f"Correct it, or write '{NOT_STATED}' or '{UNSURE}'. {_DECLARE}"
        given.refuse(values.is_in(strays), "a number unlike the column's others", fix)
    else:
        _refuse_outliers(given, values)
    return values.cast(pl.String)


def _refuse_outliers(given: Column, values: pl.Series) -> None:
    """Refuse a few numbers that lie further from the rest than those do from each other, as 605 for 60 does.

    A high one must stand apart on the log scale too, so that a skewed measurement keeps its tail.
    """
    in_order = values.drop_nulls().sort().to_list()
    for count in range(len(in_order) // 20, 0, -1):
        lowest, highest, above = in_order[0], in_order[-count - 1], in_order[-count]
        shift = 0 if lowest > 0 else 1 - lowest
        is_high = above - highest > max(highest - lowest, 3 * (in_order[-1] % 1 == 0))
        is_high &= (above + shift) / (highest + shift) > ((highest + shift) / (lowest + shift)) ** 0.5
        is_low = in_order[count] - in_order[count - 1] > 3 * (in_order[-1] - in_order[count]) > 0
        if (is_high and lowest < highest) or is_low:
            fix = "Correct it. If it is meant, give the question a `number` with `low` and `high` under [questions]."
            given.refuse(values >= above if is_high else values < in_order[count], "far from the other numbers", fix)


def _stray_numbers(counts: Counter[float]) -> list[float]:
    """Return the values that are plainly slips: one among 0s and 1s, or a code for "unknown" far from the rest."""
    others = [value for value in counts if value not in (0, 1)]
    rows = sum(counts[value] for value in others)
    is_a_count = 2 in others and rows >= 3
    if len(others) <= 3 and 5 * rows < counts.total() and not is_a_count:
        return others
    codes = [value for value in others if _CODE_FOR_UNKNOWN.fullmatch(f"{value:g}")]
    if all(value < 10 or value in (*codes, *_STRUCK_TWICE) for value in counts):
        codes += [value for value in counts if value in _STRUCK_TWICE]
    if len(usual := [value for value in counts if value not in codes]) < 2:
        return []
    gap = max(max(usual) - min(usual), 3)
    return [code for code in codes if not min(usual) - gap <= code <= max(usual) + gap]


def _second_spellings(counts: Counter[str]) -> list[str]:
    """Return the rarer of each two levels that mean the same, as `3a` and `IIIA` do, or differ by a letter."""
    slips = []
    commonest_first = sorted(counts, key=lambda level: (-counts[level], level))
    for common, rare in combinations(commonest_first, 2):
        first, second = _meaning(common), _meaning(rare)
        could_be_a_slip = counts[rare] < 3 <= counts[common] / 3 and (first + second).isalpha() and len(first) >= 4
        is_near = could_be_a_slip and abs(len(first) - len(second)) <= 1
        if first == second or (is_near and SequenceMatcher(None, first, second).ratio() >= 0.75):
            slips.append(rare)
    return slips


def _meaning(level: str) -> str:
    level = re.sub(r"^(?:stage|grade|class)\s*(?=\w)", "", level)
    level = re.sub(r"^(iv|v|i{1,3})(?=\s?[a-c]?\d?$)", lambda numeral: _ROMAN[numeral[1]], level)
    return re.sub(r"[\s_]|(?<=[a-z])-(?=\w)", "", level)
