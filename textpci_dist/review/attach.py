"""A chart review's columns of the patients table, read into the cohort."""

from dataclasses import replace

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import Faults
from textpci_dist.review.labels import NOT_STATED, UNSURE, answers_in
from textpci_dist.study.study import Study
from textpci_dist.study.tables import Spelling
from textpci_dist.values.column import Column, Table
from textpci_dist.values.covariates import shareable_levels
from textpci_dist.values.numbers import numbers

# The columns that a sheet adds to the table beside the labels: each patient's chance of being among the charts that
# were read, their place in the order of drawing, and their row in the sheet.
CHANCE, PLACE, SHEET_ROW = "review: chance", "review: place", "review: row"


def second_column(label: str) -> str:
    """Return the name of the column in which a sheet gives a label's second reading."""
    return f"review: second {label.lower()}"


def with_review(cohort: Cohort, study: Study, faults: Faults) -> Cohort:
    """Return the cohort with each label's first and second reading, and with what is known of the draw."""
    if study.review is None:
        return cohort
    table, read = cohort.table, pl.repeat(False, len(cohort.patients), eager=True)
    for name in study.review.columns:
        with faults.noting():
            first, second = _readings(table, name, study)
            read |= first.is_not_null()
            values = _typed(pl.concat([first, second]), study)
            cohort = cohort.with_variables("reviewed", [values.head(len(first))])
            cohort = cohort.with_variables("reread", [values.tail(len(first))])
    unknown = pl.repeat(None, len(read), dtype=pl.Int64, eager=True)
    place, row = (table.frame.get_column(name, default=unknown) for name in (PLACE, SHEET_ROW))
    draw = [read.alias("read"), place.alias("place"), row.alias("row")]
    with faults.noting():
        draw.append(_chances(table, study.review.chance).alias("chance"))
    return cohort.with_variables("draw", draw)


def levels_of(cohort: Cohort) -> dict[str, list[str]]:
    """Return the answers that each label holds, as outputs may show them. A measurement gives none."""
    levels = {}
    for label in cohort.values("reviewed"):
        if label.dtype == pl.String:
            levels[label.name] = shareable_levels(label).drop_nulls().unique().sort().to_list()
        else:
            values = label.drop_nulls().drop_nans().unique().sort()
            words = {0: "no", 1: "yes"} if values.is_in([0.0, 1.0]).all() else {}
            few = [words.get(value, f"{value:g}") for value in values] if len(values) <= 10 else ["a number"]
            levels[label.name] = few + [NOT_STATED] * bool(label.is_nan().any())
    return levels


def _readings(table: Table, name: str, study: Study) -> tuple[pl.Series, pl.Series]:
    """Return a label's two readings. A chart that only the second reviewer read has theirs as its first."""
    assert study.review
    names = [name, study.review.second_of(name) or second_column(name)]
    columns = [table[one] for one in names if one != second_column(name) or one in table.frame]
    if study.review.path:
        # The sheet's reader has given them one spelling.
        columns = [replace(column, spelling=Spelling(decimal="."), decimal_commas=False) for column in columns]
    first, *others = (_answers(column, name, study) for column in columns)
    if not others:
        return first, first.clear(len(first))
    # The reviewers must also spell alike between them.
    both = replace(columns[1], cells=pl.concat([first, others[0]]), rows=pl.concat([columns[1].rows] * 2))
    answers = _answers(replace(both, spelling=Spelling(decimal="."), decimal_commas=False), name, study)
    first, second = answers.head(len(first)), answers.tail(len(first))
    return first.zip_with(first.is_not_null(), second), second.set(first.is_null(), None)


def _answers(column: Column, name: str, study: Study) -> pl.Series:
    answers = answers_in(column, study.question(name), categorical=study.patients.is_categorical(name)).alias(name)
    is_unsure = (answers == UNSURE).fill_null(False)
    # In a table of all the patients, a "?" in most rows stands for the charts that nobody read.
    if study.review and not study.review.path and 2 * is_unsure.sum() > answers.count():
        return answers.set(is_unsure, None)
    return answers


def _typed(answers: pl.Series, study: Study) -> pl.Series:
    """Return text for categories, and otherwise floats with NaN for "not stated". A doubt is null."""
    answers = answers.replace(UNSURE, None)
    question, values = study.question(answers.name), answers.replace(NOT_STATED, "nan").cast(pl.Float64, strict=False)
    is_declared = bool(question.answers) if question else study.patients.is_categorical(answers.name)
    if is_declared or values.count() < answers.count():
        return answers
    if values.is_nan().any() and values.drop_nans().drop_nulls().is_in([0.0, 1.0]).all():
        return answers.replace({"0": "no", "1": "yes"})
    return values


def _chances(table: Table, name: str | None) -> pl.Series:
    if name is None:
        return table.frame.get_column(CHANCE, default=pl.repeat(1.0, len(table.frame), eager=True))
    chances = numbers(column := table[name])
    if (faulty := ~chances.is_between(0, 1, closed="right").fill_null(False)).any():
        fix = "Give every patient's chance of being drawn, whether they were or not."
        column.refuse(faulty, "not a number above 0 and at most 1", fix)
    return chances
