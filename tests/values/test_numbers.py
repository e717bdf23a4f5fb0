import polars as pl
import pytest

from tests.support import column
from textpci_dist import InputError
from textpci_dist.values.covariates import covariate, dummy_coded
from textpci_dist.values.labels import canonical_ids, label_fault
from textpci_dist.values.numbers import numbers


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([" 1.5 ", "2", "", "NA", "1e3", "−4"], [1.5, 2, None, None, 1000, -4]),
        (["1,5", "1,234"], [1.5, 1.234]),
        (["1,234.5", "7"], [1234.5, 7]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["1.234", "2"], [1.234, 2]),
        (["Yes", "no", "TRUE", "0"], [1, 0, 1, 0]),
        ([True, None], [1, None]),
        ([1.0, float("nan")], [1, None]),
    ],
)
def test_everyday_spellings(cells, expected):
    assert numbers(column(cells)).to_list() == expected


@pytest.mark.parametrize("ambiguous", [column(["1,234", "5"]), column(["1.234", "5"], semicolons=True)])
def test_a_mark_that_could_be_either_is_not_guessed(ambiguous):
    with pytest.raises(InputError, match=r"row 2.*`decimal"):
        numbers(ambiguous)


def test_the_decimal_setting_settles_it():
    assert numbers(column(["1,234"], decimal=",")).to_list() == [1.234]
    assert numbers(column(["1,234"], decimal=".")).to_list() == [1234]


def test_declared_markers_are_missing():
    assert numbers(column(["[Not Available]", "-99.0", "3"], missing=["[not available]", -99])).to_list() == [
        None,
        None,
        3,
    ]


@pytest.mark.parametrize("cells", [["1", "secret"], [1.0, float("inf")], ["1", "inf"]])
def test_other_text_is_an_error_that_gives_the_row_and_not_the_cell(cells):
    with pytest.raises(InputError, match="row 3") as error:
        numbers(column(cells))
    assert "secret" not in str(error.value)


def test_stray_text_does_not_turn_numbers_into_categories():
    with pytest.raises(InputError, match="text in a column of numbers"):
        covariate(column(["61", "72", ">89"]))
    assert covariate(column(["1", "2", "2b"]), categorical=True).to_list() == ["1", "2", "2b"]


def test_categories_ignore_case_and_padding_and_omit_the_commonest():
    coded = dummy_coded(covariate(column(["M", " m", "F", "None", "M"] * 5 + ["secret"])).to_frame())
    assert coded.sum().row(0, named=True) == {"x=(rare level 1)": 1, "x=f": 5, "x=none": 5}
    assert coded["x=f"].arg_max() == 2


def test_a_column_of_ids_is_refused_as_a_covariate():
    with pytest.raises(InputError, match="limit is 200"):
        covariate(column([f"p{i}" for i in range(300)]))


def test_ids_keep_leading_zeros_and_lose_a_float_suffix():
    assert canonical_ids(pl.Series([" 007", "7", ""])).to_list() == ["007", "7", None]
    assert canonical_ids(pl.Series([7.0, 123456789.0])).to_list() == ["7", "123456789"]


def test_labels_of_a_single_patient_are_not_listed():
    listed = label_fault("It holds", pl.Series(["Echo", "Echo", "secret", "secret"]), pl.Series(["a", "b", "c", "c"]))
    assert str(listed) == "It holds 2 rare or long values.\n  Among the rare: 'Echo'."
    assert listed.shareable == "It holds 2 rare or long values."
