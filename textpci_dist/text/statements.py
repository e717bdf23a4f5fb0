"""From a raw note to the statements that it makes of the patient."""

import polars as pl

from textpci_dist.study.reading import TermSettings
from textpci_dist.text import negation, sentences
from textpci_dist.text.cleaning import clean


def statements(notes: pl.Series, settings: TermSettings) -> pl.Series:
    """Each note as its affirmed statements, one a line."""
    text = clean(notes)
    if settings.negation == "scope":
        text = sentences.drop_family_fields(text)
    text = sentences.trim(sentences.split_sentences(text), settings.trim_sentences)
    text = sentences.drop_paperwork(text, settings.drop_lines)
    if settings.negation == "scope":
        text = negation.affirmed(text)
    elif settings.negation == "paper":
        text = negation.without_short_negative_sentences(text)
    return sentences.drop_labels(text)
