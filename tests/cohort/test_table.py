"""private/cohort.parquet, as a researcher who audits a cohort reads it."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support import changed, proxy_frame, write_study
from textpci_dist import run
from textpci_dist.api.run import run_until

pytestmark = pytest.mark.usefixtures("shared_ray")
N = 1200
SURGEONS = ["Okafor", "Lindqvist", "Tanaka"]
PROXIMAL = {
    "patients": {"path": "patients.csv", "id": "id", "covariates": ["age", "weight", "surgeon"]},
    "treatment": {"column": "drug", "treated": "new", "control": "usual"},
    "outcome": {"column": "y"},
    "proximal": {"w": [{"column": "w"}], "z": [{"column": "z"}], "bootstraps": 0},
}
EVERYTHING = changed(
    PROXIMAL,
    patients={"include": ["age > -2"]},
    treatment={"treated": None, "control": None, "pairs": [{"treated": d, "control": "usual"} for d in ("new", "old")]},
    confounders={"columns": ["time", "referrer", "z2"], "force": ["time", "referrer=lindqvist", "referrer=tanaka"]},
    subgroups=["age > 0"],
)
STEMS = [f"{name}_{n}{part}" for name in ("proximal", "confounders") for n in (1, 2) for part in ("", "_subgroup1")]


def draw_patients():
    rng = np.random.default_rng(1)
    return proxy_frame(N).with_columns(
        id=pl.format("p{}", pl.int_range(1000, 1000 + N)),
        drug=pl.when(a=0).then(pl.lit("usual")).otherwise(pl.Series(rng.choice(["new", "old", "other"], N))),
        y=pl.when(pl.Series(rng.random(N) > 0.03)).then("y"),
        w=pl.when(pl.Series(rng.random(N) > 0.1)).then("w"),
        weight=pl.when(pl.Series(rng.random(N) > 0.03)).then(pl.Series(rng.normal(80, 10, N))),
        time=rng.normal(size=N),
        surgeon=rng.choice(SURGEONS, N),
        referrer=rng.choice(SURGEONS, N, p=[0.6, 0.2, 0.2]),
    )


PATIENTS = draw_patients()


def study_in(folder, settings, patients=PATIENTS):
    patients.write_csv(folder / "patients.csv")
    return write_study(folder, settings)


def table_in(out):
    return pl.read_parquet(out / "private" / "cohort.parquet")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A run of everything: its results, its folder, and the table that `--until cohort` had left there."""
    folder = tmp_path_factory.mktemp("cohort")
    study, out = study_in(folder, EVERYTHING), folder / "out"
    run_until("cohort", study, out, progress=False)
    early = table_in(out)
    return run(study, out, progress=False), out, early


def test_each_patient_who_was_read_has_one_row_in_both_files(whole):
    _, out, _ = whole
    table = table_in(out)
    assert table["patient_id"].to_list() == PATIENTS["id"].to_list()
    assert_frame_equal(pl.read_csv(out / "private" / "cohort.csv", schema=table.schema), table)


@pytest.mark.parametrize(("place", "stem"), list(enumerate(STEMS)))
def test_left_at_counts_the_steps_of_the_attrition(whole, place, stem):
    _, out, _ = whole
    table = table_in(out)
    tasks = pl.read_csv(out / "attrition.csv").partition_by("analysis", "comparison", "subgroup")
    steps = tasks[place].select("step", left=-pl.col("patients").diff()).filter(pl.col("left") > 0)
    assert len(steps) >= 5
    assert dict(table[f"left_at ({stem})"].drop_nulls().value_counts().rows()) == dict(steps.rows())
    assert table[f"weight ({stem})"].is_not_null().equals(table[f"left_at ({stem})"].is_null())


def test_a_patient_of_another_comparison_is_no_control(whole):
    table = table_in(whole[1])
    for number, drug in enumerate(["new", "old"], 1):
        pairs = table.select("arm", f"treated (proximal_{number})").drop_nulls()
        assert set(pairs.rows()) == {(drug, True), ("usual", False)}


def test_patients_who_lack_w_leave_only_the_proximal_analysis(whole):
    lacking = table_in(whole[1]).filter(pl.col("left_at (confounders_1)").is_null(), pl.col("w1 (w)").is_null())
    assert set(lacking["left_at (proximal_1)"]) == {"Proxy w1 (w) recorded"}


def test_columns_called_weight_and_time_are_told_from_the_tables_own(whole):
    both = table_in(whole[1]).join(PATIENTS, left_on="patient_id", right_on="id").drop_nulls("weight (confounders_1)")
    assert both["column:weight"].to_numpy() == pytest.approx(both["weight"].to_numpy())
    assert both["column:time (confounders_1)"].to_numpy() == pytest.approx(both["time"].to_numpy())


@pytest.mark.parametrize("stem", [stem for stem in STEMS if stem.startswith("confounders")])
def test_the_weights_are_on_the_rows_of_their_patients(whole, stem):
    """Overlap weights balance each covariate exactly, which no other order of them would."""
    arms = table_in(whole[1]).drop_nulls(f"weight ({stem})").group_by(pl.col("arm") == "usual")
    weight = pl.col(f"weight ({stem})")
    one, other = arms.agg((pl.col("age") * weight).sum() / weight.sum())["age"]
    assert one == pytest.approx(other, abs=1e-6)


def test_withheld_categories_have_their_real_names(whole):
    results, out, _ = whole
    assert results.terms["term"].str.contains(r"referrer=\(withheld").any()
    both = table_in(out).join(PATIENTS, left_on="patient_id", right_on="id", suffix=" given")
    known = both.drop_nulls("surgeon")
    assert known["left_at (proximal_1)"].is_not_null().any()
    assert known["surgeon"].to_list() == known["surgeon given"].str.to_lowercase().to_list()
    stayed = both.drop_nulls("weight (confounders_1)")
    indicators = stayed.select(r"^referrer=.* \(confounders_1\)$")
    assert indicators.width == 2
    for column in indicators:
        name = column.name.removeprefix("referrer=").removesuffix(" (confounders_1)")
        assert (column == 1).to_list() == (stayed["referrer"].str.to_lowercase() == name).to_list()


def test_a_whole_run_only_adds_columns_to_the_table_of_until_cohort(whole):
    _, out, early = whole
    table = table_in(out)
    assert {"outcome", "age", "w1 (w)", "left_at (proximal_1)"} < set(early.columns) < set(table.columns)
    assert_frame_equal(table.select(early.columns), early)


def test_shuffled_rows_give_the_same_file(whole, tmp_path):
    study = study_in(tmp_path, EVERYTHING, PATIENTS.sample(fraction=1, shuffle=True, seed=0))
    run(study, tmp_path / "out", progress=False)
    for name in ("cohort.csv", "cohort.parquet"):
        assert (tmp_path / "out" / "private" / name).read_bytes() == (whole[1] / "private" / name).read_bytes()


def test_one_analysis_has_plain_names(tmp_path):
    run(study_in(tmp_path, changed(PROXIMAL, subgroups=["age > 0"])), tmp_path / "out", progress=False)
    assert table_in(tmp_path / "out").columns == [
        *("patient_id", "arm", "treated", "outcome", "age", "column:weight", "surgeon", "w1 (w)", "z1 (z)"),
        *("left_at", "weight", "left_at (proximal_subgroup1)", "weight (proximal_subgroup1)"),
    ]


def test_a_withheld_term_of_the_notes_has_its_real_name(tmp_path):
    patients = PATIENTS.with_columns(start=pl.lit("2020-06-15"), y=pl.col("y") + 2 * pl.col("u"))
    text = pl.when("u").then(pl.lit("Okafor phoned about the cough.")).otherwise(pl.lit("Phoned about the cough."))
    patients.select("id", day=pl.lit("2020-06-01"), text=text).write_csv(tmp_path / "notes.csv")
    notes = {"path": "notes.csv", "patient": "id", "text": "text", "time": "day"}
    in_patients = {"index_time": "start", "covariates": ["age"]}
    settings = changed(PROXIMAL, proximal=None, confounders={"force": ["okafor"]}, notes=notes, patients=in_patients)
    results = run(study_in(tmp_path, settings, patients), tmp_path / "out", progress=False)
    assert results.terms["term"].str.starts_with("text:withheld").any()
    stayed = table_in(tmp_path / "out").with_columns(patients["u"]).filter(pl.col("left_at").is_null())
    assert (stayed["text:okafor"] > 0).to_list() == stayed["u"].to_list()
