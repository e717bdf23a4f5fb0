"""Both extractors against spaCy's whole pipeline. TEXTPCI_SPACY_MODEL names the folder of that pipeline."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import spacy
from pairs import Contest, within

from peers.reports import reports
from textpci_dist.study.reading import TermSettings
from textpci_dist.text.entities import EntityLemmas
from textpci_dist.text.mentions import find_mentions
from textpci_dist.text.statements import statements
from textpci_dist.text.terms import POSSIBLE, count_terms
from textpci_dist.text.words import Vocabulary

SETTINGS = TermSettings()


def _model() -> str:
    return str(next(Path(os.environ["TEXTPCI_SPACY_MODEL"]).rglob("config.cfg")).parent)


def _notes(n: int) -> pl.DataFrame:
    return reports(n).with_row_index("patient")


def _lemmas(nlp: Any, notes: pl.DataFrame) -> list[set[str]]:
    return [
        {form.lower() for token in doc for form in (token.text, token.lemma_)}
        for doc in nlp.pipe(notes["text"], batch_size=32)
    ]


def words() -> Iterator[Contest]:
    def agreement(ours: pl.DataFrame, peer: list[set[str]]) -> str:
        # The peer keeps negated words, so it can only be asked whether it saw ours.
        counted = ours.filter(pl.col("value").is_null()).select("patient", pl.col("term").str.strip_prefix(POSSIBLE))
        share = sum(term in peer[patient] for patient, term in counted.rows()) / len(counted)
        within(1 - share, 0.15, "terms")
        return f"{share:.0%} of our terms are its words or lemmas"

    nlp = spacy.load(_model())
    count_terms(_notes(2), SETTINGS)
    for n in (200, 20):
        notes = _notes(n)
        yield Contest(f"{n} reports", partial(count_terms, notes, SETTINGS), partial(_lemmas, nlp, notes), agreement)


def _entities(nlp: Any, text: pl.Series) -> list[str]:
    lines = [[line.strip() for line in note.split("\n") if line.strip()] for note in text]
    docs = nlp.pipe(line for note in lines for line in note)
    return [
        "\n".join(" ".join(token.lemma_ for token in entity) for _ in note for entity in next(docs).ents)
        for note in lines
    ]


def scispacy() -> Iterator[Contest]:
    def agreement(ours: pl.Series, peer: list[str]) -> str:
        found = (
            find_mentions(pl.int_range(len(ours), eager=True), text, Vocabulary.of(SETTINGS), bigrams=False)
            for text in (ours, pl.Series(peer))
        )
        mine, theirs = (set(zip(rows["owner"], terms.gather(rows["term"]), strict=True)) for rows, terms in found)
        within(len(mine ^ theirs) / len(mine | theirs), 0.02, "terms")
        return f"{len(mine & theirs) / len(mine | theirs):.1%} of terms equal"

    ours, nlp = EntityLemmas(_model(), abbreviations=False), spacy.load(_model())
    for n in (100, 10):
        text = statements(_notes(n)["text"], SETTINGS)
        yield Contest(f"{n} reports", partial(ours, text), partial(_entities, nlp, text), agreement)
