"""The `[proximal]` section."""

from itertools import combinations
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from textpci_dist.study.section import ModelName, Name, Section

DEFAULT_PROMPT = "{text}\n\nBased on this note, does the patient have {condition}? Yes or No?"


class Proxy(Section):
    """A reading of the hidden confounder: a ready column, or a model's score for a stream of notes."""

    column: Name | None = None
    model: ModelName | None = None
    categories: tuple[Name, ...] | None = Field(None, min_length=1)
    backend: Literal["transformers", "vllm"] = "transformers"
    dtype: Literal["float32", "bfloat16"] = "float32"

    @model_validator(mode="after")
    def _column_or_text(self) -> Self:
        if (self.column is None) == (self.model is None):
            raise ValueError("a proxy needs either `column`, or `model` with the `categories` it reads")
        if self.column and self.categories:
            raise ValueError("a proxy from a `column` reads no notes: remove `categories`")
        return self

    def shares_notes_with(self, other: "Proxy") -> bool:
        if self.categories is None or other.categories is None:
            return True
        ours, theirs = ({" ".join(name.lower().split()) for name in p.categories or ()} for p in (self, other))
        return bool(ours & theirs)

    @property
    def source(self) -> str:
        return self.column or ", ".join(self.categories or ["all notes"])


class Estimation(Section):
    """The settings of the estimator, which needs no text."""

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
    condition: Name | None = None
    synonyms: tuple[Name, ...] = ()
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
    def text_proxies(self) -> dict[str, Proxy]:
        return {name: proxy for name, proxy in self.proxies.items() if proxy.model}

    @field_validator("prompt")
    @classmethod
    def _has_a_place_for_the_note(cls, prompt: str) -> str:
        if prompt.count("{text}") != 1:
            raise ValueError("write {text} once, where the note goes; {condition} stands for the condition")
        return prompt

    @model_validator(mode="after")
    def _identifiable(self) -> Self:
        if len(self.z) < len(self.w):
            raise ValueError(f"{len(self.w)} proxies in `w` need at least as many in `z`")
        if self.text_proxies and not self.condition:
            raise ValueError("name the `condition` that the models look for")
        for (first, one), (second, other) in combinations(self.text_proxies.items(), 2):
            if one.shares_notes_with(other):
                raise ValueError(
                    f"one note could feed both {first} and {second}, which would bias the estimate: "
                    "give each proxy its own `categories`"
                )
        return self
