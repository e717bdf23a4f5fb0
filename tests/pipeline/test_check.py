import copy
import random
import re
import subprocess
import sys

import polars as pl
import pytest

from tests.support import SMALL_T5, TEXT_STUDY, text_tables, write_study, write_text_study
from textpci_dist import InputError
from textpci_dist.api.check import check
from textpci_dist.cli import main


def test_check_shows_the_cohort_and_the_cost(tmp_path):
    patients, notes = text_tables()
    checked = check(write_text_study(tmp_path, (patients, notes[:-100])))
    assert checked.attrition.select("patients", "notes").row(-1) == (600, 1100)
    assert checked.streams.select("stream", "patients", "prompts").rows() == [
        ("w1 (Clinic)", 600, 2),
        ("z1 (Nursing)", 500, 2),
    ]


def test_check_loads_nothing_heavy_and_writes_nothing(tmp_path):
    study = write_text_study(tmp_path)
    program = f"import sys; from textpci_dist.cli import main; main(['check', '{study}']); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", program], text=True, cwd=tmp_path)
    assert "No fault found" in printed
    heavy = {"ray", "torch", "sklearn", "scipy", "matplotlib", "spacy", "pandas"}
    assert not heavy & set(printed.split())
    assert len(list(tmp_path.iterdir())) == 3


def test_a_fault_exits_2(tmp_path, capsys):
    assert main(["check", str(write_text_study(tmp_path, patients={"covariates": ["agee"]}))]) == 2
    assert "Did you mean 'age'" in capsys.readouterr().err


def faults_of(study):
    with pytest.raises(InputError) as error:
        check(study)
    return error.value.faults


def test_every_fault_is_reported_at_once(tmp_path):
    patients, notes = text_tables()
    patients = patients.with_columns(a=pl.col("a").replace_strict({0: "surgery", 1: "radiation"}), y=pl.lit("long"))
    study = write_text_study(
        tmp_path,
        (patients, notes.with_columns(day=pl.lit("01/06/2020"))),
        sead=1,
        patients={"covariates": ["agee", "z2"], "include": ["z2 >>> 1", "weight > 1"]},
        treatment={"treated": "radation", "control": "surgry"},
        notes={"author": "writer", "gap_days": -1},
        proximal={
            "estimator": "two-stage",
            "w": [{"categories": ["Clinc"], "model": "./absent"}],
            "z": [{"categories": ["Nursing"], "model": SMALL_T5}] * 2,
        },
    )
    expected = [
        "unknown key `sead`. Did you mean 'seed'",
        "`notes.gap_days`",
        "Did you mean 'two_stage'",
        "could feed both z1",
        "`patients.include[1]` is not a SQL",
        "no column 'weight'",
        "Did you mean 'age'",
        "no column 'writer'",
        "there is no such folder",
        "Did you mean 'radiation'",
        "Did you mean 'surgery'",
        "column 'y', row 2 and 599 more: not a number",
        "Did you mean 'Clinic'",
        "day-first or month-first",
    ]
    faults = faults_of(study)
    assert [sum(part in fault for fault in faults) for part in expected] == [1] * len(expected)
    assert len(faults) == len(expected)


@pytest.mark.parametrize(
    "changes",
    [
        {"patients": {"path": "patient.csv"}},
        {"patients": {"id": "idd"}},
        {"patients": {"id": "<choose>"}},
        {"patients": {"id": 5}},
        {"treatment": None},
        {"notes": {"patient": "<choose>"}},
        {"patients": {"covariates": "age"}},
        {"patients": {"index_time": 5}},
        {"treatment": {"treated": "<choose>"}},
        {"treatment": {"column": 5}},
        {"outcome": {"column": "<choose>"}},
        {"notes": {"category": "knd"}},
        {"notes": {"patient": "idd"}},
        {"notes": {"text": "txt"}},
        {"notes": {"time": "<choose>"}},
        {"proximal": {"w": [{"categories": ["<choose>"], "model": SMALL_T5}]}},
        {"proximal": {"w": [{"categores": ["Clinic"], "model": SMALL_T5}]}},
    ],
    ids=str,
)
def test_one_mistake_is_one_fault(tmp_path, changes):
    assert len(faults_of(write_text_study(tmp_path, **changes))) == 1


def test_an_open_choice_hides_no_other_fault(tmp_path):
    changes = {"treatment": {"column": "<choose>"}, "patients": {"covariates": ["agee"]}, "notes": {"path": "no.csv"}}
    assert len(faults_of(write_text_study(tmp_path, **changes, outcome=None))) == 4


def test_ids_and_notes_in_the_wrong_key_are_not_quoted(tmp_path):
    patients, notes = text_tables()
    changes = {"treatment": {"column": "id"}, "notes": {"category": "Text"}}
    faults = faults_of(write_text_study(tmp_path, (pl.concat([patients] * 5), notes), **changes))
    assert not re.search(r"p\d|sprained", " ".join(faults).replace(str(tmp_path), ""))


def test_no_faulty_key_is_ever_dropped_in_silence(tmp_path):
    rng, study = random.Random(0), write_text_study(tmp_path)
    for _ in range(60):
        settings = copy.deepcopy(TEXT_STUDY)
        for _ in range(rng.randint(1, 4)):
            table = settings[rng.choice(list(settings))]
            table[rng.choice([*table, "other"])] = rng.choice([-1, [[]], {"x": [1]}, "", "<choose>", [{"y": 1}]])
        assert faults_of(write_study(study.parent, settings))
