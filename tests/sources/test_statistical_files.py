"""The files of SAS, Stata and SPSS, and a workbook, with the oddities that real ones have."""

import re
import zipfile
from datetime import date, datetime

import pandas as pd
import pyreadstat
import pytest

from textpci_dist import InputError
from textpci_dist.sources.tables import read_table
from textpci_dist.study.tables import TableFile
from textpci_dist.values.covariates import covariate
from textpci_dist.values.numbers import numbers
from textpci_dist.values.times import times

AGES = [30.5, 41.0, 99.0, 52.0, 63.0, 74.0]
FRAME = pd.DataFrame({"id": [f"P{number:04}" for number in range(6)], "x": AGES})
UNKNOWN = {"x": {99: "unknown"}}
WRITERS = {
    "new.xpt": lambda path: pyreadstat.write_xport(FRAME, path),
    "old.xpt": lambda path: pyreadstat.write_xport(FRAME, path, file_format_version=5),
    "new.dta": lambda path: FRAME.to_stata(path, version=118, value_labels=UNKNOWN, write_index=False),
    "old.dta": lambda path: FRAME.to_stata(path, version=114, value_labels=UNKNOWN, write_index=False),
    "plain.sav": lambda path: pyreadstat.write_sav(FRAME, path, variable_value_labels=UNKNOWN),
    "packed.sav": lambda path: pyreadstat.write_sav(FRAME, path, variable_value_labels=UNKNOWN, row_compress=True),
}


def x_of(path, **settings):
    return read_table(TableFile(path=str(path), **settings), {"id": "a.id", "x": "a.x"})["x"]


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_cut_off_is_refused(tmp_path, name):
    WRITERS[name](str(path := tmp_path / name))
    whole = path.read_bytes()
    assert len(x_of(path).cells) == 6
    cuts = set(range(len(whole) - 160, len(whole), 1 if "xpt" in name else 3))
    # An old Stata file that ends just where its labels would begin is a valid one.
    for cut in cuts - ({whole.rindex(b"x\0") - 4} if name == "old.dta" else set()):
        path.write_bytes(whole[:cut])
        with pytest.raises(InputError, match=r"not a whole, readable|no rows"):
            x_of(path)


def test_an_xpt_file_that_is_cut_between_rows_is_refused_by_its_count(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"id": range(20), "x": 1.5}), str(path := tmp_path / "t.xpt"))
    path.write_bytes(path.read_bytes()[:-80])
    with pytest.raises(InputError, match="cut off"):
        x_of(path)


def test_a_stata_file_may_name_labels_that_it_does_not_define(tmp_path):
    WRITERS["old.dta"](path := tmp_path / "t.dta")
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.rindex(b"x\0") - 4])
    assert numbers(x_of(path)).to_list() == AGES


@pytest.mark.parametrize("name", ["new.dta", "old.dta", "plain.sav"])
def test_an_amount_with_a_label_on_one_value(tmp_path, name):
    WRITERS[name](str(path := tmp_path / name))
    for read in (numbers, covariate):
        with pytest.raises(InputError, match=r"row 3.*puts labels on.*`missing`.*`ignore_labels`") as error:
            read(x_of(path))
        assert "30.5" not in str(error.value)
    for marker in (99, "Unknown"):
        assert covariate(x_of(path, missing=[marker])).to_list() == [30.5, 41, None, 52, 63, 74]
    assert covariate(x_of(path, ignore_labels=["X"])).to_list() == AGES


DAY, MOMENT, SECONDS = date(2020, 2, 1), datetime(2020, 2, 1, 8, 30), 8.5 * 3600
DAYS = (DAY - date(1960, 1, 1)).days


@pytest.mark.parametrize(
    ("kind", "shown_as", "number", "expected"),
    [
        *(("dta", one, DAYS, DAY) for one in ("%td", "%tdDD/NN/CCYY", "%tdnn/dd/YY", "%-tdMon_dd,_CCYY", "%dD_m_Y")),
        *(("dta", one, (DAYS * 86400 + SECONDS) * 1000, MOMENT) for one in ("%tc", "%tcDDmonCCYY_HH:MM", "%tCNN/DD")),
        *(("xpt", one, DAYS, DAY) for one in ("DATE9.", "DDMMYYP10.", "WORDDATE18.", "MONYY7.", "EURDFDD10.")),
        *(("xpt", one, DAYS * 86400 + SECONDS, MOMENT) for one in ("DATETIME20.", "DTDATE9.", "NLDATM30.")),
        *(("sav", one, (DAY - date(1582, 10, 14)).days * 86400, DAY) for one in ("EDATE10", "MOYR8", "DATETIME20")),
    ],
)
def test_a_date_in_any_display_format(tmp_path, kind, shown_as, number, expected):
    write = getattr(pyreadstat, f"write_{kind.replace('xpt', 'xport')}")
    write(
        pd.DataFrame({"id": 1, "x": [float(number)]}),
        str(path := tmp_path / f"t.{kind}"),
        variable_format={"x": shown_as},
    )
    assert times(x_of(path))["clock"].to_list() == [pd.Timestamp(expected)]


def test_statas_months_are_named_as_the_cause(tmp_path):
    pyreadstat.write_dta(
        pd.DataFrame({"id": 1, "x": [720.0]}), str(path := tmp_path / "t.dta"), variable_format={"x": "%tm"}
    )
    with pytest.raises(InputError, match="count of weeks, months"):
        times(x_of(path))


@pytest.mark.parametrize("kind", ["dta", "xport", "sav"])
def test_a_label_in_another_encoding_asks_for_the_setting(tmp_path, kind):
    path = tmp_path / f"t.{kind.replace('xport', 'xpt')}"
    getattr(pyreadstat, f"write_{kind}")(FRAME, str(path), column_labels={"x": "Age of Renee"})
    path.write_bytes(path.read_bytes().replace(b"Renee", "Renée".encode("cp1252")))
    with pytest.raises(InputError, match=r"has a label.*Set `encoding`.*cp1252") as error:
        x_of(path)
    assert "Ren" not in str(error.value)
    assert numbers(x_of(path, encoding="cp1252")).to_list() == AGES


def test_a_workbook_with_no_styles_is_read(tmp_path):
    FRAME.to_excel(tmp_path / "whole.xlsx", index=False)
    with zipfile.ZipFile(tmp_path / "whole.xlsx") as whole, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as bare:
        for name in set(whole.namelist()) - {"xl/styles.xml"}:
            bare.writestr(name, re.sub(rb'(<c r="\w+")(?: s="\d+")?', rb'\1 s="7"', whole.read(name)))
    assert numbers(x_of(tmp_path / "t.xlsx")).to_list() == AGES
