"""From a raw note to the statements that it makes of the patient."""

import polars as pl

from textpci_dist.study.reading import TermSettings
from textpci_dist.text import negation, sentences
from textpci_dist.text.cleaning import clean
from textpci_dist.text.gleason import with_gleason_sums
from textpci_dist.text.shorthand import in_one_spelling

HEDGED_LINE = f"(?m)^{pl.escape_regex(negation.HEDGED)}.*"


def sentences_of(notes: pl.Series, settings: TermSettings) -> pl.Series:
    """Each note's sentences about the patient, one a line."""
    # The later steps join compounds by an underscore.
    text = in_one_spelling(with_gleason_sums(clean(notes).str.replace_all("_", " ", literal=True)))
    if settings.negation == "scope":
        text = sentences.drop_family_and_allergy_fields(text)
    text = sentences.trim(sentences.split_sentences(text), settings.trim_sentences)
    return sentences.drop_paperwork(text, settings.drop_lines)


def affirmed_in(text: pl.Series, settings: TermSettings) -> pl.Series:
    if settings.negation == "scope":
        return negation.affirmed(text)
    return negation.without_short_negative_sentences(text) if settings.negation == "paper" else text


def statements(notes: pl.Series, settings: TermSettings) -> pl.Series:
    """Each note as its affirmed and its hedged statements, one a line."""
    return sentences.drop_headings(affirmed_in(sentences_of(notes, settings), settings))


def matching_statements(cleaned: pl.Series, pattern: str) -> pl.Series:
    """Of each note, the first affirmed statement that the pattern matches, in any letter case; or null.

    A pattern that is itself a negation, such as "never smoked", is sought in every statement.
    """
    text = sentences.split_sentences(sentences.drop_family_and_allergy_fields(cleaned))
    if not negation.has_cue(pattern):
        text = negation.affirmed(text).str.replace_all(HEDGED_LINE, "")
    return text.str.split("\n").list.filter(pl.element().str.contains(f"(?i){pattern}")).list.first()
