"""The text of each note as its stream holds it, and what it repeats from other streams."""

from collections.abc import Mapping

import polars as pl

from textpci_dist.text import copies
from textpci_dist.text.cleaning import clean
from textpci_dist.text.sections import under_headings

Sections = Mapping[str, tuple[str, ...]]


def cleaned(notes: pl.DataFrame, sections: Sections) -> pl.DataFrame:
    text, every = clean(notes["text"]), [heading for own in sections.values() for heading in own]
    for stream, headings in sections.items():
        places = (notes["stream"] == stream).arg_true()
        text = text.scatter(places, under_headings(text.gather(places), headings, every))
    return notes.with_columns(text=text)


def count_echoes(notes: pl.DataFrame, sections: Sections) -> pl.DataFrame:
    return copies.count_echoes(cleaned(notes, sections))
