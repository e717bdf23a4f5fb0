"""Whole runs, on real Ray with a real model."""

import json
import shutil
import stat

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support import SMALL_T5, diagnostic, primary, text_tables, write_text_study
from textpci_dist import proximal_effect, run
from textpci_dist.cli import main
from textpci_dist.labelling.models import find_model

PATIENTS, NOTES = text_tables()


@pytest.fixture(scope="module")
def finished(shared_ray, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder / "out", run(write_text_study(folder), folder / "out", progress=False)


@pytest.fixture
def copy_of_out(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "out")


def score_files(out):
    return sorted(file.name for file in out.glob("private/scores/*/*"))


def test_the_output_folder(finished):
    out, results = finished
    assert_frame_equal(pl.read_csv(out / "estimates.csv"), results.estimates, check_exact=True)
    assert pl.read_csv(out / "attrition.csv").select("patients", "notes").row(-1) == (600, 1200)
    assert stat.S_IMODE((out / "private").stat().st_mode) == 0o700
    manifest = json.loads((out / "manifest.json").read_text())
    assert manifest["models"]["w1 (Clinic)"]["revision"] == find_model(SMALL_T5).revision
    assert manifest["study"]["proximal"]["passages"] == "best"
    assert "same model" in diagnostic(results, "distinct_models")["message"]


def test_a_model_that_reads_well_gives_the_estimate_of_the_planted_labels(finished):
    planted = proximal_effect(PATIENTS, treatment="a", outcome="y", w="w", z="z", covariates="age", bootstraps=100)
    for key in ("estimate", "se", "ci_low", "ci_high"):
        assert primary(finished[1])[key] == pytest.approx(primary(planted)[key], rel=1e-9)


def test_equal_prompts_are_scored_once_across_patients_and_proxies(finished):
    assert len(pl.read_parquet(finished[0] / "private/scores/*/*.parquet")) == 2


def test_late_notes_row_order_and_shard_size_change_nothing(finished, copy_of_out, tmp_path):
    leak = NOTES.with_columns(day=pl.lit("2020-06-15"), text=pl.lit("Diabetes, without doubt."))
    patients, notes = (frame.sample(fraction=1, shuffle=True, seed=1) for frame in (PATIENTS, pl.concat([NOTES, leak])))
    results = run(write_text_study(tmp_path, (patients, notes)), copy_of_out, shard_megabytes=0.04, progress=False)
    assert_frame_equal(results.estimates, finished[1].estimates, check_exact=True)
    assert len(list(copy_of_out.glob("private/notes/*/shard-003-00.parquet"))) == 1
    assert score_files(copy_of_out) == score_files(finished[0])


def test_a_failed_estimate_is_not_offered_as_the_answer(shared_ray, tmp_path, capsys):
    study, out = write_text_study(tmp_path, proximal={"w": [{"column": "w"}], "z": [{"column": "z"}]}), tmp_path / "out"
    results = run(study, out, progress=False)
    assert primary(results)["verdict"] == "fail"
    assert main(["run", str(study), "--out", str(out)]) == 0
    terminal = capsys.readouterr().out
    assert "No estimate can be offered" in terminal
    assert "No estimate can be offered" in (out / "report.html").read_text()
    assert f"{primary(results)['estimate']:.3f}" not in terminal


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tables": (PATIENTS.drop("age"), NOTES)}, "no column 'age', which `patients.covariates` names"),
        ({"tables": (PATIENTS, NOTES.drop("day"))}, "no column 'day', which `notes.time` names"),
        ({"tables": (pl.concat([PATIENTS, PATIENTS[5]]), NOTES)}, "row 602: a repeated patient id"),
        ({"tables": (PATIENTS.filter(a=1), NOTES)}, "needs two arms"),
        ({"tables": (PATIENTS, NOTES.with_columns(day=pl.lit("2020-06-15")))}, "No pre-treatment notes"),
        ({"proximal": {"w": [{"categories": ["Echo"], "model": SMALL_T5}]}}, "found are 'Clinic', 'Nursing'"),
        ({"proximal": {"w": [{"categories": ["Clinic"], "model": "./absent"}]}}, "cannot be loaded"),
        ({"proximal": {"w": [{"categories": ["Clinic"], "model": "damaged"}]}}, "damaged' cannot be loaded"),
    ],
)
def test_bad_input_exits_2_with_the_cause(copy_of_out, tmp_path, capsys, changes, message):
    damaged = shutil.copytree(
        find_model(SMALL_T5).folder(), tmp_path / "damaged", ignore=shutil.ignore_patterns("*.safetensors")
    )
    (damaged / "model.safetensors").write_text("cut short")
    before = (copy_of_out / "estimates.csv").read_bytes()
    assert main(["run", str(write_text_study(tmp_path, **changes)), "--out", str(copy_of_out)]) == 2
    terminal = capsys.readouterr().err
    assert message in terminal
    assert "Traceback" not in terminal
    assert (copy_of_out / "estimates.csv").read_bytes() == before


def test_the_users_own_files_in_the_output_folder_are_safe(copy_of_out, tmp_path):
    PATIENTS.write_csv(copy_of_out / "balance.csv")
    run(write_text_study(tmp_path), copy_of_out, progress=False)
    assert (
        main(["run", str(write_text_study(tmp_path, patients={"path": "out/balance.csv"})), "--out", str(copy_of_out)])
        == 2
    )
    assert pl.read_csv(copy_of_out / "balance.csv").equals(PATIENTS)


def test_notes_in_several_files_are_converted_side_by_side(copy_of_out, tmp_path):
    expected = (copy_of_out / "estimates.csv").read_text()
    study = write_text_study(tmp_path, notes={"path": "notes-*.csv"})
    for number, rows in enumerate(text_tables()[1].iter_slices(500)):
        rows.write_csv(tmp_path / f"notes-{number}.csv")
    for _ in range(2):
        run(study, copy_of_out, shard_megabytes=0.02, progress=False)
        assert (copy_of_out / "estimates.csv").read_text() == expected
        (last,) = copy_of_out.glob("private/notes/*/shard-001-02.parquet")
        last.unlink()


def test_the_row_groups_of_one_parquet_file_are_converted_side_by_side(copy_of_out, tmp_path):
    expected = (copy_of_out / "estimates.csv").read_text()
    study = write_text_study(tmp_path, notes={"path": "notes.parquet"})
    text_tables()[1].write_parquet(tmp_path / "notes.parquet", row_group_size=100, compression="uncompressed")
    run(study, copy_of_out, shard_megabytes=0.02, progress=False)
    assert (copy_of_out / "estimates.csv").read_text() == expected
    assert list(copy_of_out.glob("private/notes/*/shard-001-02.parquet"))
