import polars as pl

from tests.support import table
from textpci_dist.cohort.baseline import baseline_tables
from textpci_dist.cohort.cohort import Cohort


def described(treated, values):
    patients = pl.DataFrame({"treated": treated})
    cohort = Cohort(table(), patients, variables={"covariates": pl.DataFrame({"x": values})})
    return baseline_tables(cohort)["baseline"].rows()


def test_a_tiny_arm_cannot_be_had_by_subtraction():
    assert described([True] * 3 + [False] * 97, [float(n) for n in range(100)]) == [("Patients", "<5", "withheld")]


def test_nor_can_a_small_count_from_a_mean_or_a_remainder():
    arms = [True] * 50 + [False] * 50
    assert described(arms, [2.0] + [1.0] * 99)[1] == ("x: 1, n (%)", "withheld", "50 (100.0%)")
    assert described(arms, [2.0, 3.5] + [1.0] * 98)[1] == ("x, mean (SD)", "withheld", "1 (0)")
    cells = [row[1] for row in described(arms, ["a", "b"] + ["c"] * 48 + ["a", "b"] * 25)[1:]]
    assert cells == ["<5", "<5", "withheld"]
