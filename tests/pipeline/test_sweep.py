"""Sweeps, and the studies that read streams in other ways, on real Ray with a real model."""

import shutil
import subprocess
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.cluster.rig import background, finished_work, wait_until
from tests.support import (
    SMALL_T5,
    TEXT_STUDY,
    TEXTPCI,
    changed,
    diagnostic,
    primary,
    proxy_frame,
    results_of,
    text_tables,
    write_study,
    write_text_study,
)
from textpci_dist import rank_streams, run, sweep
from textpci_dist.cli import main
from textpci_dist.engine.engine import Engine

PATIENTS, NOTES = text_tables(4000)


@pytest.fixture(scope="module")
def swept(shared_ray, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    streams = {"clinic": {}, "<b>=absent": {"proximal.w.1.categories": ["Echo"]}}
    grid = {"proximal.condition": ["diabetes", ["diabetes", "a sprained ankle"]], "seed": [0, 1], "streams": streams}
    with patch.object(Engine, "map_pool", autospec=True, side_effect=Engine.map_pool) as pools:
        table = sweep(write_text_study(folder, (PATIENTS, NOTES), sweep=grid), folder / "out", progress=False)
    assert pools.call_count == 1, "the model is loaded once for all cells"
    return folder, table


@pytest.fixture
def out(swept, tmp_path):
    """A folder that already holds the model's scores."""
    shutil.copytree(swept[0] / "out/private/scores", tmp_path / "out/private/scores")
    return tmp_path / "out"


def test_cells_share_scores_and_a_failed_one_is_recorded(swept, out, tmp_path):
    folder, table = swept
    # Both notes name diabetes, and only one the ankle.
    assert len(pl.read_parquet(folder / "out/private/scores/*/*.parquet")) == 3
    assert table.drop_nulls("error")["cell"].to_list() == [2, 4, 6, 8]
    assert table.drop_nulls("error")["error"].str.contains("Unknown category 'Echo'").all()
    page = (folder / "out/report.html").read_text()
    assert (page.count("Did not run"), page.count("</tr>"), "<b>" in page) == (4, 9, False)

    alone = run(write_text_study(tmp_path, (PATIENTS, NOTES), seed=1), out, progress=False).estimates
    assert_frame_equal(table.filter(cell=3).select(alone.columns), alone, rel_tol=1e-9)


def test_a_failed_cell_does_not_name_a_category_that_few_patients_have(out, tmp_path):
    notes = pl.concat([NOTES, NOTES.head(3).with_columns(kind=pl.lit("Trans\nplant"))])
    grid = {"w": {"typed": {"proximal.w.1.categories": ["Transplnt"]}, "right": {}}}
    error = sweep(write_text_study(tmp_path, (PATIENTS, notes), sweep=grid), out, progress=False)["error"][0]
    assert error.endswith("'Clinic', 'Nursing', 1 rare or long value.")


def test_two_conditions_that_are_one_give_a_verdict(swept):
    row = swept[1].filter("primary", cell=5).row(0, named=True)
    assert (row["verdict"], row["estimate"]) == ("fail", None)


def test_semi_synthetic_cells_report_bias_coverage_and_accuracy(out, tmp_path):
    sections = {"treatment": None, "outcome": None, "semi_synthetic": {"truth": "u", "draws": 60}}
    grid = {"z": {"text": {}, "w itself": {"proximal.z": [{"column": "w"}]}}}
    study = write_text_study(tmp_path, (PATIENTS.drop("a", "y"), NOTES), sweep=grid, **sections)
    table = sweep(study, out, progress=False)
    valid, same = table.filter("primary").rows(named=True)
    assert (abs(valid["bias"]) < 3 * valid["bias_mc_error"], valid["coverage"] > 0.85) == (True, True)
    assert table.filter(cell=1, method="backdoor")["coverage"].item() < 0.1
    assert valid["auc_w1"] == pytest.approx(0.85, abs=0.02)
    assert (same["share_failed"], same["bias"] > 0.05) == (1, True)
    assert same["recall_z1"] == pytest.approx(PATIENTS.filter("u")["w"].mean())

    columns = {"w": [{"column": "w"}], "z": [{"column": "z"}]}
    given = sweep(write_text_study(tmp_path, (PATIENTS, NOTES), proximal=columns, **sections), out, progress=False)
    assert given["odds_ratio_given_truth_low"][0] < 1 < given["odds_ratio_given_truth_high"][0] < given["odds_ratio"][0]
    assert main(["run", str(study), "--out", str(out)]) == 2


@pytest.mark.parametrize("own_words", [True, False], ids=["appended", "replacing"])
def test_text_copied_forward_is_removed_or_fails(shared_ray, tmp_path_factory, tmp_path, own_words):
    out = tmp_path_factory.getbasetemp() / "copied_forward"
    nursing = {1: "Sugars are high, has diabetes.", 0: "Resting, does not have diabetes."}
    clinic = NOTES.filter(kind="Clinic")
    own = PATIENTS["z"].replace_strict(nursing)
    copied = pl.Series(np.random.default_rng(1).random(len(own)) < 0.3)
    text = (clinic["text"] + " " + own if own_words else clinic["text"]).zip_with(copied, own)
    tables = (
        PATIENTS,
        pl.concat([clinic, clinic.with_columns(kind=pl.lit("Nursing"), day=pl.lit("2020-06-02"), text=text)]),
    )
    results = results_of(write_text_study(tmp_path, tables), out)
    assert diagnostic(results, "copied_text")["value"] == pytest.approx(copied.mean())

    planted = {"w": [{"column": "w"}], "z": [{"column": "z"}]}
    left = PATIENTS if own_words else PATIENTS.with_columns(z=pl.when(~copied).then("z"))
    expected = results_of(write_text_study(tmp_path, (left, NOTES), proximal=planted), out)
    assert primary(results)["estimate"] == pytest.approx(primary(expected)["estimate"], rel=1e-9)
    if not own_words:
        kept = run(write_text_study(tmp_path, tables, proximal={"copied_text": "keep"}), out, progress=False)
        assert (diagnostic(kept, "copied_text")["verdict"], primary(kept)["verdict"]) == ("fail", "fail")


def test_streams_by_time_or_author_and_a_discovered_condition(swept, out, tmp_path):
    clinic = pl.col("kind") == "Clinic"
    notes = NOTES.with_columns(
        day=pl.when(clinic).then(pl.lit("2020-01-01")).otherwise("day"), by=pl.when(clinic).then(7).otherwise(8)
    )
    expected = swept[1].filter("primary", cell=1)["estimate"].item()
    for w, z in (({"days_before": [30, 365]}, {"days_before": [0, 30]}), ({"authors": [7]}, {"authors": [8]})):
        streams = {"w": [w | {"model": SMALL_T5}], "z": [z | {"model": SMALL_T5}]}
        study = write_text_study(
            tmp_path, (PATIENTS, notes), notes={"author": "by", "category": None}, proximal=streams
        )
        assert primary(results_of(study, out))["estimate"] == pytest.approx(expected, rel=1e-9)

    days = np.random.default_rng(0).exponential(1 / (0.5 + 0.2 * PATIENTS["a"] + PATIENTS["u"].cast(float)))
    both = {
        "outcome": {"column": None, "time": "days", "event": "died"},
        "proximal": {"condition": "text:diabetes"},
        "confounders": {"repeats": 1, "propensity": "logistic", "stop_words": ["sprained", "ankle"]},
    }
    results = run(
        write_text_study(tmp_path, (PATIENTS.with_columns(days=days, died=1), NOTES), **both), out, progress=False
    )
    assert results.estimates.filter("primary")["estimand"].to_list() == ["risk_difference", "hazard_ratio"]
    assert diagnostic(results, "discovered_condition")["verdict"] == "pass"
    hazard = results.estimates.filter(method="bridge", estimand="hazard_difference").row(0, named=True)
    assert hazard["ci_low"] < 0.2 < hazard["ci_high"]


def test_streams_are_ranked_without_the_outcome(out, tmp_path):
    notes = NOTES.filter((pl.col("kind") == "Clinic") | (pl.int_range(pl.len()) % 2 == 0))
    z = [*TEXT_STUDY["proximal"]["z"], {"column": "z2"}]
    study = write_text_study(tmp_path, (PATIENTS.with_columns(y=pl.lit("unreadable")), notes), proximal={"z": z})
    ranking = rank_streams(study, out, progress=False)
    assert ranking.select("w", "z", "coverage").sort("w", "z").rows() == [
        ("w1 (Clinic)", "z1 (Nursing)", 0.5),
        ("w1 (Clinic)", "z2 (z2)", 1),
        ("z1 (Nursing)", "z2 (z2)", 0.5),
    ]
    assert ranking.select("w", "z").row(-1) == ("z1 (Nursing)", "z2 (z2)")
    assert pl.read_csv(out / "streams.csv").equals(ranking)


@pytest.mark.slow
def test_a_sweep_killed_halfway_resumes_to_the_same_table(shared_ray, tmp_path):
    proxy_frame(500).with_row_index("id").write_csv(tmp_path / "patients.csv")
    columns = {"w": [{"column": "w"}], "z": [{"column": "z"}], "bootstraps": 1000}
    grid = {"seed": list(range(8)), "proximal.estimator": ["bridge", "two_stage", "doubly_robust"]}
    study = write_study(
        tmp_path, changed(TEXT_STUDY, notes=None, patients={"index_time": None}, proximal=columns, sweep=grid)
    )
    sweep(study, tmp_path / "whole", progress=False)

    def finished():
        return list(tmp_path.glob("killed/private/results/[!.]*.sha256"))

    with background([TEXTPCI, "sweep", study, "--out", tmp_path / "killed"], stderr=subprocess.DEVNULL) as driver:
        wait_until(lambda: len(finished()) >= 6, driver)
    done = {mark.with_suffix("") for mark in finished()}
    before = {file: stamp for file, stamp in finished_work(tmp_path / "killed", "results").items() if file in done}
    assert len(done) < 24
    sweep(study, tmp_path / "killed", progress=False)
    assert before.items() < finished_work(tmp_path / "killed", "results").items()
    assert (tmp_path / "killed/sweep.csv").read_text() == (tmp_path / "whole/sweep.csv").read_text()
    assert pl.read_csv(tmp_path / "whole/sweep.csv")["cell"].n_unique() == 24
