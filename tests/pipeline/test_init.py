import re
import tomllib

import openpyxl
import polars as pl
import pytest

from textpci_dist import InputError, check, simulate_hospital
from textpci_dist.cli import main
from textpci_dist.simulate.mimic import write_corpus
from textpci_dist.store.location import Location

HOSPITAL = simulate_hospital(300, seed=0)
CHOICES = {
    "index_time": '"treatment_start"',
    "column": '"arm"',
    "treated": '"thrombolysis"',
    "control": '"usual care"',
    "time": '"followed_days"',
    "event": '"died"',
}


def draft(folder, *arguments):
    assert main(["init", *map(str, arguments), "--out", str(folder / "study.toml")]) == 0
    text = (folder / "study.toml").read_text()
    return text, tomllib.loads(text)


def choose(folder, choices):
    file = folder / "study.toml"
    file.write_text(re.sub(r'(?m)^(\w+) = \[?"<choose>"\]?', lambda m: f"{m[1]} = {choices[m[1]]}", file.read_text()))
    return file


def write_tables(folder, patients=HOSPITAL.patients, notes=HOSPITAL.notes, title="", **options):
    for name, table in (("patients", patients), ("notes", notes)):
        (folder / f"{name}.csv").write_text(title + table.write_csv(**options))
    return folder / "patients.csv", folder / "notes.csv"


@pytest.mark.parametrize(
    "options", [{}, {"separator": ";", "decimal_comma": True, "title": "Export;of 1 May, ward 3\n\n"}]
)
def test_the_draft_has_the_facts_and_leaves_the_decisions(tmp_path, options):
    text, study = draft(tmp_path, *reversed(write_tables(tmp_path, **options)))
    assert study["patients"]["index_time"] == study["treatment"]["treated"] == "<choose>"
    assert (study["patients"]["path"], study["patients"]["id"]) == ("patients.csv", "patient_id")
    assert [study["notes"][key] for key in ("text", "category", "time")] == ["text", "category", "note_date"]
    assert all(f'"{value}" (' in text for value in ("thrombolysis", "usual care", "ECG", "History"))
    assert not re.search(r"S\d{6}|fibrillation", text)
    with pytest.raises(InputError, match=r"`patients\.index_time` is still <choose>"):
        check(tmp_path / "study.toml")
    assert check(choose(tmp_path, CHOICES)).arms.select(pl.col("treated") + pl.col("control")).item() == 300


def test_one_workbook_with_both_tables_and_a_sheet_of_definitions(tmp_path):
    book = openpyxl.Workbook()
    definitions = pl.DataFrame({"name": ["age", "arm"], "meaning": ["In years, " * 40, "The treatment"]})
    for name, table in (("Key", definitions), ("Notes", HOSPITAL.notes), ("People", HOSPITAL.patients)):
        sheet = book.create_sheet(name)
        for row in (["Stroke unit"], table.columns, *table.rows()):
            sheet.append(row)
    book.save(tmp_path / "export.xlsx")
    _, study = draft(tmp_path, tmp_path / "export.xlsx")
    assert (study["patients"]["sheet"], study["notes"]["sheet"]) == ("People", "Notes")
    assert check(choose(tmp_path, CHOICES)).attrition["patients"][-1] == 300


@pytest.mark.parametrize(
    ("notes", "key"),
    [
        (HOSPITAL.notes.drop("note_date"), "all_pre_treatment"),
        (HOSPITAL.notes.rename({"note_date": "admission_date"}), "time"),
        (HOSPITAL.notes.with_columns(signed_date="note_date"), "time"),
        (HOSPITAL.notes.with_columns(note_date=pl.lit("01/02/2020")), "date_format"),
        (HOSPITAL.notes.with_columns(patient_id=pl.lit("other")), "patient"),
    ],
)
def test_what_could_let_in_the_wrong_notes_is_left_open(tmp_path, notes, key):
    assert draft(tmp_path, *write_tables(tmp_path, notes=notes))[1]["notes"][key] == "<choose>"


def test_odd_names_stay_text(tmp_path):
    odd = 'therapy "x"\\ = 1 # [seed]'
    patients = HOSPITAL.patients.rename({"arm": odd}).with_columns(site=pl.lit('a\nseed = "9"\x7f\u2028'))
    _, study = draft(tmp_path, *write_tables(tmp_path, patients))
    assert (study["treatment"]["column"], study["seed"]) == (odd, 0)


def test_a_table_without_a_header_is_not_quoted_and_no_file_is_overwritten(tmp_path, capsys):
    files, out = map(str, write_tables(tmp_path, include_header=False)), ["--out", str(tmp_path / "study.toml")]
    assert main(["init", *files, *out]) == 2
    assert "row of column names" in capsys.readouterr().err
    (tmp_path / "study.toml").write_text("mine")
    assert main(["init", *map(str, write_tables(tmp_path)), *out]) == 2
    assert (tmp_path / "study.toml").read_text() == "mine"


def test_a_mimic_folder(tmp_path):
    write_corpus(Location.of(tmp_path / "mimic"), 3000, seed=0)
    text, study = draft(tmp_path, tmp_path / "mimic")
    assert (study["source"]["kind"], study["events"]) == ("mimic3", {"drug": {"drugs": ["<choose>"]}})
    assert '"alteplase" (' in text.lower()
    assert '"Radiology" (' in text
    (file := tmp_path / "study.toml").write_text(text.replace('["<choose>"]', '["alteplase"]'))
    assert check(file).arms["treated"].item() > 0


def test_the_open_mimic4_demo_asks_for_its_notes(tmp_path, reference_data):
    text, study = draft(tmp_path, reference_data / "mimic4_demo")
    assert (study["source"]["kind"], '# notes_path = "<choose>"' in text) == ("mimic4", True)
    assert '"Heparin" (85)' in text


def test_one_patients_many_rows_do_not_make_a_value_quotable(tmp_path):
    rows = [(f"MRN70{n % 20}", "Lives with Mary" if n % 20 == 0 else "Seen", n % 2) for n in range(240)]
    pl.DataFrame(rows, ["patient", "remark", "arm"], orient="row").write_csv(tmp_path / "all.csv")
    assert not re.search("MRN|Mary", draft(tmp_path, tmp_path / "all.csv")[0])


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("t.csv", "cd613e30-{0}a7{1},Mr Smith {1} is seen today about his left knee\n"),
        ("t.jsonl", '{{"MRN{0}": "Mr Smith {1}"}}\n'),
    ],
)
def test_a_row_is_never_taken_for_names(tmp_path, capsys, name, line):
    (tmp_path / name).write_text("".join(line.format(n, "x" * n) for n in range(9)))
    assert main(["init", str(tmp_path / name), "--out", str(tmp_path / "study.toml")]) == 2
    assert not re.search("Smith|MRN", capsys.readouterr().err)


def test_everyday_oddities_do_not_stop_it(tmp_path):
    patients = HOSPITAL.patients.with_columns(
        treatment=pl.col("arm").replace({"thrombolysis": "treatment"}), **{"2019": pl.lit(0.5)}
    )
    notes = HOSPITAL.notes.with_columns(pl.col("note_date").dt.epoch("ms"))
    patients.write_csv(tmp_path / "patients.csv")
    notes.with_columns(age=pl.duration(days=1), blob=b"\xff").write_parquet(tmp_path / "notes.parquet")
    _, study = draft(tmp_path, tmp_path)
    assert (study["patients"]["index_time"], study["notes"]["time"]) == ("<choose>", "note_date")
