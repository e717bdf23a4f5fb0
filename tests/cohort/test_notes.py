import polars as pl
import pytest

from tests.support import table
from textpci_dist import InputError
from textpci_dist.analyses.proximal.settings import Proximal, Proxy
from textpci_dist.analyses.proximal.streams import StreamScores
from textpci_dist.cohort import notes, patients
from textpci_dist.cohort.streams import by_stream
from textpci_dist.errors import Faults
from textpci_dist.schemas import NOTE, ROW
from textpci_dist.study.tables import Notes


def cohort_of(starts, index, gap_days=0, zone=None):
    settings = Notes(path="notes.csv", time="day", gap_days=gap_days)
    index = pl.concat([NOTE.to_frame().drop(ROW), pl.DataFrame(index)], how="diagonal_relaxed").with_row_index(ROW)
    index = index.with_columns(blank=False, digest=ROW)
    cohort = notes.attach_notes(
        patients.enrol(table(id=list(starts), start=list(starts.values())), "id", faults := Faults()), index, settings
    )
    cohort = notes.keep_pre_treatment(cohort, settings, "start", zone, faults)
    faults.raise_any()
    return cohort


@pytest.mark.parametrize(
    ("start", "written", "gap_days", "kept"),
    [
        ("2020-06-15", "2020-06-14", 0, True),
        ("2020-06-15", "2020-06-15", 0, False),
        ("2020-06-15", "2020-06-15 00:01", 0, False),
        ("2020-06-15 23:00", "2020-06-15", 0, False),
        ("2020-06-15 23:00", "2020-06-15 00:00:00", 0, False),
        ("2020-06-15 12:00", "2020-06-15 11:59", 0, True),
        ("2020-06-15 12:00", "2020-06-15 12:00", 0, False),
        ("2020-06-15", "2020-06-04", 10, True),
        ("2020-06-15", "2020-06-05", 10, False),
        ("2020-06-15 12:00", "2020-06-14", 0.75, False),
        ("2020-06-15 12:00Z", "2020-06-15 08:00-05:00", 0, False),
        ("2020-06-15 12:00Z", "2020-06-15 13:00+02:00", 0, True),
        ("2020-06-15", "", 0, False),
    ],
)
def test_which_notes_are_pre_treatment(start, written, gap_days, kept):
    long_ago = "2000-01-01 01:00" + ("Z" if "Z" in start else "")
    cohort = cohort_of({"p": start}, {"patient": "p", "time": [long_ago, written]}, gap_days)
    assert len(cohort.notes) == 1 + kept


def test_times_with_and_without_a_zone_need_the_setting():
    starts, index = {"p": "2020-06-15 02:00Z"}, {"patient": "p", "time": ["2020-06-13", "2020-06-14"]}
    with pytest.raises(InputError, match="time_zone"):
        cohort_of(starts, index)
    assert cohort_of(starts, index, zone="America/New_York").notes["time"].to_list() == ["2020-06-13"]
    assert len(cohort_of(starts, index, zone="Europe/Paris").notes) == 2


def test_local_midnight_exported_in_utc_is_still_only_a_date():
    index = {"patient": "p", "time": ["2020-01-30T05:00Z", "2020-01-31T05:00Z"]}
    assert len(cohort_of({"p": "2020-01-31T20:00Z"}, index, zone="America/New_York").notes) == 1


def test_ids_that_a_spreadsheet_rewrote_are_refused():
    with pytest.raises(InputError, match="leading zeros"):
        cohort_of({"007": "2020-06-15", "100": "2020-06-15"}, {"patient": ["7", "100"], "time": "2020-01-01"})


def test_every_exclusion_is_counted():
    index = pl.DataFrame(
        [
            ("whole", "2020-01-01", "Echo "),
            ("whole", "2020-01-01", "NURSING"),
            ("whole", "2020-01-01", "Other"),
            ("whole", None, "Echo"),
            ("late", "2020-01-01", "Echo"),
            ("late", "2021-01-01", "Nursing"),
            ("undated", "2020-01-01", "Echo"),
            ("stranger", "2020-01-01", "Echo"),
        ],
        ["patient", "time", "category"],
        orient="row",
    )
    starts = {"whole": "2020-06-15", "late": "2020-06-15", "undated": "", "silent": "2020-06-15"}
    w, z = Proxy(model="m", categories=["echo"]), Proxy(model="m", categories=["Nursing"])
    settings = Proximal(condition="gout", w=[w], z=[z], missing_proxies="exclude")
    cohort = StreamScores(settings.streams, [], settings).keep_eligible(cohort_of(starts, index))
    assert [(row.step, row.patients, row.notes) for row in cohort.attrition] == [
        ("All rows read", 4, 8),
        ("Notes of a listed patient", 4, 7),
        ("Notes that are not empty", 4, 7),
        ("Time zero recorded", 3, 6),
        ("Notes with a date", 3, 5),
        ("Notes before time zero", 3, 4),
        ("Notes in a proxy's stream", 3, 3),
        ("Has a pre-treatment note for w1 (echo)", 2, 3),
        ("Has a pre-treatment note for z1 (Nursing)", 1, 2),
    ]
    assert by_stream(cohort.notes, settings.streams).sort("stream").select("stream", "category").rows() == [
        ("w1 (echo)", "Echo "),
        ("z1 (Nursing)", "NURSING"),
    ]
