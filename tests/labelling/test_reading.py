"""`score_notes`, with each kind of reader."""

import pytest
import torch
import transformers

from tests.support import SMALL_T5
from textpci_dist import InputError, score_notes
from textpci_dist.labelling.backends import load_scorer
from textpci_dist.labelling.models import find_model
from textpci_dist.labelling.prompts import Question
from textpci_dist.study.reading import DEFAULT_MODEL

HIGH_GRADE = {
    "condition": "a high grade tumor",
    "synonyms": ["grade", "differentiated"],
    "signs": {
        "for": ["The tumor is poorly differentiated.", "The tumor is grade 3."],
        "against": ["The tumor is well differentiated."],
    },
}
NOTES = [
    "Colon, resection. Poorly differentiated adenocarcinoma.",
    "Kidney. Clear cell carcinoma, Fuhrman grade III.",
    "The sample arrived on Monday.",
    "Please send the bill.",
    "Colon, resection. Well differentiated adenocarcinoma.",
    "",
]


def test_signs_rank_what_the_name_does_not_say_and_silence_is_not_read():
    read = score_notes(NOTES, **HIGH_GRADE)
    poor, third, silent, also_silent, well, empty = read["score"]
    assert min(poor, third) > 0.5 > silent == also_silent > well
    assert (empty, read["passage"].is_null().to_list()) == (None, [False, False, True, True, False, True])


def test_a_language_model_takes_signs_too():
    poor, _, _, _, well, _ = score_notes(NOTES, model=SMALL_T5, **HIGH_GRADE)["score"]
    assert poor > well


def test_the_classifier_equals_the_librarys_own_pipeline():
    texts, model = ["The patient has gout.", "No gout. " * 400, "An ankle sprain."], find_model(DEFAULT_MODEL)
    pipeline = transformers.pipeline("zero-shot-classification", str(model.folder()), dtype=torch.float32)
    found = pipeline(texts, ["gout"], hypothesis_template="The patient has {}.", multi_label=True)
    assert load_scorer(model).score(Question("gout"), texts) == pytest.approx(
        [one["scores"][0] for one in found], abs=1e-4
    )


def test_a_pattern_needs_no_model_and_heeds_negation():
    notes = ["Has AFib.", "No afib.", "Mother had afib.", "Possible afib.", "Never smoked."]
    assert score_notes(notes, condition="x", pattern="a-?fib")["score"].to_list() == [1, 0, 0, 0, 0]
    assert score_notes(notes, condition="x", pattern="never smoked")["score"].to_list() == [0, 0, 0, 0, 1]


def test_a_section_ends_at_the_next_heading():
    note = "INDICATION: gout\nFindings: an effusion.\nSoft tissue swelling.\nIMPRESSION: arthritis"
    words = ("gout", "swelling", "arthritis")
    scores = [score_notes([note], condition="x", pattern=word, sections=["findings"])["score"][0] for word in words]
    assert scores == [0, 1, 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": SMALL_T5, "prompt": "Translate to German: {text}"}, "of its probability on Yes and No"),
        ({"prompt": "{text} Gout?"}, "takes no `prompt`"),
        ({"pattern": "(gout"}, "not a regular expression"),
        ({"pattern": "gout|"}, "every note"),
        ({"passage_word": 9}, "Did you mean 'passage_words'"),
    ],
)
def test_faults(settings, message):
    with pytest.raises(InputError, match=message):
        score_notes(["Has gout."], condition="gout", **settings)
