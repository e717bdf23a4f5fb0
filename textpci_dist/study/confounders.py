"""The `[confounders]` section."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from textpci_dist.study.section import ModelName, Name, Section

TERM_PREFIX = "text:"
Penalty = Literal["lambda.min", "lambda.1se"]


class Reading(Section):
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
        if self.extractor == "words" and (self.abbreviations or self.model != Reading.model_fields["model"].default):
            yield '`model` and `abbreviations` need `extractor = "scispacy"`'
        if phrases := [word for word in (*self.stop_words, *self.synonyms) if not word.isalnum()]:
            yield f"stop words and the keys of `synonyms` are single words, which '{phrases[0]}' is not"


class Confounders(Reading):
    columns: tuple[Name, ...] = Field((), max_length=20_000)
    categories: tuple[Name, ...] | None = Field(None, min_length=1)
    max_terms: int = Field(1000, ge=1, le=20_000)
    max_document_frequency: float = Field(1.0, gt=0, le=1)
    min_patients: int = Field(5, ge=5)
    force: tuple[Name, ...] = ()
    ban: tuple[Name, ...] = ()
    intersection_lambda: Penalty = "lambda.min"
    union_lambda: Penalty = "lambda.1se"
    repeats: int = Field(5, ge=1, le=1000)
    propensity: Literal["best", "logistic", "lasso", "boosting", "forest"] = "best"
    weights: Literal["att", "stabilised", "overlap"] = "att"
    caliper: float = Field(0.2, gt=0)
    horizon: float | None = Field(None, gt=0)
