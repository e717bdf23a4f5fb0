import pytest

from tests.support import TEXT_STUDY, changed, table
from textpci_dist import InputError
from textpci_dist.cohort import patients
from textpci_dist.cohort.conditions import apply_include
from textpci_dist.errors import Faults
from textpci_dist.study.loading import validate
from textpci_dist.study.tables import Treatment

TABLE = table(
    id=["a", "b", "c", "d"],
    age=["9", "18", "70", "NA"],
    sex=["F", " f", "M", "M"],
    smoker=["TRUE", "FALSE", "TRUE", "FALSE"],
    code=["01", "1", "428.0", "428"],
    end=["13JAN2020", "13JAN2020", "13JAN2020", "13JAN2020"],
    start=["31/12/2019", "01/02/2020", "02/01/2020", ""],
    arm=["Yes", "no", "unknown", "1.0"],
)


def included(*conditions):
    cohort = patients.enrol(TABLE, "id", Faults())
    for condition in validate(changed(TEXT_STUDY, patients={"include": conditions}), source="").include_conditions:
        cohort = apply_include(cohort, condition)
    return cohort


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("AGE >= 18", "bc"),
        ("sex = 'F'", "ab"),
        ("age IS NULL OR sex IN ('F') AND age < 10", "ad"),
        ("smoker = 'Yes'", "ac"),
        ("smoker = 1", "ac"),
        ("smoker = true", "ac"),
        ("smoker", "ac"),
        ("code = '01'", "a"),
        ("code IN ('428.0')", "c"),
        ('start < "end"', "ac"),
        ("start >= '2020-01-15'", "b"),
        ("start BETWEEN '2019-12-31' AND '2020-01-02'", "ac"),
    ],
)
def test_include(condition, kept):
    assert "".join(included(condition).patients["patient"]) == kept


def test_each_condition_is_counted_and_none_shows_an_id():
    rows = [(row.step, row.patients) for row in included("age >= 18", "ID != 'b'").attrition]
    assert rows == [("Include: age >= 18", 2), ("Include: ID != [withheld]", 1)]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("age >>", "not a SQL condition"),
        ("age + 1", "true or false"),
        ("sex > 3", "'sex' as text"),
        ("sex != 3", "not a number"),
        ("start > '01/02/2020'", "write the dates"),
        ("age > 99", "No patient"),
    ],
)
def test_faulty_conditions(condition, message):
    with pytest.raises(InputError, match=message):
        included(condition)


def test_other_treatments_leave_counted():
    cohort = patients.compare(patients.keep_arms(included(), Treatment(column="arm")), Treatment(column="arm"))
    assert cohort.patients.select("patient", "treated").rows() == [("a", True), ("b", False), ("d", True)]
    assert cohort.attrition[-1].patients == 3


def test_an_absent_arm_lists_the_values_found():
    with pytest.raises(InputError, match=r"(?s)treated value '1'.*'M'"):
        patients.keep_arms(included(), Treatment(column="sex"))


@pytest.mark.parametrize(("ids", "message"), [(["x1", "y", "x1 "], "row 4: a repeated"), (["x1", ""], "row 3.*empty")])
def test_ids_must_be_present_and_distinct(ids, message):
    patients.enrol(table(id=ids), "id", faults := Faults())
    with pytest.raises(InputError, match=message) as error:
        faults.raise_any()
    assert "x1" not in str(error.value)
