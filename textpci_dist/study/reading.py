"""Settings for reading notes, which any analysis may include in its own."""

import math
from collections.abc import Iterator
from typing import Literal

import polars as pl
from pydantic import ConfigDict, Field, field_validator

from textpci_dist.study.section import ModelName, Name, Section, Value

# Outputs name a term of the notes so, and a study may too.
TERM_PREFIX = "text:"
DEFAULT_PROMPT = "{text}\n\nBased on this note, does the patient have {condition}? Yes or No?"
DEFAULT_MODEL = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"


class Signs(Section):
    """Statements that would show a condition, and statements that would speak against it."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    in_favour: tuple[Name, ...] = Field(default=(), validation_alias="for", serialization_alias="for", max_length=20)
    against: tuple[Name, ...] = Field(default=(), max_length=20)


class Description(Section):
    """A condition. Its `name` and `synonyms` say where to look, and its `signs` what to look for."""

    name: Name
    synonyms: tuple[Name, ...] = ()
    signs: Signs = Field(default_factory=Signs)

    @property
    def has_signs(self) -> bool:
        return bool(self.signs.in_favour or self.signs.against)


class TermSettings(Section):
    """How notes become counts of terms."""

    extractor: Literal["words", "scispacy"] = "words"
    model: ModelName = "en_core_sci_sm"
    abbreviations: bool = False
    negation: Literal["scope", "paper", "none"] = "scope"
    trim_sentences: int = Field(default=0, ge=0)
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
    passages: Literal["best", "each", "first_window"] = "best"
    passage_count: int | None = Field(default=None, ge=1, le=50)
    passage_words: int = Field(default=20, ge=3, le=1000)
    window_words: int = Field(default=470, ge=1, le=20_000)
    max_tokens: int | None = Field(default=None, ge=16)

    @field_validator("prompt")
    @classmethod
    def _has_a_place_for_the_note(cls, prompt: str) -> str:
        if prompt.count("{text}") != 1:
            raise ValueError("write {text} once, where the note goes; {condition} stands for the condition")
        return prompt


class Reader(Section):
    """A model, or in its place a regular expression."""

    model: ModelName | None = None
    pattern: Name | None = Field(None, max_length=2000)
    backend: Literal["transformers", "vllm"] = "transformers"
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"

    @property
    def model_name(self) -> str | None:
        return None if self.pattern else self.model or DEFAULT_MODEL

    def faults(self) -> Iterator[str]:
        if self.pattern and self.model:
            yield "give either `model` or `pattern`"
        if self.pattern:
            try:
                if pl.Series([""]).str.contains(self.pattern).item():
                    yield "the `pattern` matches an empty text, and so every note"
            except pl.exceptions.ComputeError:
                yield "the `pattern` is not a regular expression, or it looks ahead or behind"


class Stream(Reader):
    """Some of each patient's notes, and what reads them."""

    categories: tuple[Name, ...] | None = Field(None, min_length=1)
    days_before: tuple[float, float] | None = None
    authors: tuple[Value, ...] | None = Field(None, min_length=1)
    sections: tuple[Name, ...] | None = Field(None, min_length=1)

    def shares_notes_with(self, other: "Stream") -> bool:
        ours, theirs = (stream.days_before or (0, math.inf) for stream in (self, other))
        same_time = max(ours[0], theirs[0]) < min(ours[1], theirs[1])
        return same_time and _overlap(self.categories, other.categories) and _overlap(self.authors, other.authors)

    def shares_text_with(self, other: "Stream") -> bool:
        return self.shares_notes_with(other) and _overlap(self.sections, other.sections)


def _overlap(ours: tuple[str, ...] | None, theirs: tuple[str, ...] | None) -> bool:
    if ours is None or theirs is None:
        return True
    first, second = ({" ".join(name.lower().split()) for name in names} for names in (ours, theirs))
    return not first.isdisjoint(second)
