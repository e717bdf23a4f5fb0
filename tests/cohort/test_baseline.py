import polars as pl

from tests.support import table
from textpci_dist.cohort.baseline import _outcomes, baseline_tables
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


def test_outcomes_give_no_small_count_by_subtraction():
    def treated_column(events, competing):
        place = pl.int_range(200)
        patients = pl.select(
            treated=place < 100, time=place + 1.0, event=place % 100 < events, competing=place % 100 >= 100 - competing
        )
        return dict(_outcomes(patients).select("characteristic", "treated").rows())

    assert list(treated_column(20, 30).values()) == ["100", "20 (20.0%)", "30", "50", "5,050", "3.96", "50.5 (29.0)"]
    assert list(treated_column(20, 2).values())[1:4] == ["20 (20.0%)", "<5", "withheld"]
    assert list(treated_column(3, 30).values())[1:6] == ["<5", "withheld", "withheld", "5,050", "withheld"]
