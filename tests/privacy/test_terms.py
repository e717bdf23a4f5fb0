"""Which terms of the notes are withheld."""

import polars as pl
import pytest

from textpci_dist.analyses.confounders.withheld_terms import neutral_labels, uses_of_terms
from textpci_dist.study.reading import TermSettings
from textpci_dist.text.terms import count_terms


def withheld(*notes):
    texts = pl.DataFrame({"text": list(notes) * 6}).with_row_index("patient")
    return set(neutral_labels([uses_of_terms(count_terms(texts, TermSettings()))], ()))


def test_in_notes_without_letter_case_no_name_passes_for_a_word():
    notes = ["handover given to ali tran.", "wife mary is at the bedside.", "rose walker visited. cough and fever."]
    for spelled in (str.lower, str.upper):
        assert withheld(*map(spelled, notes)) >= {"ali", "tran", "mary", "rose", "walker"}
        assert withheld(*map(spelled, notes)).isdisjoint({"cough", "fever"})


def test_lower_case_counts_only_for_the_patients_whose_notes_have_capitals():
    assert withheld("She uses a walker.") == set()
    assert withheld("Seen with Walker today.", "seen with walker today.") == {"walker"}


def test_a_name_that_is_no_word_is_withheld_in_sloppy_notes_too():
    assert withheld("Care is led by ahmed.") == {"ahmed"}


@pytest.mark.parametrize(
    ("note", "name"),
    [
        ("discussed with gilbert barrett.", "barrett"),
        ("Lynch agrees with the plan.", "lynch"),
        ("dr lynch has seen her.", "lynch"),
        ("She was seen by Whipple.", "whipple"),
        ("Her neighbour Tom Foley drove.", "foley"),
        ("parkinson phoned about the dose.", "parkinson"),
    ],
)
def test_an_eponym_that_is_mostly_somebody_is_withheld(note, name):
    assert name in withheld(note, note, f"Known {name} syndrome.")


def test_an_eponym_that_means_the_disease_shows():
    notes = [
        "Has Lynch syndrome.",
        "known barrett's esophagus",
        "History of hodgkin.",
        "It is Classical Hodgkin lymphoma.",
    ]
    assert withheld(*notes, "Foley removed.", "Gleason 7.") == set()
