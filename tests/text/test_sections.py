import polars as pl
import pytest

from textpci_dist.text.cleaning import clean
from textpci_dist.text.sections import under_headings

HISTORY = "Past Medical History"


def section(note, wanted=HISTORY, others=()):
    return under_headings(clean(pl.Series([note])), [wanted], [wanted, *others]).item()


@pytest.mark.parametrize(
    "subheading",
    ["CARDIAC HISTORY", "OTHER PAST MEDICAL HISTORY", "Oncologic History", "CARDIAC RISK FACTORS", "COPD", "CABG"],
)
def test_a_subheading_belongs_to_its_section(subheading):
    note = f"{HISTORY}:\nGout\n{subheading}:\nSince 2001\nSocial History:\nSmokes"
    assert section(note) == f"Gout\n{subheading}:\nSince 2001"


@pytest.mark.parametrize(
    "heading",
    [
        "HOSPITAL COURSE:\n",
        "HOSPITAL COURSE\n",
        "Brief Hospital Course: ",
        "Discharge condition: ",
        "FAMILY HISTORY:\n",
        "INTERVAL HISTORY:\n",
        "CARDIAC CATHETERIZATION:\n",
        "EVENTS OVERNIGHT: ",
    ],
)
def test_any_other_heading_ends_it_for_good(heading):
    stent = "CARDIAC HISTORY: a stent in the circumflex artery some years ago"
    assert section(f"{HISTORY}:\n{stent}\n{heading}Bled.\nCARDIAC: arrest") == stent


def test_the_section_of_another_stream_is_no_subheading():
    note = "Physical Exam:\nLUNGS: clear\nHEART: murmur"
    assert section(note, "Physical Exam") == "LUNGS: clear\nHEART: murmur"
    assert section(note, "Physical Exam", ["Heart"]) == "LUNGS: clear"
