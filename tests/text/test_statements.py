import re

import polars as pl
import pytest
from sklearn.metrics import f1_score

from textpci_dist import note_terms
from textpci_dist.study.reading import TermSettings
from textpci_dist.text import negation, sentences
from textpci_dist.text.cleaning import clean
from textpci_dist.text.statements import statements
from textpci_dist.text.terms import count_terms

# A word after + must survive, and a word after ~ must not.
NOTES = [
    "No ~fever, ~chills or ~cough, but has +dyspnea.",
    "Denies ~pain. +Nausea at night.",
    "+Anaplastic astrocytoma, ~necrosis is not identified.",
    "~Rash, ~edema and ~clubbing are absent.",
    "~Transfusion: No\nSmoking history: +heavy",
    "~Lymphovascular ~invasion: Not identified\n+Necrosis: Present",
    "Complications: None +Hemorrhoids were seen",
    "No change in the +effusion. No significant increase in +ascites.",
    "+Pneumonia cannot be excluded.",
    "Blood grew gram negative +rods.",
    "The screen was negative for ~hepatitis.",
    "Denies the following: ~fever, ~rash.",
    "He doesn't have ~asthma, and has +gout.",
    "+Adenocarcinoma (no ~necrosis) invading the +muscle.",
    "No evidence of\n~Hodgkin ~lymphoma.",
    "No fever\n+Cough for a week",
    "no ~murmur\t+wheezing",
    "1. No ~fracture\n2. +Osteopenia",
    "Her mother had ~melanoma. She has +lupus.",
    "Family History:\nMother: ~melanoma\nFather - ~glaucoma\n\nHas +gout",
    "FAMILY HISTORY:\n- ~Melanoma\n- ~Diabetes\n\nHas +gout",
    "# Atrial +fibrillation: continue +warfarin.\n2. +COPD: stable.\n3. ~Angina: none",
    "Sentinel lymph node negative for ~carcinoma. HER2-negative +ductal cancer.",
    "+Carcinoma is present and ~margins are negative. +Melanoma with ~nodes negative.",
    "Never ~smoker with +adenocarcinoma. +Diabetes not on ~insulin, +hypertension.",
    "No ~hepatitis C. Metastatic +melanoma.",
    "NO ACUTE ~DISTRESS\nMETASTATIC LUNG +CANCER\nNO EVIDENCE OF\n~EFFUSION",
    "Patient with +dementia was assigned at random.",
    "Wife reports +confusion.",
    "~Diabetes in his father.",
    "FAMILY HISTORY:\nHeart ~failure. Colon ~cancer.\n\nPLAN: +insulin",
    "Return if ~bleeding. Rule out ~embolism. At risk for ~falls.",
    "~IMPRESSION: +cirrhosis ~HEART: +enlarged",
    "Mrs. ~Baker and Dr. ~Okafor found +lymphoma at Saint ~Luke Hospital.",
    "A non-~smoker who is ~pain-free, with ~ALK-negative +lymphoma.",
    "Family history is notable for ~gout. His brother is ~epileptic. His daughter has noticed +falls.",
    "Sputum proved to be negative for ~tuberculosis. Stool was negative for C. ~difficile.",
    "No growth of ~Pseudomonas. No change in +weight, ~diarrhea or ~vomiting.",
    "~Delirium, now resolved. The ~rash has cleared. Nil ~hematuria.",
    "~Carcinoma in 0/9 nodes. ~Murmur (-), +edema (+). [ ] ~Stroke [x] +Angina",
    "+Alcohol: six beers a day. Known +psoriasis with +Arthritis Plan: steroids.",
    "-no ~cough\n-+sarcoidosis\n· denies ~itch\n· +myeloma\nno ~sweats\n+CKD",
    "Woman with no ~children, +obese. Awake, no ~rash, ~bruises or ~ulcers.",
    "There is no ~mass and the spleen is +enlarged. No insurance for her +lupus.",
    "The scan (no ~contrast) showed +emboli. +Demented man whose ~cultures were negative.",
    "Unable to exclude +appendicitis. Core No. 3 shows +sarcoma. Sent by A. Roe, MD for +sepsis.",
    "Allergies: ~penicillin.\nHe is allergic to ~codeine.",
    "Received in formalin, labeled ~left ~ovary: +teratoma. The ~capsule is inked.",
    "+Stable.\nElectronically signed by ~Okafor\n~Reyes, M.D. +Jaundice persists.",
    "He is ~seizure free with +epilepsy drugs. She didnt have ~chills, and won't take ~insulin.",
    "Family History:\n1. ~Stroke.\n2) Sister: ~lupus\n3. ~Myeloma.\nHas +gout",
    "Family history:\n~Stroke\n~Lupus\n~Myeloma\nSocial history: +smokes",
    "Allergies: none\n1. +Hypertension",
    "Has +asthma, and there is ~gout on his mother's side. On the paternal side there is ~lupus.",
    "His sister apparently also had ~melanoma. His wife recently noticed +tremor.",
    "His mother is frail. He says she has ~dementia.",
    "Her son came too. He says she has +dementia.",
    "It was not possible to pass the +stricture. It was not possible to identify ~tumor.",
    "Surgery could be needed and would remove the +polyp.",
]


@pytest.mark.parametrize("note", NOTES)
def test_what_is_affirmed(note):
    kept = statements(pl.Series([re.sub("[+~]", "", note)]), TermSettings()).item()
    assert {word: bool(re.search(rf"\b{word}\b", kept)) for word in re.findall(r"[+~](\w+)", note)} == {
        word: mark == "+" for mark, word in re.findall(r"([+~])(\w+)", note)
    }


def test_a_negation_without_punctuation_does_not_swallow_the_note():
    assert statements(pl.Series(["no fever " + "word " * 100 + "gout"]), TermSettings()).item().endswith("gout")


def test_the_papers_rule_and_trimming():
    notes = pl.Series(["No fever but has gout. Has asthma. Mother had lupus.", "One. Two. Three. Four. Five."])
    assert statements(notes, TermSettings(negation="paper"))[0] == "Has asthma\nMother had lupus."
    trimmed = statements(notes, TermSettings(negation="none", trim_sentences=2)).to_list()
    assert trimmed == ["No fever but has gout\nHas asthma\nMother had lupus.", "Three"]


def test_a_study_drops_its_own_places():
    assert (
        statements(pl.Series(["Gout. Came from palo alto."]), TermSettings(drop_lines=["Palo Alto"])).item().strip()
        == "Gout"
    )


def test_negation_on_the_negex_test_kit(reference_data):
    kit = pl.read_parquet(reference_data / "negex" / "sentences.parquet")
    text = sentences.split_sentences(clean(kit["sentence"].str.to_lowercase()))

    def words(series):
        series = series.str.replace_all(r"\w+_(negative|free)|(non|not)_\w+", "")
        return " " + series.str.to_lowercase().str.replace_all("[^a-z0-9]+", " ").str.strip_chars() + " "

    before, after = words(text), words(negation.affirmed(text, only_negation=True))
    concept = words(kit["concept"])
    removed = after.str.count_matches(concept, literal=True) < before.str.count_matches(concept, literal=True)
    assert f1_score(kit["negation"] == "Negated", removed) >= 0.96


def test_counting_words_and_pairs():
    settings = TermSettings(stop_words=["Ward"], synonyms={"CHF": "heart failure", "hx": "past"}, bigrams=True)
    text = ["Tumours, mitoses; HTN and diabetes on wards", "CHF hx\nbiopsies", "renal masses renal mass", ""]
    counts = count_terms(pl.DataFrame({"patient": ["a", "a", "b", "c"], "text": text}), settings)
    by_patient = {patient: dict(rows.select("term", "count").rows()) for (patient,), rows in counts.group_by("patient")}
    singles = ["tumor", "mitosis", "hypertension", "diabetes", "heart failure", "past", "heart failure past", "biopsy"]
    assert by_patient == {
        "a": dict.fromkeys(singles, 1),
        "b": {"renal": 2, "mass": 2, "renal mass": 2, "mass renal": 1},
    }


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("Astrocytoma, WHO Grade: III.", {"grade (highest)": 3, "grade-3": 1}),
        ("ypT3aN0M0, G2. Earlier pT1.", {"pt (highest)": 3, "pn (highest)": 0, "grade (highest)": 2}),
        ("Metastasis in 3/12 nodes. Seen 3/12/2020. BP 120/80.", {"count positive (highest)": 3, "bp (mean)": None}),
        ("None of twelve nodes is involved.", {"count positive (highest)": 0, "involved": None}),
        ("EF 25%. The EF was 35%. NYHA class IV.", {"ef (mean)": 30, "class (highest)": 4}),
        ("Creatinine: 2.1 mg/dL, heart rate 110. Stent in 2009.", {"creatinine (mean)": 2.1, "heart rate (mean)": 110}),
        (
            "Severe aortic stenosis. Effusion: mild.",
            {"stenosis severity (highest)": 3, "effusion severity (highest)": 1},
        ),
        ("No grade 4 features. Her mother had stage 3 cancer.", {"grade (highest)": None, "stage (highest)": None}),
        ("Has MS and hepatitis C, 1p19q loss. Cassette B12 x3.", {"ms": 1, "hepatitis-c": 1, "1p19q": 1, "x3": None}),
        ("This may be pneumonia, with effusion.", {"possible-pneumonia": 1, "pneumonia": None, "effusion": 1}),
        ("This might be due to gout.", {"possible-gout": 1, "gout": None}),
        ("A mass with suspicious calcification.", {"mass": 1, "possible-calcification": 1, "calcification": None}),
        ("Less likely, it is lupus. Gout is less likely.", {"possible-lupus": 1, "lupus": None, "gout": None}),
        ("Rest may be best for the sciatica and would help the gout.", {"sciatica": 1, "gout": 1}),
        ("A non-smoker, HER2-negative. Both sinuses.", {"non-smoker": 1, "her2-negative": 1, "sinus": 1}),
    ],
)
def test_what_is_stated_is_kept(note, expected):
    values = dict(note_terms([note]).select("term", "value").rows())
    assert {term: values.get(term) for term in expected} == expected
