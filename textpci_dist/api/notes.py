"""Reading a few notes, to see what a study would make of them. No Ray is started and no file written."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl
from pydantic import ValidationError

from textpci_dist.errors import InputError, did_you_mean
from textpci_dist.labelling.models import Model, find_model
from textpci_dist.labelling.streams import Readings, choose_passages
from textpci_dist.sources.formats.format import MAX_CELL_CHARACTERS
from textpci_dist.study.reading import Description, PassageSettings, Reader, Stream, TermSettings
from textpci_dist.study.section import Section
from textpci_dist.text.entities import EntityLemmas
from textpci_dist.text.terms import count_terms

if TYPE_CHECKING:
    from textpci_dist.labelling.scorer import Scorer

Settings = TypeVar("Settings", bound=Section)


def note_terms(texts: Iterable[str | None], **settings: Any) -> pl.DataFrame:
    """The terms of each text, as discovery reads them: `note` (its index), `term` and `value`.

    The value is a count or, for a term such as `ef (mean)`, the number that the text states.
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
    return counts.select(pl.col("patient").alias("note"), "term", value=pl.coalesce("value", "count"))


def score_notes(
    texts: Iterable[str | None],
    *,
    condition: str,
    synonyms: Sequence[str] = (),
    signs: Mapping[str, Sequence[str]] | None = None,
    **settings: Any,
) -> pl.DataFrame:
    """A row for each text: its `score` for the condition, and the `passage` that weighed most, if any matched.

    `settings` are a proxy's `model`, `pattern`, `backend`, `dtype` and `sections`, and the keys of `[proximal]` that
    say how notes are read, such as `passage_words`.

    >>> notes = ["Grade 3 carcinoma.", "No grade 3 component."]
    >>> score_notes(notes, condition="a high grade tumor", pattern="grade (3|4)")["score"].to_list()
    [1.0, 0.0]
    """
    described = _validated(Description, {"name": condition, "synonyms": synonyms, "signs": signs or {}})
    stream = _validated(
        Stream, {key: settings.pop(key) for key in (*Reader.model_fields, "sections") if key in settings}
    )
    readings = Readings.of({"": stream}, [described], _validated(PassageSettings, settings))
    ((_, reading, rows),) = readings.parts(
        choose_passages(_notes(texts).with_columns(stream=pl.lit("")), readings, copied=pl.DataFrame())
    )
    answers = {}
    if stream.model_name:
        scorer = _scorer(find_model(stream.model_name, stream.backend, stream.dtype))
        passages = rows["passages"].explode().drop_nulls().unique().sort().to_list()
        scores = scorer.score_together(dict.fromkeys(reading.questions, passages))
        answers = {question: dict(zip(passages, own, strict=True)) for question, own in scores.items()}
    return reading.scores(rows["passages"], answers)


# A description is tried many times over, and a model takes seconds to load.
@lru_cache(maxsize=1)
def _scorer(model: Model) -> "Scorer":
    import torch

    from textpci_dist.labelling.backends import load_scorer

    return load_scorer(model, gpus=int(torch.cuda.is_available()))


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
