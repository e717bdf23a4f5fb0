import base64

import polars as pl
import pytest

from tests.support import TEXT_STUDY, changed, results_of, text_tables, write_study, write_text_study
from textpci_dist import InputError, check
from textpci_dist.features.english import EnglishRules, require_english
from textpci_dist.sources.note_index import digests

ENGLISH = "The wound is dry, and there is no sign of bleeding or of a fistula."
TERSE = "72M c/o SOB, DOE. PMH HTN, HLD, DM2, CKD3, HFrEF, afib s/p DCCV. NKDA. RRR, CTAB, NTND, LE edema, f/u BMP"
GERMAN = "Die Wunde ist trocken, kein Hinweis auf eine Nachblutung oder Fistel."
SPANISH = "El paciente no presenta fiebre ni dolor abdominal. Sin signos de hemorragia durante la operación."
FRENCH = "Le patient ne présente pas de fièvre. Absence de complication après une intervention, examen normal."
ENCODED = base64.b64encode(ENGLISH.encode() * 3).decode()
DISCOVERY = {"proximal": None, "confounders": {}}


def is_refused(texts):
    notes = pl.DataFrame({"text": texts}).with_row_index("note")
    notes = notes.with_columns(digest=digests(notes["text"])).with_columns(patient=pl.col("digest").cast(pl.String))
    try:
        require_english([EnglishRules("discovery", notes, "")], lambda sample: sample)
    except InputError:
        return True
    return False


def study_with(folder, clinic, nursing, **sections):
    patients, notes = text_tables(200)
    text = pl.when(kind="Clinic").then(pl.lit(clinic)).otherwise(pl.lit(nursing))
    return write_text_study(folder, (patients, notes.with_columns(text=text)), **sections)


@pytest.mark.parametrize("text", [GERMAN, ENCODED])
def test_check_refuses_and_says_what_works(tmp_path, text):
    with pytest.raises(InputError, match=r'not English.*negation = "none"') as refusal:
        check(study_with(tmp_path, text, text, **DISCOVERY))
    assert text[4:9] not in str(refusal.value)


def test_a_run_is_refused_too_and_works_without_negation(shared_ray, tmp_path):
    study = study_with(tmp_path, GERMAN, GERMAN, **DISCOVERY)
    with pytest.raises(InputError, match="not English"):
        results_of(study, tmp_path / "out")
    study = write_study(tmp_path, changed(TEXT_STUDY, proximal=None, confounders={"negation": "none"}))
    _, notes = text_tables(200)
    notes = notes.with_columns(
        text=pl.when(pl.col("text").str.contains("has")).then(pl.lit(GERMAN)).otherwise(pl.lit("Gesund"))
    )
    notes.write_csv(tmp_path / "notes.csv")
    assert results_of(study, tmp_path / "out").estimates.filter("primary")["estimate"].is_finite().all()


def test_each_stream_is_judged_by_its_own_notes_and_reader(tmp_path):
    by_pattern = {
        role: [{"categories": [kind], "pattern": "fist"}] for role, kind in (("w", "Clinic"), ("z", "Nursing"))
    }
    with pytest.raises(InputError, match=r"Nursing.* are not English.*`model`") as refusal:
        check(study_with(tmp_path, ENGLISH, GERMAN, proximal=by_pattern))
    assert len(refusal.value.faults) == 1
    assert len(check(study_with(tmp_path, ENGLISH, GERMAN)).streams) == 2


@pytest.mark.parametrize(
    "foreign", [GERMAN, SPANISH, FRENCH, ENCODED, "患者无发热无咳嗽无胸痛腹部柔软未见出血或瘘管形成"]
)
def test_a_part_that_is_foreign_is_refused_wherever_it_lies(foreign):
    def mixed(count):
        return [f"{number} {foreign if number < count else ENGLISH}" for number in range(2000)]

    assert (is_refused(mixed(500)), is_refused(mixed(500)[::-1]), is_refused(mixed(60))) == (True, True, False)


def test_abbreviations_and_short_notes_pass():
    assert not is_refused([TERSE, "ok", "12.5"])


@pytest.mark.parametrize(
    ("file", "column", "refused"),
    [
        ("tcga/notes", "text", False),
        ("hancock/notes", "text", False),
        ("aci_bench/encounters", "note", False),
        ("coco_captions/captions", "text", False),
        ("s2_rct/units", "abstract", False),
        ("hancock/notes_german", "text", True),
    ],
)
def test_real_corpora(reference_data, file, column, refused):
    assert is_refused(pl.read_parquet(reference_data / f"{file}.parquet")[column].drop_nulls()) == refused
