"""Notes and patients in the forms in which hospital systems export them."""

import html
import textwrap
from datetime import date, timedelta

import polars as pl
import pyreadstat
import pytest
from polars.testing import assert_frame_equal

from tests.support import changed, column, write_study
from textpci_dist import InputError, check, ingest, note_terms, pipeline
from textpci_dist.sources.corpus import Corpus
from textpci_dist.store.location import Location
from textpci_dist.store.pieces import Piece
from textpci_dist.study.draft import Draft
from textpci_dist.study.loading import load_study
from textpci_dist.study.plan import plan
from textpci_dist.values.times import times

TEXTS = [
    "No fever\nMetastatic melanoma\nDenies chest pain\nSevere dementia",
    "There is no evidence of metastatic disease.\nKnown asthma & eczema\nMild gout, café coronary",
]
IDS = [f"{number:06d}" for number in range(1001, 1021)]
PATIENTS = pl.DataFrame({"patient_id": IDS, "start": "2020-06-01", "arm": [0, 0, 1, 1] * 5, "days": range(1, 21)})
PATIENTS = PATIENTS.with_columns(died=pl.Series([1, 0, 0, 1, 1] * 4))
NOTES = pl.DataFrame({"patient_id": IDS, "note_date": "2020-05-03 08:30:00", "text": TEXTS * 10})
STUDY = {
    "patients": {"path": "patients.csv", "index_time": "start"},
    "treatment": {"column": "arm"},
    "outcome": {"time": "days", "event": "died"},
    "notes": {"path": "notes.csv", "time": "note_date"},
    "confounders": {},
}


def as_html(text):
    lines = (f"<p>{html.escape(line).replace('no e', 'no&nbsp;e')}</p>" for line in text.split("\n"))
    return f"<html><head><style>p {{color: red}}</style></head><body><div>{''.join(lines)}</div></body></html>"


def as_rtf(text):
    escaped = text.translate({ord(mark): f"\\{mark}" for mark in "\\{}"}).replace("\n", "\\par ")
    body = "".join(letter if letter.isascii() else f"\\u{ord(letter)}?" for letter in escaped)
    return r"{\rtf1\ansi\deff0{\fonttbl{\f0\fswiss Arial;}}\pard\plain\f0\fs20 " + body + r"\par}"


def wrapped(text, width):
    return [row for line in text.split("\n") for row in textwrap.wrap(line, width, break_on_hyphens=False) or [""]]


def cut(text, width):
    return [text[start : start + width] for start in range(0, len(text), width)]


def in_rows(notes, split):
    rows = notes.with_columns(text=pl.Series(map(split, notes["text"]))).with_row_index("NOTE_ID").explode("text")
    return rows.with_columns(LINE=pl.int_range(1, pl.len() + 1).over("NOTE_ID")).sample(
        fraction=1, shuffle=True, seed=0
    )


FORMS = {
    "html": as_html,
    "html with breaks": lambda text: html.escape(text).replace("\n", "<BR>"),
    "html table": lambda text: "<table><tr><td>" + html.escape(text).replace("\n", "</td></tr><tr><td>") + "</table>",
    "html pre": lambda text: f"<pre>{html.escape(text)}</pre>",
    "entities": lambda text: html.escape(text).replace("No", "<b>No</b>"),
    "rtf": as_rtf,
    "escaped": lambda text: text.replace("\n", "\\n"),
    "escaped twice": lambda text: text.replace("\n", "\\\\r\\\\n"),
    "hl7": lambda text: text.replace("\n", "\\.br\\"),
}
IN_ROWS = {"note": "NOTE_ID", "line": "LINE"}


def study_of(folder, rows=NOTES, patients=PATIENTS, **sections):
    rows.write_csv(folder / "notes.csv")
    patients.write_csv(folder / "patients.csv")
    return write_study(folder, changed(STUDY, **sections))


def read(study):
    """The cohort, and each of its patients' terms, by way of stored shards."""
    settings, corpus = load_study(study), Corpus(Piece(Location.of(study.parent) / ".corpus/index.parquet"))
    corpus.write_index([corpus.write_part(0, ingest.open_notes(settings).batches(), 1)], 1)
    table, _ = ingest.read_patients(settings, (draft := Draft(settings)).faults)
    ((_, cohort),) = pipeline.enrol(draft, plan(settings), table, corpus.index()).cohorts
    notes = corpus.texts(0, cohort.notes)
    terms = note_terms(notes["text"])
    return cohort, terms.group_by(notes["patient"].gather(terms["note"]), "term").agg(pl.sum("value")).sort(pl.all())


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    cohort, terms = read(study_of(tmp_path_factory.mktemp("clean")))
    assert {"melanoma", "dementia", "café", "fever"} - set(terms["term"]) == {"fever"}
    return cohort, terms


@pytest.mark.parametrize("form", FORMS)
def test_markup_gives_the_terms_of_the_plain_note(tmp_path, clean, form):
    notes = NOTES.with_columns(text=pl.Series(map(FORMS[form], NOTES["text"])))
    assert_frame_equal(read(study_of(tmp_path, notes))[1], clean[1])


def test_empty_markup_is_no_note_and_plain_signs_are_no_markup(tmp_path):
    notes = NOTES.with_columns(text=pl.Series([as_html(""), as_rtf(""), *NOTES["text"][2:]]))
    assert check(study_of(tmp_path, notes)).attrition["patients"][-1] == 18
    assert {"creatinine", "potassium"} <= set(note_terms(["sodium <a creatinine and potassium> 5"])["term"])


@pytest.mark.parametrize(
    "split", [lambda text: wrapped(text, 24), lambda text: cut(text, 9), lambda text: cut(as_rtf(text), 20)]
)
def test_a_note_in_several_rows_is_one_note(tmp_path, clean, split):
    rows = in_rows(NOTES, split)
    for keys in (IN_ROWS, {"line": "LINE"}):
        study = study_of(tmp_path, rows, notes=keys)
        assert_frame_equal(read(study)[1], clean[1])
        assert check(study).attrition["notes"][-1] == len(NOTES)
    with pytest.raises(InputError, match=r"notes\.line.*notes\.note"):
        check(study_of(tmp_path, rows))


def test_a_repeated_note_counts_once_but_the_same_words_on_another_day_count_again(tmp_path, clean):
    cohort, terms = read(
        study_of(tmp_path, pl.concat([NOTES, NOTES.head(7).with_columns(note_date=pl.lit("3 May 2020 08:30"))]))
    )
    assert_frame_equal(terms, clean[1])
    assert [row.notes for row in cohort.attrition if row.step in ("Notes before time zero", "Notes not repeated")] == [
        27,
        20,
    ]
    later = NOTES.with_columns(note_date=pl.lit("2020-05-04 08:30:00"))
    assert check(study_of(tmp_path, pl.concat([NOTES, later]))).attrition["notes"][-1] == 40


@pytest.mark.parametrize(
    "day", ["1840-12-31", "1970-01-01", "1969-12-31 19:00", "1960-01-01", "0001-01-01", "4712-12-31"]
)
def test_a_note_with_a_stand_in_date_leaves_counted(tmp_path, clean, day):
    undated = NOTES.head(3).with_columns(note_date=pl.lit(day), text=pl.lit("Started the drug"))
    cohort, terms = read(study_of(tmp_path, pl.concat([NOTES, undated])))
    assert_frame_equal(terms, clean[1])
    assert [row.notes for row in cohort.attrition if row.step == "Notes with a date"] == [20]


def test_a_birth_on_the_first_day_of_1970_is_real():
    births = [str(date(1970, 1, 1) + timedelta(days=400 * step)) for step in range(-3, 3)]
    assert times(column([*births, "9999-12-31"]))["clock"].is_null().to_list() == [False] * 6 + [True]


@pytest.mark.parametrize(
    ("written", "date_format"),
    [
        ("20200503203000", None),
        ("202005032030", "%Y%m%d%H%M"),
        ("20200503203000.000", "%Y%m%d%H%M%S.%f"),
        ("03-MAY-20 08.30.00 PM", "%d-%b-%y %I.%M.%S %p"),
        ("03-MAY-20 08.30.00.000000 PM", "%d-%b-%y"),
        ("2020-05-03-20.30.00.000000", None),
        ("20:30 03/05/2020", "%H:%M %d/%m/%Y"),
        ("03.05.2020 20h30", "%d.%m.%Y %Hh%M"),
    ],
)
def test_times_of_hospital_systems(written, date_format):
    assert str(times(column([written], date_format=date_format))["clock"][0]) == "2020-05-03 20:30:00"


def test_ids_respelled_in_a_second_file_are_refused_by_its_name(tmp_path):
    (folder := tmp_path / "notes").mkdir()
    NOTES.write_csv(folder / "clinic.csv")
    NOTES.cast({"patient_id": pl.Int64}).write_csv(folder / "radiology.csv")
    with pytest.raises(InputError, match=r"radiology\.csv.*leading zeros"):
        check(study_of(tmp_path, notes={"path": "notes"}))


def test_censoring_codes(tmp_path, clean):
    codes = PATIENTS.with_columns(CNSR=(1 - pl.col("died")) * (1 + pl.col("arm")), censored=1 - pl.col("died"))
    for name in ("CNSR", "censored"):
        cohort, _ = read(study_of(tmp_path, patients=codes, outcome={"event": name, "event_value": 0}))
        assert cohort.patients["event"].equals(clean[0].patients["event"])
        with pytest.raises(InputError, match="1 may mean that there was no event"):
            check(study_of(tmp_path, patients=codes, outcome={"event": name}))


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("{}.txt", {}),
        ("{}_progress note.TXT", {}),
        ("{}/1.txt", {}),
        ("clinic/2020-05-03 {}.txt", {"file_names": "*/{note_date} {patient_id}", "time": "note_date"}),
    ],
)
def test_a_folder_of_text_files(tmp_path, clean, name, keys):
    for patient, text in NOTES.select("patient_id", "text").rows():
        (file := tmp_path / "notes" / name.format(patient)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    notes = {"path": "notes", **(keys or {"time": None, "all_pre_treatment": True})}
    assert_frame_equal(read(study_of(tmp_path, notes=notes))[1], clean[1])


@pytest.mark.parametrize("skipped", ["radiology.xls", "letters.zip", "scan.pdf", "more.txt"])
def test_a_file_that_a_folder_would_lose_is_named(tmp_path, skipped):
    (folder := tmp_path / "notes").mkdir()
    NOTES.write_csv(folder / "clinic.csv")
    for name in (skipped, "README.txt", "_SUCCESS"):
        (folder / name).write_text("")
    with pytest.raises(InputError, match=f"1 file.*{skipped}"):
        check(study_of(tmp_path, notes={"path": "notes"}))


WRITERS = {
    "feather": lambda frame, path: frame.write_ipc(path, compression="zstd"),
    "dta": lambda frame, path: frame.to_pandas().to_stata(path, write_index=False, version=118),
    "xpt": lambda frame, path: pyreadstat.write_xport(frame.to_pandas(), str(path)),
    "sav": lambda frame, path: pyreadstat.write_sav(frame.to_pandas(), str(path)),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_the_tables_of_statistical_packages(tmp_path, clean, kind):
    WRITERS[kind](PATIENTS.with_columns(pl.col("start").str.to_datetime()), tmp_path / f"patients.{kind}")
    WRITERS[kind](NOTES.with_columns(pl.col("note_date").str.to_datetime()), tmp_path / f"notes.{kind}")
    study = write_study(
        tmp_path, changed(STUDY, **{name: {"path": f"{name}.{kind}"} for name in ("patients", "notes")})
    )
    cohort, terms = read(study)
    assert_frame_equal(terms, clean[1])
    assert_frame_equal(cohort.patients, clean[0].patients)
    (tmp_path / f"notes.{kind}").write_text("not a table")
    with pytest.raises(InputError, match="not a whole, readable"):
        check(study)


def test_statas_labels_are_categories(tmp_path):
    study_of(tmp_path)
    labels = {"arm": {0: "Usual care", 1: "Surgery"}}
    PATIENTS.to_pandas().to_stata(tmp_path / "patients.dta", value_labels=labels)
    arms = {"treated": "surgery", "control": "usual care"}
    study = write_study(tmp_path, changed(STUDY, patients={"path": "patients.dta"}, treatment=arms))
    assert check(study).arms.select("treated", "control").row(0) == (10, 10)


@pytest.mark.parametrize("form", ["html", "rtf", "escaped", "wrapped"])
def test_real_visit_notes_keep_their_terms(reference_data, form):
    notes = pl.read_parquet(reference_data / "aci_bench/encounters.parquet")["note"]
    write = FORMS.get(form, lambda text: "\n".join(wrapped(text, 80)))
    plain, exported = (set(note_terms(own).select("note", "term").rows()) for own in (notes, map(write, notes)))
    assert len(plain ^ exported) < 0.005 * len(plain)
