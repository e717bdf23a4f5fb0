"""Reading a few notes, to see what a study would make of them. No Ray is started and no file written."""

from collections.abc import Iterable
from typing import Any, TypeVar

import polars as pl
from pydantic import ValidationError

from textpci_dist.errors import InputError, did_you_mean
from textpci_dist.sources.formats.format import MAX_CELL_CHARACTERS
from textpci_dist.study.reading import TermSettings
from textpci_dist.study.section import Section
from textpci_dist.text.entities import EntityLemmas
from textpci_dist.text.terms import count_terms

Settings = TypeVar("Settings", bound=Section)


def note_terms(texts: Iterable[str | None], **settings: Any) -> pl.DataFrame:
    """The terms of each text, as discovery reads them: `note` (its index), `term` and `value`.

    `settings` are the keys of `[confounders]` that say how notes are read, such as `negation` and `stop_words`.
    Nothing is withheld here, so the terms may include names.

    >>> note_terms(["<p>No fever.</p><p>Known asthma</p>"])["term"].to_list()
    ['asthma', 'known']
    """
    reading, notes = _validated(TermSettings, settings), _notes(texts)
    entities = (
        EntityLemmas(reading.model, abbreviations=reading.abbreviations) if reading.extractor != "words" else None
    )
    counts = count_terms(notes, reading, entities)
    return counts.select(pl.col("patient").alias("note"), "term", value=pl.col("count").cast(pl.Float64))


def _notes(texts: Iterable[str | None]) -> pl.DataFrame:
    # pandas writes a missing text as NaN.
    cells = [texts] if isinstance(texts, str) else [text if isinstance(text, str) else "" for text in texts]
    if too_long := [place for place, text in enumerate(cells) if len(text) > MAX_CELL_CHARACTERS]:
        raise InputError(f"Text {too_long[0]} is longer than the limit of {MAX_CELL_CHARACTERS:,} characters.")
    return pl.DataFrame({"patient": range(len(cells)), "text": cells}, {"patient": pl.Int64, "text": pl.String})


def _validated(kind: type[Settings], settings: dict[str, Any]) -> Settings:
    for key in settings.keys() - kind.model_fields.keys():
        raise InputError(f"Unknown setting `{key}`.{did_you_mean(key, kind.model_fields)}")
    try:
        return kind(**settings)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}.".lstrip(": ") for fault in error.errors())
        raise InputError(" ".join(faults)) from None
