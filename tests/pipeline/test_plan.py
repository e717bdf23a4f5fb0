"""Tasks: a third analysis, subgroups, and measurements that no task can change."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support import (
    diagnostic,
    primary,
    proxy_frame,
    results_of,
    survival_frame,
    text_tables,
    write_study,
    write_text_study,
)
from textpci_dist import InputError, check, find_confounders, pipeline, proximal_effect, run, sweep
from textpci_dist.analyses.proximal import checks
from textpci_dist.checks import Check
from textpci_dist.cli import main
from textpci_dist.simulate.mimic import write_corpus
from textpci_dist.store.location import Location
from textpci_dist.study import analyses
from textpci_dist.study.loading import load_study
from textpci_dist.study.plan import Task, plan
from textpci_dist.workspace import open_workspace

FRAME = proxy_frame(1200).with_row_index("patient_id")
TABLES = {
    "patients": {"path": "patients.csv", "covariates": ["age"]},
    "treatment": {"column": "a"},
    "outcome": {"column": "y"},
}
PROXIMAL = {"w": [{"column": "w"}], "z": [{"column": "z"}, {"column": "z2"}], "bootstraps": 0}
ARGUMENTS = {"treatment": "a", "outcome": "y", "w": "w", "z": ["z", "z2"], "covariates": "age", "bootstraps": 0}


def study_of(folder, **sections):
    FRAME.write_csv(folder / "patients.csv")
    return write_study(folder, TABLES | sections)


def test_a_third_analysis_takes_one_module_and_one_line(shared_ray, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(analyses, "ANALYSES", [*analyses.ANALYSES, "tests.pipeline.toy_analysis:ToyAnalysis"])
    with pytest.raises(InputError, match="Did you mean 'least_arm'"):
        check(study_of(tmp_path, toy={"least_arms": 5}))
    study, out = study_of(tmp_path, toy={}, proximal=PROXIMAL), tmp_path / "out"
    assert (main(["check", str(study)]), "Toy comparison: 1 vs 0" in capsys.readouterr().out) == (0, True)
    assert (main(["run", str(study), "--out", str(out)]), "Toy comparison" in capsys.readouterr().out) == (0, True)

    means = pl.read_csv(out / "estimates.csv").filter(pl.col("method").is_in(["naive", "means"]))
    assert means["analysis"].to_list() == ["proximal", "toy"]
    assert means["estimate"][1] == pytest.approx(means["estimate"][0])
    assert all(part in (out / "report.html").read_text() for part in ("Toy comparison", "Means of few patients"))
    assert "Checks passed: large arms" in (out / "methods.txt").read_text()
    assert (out / "figures/toy_forest.pdf").exists()

    table = sweep(study_of(tmp_path, toy={}, sweep={"toy.least_arm": [10, 10_000]}), out, progress=False)
    assert table.select("verdict", "large_arms").rows() == [
        (word, (FRAME["a"] == 0).sum()) for word in ("unverified", "fail")
    ]


def test_that_analysis_gets_the_review_the_controls_and_clusters(shared_ray, tmp_path, monkeypatch):
    monkeypatch.setattr(analyses, "ANALYSES", [*analyses.ANALYSES, "tests.pipeline.toy_analysis:ToyAnalysis"])
    rng, row = np.random.default_rng(0), pl.int_range(4000)
    u = rng.random(4000) < 0.4
    a = rng.random(4000) < 0.3 + 0.4 * u
    frame = pl.DataFrame({"a": a, "y": a + 2 * u + rng.normal(size=4000), "fair": rng.normal(size=4000), "u": u})
    frame = frame.with_columns(patient_id=row, label=pl.when(row < 400).then("u"), biased=pl.col("fair") + pl.col("a"))
    frame.with_columns(site=row % 40, town=row % 3).write_csv(tmp_path / "toy.csv")

    def answer(cluster, control):
        settings = {
            "patients": {"path": "toy.csv", "cluster": cluster},
            "treatment": {"column": "a"},
            "outcome": {"column": "y", "negative_controls": [control]},
            "review": {"columns": ["label"], "random": True},
            "toy": {},
        }
        return primary(results_of(write_study(tmp_path, settings), tmp_path / "out"))

    corrected = answer("site", "fair")
    assert (corrected["method"], corrected["verdict"]) == ("reviewed", "pass")
    assert corrected["ci_low"] < 1 < corrected["ci_high"] < 1.4
    assert (answer("site", "biased")["verdict"], answer("town", "fair")["verdict"]) == ("fail", "fail")


@pytest.mark.parametrize(("role", "verdict"), [("deciding", "fail"), ("advisory", None)])
def test_a_new_check_is_a_function_in_one_file(monkeypatch, role, verdict):
    before, new = (
        proximal_effect(FRAME, **ARGUMENTS),
        Check("huge", "Huge cohort", role, "Why it matters.", "Enrol more."),
    )
    monkeypatch.setattr(checks, "ON_THE_DESIGN", [*checks.ON_THE_DESIGN, lambda design: new(design.n > 1e6, "Small.")])
    results = proximal_effect(FRAME, **ARGUMENTS)
    assert primary(before)["verdict"] != "fail"
    assert primary(results)["verdict"] == (verdict or primary(before)["verdict"])
    assert (diagnostic(results, "huge")["role"], "Huge cohort" in results._repr_html_()) == (role, True)


def test_a_subgroup_gives_the_estimates_of_its_own_patients(shared_ray, tmp_path):
    groups = ["age >= 0", "patient_id < 600", "patient_id < 5"]
    results = run(study_of(tmp_path, proximal=PROXIMAL, subgroups=groups), out := tmp_path / "out", progress=False)
    labels = [None, "age >= 0", "2: patient_id < [withheld]", "3: patient_id < [withheld]"]
    assert results.estimates.filter("primary").select("outcome", "subgroup").rows() == [("y", own) for own in labels]
    for label, frame in zip(labels, (FRAME, FRAME.filter(pl.col("age") >= 0), FRAME[:600]), strict=False):
        expected = proximal_effect(frame, **ARGUMENTS).estimates.drop("subgroup")
        assert_frame_equal(results.where(subgroup=label).estimates.drop("subgroup"), expected, rel_tol=1e-9)
    assert results.where(subgroup="age >= 0").attrition["step"][-1] == "Subgroup: age >= 0"

    tiny = results.where(subgroup=labels[-1])
    assert (primary(tiny)["verdict"], "needs more patients" in diagnostic(tiny, "sample_size")["message"]) == (
        "fail",
        True,
    )
    assert "Proximal inference: 1 vs 0, subgroup age &gt;= 0" in (out / "report.html").read_text()
    assert (out / "figures/proximal_subgroup2_forest.svg").exists()
    assert json.loads((out / "manifest.json").read_text())["study"]["subgroups"] == [
        own.split(": ")[-1] for own in labels[1:]
    ]
    assert check(tmp_path / "study.toml").arms["subgroup"].to_list() == labels


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("y > 0", "not known before the treatment"),
        ("age >>", r"`subgroups\[1\]` is not a SQL"),
        ("age > 99", "No patient is left after the step: Subgroup"),
        ("patient_id > 2", "subtraction would reveal"),
    ],
)
def test_a_subgroup_that_cannot_be_right_is_refused(condition, message):
    with pytest.raises(InputError, match=message):
        proximal_effect(FRAME, **ARGUMENTS, subgroups=[condition])


def passages(study, out, tasks=plan):
    with open_workspace(out, progress=False) as workspace:
        settings = load_study(study)
        ((measured,),) = pipeline.prepare(settings, tasks(settings), workspace, "text").measured.values()
    return measured.rows.sort("patient", "stream")


def test_no_outcome_changes_a_patients_passage(shared_ray, tmp_path):
    # Among all patients this sentence is stock wording. Among the first half it would look like a copy.
    patients, notes = text_tables()
    place, stock = pl.int_range(pl.len()) % 600, " No sign of diabetes is seen."
    has_stock = (place < 100) | ((place >= 300) & (pl.col("kind") == "Nursing"))
    notes = notes.with_columns(
        text=pl.format(
            "Bed {}.{}", pl.int_range(pl.len()), pl.when(has_stock).then(pl.lit(stock)).otherwise(pl.lit(""))
        )
    )
    notes = notes.with_columns(day=pl.when(kind="Nursing").then(pl.lit("2020-06-02")).otherwise("day"))
    patients = patients.with_columns(partial=pl.when(place < 300).then("y"))
    whole, half = (
        passages(write_text_study(tmp_path, (patients, notes), outcome={"column": name}), tmp_path / "out")
        for name in ("y", "partial")
    )
    assert_frame_equal(half, whole)
    assert whole.filter(patient="p0")["passages"].list.join("").str.contains("No sign").all()


def test_a_discovered_condition_is_found_under_any_spelling_by_every_command(shared_ray, tmp_path):
    patients, notes = text_tables()
    text = "Word after word. " * 30 + pl.col("text").str.replace("diabetes", "anaemia")
    tables = patients.with_columns(days=pl.col("y").exp(), died=1), notes.with_columns(text=text)
    found = []
    for condition in ("text:anemia", "text:Anaemia"):
        sections = {
            "outcome": {"time": "days", "event": "died"},
            "proximal": {"condition": condition},
            "confounders": {},
        }
        study = write_text_study(tmp_path, tables, **sections)
        # As `textpci streams` plans it: with no outcome, and no other analysis.
        found.append(passages(study, tmp_path / "out", lambda own: [Task(own.proximal, own.treatment, None)]))
        discovered = find_confounders(
            survival_frame(400).rename({"x0": "text:anemia"}),
            treatment="a",
            time="days",
            event="died",
            candidates=["text:anemia"],
            force=["text:anemia"],
            repeats=1,
            propensity="logistic",
        )
        (remark,) = load_study(study).proximal.remarks(load_study(study), discovered)
        assert remark.verdict == "pass"
    assert_frame_equal(*found)
    assert found[0]["passages"].list.join("").str.contains("anaemia").all()


def test_a_sweep_keeps_the_caveat_on_discharge_codes(shared_ray, tmp_path):
    write_corpus(Location.of(tmp_path), 600, seed=0, patients=300)
    stays = pl.read_csv(tmp_path / "ADMISSIONS.csv.gz").select("SUBJECT_ID", "HADM_ID")
    rng = np.random.default_rng(0)
    coded = [stays.filter(rng.random(len(stays)) < 0.5).with_columns(ICD9_CODE=code) for code in (1, 2)]
    (tmp_path / "DIAGNOSES_ICD.csv.gz").unlink()
    pl.concat(coded).write_csv(tmp_path / "DIAGNOSES_ICD.csv")
    codes = {"diagnoses": {"w": {"icd9": ["1"]}, "z": {"icd9": ["2"]}}, "diagnoses_as_baseline": True}
    source = {"kind": "mimic3", "path": ".", "drugs": ["alteplase"], "baseline_days": 3, **codes}
    settings = {"source": source, "outcome": {"column": "stay_days"}, "proximal": PROXIMAL | {"z": [{"column": "z"}]}}
    table = sweep(write_study(tmp_path, settings | {"sweep": {"seed": [0, 1]}}), tmp_path / "out", progress=False)
    assert table["caveats"].str.contains("assigned at discharge").all(ignore_nulls=False)
    assert all(
        "assigned at discharge" in (tmp_path / "out" / name).read_text() for name in ("report.html", "sweep.tex")
    )
