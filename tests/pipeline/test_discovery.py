"""Confounder discovery from raw notes, on real Ray."""

import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support import changed, clinical_pipeline, results_of, write_study
from textpci_dist import run
from textpci_dist.simulate.hospital import simulate_hospital

HOSPITAL = simulate_hospital(2000, seed=1)
STUDY = {
    "patients": {"path": "patients.csv", "index_time": "treatment_start", "covariates": ["age", "sex"]},
    "treatment": {"column": "arm", "treated": "thrombolysis", "control": "usual care"},
    "outcome": {"time": "followed_days", "event": "died"},
    "notes": {"path": "notes.csv", "category": "category", "time": "note_date"},
    "confounders": {"propensity": "logistic", "repeats": 3},
}


def write_hospital(folder, patients=HOSPITAL.patients, notes=HOSPITAL.notes, **sections):
    patients.write_csv(folder / "patients.csv")
    notes.write_csv(folder / "notes.csv")
    return write_study(folder, changed(STUDY, **sections))


def intersection(results):
    return set(results.terms.filter("in_intersection")["term"])


@pytest.fixture(scope="module")
def finished(shared_ray, tmp_path_factory):
    folder = tmp_path_factory.mktemp("discovery")
    return folder, run(write_hospital(folder), folder / "out", progress=False)


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished[0] / "out", tmp_path / "out")


def test_planted_confounders_are_found_with_private_examples(finished):
    folder, results = finished
    assert {"text:dementia", "text:anemia", "text:frailty"} <= intersection(results)
    assert not {"text:mother", "text:signed", "text:pain"} & set(results.terms["term"])
    assert pl.read_csv(folder / "out/terms.csv").columns[:4] == [
        "term",
        "treatment_frequency",
        "outcome_frequency",
        "in_intersection",
    ]
    examples = pl.read_csv(folder / "out/private/term_examples.csv").filter(term="text:anemia")
    assert examples["sentence"].str.contains("(?i)ana?emia").to_list() == [True] * 3
    assert examples["patient"][0] not in (folder / "out/report.html").read_text()


def test_late_notes_row_order_and_shard_size_change_no_estimate(finished, tmp_path):
    late = HOSPITAL.patients.filter(died=1).select(
        "patient_id", category=pl.lit("History"), note_date="treatment_start", text=pl.lit("Hospice. Has dementia.")
    )
    tables = (
        frame.sample(fraction=1, shuffle=True, seed=2)
        for frame in (HOSPITAL.patients, pl.concat([HOSPITAL.notes, late]))
    )
    results = results_of(write_hospital(tmp_path, *tables), tmp_path / "out", shard_megabytes=0.5)
    for name in ("estimates", "diagnostics", "terms"):
        assert_frame_equal(results.tables[name], finished[1].tables[name], check_exact=True)


def test_several_pairs_with_forced_and_banned_terms(out, tmp_path):
    arm = (
        pl.when((pl.col("arm") == "usual care") & (pl.int_range(pl.len()) % 2 == 0))
        .then(pl.lit("aspirin"))
        .otherwise("arm")
    )
    trial = {"name": "A trial", "hazard_ratio": 0.8, "ci_low": 0.7, "ci_high": 0.9}
    pairs = [
        {"treated": "thrombolysis", "control": "aspirin", "benchmark": trial},
        {"treated": "aspirin", "control": "usual care"},
    ]
    patients = HOSPITAL.patients.with_columns(arm=arm)
    study = write_hospital(
        tmp_path,
        patients,
        treatment={"treated": None, "control": None, "pairs": pairs},
        confounders={"force": ["Migraines"], "ban": ["text:anaemia", "dementya"]},
    )
    results = run(study, out, progress=False)
    assert "text:anemia" not in results.terms["term"]
    assert "number 2 ([withheld])" in results.diagnostics.filter(name="unused_bans")["message"][0]
    with_notes = patients.join(HOSPITAL.notes, on="patient_id", how="semi")
    for part, pair in zip(results.parts(), pairs, strict=True):
        assert "text:migraine" in intersection(part)
        size = with_notes["arm"].is_in([pair["treated"], pair["control"]]).sum()
        assert part.estimates.filter("primary").select("comparison", "n").row(0) == (
            f"{pair['treated']} vs {pair['control']}",
            size,
        )


def test_the_scispacy_extractor_keeps_only_entities(out, tmp_path):
    study = write_hospital(tmp_path, confounders={"extractor": "scispacy", "model": str(clinical_pipeline(tmp_path))})
    results = results_of(study, out)
    assert set(results.terms.filter(~pl.col("structured"))["term"]) == {
        "text:dementia",
        "text:anemia",
        "text:eczema",
        "text:asthma",
    }


@pytest.mark.parametrize("seed", range(5))
def test_glioma_grade_is_found_in_real_reports(shared_ray, reference_data, tmp_path_factory, seed):
    folder = tmp_path_factory.getbasetemp() / "glioma"
    folder.mkdir(exist_ok=True)
    study = {
        "seed": seed,
        "patients": {
            "path": str(reference_data / "tcga/patients.parquet"),
            "include": ["cancer_type = 'LGG'"],
            "covariates": ["age", "sex"],
        },
        "treatment": {"column": "radiation_therapy", "treated": "YES", "control": "NO"},
        "outcome": {"time": "os_days", "event": "os_event"},
        "notes": {"path": str(reference_data / "tcga/notes.parquet"), "all_pre_treatment": True},
        "confounders": {"propensity": "logistic"},
    }
    results = results_of(write_study(folder, study), folder / "out")
    cox = {row["adjustment"]: row for row in results.estimates.filter(method="cox").rows(named=True)}
    assert (cox["structured"]["n"], round(cox["structured"]["estimate"], 2)) == (458, 1.74)
    assert "text:anaplastic" in intersection(results)
    assert cox["struct+intersect"]["estimate"] < 1.45
