"""What a reviewer may type, and what is refused as a slip."""

import numpy as np
import polars as pl
import pytest

from tests.review.test_correction import FRAME, ROW, analyse
from tests.support import diagnostic, primary
from textpci_dist import InputError
from textpci_dist.review.labels import answers_in
from textpci_dist.study.questions import Question
from textpci_dist.values.column import Column

STAGE = Question(ask="What is the stage?", answers=["I", "II", "IIIA", "Unknown", "N/A"])
FRACTION = Question(ask="What is the ejection fraction?", number={"unit": "%", "low": 5, "high": 85})
SMOKES = Question(ask="Does the patient smoke?")


def read(cells, question=None):
    column = Column(pl.Series("label", cells), pl.int_range(2, len(cells) + 2, eager=True), "sheet.csv")
    return answers_in(column, question).to_list()


@pytest.mark.parametrize(
    ("question", "cells", "answers"),
    [
        (STAGE, ["ii", " IIIa", "unknown", "n/a", "?", ""], ["ii", "iiia", "unknown", "n/a", "unsure", None]),
        (FRACTION, ["55%", "37.5", "Not stated", "can't tell"], ["55.0", "37.5", "not stated", "unsure"]),
        (SMOKES, ["Y", "no.", "1", "not documented", "tbd"], ["1", "0", "1", "not stated", None]),
        (None, [0, 1, 2, 2, 2, 3], ["0.0", "1.0", "2.0", "2.0", "2.0", "3.0"]),
        (None, ["Mild", "severe", "not stated"], ["mild", "severe", "not stated"]),
    ],
)
def test_each_answer_has_one_spelling(question, cells, answers):
    assert read(cells, question) == answers
    assert read(answers, question) == answers


@pytest.mark.parametrize(
    ("question", "usual", "slip"),
    [
        (STAGE, ["I", "II"], "3a"),
        (FRACTION, ["55", "60"], "555"),
        (FRACTION, ["55", "60"], "0.55"),
        (FRACTION, ["55", "60"], "normal"),
        (SMOKES, ["yes", "no"], "2"),
        *((None, ["0", "1"], slip) for slip in ("9", "11", "10", "2", "-1", "0.1", "l")),
        (None, [0, 1], 9),
        *((None, ["1", "2", "3", "4"], slip) for slip in ("9", "22", "99")),
        (None, ["35", "50", "62"], "999"),
        (None, ["35", "50", "62"], "605"),
        (Question(ask="In what year?", number={}), ["2011", "2015", "2020"], "202"),
        (None, ["I", "II", "IIIA"], "3a"),
        (None, ["I", "II", "IIIA"], "Stage II"),
        (None, ["mild", "moderate", "severe"], "modrate"),
    ],
)
def test_a_slip_is_refused_by_its_row(question, usual, slip):
    cells = usual * 20
    with pytest.raises(InputError, match=f"row {len(cells) + 2}:"):
        read([*cells, slip], question)


@pytest.mark.parametrize(
    "cells",
    [
        [0] * 50 + [1] * 20 + [2, 2, 2, 3, 4, 6, 9, 11],
        [20, 35, 44, 55, 60, 66, 99],
        ["IIA", "IIB", "IIIA"] * 20 + ["IIIB"],
        np.random.default_rng(0).lognormal(0, 1.5, 300).tolist(),
        ["male"] * 40 + ["female"],
        ["her2+", "her2-"] * 20,
    ],
)
def test_a_rare_answer_is_no_slip(cells):
    assert len(set(read(cells))) == len(set(cells))


def test_not_stated_is_an_answer_and_one_doubt_keeps_the_other_labels():
    is_read, label = ROW < 200, pl.col("u").cast(pl.String)
    frame = FRAME.with_columns(
        label=pl.when(is_read).then(pl.when(~pl.col("u") & (ROW % 2 == 0)).then(pl.lit("not stated")).otherwise(label)),
        older=pl.when(is_read).then(pl.when(ROW % 5 == 0).then(pl.lit("?")).otherwise((ROW % 3 == 0).cast(pl.String))),
    )
    results = analyse(frame, reviewed=["label", "older"])
    assert diagnostic(results, "review_size")["value"] == 200
    assert diagnostic(results, "unsure_labels")["value"] == pytest.approx(0.2)
    assert (row := primary(results))["ci_low"] < 0.3 < row["ci_high"]


def test_a_rare_stage_joins_its_neighbour():
    stage = pl.when(ROW < 200).then(pl.col("u").replace_strict({False: "I", True: "III"}))
    with_a_few = pl.when(pl.col("u") & (pl.col("u").cum_sum() <= 3)).then(pl.lit("IV")).otherwise(stage)
    pooled, plain = (primary(analyse(FRAME.with_columns(label=label))) for label in (with_a_few, stage))
    assert pooled["estimate"] == pytest.approx(plain["estimate"])


def test_the_two_reviewers_must_spell_alike():
    stage = pl.when(ROW < 200).then(pl.col("u").replace_strict({False: "I", True: "IIIA"}))
    frame = FRAME.with_columns(label=stage, second=pl.when(ROW < 60).then(stage.replace("IIIA", "3a")))
    with pytest.raises(InputError, match="another spelling"):
        analyse(frame, second_review={"label": "second"})


def test_a_label_that_names_people_is_withheld():
    surgeon = pl.when(ROW < 200).then(pl.col("u").replace_strict({False: "Dr Okonkwo", True: "Dr Lindqvist"}))
    results = analyse(FRAME.with_columns(label=surgeon))
    shown = " ".join(table.write_json() for table in results.tables.values()).lower()
    assert ("okonkwo" in shown, "lindqvist" in shown, primary(results)["verdict"]) == (False, False, "pass")
