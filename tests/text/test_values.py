import re

import polars as pl
import pytest

from textpci_dist import note_terms

PRESSURE = {"systolic pressure": 164, "diastolic pressure": 92}


def values_of(note):
    rows = note_terms([note]).filter(pl.col("term").str.ends_with(")")).select("term", "value").rows()
    return {term.rpartition(" ")[0]: value for term, value in rows}


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("Carcinoma, Gleason 5+5=10.", {"gleason": 10}),
        ("Gleason score 7 (3+4) in both lobes.", {"gleason": 7}),
        ("Carcinoma (Gleason's grade 4 + 5) on the left.", {"gleason": 9}),
        ("Gleason 3+4=7/10, with a focus of Gleason pattern 5.", {"gleason": 7}),
        ("Primary Gleason grade: 4. Secondary Gleason grade: 3.", {"gleason": 7}),
        ("Gleason pattern\nPrimary pattern: Grade 3\nSecondary pattern: Grade 5", {"gleason": 8}),
        ("Prostate cancer (Gleason 8) was found.", {"gleason": 8}),
        ("Platelets 187,000 this week.", {"platelet": 187_000}),
        ("Viral load 1,250,000 copies.", {"load": 1_250_000}),
        ("Creatinine 2,4 mg/dl.", {"creatinine": 2.4}),
        ("Troponin .08 overnight.", {"troponin": 0.08}),
        ("Ferritin 1980. Lipase 2010 U/L.", {"ferritin": 1980, "lipase": 2010}),
        ("BP 164/92 when seated.", PRESSURE),
        ("Blood Pressure: 164 over 92", PRESSURE),
        ("Blood pressure on the ward last night was 164/92.", PRESSURE),
        ("BP 88/50.", {"systolic pressure": 88, "diastolic pressure": 50}),
        ("LVEF 30-35%.", {"lvef": 32.5}),
        ("EF of 40 to 50 percent.", {"ef": 45}),
        ("Glucose has ranged between 110 and 150.", {"glucose": 130}),
        ("Pulse was in the 90s. PTT 30s.", {"pulse": 95, "ptt": 30}),
        ("Systolic BP of 148.", {"systolic pressure": 148}),
        ("He took his blood pressure twice and it was 164/92.", PRESSURE),
        ("Her weight this evening is about 64 kg.", {"weight": 64}),
        ("Sodium has dropped to 126.", {"sodium": 126}),
        ("Temp is 38.9 now.", {"temp": 38.9}),
        ("Heart Rate: 104", {"heart rate": 104}),
        ("HR 96, K 5.9, WBC-14.2", {"heart rate": 96, "potassium": 5.9, "wbc": 14.2}),
        ("A labeling index of 7.5% is calculated.", {"labeling index": 7.5}),
        ("Anaplastic/grade III.", {"grade": 3}),
        ("T score of -2.7.", {"score": -2.7}),
        ("CA 125 was 340. Ki-67 20%.", {"ca125": 340, "ki67": 20}),
        ("Breslow thickness: 0.9 mm.", {"thickness": 0.9}),
        ("Creatinine: 0,8", {"creatinine": 0.8}),
        ("A 4/6 harsh murmur and 2+ non-pitting edema.", {"murmur": 4, "edema": 2}),
        ("Pain on waking was 7 out of 10.", {"pain": 7}),
        ("The pain is dull, and is rated at 3/10.", {"pain": 3}),
        ("Scans show a rounded 3 cm liver mass.", {"mass": 3}),
        ("Troponin I level is 0.4 ng/mL.", {"troponin level": 0.4}),
        ("Her thyrotropin (TSH) level was 6.1.", {"thyrotropin level": 6.1}),
        ("A sodium concentration of 131 mmol/L.", {"sodium concentration": 131}),
        ("Platelet count 96 × 109/L.", {"platelet count": 96}),
        ("She arrived febrile (38.7 °C).", {"temperature": 38.7}),
        ("Overnight he desaturated to 84%.", {"oxygen saturation": 84}),
        ("Pulse is slow at 46.", {"pulse": 46}),
        ("Angiography found a 75% proximal stenosis.", {"stenosis": 75}),
        ("Pulse stayed at 130 despite 2 L of saline.", {"pulse": 130}),
    ],
)
def test_a_stated_value_is_read(note, expected):
    assert values_of(note) == expected


@pytest.mark.parametrize(
    "note",
    [
        "Weight / BMI: 91/31",
        "Weight / BMI: 91 kg / 31",
        "AST and ALT were 44 and 61.",
        "Height and weight were recorded at 162 cm and 58 kg.",
        "BUN/creatinine 30/1.4",
        "Gleason 3+4=9.",
        "Gleason grade 4 is present.",
        "Platelets 187 000.",
        "Platelets 187.000.",
        "Height 5 ft 4 in.",
        "Titer 1:160.",
        "Mass 2 cm x 3 cm.",
        "Colonoscopy 3/12.",
        "Last A1c 2019.",
        "Glucose at 1400 was checked.",
        "Check glucose 4 times daily.",
        "Weight is down 5 kg.",
        "Weight: 4 kg increase since May.",
        "Potassium 10 mEq daily.",
        "Creatinine rose by 0.4.",
        "Goal BP <130/80.",
        "He noticed 2 lumps after removal of 6 nodes.",
        "Raised CA 125.",
        "Pain at 90 degrees.",
        "Still breathless despite 4 L/min.",
        "The gap derived from those laboratory values was 17.",
        "Flushed with sodium chloride 0.9%.",
        "A 30% fall in stenosis.",
        "Mass 40 x 103 mm.",
    ],
)
def test_a_figure_in_doubt_gives_no_value(note):
    assert values_of(note) == {}


def test_gleason_sums_in_real_reports(reference_data):
    reports = pl.read_parquet(reference_data / "tcga/notes.parquet")["text"]
    reports = reports.filter(reports.str.contains("(?i)gleason")).to_list()
    added = (re.findall(r"(?is)gleason.{0,40}?([1-5]) ?\+ ?([1-5])", report) for report in reports)
    sums = {place: max(int(one) + int(other) for one, other in own) for place, own in enumerate(added) if own}
    read = dict(note_terms(reports).filter(term="gleason (highest)").select("note", "value").rows())
    assert len(sums) > 400
    assert sum(read.get(place) == total for place, total in sums.items()) >= 0.95 * len(sums)
