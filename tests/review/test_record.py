"""A review's sheets and its record, as the cohort, the export and the files change around them."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import openpyxl
import polars as pl
import pytest

from tests.support import changed, diagnostic, primary, proxy_frame, results_of, write_study
from textpci_dist import InputError, check, pipeline, review, run
from textpci_dist.cli import main
from textpci_dist.store.location import Location, exclusive
from textpci_dist.study.loading import load_study
from textpci_dist.study.plan import plan
from textpci_dist.workspace import open_workspace

pytestmark = pytest.mark.usefixtures("shared_ray")

PEOPLE = proxy_frame(2000).with_columns(
    pl.col("u").cast(int), id=pl.format("p{}", pl.int_range(2000)), site=pl.int_range(2000) % 10
)
STUDY = {
    "patients": {"path": "patients.csv", "id": "id", "covariates": ["age"]},
    "treatment": {"column": "a"},
    "outcome": {"column": "y"},
    "proximal": {"w": [{"column": "w"}], "z": [{"column": "z"}, {"column": "z2"}], "bootstraps": 0},
    "review": {"path": "out/private/reviewed.csv", "columns": ["label"]},
}
QUESTIONS = {"label": {"ask": "Is the patient frail?"}}


class Folder:
    """A study's folder. Each method takes the sections in which the study then differs from `STUDY`."""

    def __init__(self, path):
        self.path, self.out, self.sheet = path, path / "out", path / "out/private/reviewed.csv"
        self.export(PEOPLE)

    def export(self, people, **options):
        self.people = people
        people.drop("u").write_csv(self.path / "patients.csv", **options)

    def study(self, **sections):
        return write_study(self.path, changed(STUDY, **sections))

    def draw(self, patients=200, **sections):
        return review(self.study(**sections), self.out, patients, progress=False)

    def rows(self, sheet=None):
        return pl.read_csv(sheet or self.sheet, infer_schema=False)

    def fill(self, count=None, sheet=None):
        rows = self.rows(sheet)
        truth = rows["id"].replace_strict(self.people["id"], self.people["u"].cast(pl.String), default=None)
        typed = pl.when(pl.int_range(len(rows)) < (count or len(rows))).then(truth)
        rows.with_columns(label=pl.coalesce("label", typed)).write_csv(sheet or self.sheet)

    def fill_both(self):
        self.fill()
        self.fill(sheet=self.out / "private/reviewed_second.csv")

    def results(self, **sections):
        return results_of(self.study(**sections), self.out)

    def findings(self, **sections):
        checks = self.results(**sections).diagnostics
        return tuple(
            next(iter(checks.filter(name=f"review_{name}")["verdict"]), None) for name in ("draw", "cohort", "identity")
        )

    def reviewed(self, **sections):
        """A row for each patient: the label's two readings, the chance and the place."""
        study = load_study(self.study(**sections))
        with open_workspace(self.out, progress=False) as workspace:
            ((_, cohort),) = pipeline.prepare(study, plan(study), workspace).cohorts
        second = cohort.values("reread").rename({"label": "second"})
        return pl.DataFrame([cohort.patients["patient"], *cohort.values("reviewed"), *second, *cohort.values("draw")])


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def passes_and_covers(results):
    row = primary(results)
    return (row["method"], row["verdict"], row["ci_low"] < 1.3 < row["ci_high"]) == ("reviewed", "pass", True)


def test_two_waves_with_a_run_between_them_pass(folder):
    folder.draw(80)
    folder.fill_both()
    first = folder.rows()
    run(folder.study(), folder.out, progress=False)
    assert folder.draw(240).waves == 2
    assert folder.rows().head(80).equals(first)
    folder.fill_both()
    assert passes_and_covers(folder.results())
    # Their weights add up to the cohort.
    assert (1 / folder.reviewed().filter("read")["chance"]).sum() == pytest.approx(2000, rel=0.15)


def test_a_reviewer_who_stops_early_has_the_chances_of_a_smaller_draw(folder, tmp_path_factory):
    (smaller := Folder(tmp_path_factory.mktemp("smaller"))).draw(120)
    smaller.fill()
    folder.draw(400)
    folder.fill(120)
    assert folder.reviewed().drop("place", "row").equals(smaller.reviewed().drop("place", "row"))


def test_a_sample_from_another_cohort_fails_until_what_it_lacks_has_been_read(folder):
    review(folder.study(patients={"include": ["site < 5"]}), folder.out, 150, progress=False)
    folder.fill_both()
    before, results = folder.rows(), folder.results()
    assert (primary(results)["verdict"], diagnostic(results, "review_cohort")["value"]) == ("fail", 0.5)
    folder.draw(150)
    assert (folder.rows().head(150).equals(before), 50 < len(folder.rows()) - 150 < 100) == (True, True)
    folder.fill(152)
    assert folder.findings() == ("pass", "fail", "pass")
    folder.fill_both()
    assert passes_and_covers(folder.results())


def test_a_narrower_cohort_keeps_its_labels_even_if_the_others_left_the_table(folder):
    folder.draw()
    folder.fill_both()
    before = folder.rows()
    folder.export(PEOPLE.filter(pl.col("site") < 7))
    assert folder.findings() == ("pass", "pass", "pass")
    assert (folder.draw().patients, folder.rows().head(200).equals(before)) == (200, True)
    folder.fill_both()
    assert folder.reviewed()["read"].sum() == 200
    assert passes_and_covers(folder.results())


@pytest.mark.parametrize("order", [["y"], ["a", "age"]])
def test_ids_that_now_belong_to_other_people_cannot_pass(folder, order):
    folder.export(PEOPLE.sort("a").with_columns(PEOPLE["id"]))
    folder.draw()
    folder.fill()
    folder.export(PEOPLE.sort(order).with_columns(PEOPLE["id"]))
    assert (folder.findings()[2], primary(folder.results())["verdict"]) == ("fail", "fail")
    with pytest.raises(InputError, match="seem to belong to other people"):
        folder.draw(300)


def test_a_few_stale_labels_are_set_aside(folder):
    folder.draw()
    folder.fill()
    swapped = folder.rows()["id"].head(12)
    folder.export(PEOPLE.with_columns(pl.col("id").replace(swapped, swapped.reverse())))
    found = diagnostic(folder.results(), "review_identity")
    assert (found["verdict"], folder.reviewed()["read"].sum()) == ("pass", 188)
    assert "12 do, and their labels were set aside" in found["message"]


def test_a_new_export_of_the_same_people_keeps_every_label(folder):
    folder.draw()
    folder.fill()
    folder.export(PEOPLE.reverse().with_columns(pl.col("y") + 1, pl.col("age") * 12), separator=";")
    covariates = {"covariates": ["age", "site"]}
    assert folder.findings(patients=covariates) == ("pass", "pass", "pass")
    assert folder.reviewed(patients=covariates)["read"].sum() == 200


def test_a_sample_of_the_users_own_needs_their_word(folder):
    PEOPLE.head(200).select("id", label="u").write_csv(sheet := folder.path / "own.csv")
    own = {"path": "own.csv"}
    assert primary(folder.results(review=own))["verdict"] == "unverified"
    with pytest.raises(InputError, match=r"review\.random = true"):
        folder.draw(300, review=own)
    assert folder.findings(review=own | {"random": True}) == ("pass", None, None)
    assert folder.draw(300, review=own | {"random": True}).patients == 300
    folder.fill(sheet=sheet)
    assert (1 / folder.reviewed(review=own).filter("read")["chance"]).sum() == pytest.approx(2000, rel=0.1)


def test_labels_that_were_copied_into_the_patients_table_keep_their_chances(folder):
    folder.draw()
    folder.fill()
    expected = folder.reviewed()
    folder.export(PEOPLE.join(folder.rows(), on="id", how="left", maintain_order="left"))
    assert folder.reviewed(review={"path": None}).drop("row").equals(expected.drop("row"))


def test_a_workbook_behind_a_link_is_extended_in_place(folder):
    folder.draw(100)
    folder.fill()
    book = openpyxl.Workbook()
    for row in [
        ("Frailty review",),
        ("comment", "label", "id"),
        *(("why", int(u), i) for i, u in folder.rows().rows()),
    ]:
        book.active.append(row)
    book.active["A3"].comment = openpyxl.comments.Comment("Ask again", "A")
    book.create_sheet("guide")["A1"] = "=1+1"
    book.save(real := folder.path / "real.xlsx")
    real.chmod(0o600)
    (link := folder.path / "labels.xlsx").symlink_to(real)
    named = {"path": "labels.xlsx"}
    before = folder.reviewed(review=named)

    assert folder.draw(150, review=named | {"columns": ["label", "=other"]}).patients == 150
    saved = openpyxl.load_workbook(real)
    rows = list(saved.active.values)
    assert (link.is_symlink(), real.stat().st_mode & 0o777, len(rows)) == (True, 0o600, 152)
    assert [row[:3] for row in rows[2:102]] == list(book.active.values)[2:]
    assert (saved.active["A3"].comment.text, saved["guide"]["A1"].value) == ("Ask again", "=1+1")
    assert (saved.active["D2"].value, saved.active["D2"].data_type) == ("=other", "s")
    assert folder.reviewed(review=named).drop("place", "row").equals(before.drop("place", "row"))
    assert len(list((folder.out / "private/earlier_sheets").glob("*real.xlsx"))) == 1


def test_a_new_question_adds_a_column_and_keeps_the_comments(folder):
    folder.draw(50)
    folder.fill()
    (typed := folder.rows().with_columns(comment=pl.lit('said "no";\nthen yes'))).write_csv(folder.sheet, separator=";")
    folder.draw(60, review={"columns": ["label", "stage"]})
    rows = pl.read_csv(folder.sheet, separator=";", infer_schema=False)
    assert (rows.columns[-1], len(rows), rows.head(50).drop("stage").equals(typed)) == ("stage", 60, True)


def test_a_sheet_that_cannot_be_extended_is_refused_before_anything_is_written(folder):
    with pytest.raises(InputError, match="one CSV or xlsx file"):
        folder.draw(review={"path": "labels.parquet"})
    assert not (folder.out / "private/draw.parquet").exists()


def test_ids_that_lost_their_zeros_never_attach_to_another_patient(folder):
    ids = pl.Series([f"{number // 2:0{number % 2 * 5}}" for number in range(2, 2002)])
    folder.export(PEOPLE.with_columns(id=ids))
    folder.draw()
    folder.fill()
    expected, rows = folder.reviewed(), folder.rows()
    stripped = rows.with_columns(pl.col("id").str.strip_chars_start("0"))
    stripped.write_csv(folder.sheet)
    with pytest.raises(InputError, match=r"row \d+ and \d+ more: the id fits several patients"):
        folder.reviewed()
    # Only where both of a pair were drawn does the record leave a doubt.
    retyped = pl.when(pl.col("id").is_duplicated()).then("'" + rows["id"]).otherwise("id")
    stripped.with_columns(id=retyped).write_csv(folder.sheet)
    assert folder.reviewed().equals(expected)


def test_the_second_sheet_is_blind_and_gives_second_readings(folder):
    folder.draw(100)
    folder.fill()
    second = Path(folder.draw().second_sheet)
    rows = folder.rows(second)
    assert (rows["label"].count(), 40 < len(rows) < 80) == (0, True)
    rows.with_columns(label=pl.lit("yes")).write_csv(second)
    twice = folder.reviewed().drop_nulls("second")
    assert set(twice["patient"]) == set(rows["id"]) & set(folder.rows()["id"].head(100))
    assert (twice["second"].min(), twice["label"].min()) == (1, 0)


def test_a_repeated_patient_is_a_further_reading_in_any_order_of_rows(folder):
    folder.draw(100)
    folder.fill()
    first = folder.rows().with_columns(reviewer=pl.lit("B"))
    again = first.head(20).with_columns(label=pl.lit("1"), reviewer=pl.lit("A"))
    pl.concat([again, first, first.tail(5)]).write_csv(folder.sheet)
    read = first.select(patient="id", typed=pl.col("label").cast(float)).join(folder.reviewed(), on="patient")
    assert (read["label"].equals(read["typed"]), read["second"].sum(), read["second"].count()) == (True, 20, 20)
    (unnamed := pl.concat([again, first]).drop("reviewer")).write_csv(folder.sheet)
    expected = folder.reviewed()
    unnamed.reverse().write_csv(folder.sheet)
    assert (folder.reviewed().drop("row").equals(expected.drop("row")), expected["second"].count()) == (True, 20)


@pytest.mark.parametrize("section", [None, {"path": None}])
def test_questions_are_answered_by_the_output_folder_or_else_the_table(folder, section, capsys):
    study = {"questions": QUESTIONS, "review": section}
    folder.draw(**study)
    assert primary(folder.results(**study))["method"] != "reviewed"
    folder.export(PEOPLE.with_columns(label="u"))
    assert folder.reviewed(**study)["read"].sum() == 2000
    folder.fill()
    assert folder.reviewed(**study)["read"].sum() == 200
    folder.export(PEOPLE)
    assert check(folder.study(**study)).levels == {}
    assert main(["check", str(folder.study(**study)), "--out", str(folder.out)]) == 0
    assert "label holds: no, yes." in capsys.readouterr().out
    folder.rows().with_columns(pl.col("label").alias("frail (y/n)")).write_csv(folder.sheet)
    with pytest.raises(InputError, match="no column 'frail'"):
        folder.results(questions=QUESTIONS | {"frail": {"ask": "Is the patient frail?"}}, review=None)


@pytest.fixture
def first_release(tmp_path):
    """A folder of simulated patients, whose sheet the first release drew. It was filled in from their true values."""
    folder = Folder(tmp_path)
    shutil.unpack_archive(Path(__file__).with_name("first_release.tar.xz"), tmp_path)
    folder.people = pl.read_csv(tmp_path / "patients.csv")
    return folder


def test_the_first_releases_sheet_still_corrects_and_extends(first_release):
    folder, typed = first_release, first_release.sheet.read_bytes()
    assert passes_and_covers(results_of(folder.path / "study.toml", folder.out))
    assert folder.draw(300).waves == 2
    assert (folder.sheet.read_bytes().startswith(typed), len(folder.rows())) == (True, 300)
    assert folder.rows()["comment"].count() == 20
    folder.fill_both()
    assert passes_and_covers(folder.results())


@pytest.mark.parametrize("order", ["place", "id"])
def test_the_first_releases_sheet_shows_when_the_cohort_has_grown(first_release, order):
    folder, rows = first_release, first_release.rows().with_row_index("place")
    narrower = folder.people.filter(pl.col("site") < 8)["id"]
    rows.filter(pl.col("id").is_in(narrower.implode())).sort(order).drop("place").write_csv(folder.sheet)
    assert folder.findings(patients={"include": ["site < 8"]}) == ("pass", "pass", None)
    assert folder.findings() == ("pass", "fail", None)
    folder.draw(100)
    assert folder.findings() == ("pass", "fail", "pass")
    folder.fill()
    assert folder.findings() == ("pass", "pass", "pass")
    assert folder.reviewed()["chance"].n_unique() == 1


def test_a_dead_runs_lock_costs_no_wait(tmp_path):
    dies = (
        "import os, sys; from textpci_dist.store.location import Location, exclusive\n"
        "with exclusive(Location.of(sys.argv[1])): os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", dies, tmp_path], check=False).returncode == 9
    start = time.monotonic()
    with exclusive(Location.of(tmp_path)):
        assert time.monotonic() - start < 5
