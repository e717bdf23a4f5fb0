"""`textpci review`, from the draw to the run that reads its sheet."""

import tomllib
from pathlib import Path

import polars as pl
import pytest

from tests.support import CODE, primary, results_of, text_tables, write_text_study
from textpci_dist import InputError, review
from textpci_dist.cli import main

PATIENTS, NOTES = text_tables()
COLUMNS = {"w": [{"column": "w"}], "z": [{"column": "z"}, {"column": "z2"}], "bootstraps": 0}
SHEET = {"path": "out/private/reviewed.csv", "columns": ["diabetes"]}


def draw(folder, patients=200, tables=(PATIENTS, NOTES), **sections):
    return review(write_text_study(folder, tables, **sections), folder / "out", patients, progress=False)


def filled(sample):
    labels = PATIENTS.select("id", diabetes=pl.col("u").replace_strict({True: "Yes", False: "no"}))
    return pl.read_csv(sample.sheet).select("id").join(labels, "id", maintain_order="left")


def corrected(folder, **sheet):
    return primary(results_of(write_text_study(folder, proximal=COLUMNS, review=SHEET | sheet), folder / "out"))


def test_the_page_shows_notes_from_before_treatment_as_text_and_nothing_else(shared_ray, tmp_path, capsys):
    extra = NOTES.filter(kind="Clinic")
    notes = pl.concat(
        [
            NOTES,
            extra.with_columns(text=pl.lit(CODE), kind=pl.lit("Other")),
            extra.with_columns(text=pl.lit("Afterwards"), day=pl.lit("2020-07-01")),
        ]
    )
    study = write_text_study(tmp_path, (PATIENTS, notes))
    assert main(["review", str(study), "--out", str(tmp_path / "out"), "--patients", "50"]) == 0
    page, printed = (tmp_path / "out/private/charts.html").read_text(), capsys.readouterr().out
    assert (page.count("<h2>"), page.count("&lt;script&gt;"), "Afterwards" in page) == (50, 50, False)
    assert 'columns = ["diabetes"]' in printed
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["private"]


def test_the_sample_ignores_row_order_and_grows_without_touching_what_was_typed(shared_ray, tmp_path):
    (other := tmp_path / "other").mkdir()
    expected = pl.read_csv(draw(other, 300, (PATIENTS.reverse(), NOTES)).sheet)["id"]
    sample = draw(tmp_path, 100)
    # Too few labels to draw by, so the first wave grows longer.
    labels = filled(sample).with_columns(pl.when(pl.int_range(100) < 30).then("diabetes"))
    typed = labels.select("diabetes", "id", comment=pl.lit("a; b")).write_csv(separator=";").rstrip()
    Path(sample.sheet).write_text(typed)
    assert draw(tmp_path, 300).patients == draw(tmp_path, 10).patients == 300
    assert Path(sample.sheet).read_text(encoding="utf-8-sig").startswith(typed)
    assert pl.read_csv(sample.sheet, separator=";")["id"].equals(expected)
    assert draw(tmp_path, 400, seed=1).patients == 400
    assert pl.read_csv(sample.sheet, separator=";")["id"].head(300).equals(expected)


def test_the_sheet_gives_a_pass_about_as_wide_as_was_forecast(shared_ray, tmp_path):
    sample = draw(tmp_path)
    assert corrected(tmp_path)["verdict"] == "fail"
    filled(sample).write_csv(sample.sheet)
    row, forecast = corrected(tmp_path), sample.widths.filter(patients=200).row(0, named=True)
    assert (row["method"], row["verdict"], row["ci_low"] < 1.3 < row["ci_high"]) == ("reviewed", "pass", True)
    assert row["ci_high"] - row["ci_low"] == pytest.approx(forecast["likely_width"], rel=0.3)
    assert row["ci_high"] - row["ci_low"] < forecast["greatest_width"]

    filled(sample).reverse().rename(str.upper).to_pandas().to_excel(tmp_path / "labels.xlsx", index=False)
    assert corrected(tmp_path, path="labels.xlsx") == row


@pytest.mark.parametrize(
    ("rows", "message"),
    [("p1,yes\nstranger,no", "not that of one patient"), ("p1,yes\np2,perhaps so\np3,no", "neither yes nor no")],
)
def test_a_faulty_sheet_is_refused_by_row_and_never_by_id(shared_ray, tmp_path, rows, message):
    (tmp_path / "labels.csv").write_text(f"id,diabetes\n{rows}\n")
    with pytest.raises(InputError, match=message) as refusal:
        corrected(tmp_path, path="labels.csv")
    assert ("row 3" in str(refusal.value), "stranger" in str(refusal.value)) == (True, False)


STAGE = {"ask": "What is the <stage>?", "answers": ["I", "II"], "guide": "Take the higher."}


def test_the_pages_show_each_question_and_the_second_holds_only_its_own_charts(shared_ray, tmp_path):
    questions = {"stage": STAGE, "ef": {"ask": "What is the EF?", "number": {"unit": "%", "low": 5, "high": 85}}}
    sample = draw(tmp_path, 100, questions=questions)
    page, second = Path(sample.page).read_text(), pl.read_csv(sample.second_sheet)
    for words in ("What is the &lt;stage&gt;?", "I · II", "Take the higher.", "in %, at least 5, at most 85"):
        assert words in page
    assert (second.columns, sample.questions) == (["id", "stage", "ef"], "")
    assert Path(sample.second_page).read_text().count("<h2>") == len(second) < 50


def test_questions_are_proposed_from_the_conditions_and_the_terms_that_a_run_found(shared_ray, tmp_path):
    (tmp_path / "out").mkdir()
    terms = {"term": ["frail", "withheld 1", "age", "cough"], "in_intersection": [True, True, True, False]}
    found = pl.DataFrame(terms | {"structured": [False, False, True, False]}).with_columns(forced=False)
    found.write_csv(tmp_path / "out/terms.csv")
    sample = draw(tmp_path, 10)
    assert (list(tomllib.loads(sample.questions)["questions"]), sample.columns) == (["diabetes", "frail"], ["diabetes"])


def test_a_width_is_told_in_charts_and_hours_and_draws_nothing(shared_ray, tmp_path, capsys):
    notes = NOTES.with_columns(text=pl.lit("word " * 1200))
    sample = draw(tmp_path, 100, (PATIENTS, notes), review=SHEET | {"reread": 0})
    filled(sample).write_csv(sample.sheet)
    before, study = Path(sample.sheet).read_bytes(), tmp_path / "study.toml"
    width = sample.widths.filter(patients=400)["likely_width"][0]
    needed = review(study, tmp_path / "out", width=width * 1.0001, progress=False).needed
    # Two notes of 1,200 words take ten minutes.
    assert needed.select("charts", "more_charts", "more_hours").row(0) == (400, 300, pytest.approx(50))
    assert main(["review", str(study), "--out", str(tmp_path / "out"), "--width", "0.01"]) == 0
    assert "would not reach that width" in capsys.readouterr().out
    assert Path(sample.sheet).read_bytes() == before


def test_notes_that_moved_to_other_ids_cannot_pass(shared_ray, tmp_path):
    notes = NOTES.with_columns(text=pl.format("{} Visit {}.", "text", pl.int_range(len(NOTES))))
    sample = draw(tmp_path, tables=(PATIENTS, notes), review=SHEET)
    filled(sample).write_csv(sample.sheet)
    draw(tmp_path, tables=(PATIENTS, notes.with_columns(pl.col("text").str.to_uppercase())), review=SHEET)
    with pytest.raises(InputError, match="seem to belong to other people"):
        draw(tmp_path, tables=(PATIENTS, notes.with_columns(pl.col("id").reverse())), review=SHEET)


def test_patients_with_no_time_zero_can_be_drawn_if_the_run_keeps_them(shared_ray, tmp_path):
    patients = PATIENTS.with_columns(pl.when(pl.int_range(len(PATIENTS)) >= 100).then("start"))
    sample = draw(tmp_path, tables=(patients, NOTES), proximal=COLUMNS)
    assert pl.read_csv(sample.sheet)["id"].is_in(PATIENTS["id"].head(100).implode()).any()
