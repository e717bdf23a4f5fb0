import json
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import psutil
import pytest

from tests.cluster.rig import (
    SMALL_SHARDS,
    assert_same_results,
    background,
    finished_work,
    kill,
    lend_scores,
    wait_until,
    write_both_analyses,
)
from tests.support import TEXTPCI, clinical_pipeline, results_of
from textpci_dist import InputError, run
from textpci_dist.cli import main
from textpci_dist.engine import engine
from textpci_dist.store.location import Location, exclusive

STAGES = ("notes", "terms", "passages", "scores")


@pytest.fixture
def out(undisturbed, tmp_path):
    return shutil.copytree(undisturbed.out, tmp_path / "out")


def sealed_work(out):
    """A piece is finished once its checksum is written too."""
    return {file: mark for file, mark in finished_work(out, *STAGES).items() if Path(f"{file}.sha256").exists()}


def test_a_killed_driver_resumes(undisturbed, tmp_path):
    arguments = ["run", str(undisturbed.study), "--out", str(tmp_path), *SMALL_SHARDS]
    lend_scores(undisturbed.out, tmp_path)
    with background([TEXTPCI, *arguments]) as driver:
        wait_until(lambda: len(finished_work(tmp_path, "passages")) >= 5, driver)
        orphans = driver.children(recursive=True)
        driver.kill()
    left = [process for process in psutil.wait_procs(orphans, timeout=10)[1] if process.status() != "zombie"]
    kill(left)
    assert left == []
    before = sealed_work(tmp_path)
    assert not finished_work(tmp_path, "terms")
    assert main(arguments) == 0
    assert before.items() < finished_work(tmp_path, *STAGES).items()
    assert_same_results(tmp_path, undisturbed.out)


@pytest.mark.slow
def test_a_full_disk_stops_the_run_and_loses_nothing(undisturbed, tmp_path, capsys):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=800k", "tmpfs", tmp_path], check=False).returncode:
        assert not os.environ.get("CI")
        pytest.skip("mounting a small file system needs root")
    try:
        arguments = ["run", str(undisturbed.study), "--out", str(tmp_path), *SMALL_SHARDS]
        assert main(arguments) == 1
        assert "No space left on device" in capsys.readouterr().err
        before = sealed_work(tmp_path)
        assert 0 < len(finished_work(tmp_path, "echoes")) < 64
        subprocess.run(["mount", "-o", "remount,size=20m", tmp_path], check=True)
        lend_scores(undisturbed.out, tmp_path)
        assert main(arguments) == 0
        assert before.items() < finished_work(tmp_path, *STAGES).items()
        assert_same_results(tmp_path, undisturbed.out)
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_finished_study_does_not_start_ray(undisturbed, out, monkeypatch):
    monkeypatch.setattr(engine, "ray_session", None)
    run(undisturbed.study, out)
    assert_same_results(out, undisturbed.out)


def test_a_new_covariate_or_bootstrap_count_reads_nothing_again(out, tmp_path):
    before = finished_work(out, *STAGES)
    study = write_both_analyses(tmp_path, patients={"covariates": ["age", "z2"]})
    first, second = pl.read_csv(out / "estimates.csv"), results_of(study, out).estimates
    study.write_text(study.read_text().replace('"bootstraps" = 100', '"bootstraps" = 60'))
    assert len({estimates["ci_low"][0] for estimates in (first, second, results_of(study, out).estimates)}) == 3
    assert finished_work(out, *STAGES) == before


def test_a_changed_note_is_the_only_one_scored_again(out, tmp_path):
    study, notes = write_both_analyses(tmp_path), tmp_path / "notes.csv"
    stamp, old = notes.stat(), pl.read_csv(out / "private/proxy_scores.csv")
    # The file keeps its size and its date.
    notes.write_text(notes.read_text().replace("patient has diabetes", "patient had diabetes", 1))
    os.utime(notes, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    before = finished_work(out, "scores")
    run(study, out, progress=False)
    (added,) = finished_work(out, "scores").keys() - before.keys()
    assert len(pl.read_parquet(added)) == 1
    assert (pl.read_csv(out / "private/proxy_scores.csv")["score"] != old["score"]).sum() == 1


def test_an_environment_without_the_spacy_model_carries_on_from_stored_terms(out, tmp_path):
    model = clinical_pipeline(tmp_path)
    study = write_both_analyses(tmp_path, confounders={"extractor": "scispacy", "model": "./pipeline", "repeats": 1})
    (out / "manifest.json").unlink()
    assert main(["run", str(study), "--out", str(out), "--until", "text"]) == 0
    assert not (out / "manifest.json").exists()
    shutil.rmtree(model)
    run(study, out, progress=False)
    assert json.loads((out / "manifest.json").read_text())["models"]["extractor"]["name"] == "pipeline"
    with pytest.raises(InputError, match="pip install"):
        run(study, tmp_path / "fresh")


def test_two_runs_into_one_folder_leave_the_results_of_one(undisturbed, out, tmp_path):
    for stage in ("notes", "results"):
        shutil.rmtree(out / "private" / stage)
    other = write_both_analyses(tmp_path, seed=1)
    with ThreadPoolExecutor() as threads:
        results = list(threads.map(lambda study: run(study, out, progress=False), [undisturbed.study, other]))
    last = results[json.loads((out / "manifest.json").read_text())["study"]["seed"]]
    assert pl.read_csv(out / "estimates.csv")["ci_low"].to_list() == last.estimates["ci_low"].to_list()
    assert results[0].estimates.equals(pl.read_csv(undisturbed.out / "estimates.csv"))


def test_one_publisher_at_a_time_and_a_dead_ones_claim_lapses(tmp_path):
    (tmp_path / "dead").touch()
    os.utime(tmp_path / "dead", (0, 0))
    inside = threading.Lock()

    def publish(_):
        with exclusive(Location.of(tmp_path)):
            alone = inside.acquire(blocking=False)
            threading.Event().wait(0.02)
            inside.release()
            return alone

    with ThreadPoolExecutor(6) as threads:
        assert all(threads.map(publish, range(12)))
