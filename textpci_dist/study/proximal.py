"""The `[proximal]` section."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Literal

from pydantic import Field, field_validator

from textpci_dist.study.confounders import TERM_PREFIX
from textpci_dist.study.section import ModelName, Name, Section, Value

DEFAULT_PROMPT = "{text}\n\nBased on this note, does the patient have {condition}? Yes or No?"


class Proxy(Section):
    """A reading of the hidden confounder: a ready column, or a model's score for a stream of notes."""

    column: Name | None = None
    model: ModelName | None = None
    categories: tuple[Name, ...] | None = Field(None, min_length=1)
    days_before: tuple[float, float] | None = None
    authors: tuple[Value, ...] | None = Field(None, min_length=1)
    backend: Literal["transformers", "vllm"] = "transformers"
    dtype: Literal["float32", "bfloat16"] = "float32"

    def faults(self) -> Iterator[str]:
        if (self.column is None) == (self.model is None):
            yield "a proxy needs either `column`, or `model` with the `categories` it reads"
        if self.column and (self.categories or self.days_before or self.authors):
            yield "a proxy from a `column` reads no notes: remove `categories`, `days_before` and `authors`"
        if self.days_before and not 0 <= self.days_before[0] < self.days_before[1] <= 365_000:
            yield "give `days_before` as [from, to] with 0 <= from < to, such as [30, 365]"

    def shares_notes_with(self, other: "Proxy") -> bool:
        ours, theirs = (proxy.days_before or (0, math.inf) for proxy in (self, other))
        same_time = max(ours[0], theirs[0]) < min(ours[1], theirs[1])
        return same_time and _overlap(self.categories, other.categories) and _overlap(self.authors, other.authors)

    @property
    def source(self) -> str:
        parts = [*(self.categories or ()), *(["chosen authors"] if self.authors else [])]
        if self.days_before:
            parts.append("{:g} to {:g} days before".format(*self.days_before))
        return self.column or ", ".join(parts) or "all notes"


def _overlap(ours: tuple[str, ...] | None, theirs: tuple[str, ...] | None) -> bool:
    if ours is None or theirs is None:
        return True
    return not {" ".join(name.lower().split()) for name in ours}.isdisjoint(
        " ".join(name.lower().split()) for name in theirs
    )


class Estimation(Section):
    """The settings of the estimator, which needs no text."""

    estimator: Literal["bridge", "two_stage", "doubly_robust"] = "bridge"
    learner: Literal["splines", "boosting"] = "splines"
    odds_ratio_bounds: tuple[float, float] = (1.0, 2.0)
    bootstraps: int = Field(1000, ge=0, le=100_000)

    @field_validator("odds_ratio_bounds")
    @classmethod
    def _ordered(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if not 0 <= bounds[0] < bounds[1]:
            raise ValueError("give [low, high] with 0 <= low < high")
        return bounds

    @field_validator("bootstraps")
    @classmethod
    def _enough_for_percentiles(cls, bootstraps: int) -> int:
        if bootstraps == 1:
            raise ValueError("one replicate gives no interval: use 0 for Wald intervals, or about 1000")
        return bootstraps


class Proximal(Estimation):
    w: tuple[Proxy, ...] = Field(min_length=1)
    z: tuple[Proxy, ...] = Field(min_length=1)
    condition: Name | tuple[Name, ...] = ()
    synonyms: tuple[Name, ...] | dict[Name, tuple[Name, ...]] = ()
    copied_text: Literal["remove", "keep"] = "remove"
    prompt: str = DEFAULT_PROMPT
    passages: Literal["best", "first_window"] = "best"
    passage_count: int = Field(2, ge=1, le=50)
    passage_words: int = Field(20, ge=3, le=1000)
    window_words: int = Field(470, ge=1, le=20_000)
    max_tokens: int | None = Field(None, ge=16)

    @property
    def proxies(self) -> dict[str, Proxy]:
        """Every proxy under the name that outputs use, such as `z2 (Radiology)`."""
        return {
            f"{role}{number} ({proxy.source})": proxy
            for role, proxies in (("w", self.w), ("z", self.z))
            for number, proxy in enumerate(proxies, 1)
        }

    @property
    def _written(self) -> tuple[str, ...]:
        return (self.condition,) if isinstance(self.condition, str) else self.condition

    @property
    def conditions(self) -> dict[str, tuple[str, ...]]:
        """Each condition as a model is asked about it, with all the names by which its passages are found."""
        asked = [name.removeprefix(TERM_PREFIX) for name in self._written]
        if isinstance(self.synonyms, dict):
            return {name: (name, *self.synonyms.get(name, ())) for name in asked}
        return {name: (name, *self.synonyms) for name in asked}

    @property
    def terms(self) -> list[str]:
        """The conditions that are terms of the study's discovery analysis."""
        return [name.removeprefix(TERM_PREFIX).lower() for name in self._written if name.startswith(TERM_PREFIX)]

    @property
    def text_proxies(self) -> dict[str, Proxy]:
        return {name: proxy for name, proxy in self.proxies.items() if proxy.model}

    @field_validator("prompt")
    @classmethod
    def _has_a_place_for_the_note(cls, prompt: str) -> str:
        if prompt.count("{text}") != 1:
            raise ValueError("write {text} once, where the note goes; {condition} stands for the condition")
        return prompt

    def faults(self) -> Iterator[str]:
        if len(self.z) < len(self.w):
            yield f"{len(self.w)} proxies in `w` need at least as many in `z`"
        if self.text_proxies and not self.condition:
            yield "name the `condition` that the models look for"
        if isinstance(self.synonyms, dict):
            if unknown := set(self.synonyms) - set(self.conditions):
                yield f"`synonyms` has an entry for '{min(unknown)}', which is not a condition"
        elif self.synonyms and len(self.conditions) > 1:
            yield "with several conditions, `synonyms` is a table with a list for each"
        if len(self.conditions) > 1 and "{condition}" not in self.prompt:
            yield "with several conditions, the `prompt` must hold {condition}"
        for (first, one), (second, other) in combinations(self.text_proxies.items(), 2):
            if one.shares_notes_with(other):
                yield (
                    f"one note could feed both {first} and {second}, which would bias the estimate: "
                    "give each proxy its own `categories`, `days_before` or `authors`"
                )


class SemiSynthetic(Section):
    """The `[semi_synthetic]` section: treatment and outcome are simulated around a column that holds the truth."""

    truth: Name
    effect: float = 1.3
    drivers: tuple[Name, ...] = ()
    draws: int = Field(200, ge=2, le=100_000)
