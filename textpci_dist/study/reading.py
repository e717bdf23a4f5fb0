"""Settings for reading notes, which any analysis may include in its own."""

import math
from collections.abc import Iterator
from typing import Literal

from pydantic import Field, field_validator

from textpci_dist.study.section import ModelName, Name, Section, Value

# Outputs name a term of the notes so, and a study may too.
TERM_PREFIX = "text:"
DEFAULT_PROMPT = "{text}\n\nBased on this note, does the patient have {condition}? Yes or No?"


class TermSettings(Section):
    """How notes become counts of terms."""

    extractor: Literal["words", "scispacy"] = "words"
    model: ModelName = "en_core_sci_sm"
    abbreviations: bool = False
    negation: Literal["scope", "paper", "none"] = "scope"
    trim_sentences: int = Field(0, ge=0)
    drop_lines: tuple[Name, ...] = ()
    stop_words: tuple[Name, ...] = ()
    synonyms: dict[Name, Name] = Field(default_factory=dict)
    bigrams: bool = False

    def faults(self) -> Iterator[str]:
        if self.extractor == "words" and (
            self.abbreviations or self.model != TermSettings.model_fields["model"].default
        ):
            yield '`model` and `abbreviations` need `extractor = "scispacy"`'
        if phrases := [word for word in (*self.stop_words, *self.synonyms) if not word.isalnum()]:
            yield f"stop words and the keys of `synonyms` are single words, which '{phrases[0]}' is not"


class PassageSettings(Section):
    """What a model reads of a stream, and what it is asked."""

    copied_text: Literal["remove", "keep"] = "remove"
    prompt: str = DEFAULT_PROMPT
    passages: Literal["best", "first_window"] = "best"
    passage_count: int = Field(2, ge=1, le=50)
    passage_words: int = Field(20, ge=3, le=1000)
    window_words: int = Field(470, ge=1, le=20_000)
    max_tokens: int | None = Field(None, ge=16)

    @field_validator("prompt")
    @classmethod
    def _has_a_place_for_the_note(cls, prompt: str) -> str:
        if prompt.count("{text}") != 1:
            raise ValueError("write {text} once, where the note goes; {condition} stands for the condition")
        return prompt


class Stream(Section):
    """Some of each patient's notes, and the model that reads them."""

    model: ModelName | None = None
    categories: tuple[Name, ...] | None = Field(None, min_length=1)
    days_before: tuple[float, float] | None = None
    authors: tuple[Value, ...] | None = Field(None, min_length=1)
    backend: Literal["transformers", "vllm"] = "transformers"
    dtype: Literal["float32", "bfloat16"] = "float32"

    def shares_notes_with(self, other: "Stream") -> bool:
        ours, theirs = (stream.days_before or (0, math.inf) for stream in (self, other))
        same_time = max(ours[0], theirs[0]) < min(ours[1], theirs[1])
        return same_time and _overlap(self.categories, other.categories) and _overlap(self.authors, other.authors)


def _overlap(ours: tuple[str, ...] | None, theirs: tuple[str, ...] | None) -> bool:
    if ours is None or theirs is None:
        return True
    first, second = ({" ".join(name.lower().split()) for name in names} for names in (ours, theirs))
    return not first.isdisjoint(second)
