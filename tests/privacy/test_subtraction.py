"""No two tables of a study may differ by a handful of patients."""

import polars as pl
import pytest

from tests.support import proxy_frame
from textpci_dist import InputError, proximal_effect

# One patient is 64, and ten are 80, of whom one is treated.
AGES = [64, *[80] * 10, *(40 + place % 24 + 25 * (place % 2) * (place % 24 < 15) for place in range(989))]


def analysed(*subgroups):
    row = pl.int_range(1000)
    frame = proxy_frame(1000).with_columns(
        years=pl.Series(AGES), a=pl.when(row.is_between(1, 10)).then(row == 1).otherwise("a"), site=row % 3
    )
    return proximal_effect(frame, treatment="a", outcome="y", w="w", z="z", subgroups=list(subgroups), bootstraps=0)


@pytest.mark.parametrize(
    "subgroups",
    [
        ["years >= 64", "years >= 65"],
        ["years <> 64"],
        ["years < 64", "years > 64"],
        ["years >= 64", "years > 64 AND site = 0", "years > 64 AND site <> 0"],
    ],
)
def test_subgroups_whose_sums_leave_one_patient_are_refused(subgroups):
    with pytest.raises(InputError, match=rf"`subgroups\[{len(subgroups)}\]` differs by so few patients"):
        analysed(*subgroups)


def test_complements_and_overlapping_subgroups_are_described():
    subgroups = ["years >= 65", "years < 65", "site = 0", "site = 1"]
    results = analysed(*subgroups)
    assert all(len(results.where(subgroup=subgroup).tables["baseline"]) > 1 for subgroup in subgroups)


def test_a_subgroup_that_leaves_out_one_treated_patient_is_estimated_but_not_described():
    results = analysed("years < 80").where(subgroup="years < 80")
    assert results.estimates.filter("primary")["estimate"].item() is not None
    assert [results.tables[name]["characteristic"].to_list() for name in ("baseline", "outcomes")] == [["Patients"]] * 2
