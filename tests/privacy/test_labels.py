"""Which of a table's values, and of the study's own words, outputs may show."""

import pytest

from textpci_dist.privacy.conditions import shareable_condition
from textpci_dist.privacy.labels import shown_label, shown_labels, shown_pattern, shown_record
from textpci_dist.privacy.words import WITHHELD, standing

NAMES = [
    *("Dr Oyelaran", "Dr Black", "dr day", "Virtanen, Aino", "Иванова", "ИВАН", "王伟", "王 伟", "김", "أحمد", "Öz"),
    *("Lynch", "Dr Whipple", "GILBERT", "ahmed", "Rose", "J. Brown", "Foley, MD", "O'Neil", "Uzor", "ann@example.org"),
    *("1951-03-02", "77412093", "x4417", "Mr Hand", "AinoVirtanen"),
]
ORDINARY = [
    ["male", "female"],
    ["EMERGENCY", "ELECTIVE", "EW EMER."],
    ["IA", "IIIA", "Stage IVA", "pT3a"],
    ["tobacco", "none"],
    ["WHITE", "BLACK/AFRICAN AMERICAN", "ASIAN", "Hispanic or Latino"],
    ["Private", "Medicare"],
    ["hodgkin", "Lynch syndrome", "Barrett's esophagus", "MS flare"],
    ["LGG", "GBM", "COAD", "tavr"],
    ["Nursing/other", "Discharge summary", "ECG"],
    ["tirzepatide", "teclistamab", "Ward 3", "site 101", "18 to under 100"],
]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_withheld_whatever_stands_beside_it(name):
    assert shown_labels([name, "emergency", "male", "unknown"]) == {"emergency", "male", "unknown"}
    assert shown_label(name) == WITHHELD
    assert shown_label(name, released=[name.lower()]) == name


@pytest.mark.parametrize("column", ORDINARY)
def test_ordinary_values_show(column):
    assert shown_labels(column) == set(column)


def test_a_doubtful_value_is_judged_by_its_company_and_its_column():
    assert shown_labels(["White", "JKS", "Oyelaran", "Virtanen", "unknown"]) == {"unknown"}
    assert shown_labels(["White", "JKS", "unknown"], column="oncologist") == {"unknown"}


def test_a_drug_keeps_its_amounts_and_loses_a_name():
    assert (
        shown_record("Heparin Flush (10 units/ml) 25000 UNIT Bolus") == "Heparin Flush (10 units/ml) 25000 UNIT Bolus"
    )
    assert shown_record("Insulin (own supply, Aino Virtanen)") == f"Insulin (own supply, {WITHHELD} {WITHHELD})"


@pytest.mark.parametrize(
    "pattern", [r"smok\w+", r"\b(afib|atrial fibrillat\w*)\b", r"[Gg]rade [3-4]|tumou?r", r"EF \d{2}"]
)
def test_a_pattern_is_shown_whole(pattern):
    assert shown_pattern(pattern) == pattern


@pytest.mark.parametrize("pattern", [r"smok\w+|oyelaran", r"[Ss]m[iy]th", r"dr\.? black", r"\bmary\b", "иванов"])
def test_or_not_at_all(pattern):
    assert shown_pattern(pattern) == WITHHELD


@pytest.mark.parametrize(
    ("sql", "shown"),
    [
        ("cancer_type = 'LGG' AND sex IN ('F', 'male')", None),
        ("creatinine BETWEEN 0.5 AND 1.25 AND seen >= '2015-01-01' AND year = 2016", None),
        ("ecog <> 17 AND code LIKE 'C71%'", None),
        ("ecog <> 17 AND bed <> 17 AND bed <> 'KT17'", "ecog <> 17 AND bed <> [withheld] AND bed <> [withheld]"),
        ("x <> 'JKS' OR x < 'KT17' OR x LIKE 'C71%'", "x <> [withheld] OR x < [withheld] OR x LIKE [withheld]"),
        ("x <> 'Nguyen' AND y <> 'LEE' AND z <> 'O''Neil'", "x <> [withheld] AND y <> [withheld] AND z <> [withheld]"),
        ("x > '1951-03-02' OR y <> 4417 OR z = '1950-01-01'", "x > [withheld] OR y <> [withheld] OR z = [withheld]"),
        ("Key <> 7 /* a relative */", "Key <> [withheld]"),
    ],
)
def test_a_literal_shows_only_if_it_cannot_single_anyone_out(sql, shown):
    common = {"cancer_type": {"lgg"}, "sex": {"f"}, "ecog": {"17"}, "code": {"c71", "9"}, "bed": set()}
    assert shareable_condition(sql, (), "key", common) == (shown or sql)
    assert shareable_condition(sql, [sql.lower()], "key", common) == sql


def test_codes_are_safe_and_extensions_are_not():
    assert {standing(word) for word in ("pT3a", "IDH1", "ki67", "1p19q", "brca2", "pT3N1M0")} == {"safe"}
    assert "safe" not in {standing(word) for word in ("x4417", "ext12", "smith12", "jdoe7", "a123456", "lee12")}
