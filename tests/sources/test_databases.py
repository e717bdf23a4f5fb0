"""Cohorts derived from MIMIC and OMOP, against SQL that shares no code with the package."""

import gzip
import re
import shutil
import sqlite3
import tomllib

import numpy as np
import pandas as pd
import pytest

from tests.support import changed, write_study
from textpci_dist import InputError, ingest
from textpci_dist.cohort import outcomes
from textpci_dist.cohort.base import base_cohort
from textpci_dist.init.draft import init
from textpci_dist.store.location import InputFile
from textpci_dist.study.draft import Draft
from textpci_dist.study.loading import load_study
from textpci_dist.workspace import open_workspace

STUDY = {
    "patients": {"include": ["age >= 18"]},
    "outcome": {"time": "survival_days", "event": "died"},
    "confounders": {},
}
FIBRILLATION = {"af": {"icd9": ["427.31"], "icd10": ["I48"]}}

# Each layout defines `first` (patient, admitted, discharged, age, sex, death, started, af, observed) and
# `note` (patient, text, latest, stored, wrong), with times as Julian days.
COHORT_SQL = """
    , zeroed as (select *, julianday(date(admitted)) + :baseline zero from first)
    , clock as (select *, zero + :grace start from zeroed)
    , followed as (select *, coalesce(observed, start + :records) until from clock)
    , cohort as (
        select * from followed
        where (started is null or started >= zero) and discharged >= start
            and (death is null or death > start) and age >= 18
    )
"""
PATIENTS_SQL = """
    select patient, sex, age, coalesce(started < start, 0), af, discharged - start,
        min(coalesce(death, until), until) - start, coalesce(death <= until, 0)
    from cohort order by cast(patient as text)
"""
NOTES_SQL = """
    select text from note join cohort using (patient)
    where latest < zero and (stored is null or stored < zero) and not wrong order by text
"""
MIMIC_FIRST = """
    with ranked as (select *, row_number() over (partition by subject_id order by admittime) place from admissions),
    given as (
        select * from prescriptions
        where drug like '%furosemide%' and drug_type != 'BASE' and coalesce({stop} >= {start}, 1)
    ),
    first as (
        select p.subject_id patient, julianday(admittime) admitted, julianday(dischtime) discharged,
            {age} age, gender sex,
            coalesce(
                (select min(julianday(deathtime)) from admissions where subject_id = p.subject_id),
                julianday(date(dod)) + 0.5
            ) death, null observed,
            (select min(julianday({start})) from given r where r.hadm_id = a.hadm_id) started,
            exists (select 1 from diagnoses_icd d where d.hadm_id = a.hadm_id and ({af})) af
        from patients p join ranked a on a.subject_id = p.subject_id and place = 1
        where not exists (select 1 from given r where r.hadm_id = a.hadm_id and {start} is null)
            and a.hadm_id in (select hadm_id from prescriptions)
    ),
    note as ({note})
"""


def load(folder):
    database = sqlite3.connect(":memory:")
    for file in folder.rglob("*.csv*"):
        pd.read_csv(file, dtype=str).to_sql(file.name.split(".")[0].lower(), database, index=False)
    return database


def derived(folder, source, **sections):
    study = load_study(write_study(folder, changed(STUDY, source={"path": "data"} | source, **sections)))
    table, _ = ingest.read_patients(study, (draft := Draft(study)).faults)
    draft.faults.raise_any()
    with open_workspace(folder / "out", progress=False) as workspace:
        source = ingest.open_notes(study)
        corpus = ingest.store_notes(source, {InputFile.of(file): file.digest() for file in source.files}, workspace)
    cohort = outcomes.add_outcome(base_cohort(draft, table, corpus.index()), study.outcome, draft.faults)
    draft.faults.raise_any()
    cohort = outcomes.keep_with_outcome(cohort, study.outcome)
    texts = [text for (shard,), notes in cohort.notes.group_by("shard") for text in corpus.texts(shard, notes)["text"]]
    return cohort, sorted(texts)


def assert_equals_sql(folder, source, sql, records=None):
    source = {"baseline_days": 1, "grace_days": 2, "diagnoses": FIBRILLATION} | source
    cohort, texts = derived(folder, source)
    settings = {"baseline": source["baseline_days"], "grace": source["grace_days"], "records": records}
    database = load(folder / "data")
    expected = database.execute(sql + COHORT_SQL + PATIENTS_SQL, settings).fetchall()
    columns = "patient_id", "sex", "age", "treated", "af", "stay_days", "survival_days", "died"
    rows = cohort.table.frame.select(columns).sort("patient_id").rows()
    assert [row[:2] for row in rows] == [row[:2] for row in expected]
    numbers, expected = (np.array([row[2:] for row in table], dtype=float) for table in (rows, expected))
    assert numbers[:, 0] == pytest.approx(expected[:, 0], abs=0.01)
    assert numbers[:, 1:] == pytest.approx(expected[:, 1:], abs=1e-6)
    assert all(0 < numbers[:, flag].sum() < len(rows) for flag in (1, 2, 5))
    assert texts == [text for (text,) in database.execute(sql + COHORT_SQL + NOTES_SQL, settings)]
    assert len(texts) > 100
    return cohort


def notes_around(admissions, time_column, n=3000):
    """Notes from three days before each admission to three days after, each stored up to a day late."""
    rng = np.random.default_rng(0)
    rows = admissions.sample(n, replace=True, random_state=0).reset_index(drop=True)
    written = pd.to_datetime(rows[time_column]) + pd.to_timedelta(rng.integers(-4320, 4320, n) * 60 + 1, "s")
    stored = written + pd.to_timedelta(rng.integers(0, 1440, n), "min")
    return (
        rows,
        written,
        stored.where(rng.random(n) < 0.7),
        [f'Note {i},\n"quoted"' for i in range(n)],
        rng.random((3, n)),
    )


@pytest.fixture
def mimic3(shared_ray, reference_data, tmp_path):
    data = shutil.copytree(reference_data / "mimic3_demo", tmp_path / "data", copy_function=shutil.copyfile)
    data.chmod(0o700)
    rows, written, stored, texts, chance = notes_around(pd.read_csv(data / "ADMISSIONS.csv.gz"), "admittime")
    notes = {
        "ROW_ID": rows.index,
        "SUBJECT_ID": rows["subject_id"],
        "HADM_ID": rows["hadm_id"].astype("Int64").where(chance[0] < 0.8),
        "CHARTDATE": written.dt.date,
        "CHARTTIME": written.where(chance[1] < 0.7),
        "STORETIME": stored,
        "CATEGORY": np.where(chance[1] < 0.7, "Physician ", "ECG"),
        "CGID": 1,
        "ISERROR": np.where(chance[2] < 0.05, "1", ""),
        "TEXT": texts,
    }
    pd.DataFrame(notes).to_csv(data / "NOTEEVENTS.csv.gz", index=False)
    return tmp_path


@pytest.mark.parametrize(("baseline_days", "grace_days"), [(1, 2), (0, 3)])
def test_mimic3(mimic3, baseline_days, grace_days):
    years = "(julianday(admittime) - julianday(dob)) / 365.25"
    sql = MIMIC_FIRST.format(
        age=f"iif({years} > 299, 91, {years})",
        start="startdate",
        stop="enddate",
        af="icd9_code = '42731'",
        note="""select subject_id patient, text, coalesce(julianday(charttime), julianday(chartdate) + 0.9999) latest,
            julianday(storetime) stored, iserror is not null wrong from noteevents""",
    )
    source = {"kind": "mimic3", "drugs": ["Furosemide"], "baseline_days": baseline_days, "grace_days": grace_days}
    cohort = assert_equals_sql(mimic3, source, sql, records=90)
    assert cohort.table.frame["age"].max() == 91
    assert cohort.attrition[0].patients == 100


def test_mimic3_in_upper_case_with_a_padded_category(mimic3):
    source, categories = {"kind": "mimic3", "drugs": ["furosemide"]}, {"confounders": {"categories": ["physician"]}}
    expected = derived(mimic3, source)[0].table.frame
    for file in (mimic3 / "data").glob("*.gz"):
        header, _, rest = gzip.decompress(file.read_bytes()).partition(b"\n")
        file.write_bytes(gzip.compress(header.upper() + b"\n" + rest))
    assert derived(mimic3, source, **categories)[0].table.frame.equals(expected)


def test_undated_procedures_allow_only_notes_from_before_admission(mimic3):
    source = {"kind": "mimic3", "procedures": {"icd9": ["96.7"]}}
    with pytest.raises(InputError, match="baseline_days = 0"):
        derived(mimic3, source)
    cohort, _ = derived(mimic3, source | {"baseline_days": 0})
    ventilated = load(mimic3 / "data").execute(
        """select subject_id from admissions a join patients using (subject_id)
        where admittime = (select min(admittime) from admissions where subject_id = a.subject_id)
            and hadm_id in (select hadm_id from procedures_icd where icd9_code like '967%')
            and coalesce(julianday(deathtime), julianday(date(dod)) + 0.5) > julianday(dischtime)
            and julianday(admittime) - julianday(dob) >= 18 * 365.25"""
    )
    assert set(cohort.table.frame.filter("treated")["patient_id"]) == {patient for (patient,) in ventilated}


def test_discharge_codes_are_never_silently_baseline(mimic3):
    source = {"kind": "mimic3", "drugs": ["furosemide"], "diagnoses": FIBRILLATION}
    for patients in ({"covariates": ["af"]}, {"include": ["af = 0"]}):
        with pytest.raises(InputError, match="assigned at discharge"):
            derived(mimic3, source, patients=patients)
    cohort, _ = derived(mimic3, source | {"diagnoses_as_baseline": True}, patients={"covariates": ["af"]})
    assert cohort.values("covariates")["af"].sum() > 0


@pytest.mark.parametrize(
    ("source", "sections", "message"),
    [
        ({"drugs": ["furosemid"]}, {}, "No record"),
        ({"kind": "omop"}, {}, "No record"),
        ({"path": "absent"}, {}, "no folder"),
        ({}, {"patients": {"covariates": ["sexx"]}}, "Did you mean 'sex'"),
        ({}, {"patients": {"covariates": ["stay_days"]}}, "only after the treatment"),
        ({}, {"patients": {"include": ["survival_days > 5"]}}, "only after the treatment"),
        ({}, {"patients": {"index_time": "admittime"}}, "leave out `patients.index_time`"),
    ],
)
def test_faults(mimic3, source, sections, message):
    with pytest.raises(InputError, match=message):
        derived(mimic3, {"kind": "mimic3", "drugs": ["furosemide"]} | source, **sections)


def test_mimic4(shared_ray, reference_data, tmp_path):
    shutil.copytree(reference_data / "mimic4_demo", tmp_path / "data/hosp", copy_function=shutil.copyfile).chmod(0o700)
    rows, written, stored, texts, chance = notes_around(
        pd.read_csv(tmp_path / "data/hosp/admissions.csv.gz"), "admittime"
    )
    notes = pd.DataFrame(
        {"subject_id": rows["subject_id"], "hadm_id": None, "charttime": written, "storetime": stored, "text": texts}
    )
    (tmp_path / "data/note").mkdir()
    for name, own in (("discharge", chance[0] < 0.2), ("radiology", chance[0] >= 0.2)):
        notes[own].to_csv(tmp_path / f"data/note/{name}.csv.gz", index=False)
    sql = MIMIC_FIRST.format(
        age="anchor_age + strftime('%Y', admittime) - anchor_year",
        start="starttime",
        stop="stoptime",
        af="icd_version = '9' and icd_code = '42731' or icd_version = '10' and icd_code like 'I48%'",
        note="""select subject_id patient, text, julianday(charttime) latest, julianday(storetime) stored, 0 wrong
            from (select * from discharge union all select * from radiology)""",
    )
    source = {"kind": "mimic4", "path": "data/hosp", "notes_path": "data/note", "drugs": ["furosemide"]}
    cohort = assert_equals_sql(tmp_path, source, sql, records=365)
    assert set(cohort.notes["category"]) == {"discharge", "radiology"}


def write_omop(folder, n=400):
    rng = np.random.default_rng(0)

    def later(dates, low, high):
        return (pd.to_datetime(dates) + pd.to_timedelta(rng.integers(low, high, len(dates)), "D")).dt.date

    person = pd.DataFrame(
        {
            "person_id": range(n),
            "gender_concept_id": rng.choice([8507, 8532], n),
            "year_of_birth": rng.integers(1930, 2010, n),
        }
    )
    visit = pd.DataFrame({"visit_occurrence_id": range(1, 2 * n + 1), "person_id": rng.integers(n, size=2 * n)})
    visit["visit_concept_id"] = rng.choice([9201, 262, 9202], 2 * n)
    visit["visit_start_date"] = (pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.permutation(2 * n), "D")).date
    visit["visit_end_date"] = later(visit["visit_start_date"], 1, 12)
    keys, began = visit[["person_id", "visit_occurrence_id"]], visit["visit_start_date"]
    rows, written, _, texts, chance = notes_around(visit, "visit_start_date")
    tables = {
        "PERSON": person,
        "VISIT_OCCURRENCE": visit,
        "DEATH": person[["person_id"]][::3].assign(
            death_date=lambda d: later(pd.Series("2016-01-01", d.index), 0, 1500)
        ),
        "OBSERVATION_PERIOD": person[["person_id"]].assign(
            observation_period_start_date="2014-01-01",
            observation_period_end_date=later(pd.Series(["2018-01-01"] * n), 0, 700),
        ),
        "DRUG_EXPOSURE": keys.assign(
            visit_occurrence_id=keys["visit_occurrence_id"].where(rng.random(2 * n) < 0.7, 0),
            drug_exposure_start_date=later(began, 0, 5),
            drug_concept_id=rng.choice([11, 12, 13], 2 * n),
            drug_source_value="x",
        ),
        "PROCEDURE_OCCURRENCE": keys.assign(
            procedure_date=later(began, 0, 5),
            procedure_concept_id=0,
            procedure_source_value=rng.choice(["96.71", "00.1"], 2 * n, p=[0.2, 0.8]),
        ),
        "CONDITION_OCCURRENCE": keys.assign(condition_source_value=rng.choice(["I48.0", "427.31", "I10"], 2 * n)),
        "NOTE": rows[["person_id"]].assign(
            note_date=written.dt.date,
            note_datetime=written.where(chance[0] < 0.6, written.dt.normalize()).where(chance[0] < 0.8),
            note_class_concept_id=np.where(chance[1] < 0.5, 0, 44814641),
            note_source_value="Nursing",
            note_text=texts,
        ),
    }
    folder.mkdir()
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)


def test_omop(shared_ray, tmp_path):
    write_omop(tmp_path / "data")
    init([str(tmp_path / "data")], str(tmp_path / "draft.toml"))
    assert 'kind = "omop"' in (tmp_path / "draft.toml").read_text()
    sql = """
        with stay as (
            select *, row_number() over (partition by person_id order by visit_start_date) place
            from visit_occurrence where visit_concept_id != '9202'
        ),
        given as (
            select person_id, visit_occurrence_id, drug_exposure_start_date day from drug_exposure
            where drug_concept_id = '11'
            union all select person_id, visit_occurrence_id, procedure_date from procedure_occurrence
            where procedure_source_value = '96.71'
        ),
        first as (
            select person_id patient, julianday(visit_start_date) admitted, julianday(visit_end_date) discharged,
                (julianday(visit_start_date) - julianday(year_of_birth || '-07-01')) / 365.25 age,
                iif(gender_concept_id = '8507', 'M', 'F') sex, julianday(death_date) + 0.5 death,
                julianday(observation_period_end_date) + 1 observed, condition_source_value != 'I10' af,
                (select min(julianday(day)) from given g where g.visit_occurrence_id = stay.visit_occurrence_id
                    or g.person_id = stay.person_id and day between visit_start_date and visit_end_date) started
            from stay join person using (person_id) join observation_period using (person_id)
                join condition_occurrence using (person_id, visit_occurrence_id) left join death using (person_id)
            where place = 1 and (started is not null or exists (
                select 1 from drug_exposure d where d.visit_occurrence_id = stay.visit_occurrence_id
                    or d.person_id = stay.person_id
                    and drug_exposure_start_date between visit_start_date and visit_end_date
            ))
        ),
        note as (
            select person_id patient, note_text text, julianday(note_date) + 0.9999 latest, null stored, 0 wrong
            from main.note
        )
    """
    cohort = assert_equals_sql(tmp_path, {"kind": "omop", "concepts": [11], "procedures": {"icd9": ["967"]}}, sql)
    assert set(cohort.notes["category"]) == {"Nursing", "44814641"}


def test_the_settings_that_say_how_a_file_was_saved_hold_for_a_database(shared_ray, tmp_path):
    write_omop(data := tmp_path / "data")
    source = {"kind": "omop", "concepts": [11]}
    clean, texts = derived(tmp_path, source)
    for file in data.iterdir():
        text = re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3.\2.\1", file.read_text().replace(",", "\t"))
        file.write_text(text.replace("\tx\n", '\t"x\n'), "utf-16")
    with pytest.raises(InputError, match="Set `encoding`"):
        derived(tmp_path, source)
    saved = {"encoding": "utf-16", "date_format": "%d.%m.%Y"}
    cohort, read = derived(tmp_path, source, patients=saved | {"quotes": False}, notes=saved)
    assert (cohort.patients.equals(clean.patients), len(read)) == (True, len(texts))

    write_omop(other := tmp_path / "other")
    for file in other.iterdir():
        file.write_text(file.read_text(), "utf-16")
    init([str(other)], str(tmp_path / "draft.toml"), "utf-16")
    draft = tomllib.loads((tmp_path / "draft.toml").read_text())
    assert draft["patients"]["encoding"] == draft["notes"]["encoding"] == "utf-16"
