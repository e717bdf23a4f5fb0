import numpy as np
import polars as pl

from tests.support import table
from textpci_dist.cohort import patients
from textpci_dist.cohort.baseline import baseline_tables
from textpci_dist.cohort.variables import add_covariates
from textpci_dist.errors import Faults
from textpci_dist.study.tables import Patients


def cohort_of(columns, **settings):
    cohort = patients.enrol(table(id=range(len(pl.DataFrame(columns))), **columns), "id", Faults())
    return add_covariates(cohort, Patients(path="x", **{"covariates": list(columns)} | settings), 0, Faults())


def test_median_imputation_bands_and_markers():
    columns = {"grade": ["1", "[Unknown]", "2", "9"], "race": ["a", "", "b", "a"], "age": ["49.9", "50", "85", ""]}
    cohort = cohort_of(columns, impute={"Grade": "median", "race": "median"}, bands={"age": [50, 85]})
    assert cohort.values("covariates").to_dict(as_series=False) == {
        "grade (unknown)": [0, 1, 0, 0],
        "grade": [1, 2, 2, 9],
        "race": ["a", "(unknown)", "b", "a"],
        "age": ["under 50", "50 to under 85", "85 and over", None],
    }


def test_a_forest_imputes_from_other_columns_whatever_the_row_order():
    rng = np.random.default_rng(0)
    pathology = rng.integers(1, 4, 300)
    frame = pl.DataFrame(
        {"truth": np.array(["", "i", "ii", "iii"])[pathology], "pathology": pathology, "noise": rng.random(300)}
    )
    known = pl.int_range(300) % 5 > 0
    frame = frame.with_columns(stage=pl.when(known).then("truth"), size=pl.when(known).then(pl.col("noise") * 2))
    rules = {"covariates": ["stage", "size"], "impute": {"stage": ["pathology", "noise"], "size": ["noise", "truth"]}}
    imputed = cohort_of(frame.to_dict(), **rules).values("covariates")
    assert imputed["stage"].to_list() == frame["truth"].to_list()
    assert (imputed["size"] - frame["noise"] * 2).abs().max() < 0.1
    assert cohort_of(frame.reverse().to_dict(), **rules).values("covariates").reverse().equals(imputed)


def test_the_cohort_table_withholds_small_counts_and_what_would_reveal_them():
    site = ["a"] * 20 + ["b"] * 8 + ["c"] * 2 + ["a"] * 10 + ["b"] * 10 + ["c"] * 10
    place = pl.int_range(60, eager=True)
    cohort = cohort_of({"site": site}).with_values(
        {"treated": place < 30, "time": place * 1.0, "event": place % 30 < 27}
    )
    assert baseline_tables(cohort)["baseline"].rows() == [
        ("Patients", "30", "30"),
        ("site: a, n (%)", "20 (66.7%)", "10 (33.3%)"),
        ("site: b, n (%)", "withheld", "10 (33.3%)"),
        ("site: c, n (%)", "<5", "10 (33.3%)"),
        ("Follow-up, mean (SD)", "14.50 (8.80)", "44.50 (8.80)"),
        ("Event, n (%)", "withheld", "withheld"),
    ]
