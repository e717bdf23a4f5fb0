from datetime import date, datetime, timedelta

import pytest

from tests.support import column
from textpci_dist import InputError
from textpci_dist.values.times import times


@pytest.mark.parametrize(
    "cell",
    [
        *("2020-03-14", "2020/3/14", "20200314", "14/03/2020", "3/14/2020", "14.03.2020", "14-Mar-2020"),
        *("March 14, 2020", "14 March 2020", "14MAR2020", " 2020-03-14 00:00:00 ", date(2020, 3, 14)),
    ],
)
def test_spellings_of_a_date(cell):
    assert times(column([cell]))["clock"].to_list() == [datetime(2020, 3, 14)]


@pytest.mark.parametrize(
    ("cell", "clock", "offset"),
    [
        ("2020-03-14T15:09", datetime(2020, 3, 14, 15, 9), None),
        ("3/14/2020 3:09:26 PM", datetime(2020, 3, 14, 15, 9, 26), None),
        ("3/14/2020 12:05 AM", datetime(2020, 3, 14, 0, 5), None),
        ("2020-03-14 15:09:26.5Z", datetime(2020, 3, 14, 15, 9, 26, 500_000), timedelta(0)),
        ("2020-03-14T15:09:26-05:30", datetime(2020, 3, 14, 15, 9, 26), -timedelta(hours=5.5)),
        (datetime(2020, 3, 14, 15, 9), datetime(2020, 3, 14, 15, 9), None),
        ("NA", None, None),
    ],
)
def test_times_and_offsets(cell, clock, offset):
    assert times(column([cell])).row(0) == (clock, offset)


@pytest.mark.parametrize("time", ["", " 15:09", "T15:09:26", " 15:09:26.000", " 15:09:26.123456", " 15:09:26.1234560"])
def test_an_iso_time_reads_alike_whatever_else_its_column_holds(time):
    cell = f"2020-03-14{time}"
    for others in (["", None], ["14 March 2020"]):
        assert times(column([cell, *others])).row(0) == (datetime.fromisoformat(cell), None)


def test_one_telling_date_settles_the_order_of_its_column():
    assert times(column(["01/02/2020", "13/02/2020"]))["clock"][0] == datetime(2020, 2, 1)
    assert times(column(["01/02/2020", "02/13/2020"]))["clock"][0] == datetime(2020, 1, 2)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2020", "03/04/2020"], r"day-first or month-first.*date_format"),
        (["13/02/2020", "02/13/2020"], "mixes day-first and month-first"),
        (["2020-01-01", "14/03/20"], r"row 3: not a date"),
        (["2020-02-30"], "not a date"),
        (["2020-02-03 25:00"], "not a date"),
        (["43904"], "not a date"),
    ],
)
def test_what_is_ambiguous_or_impossible_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        times(column(cells))


@pytest.mark.parametrize("date_format", ["%d/%m/%y", "%d/%m/%y %H:%M"])
def test_the_date_format_settles_it(date_format):
    assert times(column(["01/02/20 08:30"], date_format=date_format))["clock"][0] == datetime(2020, 2, 1, 8, 30)
