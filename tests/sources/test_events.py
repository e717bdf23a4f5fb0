"""Studies of events: against published figures, independent SQL, and one database in three layouts."""

import shutil
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks import time_zero
from tests.sources.test_databases import load
from tests.support import changed, diagnostic, primary, results_of, write_study
from textpci_dist import InputError, check, ingest, pipeline, run
from textpci_dist.sources.databases.charlson import charlson_index
from textpci_dist.study.draft import Draft
from textpci_dist.study.loading import load_study
from textpci_dist.study.plan import plan

LABS = {"lactate": 50813, "creatinine": 50912}
TWO_DRUGS = {
    "events": {
        "ppi": {"drugs": ["pantoprazole"]},
        "h2": {"drugs": ["famotidine"]},
        **{name: {"items": [item]} for name, item in LABS.items()},
    },
    "treatment": {"treated": "ppi", "control": "h2"},
    "patients": {"measures": {name: {"event": name, "take": "last", "hours_before": 24} for name in LABS}},
    "outcome": {"event": "died", "horizon": 28},
    "confounders": {},
}
TWO_DRUGS_SQL = """
    with dose as (
        select subject_id, starttime, iif(drug like '%pantoprazole%', 'ppi', 'h2') arm from prescriptions
        where (drug like '%pantoprazole%' or drug like '%famotidine%') and drug_type != 'BASE'
            and coalesce(stoptime >= starttime, 1)
    ),
    first as (
        select subject_id, starttime zero, min(arm) arm from dose d
        where starttime = (select min(starttime) from dose where subject_id = d.subject_id)
        group by 1 having count(distinct arm) = 1
    ),
    lab as (select *, {known} known from labevents where itemid in ('50813', '50912'))
    select subject_id, arm, {labs},
        coalesce(julianday(coalesce((select min(deathtime) from admissions where subject_id = f.subject_id),
            dod || ' 12:00:00')) - julianday(zero) <= 28, 0)
    from first f join patients using (subject_id) order by 1
"""
LAST_LAB = """(
    select cast(valuenum as real) from lab where subject_id = f.subject_id and itemid = '{}' and valuenum is not null
        and known < zero and known >= datetime(zero, '-1 day') order by known desc, charttime desc, 1 desc limit 1
)"""


def cohort_of(folder, settings):
    draft = Draft(study := load_study(write_study(folder, settings)))
    table, _ = ingest.read_patients(study, draft.faults)
    return pipeline.enrol(draft, plan(study), table, None).cohorts[0][1]


def two_drugs(folder, kind, path, **sections):
    cohort = cohort_of(folder, changed(TWO_DRUGS, source={"kind": kind, "path": str(path)}, **sections))
    labs = cohort.table.frame.select(pl.col("^(lactate|creatinine)$").round(4))
    return cohort.patients.select("patient", "arm", *labs, "event").sort("patient")


def by_sql(reference_data, known):
    sql = TWO_DRUGS_SQL.format(known=known, labs=", ".join(map(LAST_LAB.format, LABS.values())))
    return load(reference_data / "mimic4_demo").execute(sql).fetchall()


def test_two_drugs_in_mimic_iv_equal_independent_sql(reference_data, tmp_path):
    cohort = two_drugs(tmp_path, "mimic4", reference_data / "mimic4_demo")
    assert cohort.rows() == by_sql(reference_data, "max(charttime, coalesce(storetime, charttime))")
    assert min(cohort["lactate"].count(), cohort["event"].sum(), *cohort["arm"].unique_counts()) > 3


def test_meds_gives_the_same_once_results_are_dated_by_their_sample(reference_data, tmp_path):
    cohort = two_drugs(tmp_path, "meds", reference_data / "mimic4_demo_meds")
    # MEDS does not link a start to its stop, so one patient's cancelled order counts as the first dose.
    differing = set(cohort.rows()) ^ set(by_sql(reference_data, "charttime"))
    assert sorted(row[:2] for row in differing) == [("10015860", "ppi")] * 2


def test_omop_gives_the_same_arms(reference_data, tmp_path):
    # This copy has no vocabulary, so the products are found by their codes in MIMIC-IV.
    orders = pl.read_csv(reference_data / "mimic4_demo/prescriptions.csv.gz", infer_schema=False)
    exposures = pl.read_parquet((data := reference_data / "mimic4_demo_omop") / "drug_exposure.parquet")
    events = dict.fromkeys(LABS)
    for arm, name in (("ppi", "pantoprazole"), ("h2", "famotidine")):
        codes = orders.filter(pl.col("drug").str.contains(f"(?i){name}"))["ndc"].implode()
        concepts = exposures.filter(pl.col("drug_source_value").is_in(codes))["drug_concept_id"].unique()
        events[arm] = {"concepts": [concept for concept in concepts if concept]}
    cohort = two_drugs(tmp_path, "omop", data, events=events, patients={"measures": None})
    ids = pl.read_parquet(data / "person.parquet").cast(pl.String)
    arms = dict(
        zip(cohort["patient"].replace(ids["person_id"], ids["person_source_value"]), cohort["arm"], strict=True)
    )
    assert arms == {patient: arm for patient, arm, *_ in by_sql(reference_data, "charttime")}


def test_the_book_of_ohdsis_study(shared_ray, reference_data, tmp_path):
    concepts = {"celecoxib": 1118084, "diclofenac": 1124300, "bleed": 192671}
    settings = {
        "source": {"kind": "omop", "path": str(reference_data / "eunomia_gibleed")},
        "events": {name: {"concepts": [concept]} for name, concept in concepts.items()},
        "patients": {"covariates": ["age", "sex"]},
        "treatment": {"treated": "celecoxib", "control": "diclofenac", "washout_days": 0},
        "outcome": {"event": "bleed"},
        "confounders": {"propensity": "logistic", "repeats": 3},
    }
    expected = pl.read_parquet(reference_data / "eunomia_gibleed/expected_cohort.parquet")
    cohort = cohort_of(tmp_path, settings).patients.select(pl.col("patient").cast(int), "treated", "event", "time")
    assert sorted(cohort.rows()) == sorted(expected.select("person_id", "celecoxib", "event", "days").rows())
    assert (cohort["treated"].sum(), len(cohort), cohort["event"].sum()) == (1800, 2630, 479)

    results = run(tmp_path / "study.toml", tmp_path / "out", progress=False)
    assert results.estimates.filter(adjustment="none")["estimate"].item() == pytest.approx(1.346, abs=1e-3)
    assert primary(results)["ci_low"] < 1.132 < primary(results)["ci_high"]
    assert results.terms.filter("in_union")["term"].str.starts_with("code:").any()
    stored = {file: file.stat().st_mtime_ns for file in (tmp_path / "out/private/events").iterdir()}
    results_of(tmp_path / "study.toml", tmp_path / "out")
    assert stored == {file: file.stat().st_mtime_ns for file in (tmp_path / "out/private/events").iterdir()}


def test_flushes_do_not_count_and_check_says_what_matched(reference_data, tmp_path):
    heparin = {"drugs": ["heparin"], "routes": ["IV", "IV DRIP"]}
    settings = changed(
        TWO_DRUGS,
        source={"kind": "mimic4", "path": str(reference_data / "mimic4_demo"), "start": "icu"},
        events={"ppi": heparin, "h2": None},
        treatment={"control": None},
    )
    checked = check(write_study(tmp_path, settings))
    matched = checked.events.filter(event="ppi")
    assert set(matched["route"]) == {"IV"}
    assert not matched.filter(pl.col("label").str.contains("Flush"))["counts"].any()
    assert checked.arms.select(pl.col("control") == 2 * pl.col("treated")).item()


@pytest.mark.parametrize("seed", range(2))
def test_no_record_after_time_zero_changes_a_covariate_or_a_candidate(reference_data, tmp_path, seed):
    takes = ["last", "first", "least", "greatest", "count", "presence"]
    measures = {take: {"event": "creatinine", "take": take, "days_before": 400} for take in takes}
    settings = changed(TWO_DRUGS, source={"kind": "mimic4", "path": "data"}, patients={"include": ["charlson >= 0"]})
    settings["patients"]["measures"] = measures
    data = shutil.copytree(reference_data / "mimic4_demo", tmp_path / "data", copy_function=shutil.copyfile)
    data.chmod(0o700)
    before, rng = cohort_of(tmp_path, settings).table.frame, np.random.default_rng(seed)

    zero = pl.col("subject_id").replace_strict(
        before["patient_id"], before["time_zero"].dt.to_string("%F %T"), default="9"
    )
    ends = pl.read_csv(data / "admissions.csv.gz", infer_schema=False)
    discharged = pl.col("hadm_id").replace_strict(ends["hadm_id"], ends["dischtime"])
    later = {
        "labevents": (pl.max_horizontal("charttime", "storetime") >= zero, "valuenum"),
        "prescriptions": (pl.col("starttime") > zero, "drug"),
        "diagnoses_icd": (discharged >= zero, "icd_code"),
        "procedures_icd": (pl.col("chartdate") >= zero.str.head(10), "icd_code"),
    }
    for name, (is_later, column) in later.items():
        rows = pl.read_csv(file := data / f"{name}.csv.gz", infer_schema=False)
        rows = rows.with_columns(pl.when(is_later).then(pl.col(column).shuffle(seed)).otherwise(column))
        rows.filter(~is_later.fill_null(False) | pl.Series(rng.random(len(rows)) < 0.7)).write_parquet(
            data / f"{name}.parquet"
        )
        file.unlink()
    baseline = ["patient_id", "time_zero", "arm", "age", "charlson", *takes, "^code:.*$"]
    assert_frame_equal(cohort_of(tmp_path, settings).table.frame.select(baseline), before.select(baseline))
    assert min(before["charlson"].sum(), before.select("^code:diagnosis.*$").width) > 0


def test_risk_sets_share_a_moment_and_may_hold_those_treated_later(shared_ray, tmp_path):
    time_zero.write_mimic(tmp_path, 0, 20_000)
    settings = time_zero.study("risk sets", 0)
    cohort = cohort_of(tmp_path, settings).table.frame
    sets = cohort.group_by("hours_since_start").agg(pl.sum("treated"), pl.len())
    assert (sets["len"] == 3 * sets["treated"]).mean() > 0.999
    doses = pl.read_parquet(tmp_path / "prescriptions.parquet").filter(drug="Heparin")
    controls = cohort.filter(~pl.col("treated")).join(
        doses, left_on=pl.col("patient_id").cast(int), right_on="subject_id"
    )
    assert len(controls) > 1000
    assert (controls["starttime"].dt.cast_time_unit("us") > controls["time_zero"]).all()

    doses = pl.read_parquet(file := tmp_path / "patients.parquet")
    doses.reverse().write_parquet(file)
    assert_frame_equal(cohort_of(tmp_path, settings).table.frame, cohort)
    right, biased = (
        results_of(write_study(tmp_path, time_zero.study(design, 0)), tmp_path / "out") for design in time_zero.DESIGNS
    )
    assert primary(right)["ci_low"] < 0 < primary(right)["ci_high"]
    assert (primary(biased)["ci_low"] > 0, diagnostic(biased, "grace_period")["verdict"]) == (True, "fail")


def test_a_stay_that_death_cuts_short_is_no_answer_but_days_at_home_are(shared_ray, tmp_path):
    time_zero.write_mimic(tmp_path, 0, 3000)
    settings = changed(time_zero.study("risk sets", 0), outcome={"event": None, "horizon": None, "column": "stay_days"})
    results = results_of(write_study(tmp_path, settings), tmp_path / "out")
    assert (diagnostic(results, "stay_cut_short")["verdict"], primary(results)["verdict"]) == ("fail", "fail")

    cohort = cohort_of(tmp_path, changed(settings, outcome={"column": "days_alive_out_of_hospital", "horizon": 28}))
    days = cohort.table.frame.select(pl.col("survival_days").clip(None, 28) - pl.col("stay_days")).to_series().clip(0)
    assert cohort.patients["outcome"].to_numpy() == pytest.approx(days.to_numpy(), abs=1e-4)

    until_discharge = cohort_of(
        tmp_path, changed(settings, outcome={"column": None, "event": "died", "competing": "discharge"})
    )
    assert until_discharge.patients["event"].equals(cohort.table.frame["died_in_hospital"])
    assert until_discharge.patients["competing"].equals(~until_discharge.patients["event"])


def test_a_washout_needs_observed_days_with_no_dose(reference_data, tmp_path):
    source = {"kind": "mimic4", "path": str(reference_data / "mimic4_demo")}
    cohort = cohort_of(tmp_path, changed(TWO_DRUGS, source=source, treatment={"washout_days": 30})).table.frame
    orders = pl.read_csv(
        reference_data / "mimic4_demo/prescriptions.csv.gz", try_parse_dates=True, infer_schema_length=None
    )
    doses = orders.filter(
        pl.col("drug").is_in(["Pantoprazole", "Famotidine"]),
        ~(pl.col("stoptime") < pl.col("starttime")).fill_null(False),
    )
    pairs = cohort.join(doses, left_on=pl.col("patient_id").cast(int), right_on="subject_id")
    gaps = pairs.select(pl.col("time_zero") - pl.col("starttime")).to_series()
    assert ((gaps > timedelta(30)).any(), gaps.is_between(timedelta(0), timedelta(30), "right").any()) == (True, False)


def test_a_table_of_the_users_own_is_joined(reference_data, tmp_path):
    source = {"kind": "mimic4", "path": str(reference_data / "mimic4_demo")}
    ids = cohort_of(tmp_path, changed(TWO_DRUGS, source=source)).patients["patient"]
    pl.DataFrame({"Patient_ID": ids[1:], "sofa": range(1, len(ids))}).reverse().write_csv(tmp_path / "sofa.csv")
    settings = changed(TWO_DRUGS, source=source, patients={"join": ["sofa.csv"], "covariates": ["sofa"]})
    assert cohort_of(tmp_path, settings).values("covariates")["sofa"].to_list() == list(range(1, len(ids)))
    pl.DataFrame({"patient_id": ids[[1, 1]], "sofa": [1, 2]}).write_csv(tmp_path / "sofa.csv")
    with pytest.raises(InputError, match="repeated patient id"):
        cohort_of(tmp_path, settings)


def test_the_charlson_index():
    codes = {
        "a": ["ICD9 4280", "ICD10 I509", "ICD9 25000", "ICD10 E1122"],
        "b": ["ICD C34.1", "ICD 1970"],
        "c": ["ICD9 V1011"],
    }
    rows = pl.DataFrame({"patient": list(codes), "label": list(codes.values())}).explode("label")
    assert dict(charlson_index(rows).rows()) == {"a": 3, "b": 6, "c": 0}
