"""The `[proximal]` section."""

from collections.abc import Iterator
from itertools import combinations
from typing import Literal

from pydantic import Field, field_validator

from textpci_dist.study.analyses import Role, WhenMissing
from textpci_dist.study.reading import TERM_PREFIX, Description, PassageSettings, Signs, Stream
from textpci_dist.study.section import Name, Section


class Proxy(Stream):
    """A reading of the hidden confounder: a ready column, or a model's score for a stream of notes."""

    column: Name | None = None

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        reads = self.model or self.pattern or self.categories or self.days_before or self.authors or self.sections
        if self.column and reads:
            yield "a proxy from a `column` reads no notes: remove its other keys"
        if self.days_before and not 0 <= self.days_before[0] < self.days_before[1] <= 365_000:
            yield "give `days_before` as [from, to] with 0 <= from < to, such as [30, 365]"

    @property
    def source(self) -> str:
        parts = [*map(self.shown, self.categories or ()), *(["chosen authors"] if self.authors else [])]
        parts += [f"section {self.shown(heading)}" for heading in self.sections or ()]
        if self.days_before:
            parts.append("{:g} to {:g} days before".format(*self.days_before))
        return self.column or ", ".join(parts) or "all notes"


class EstimatorSettings(Section):
    """The settings of the estimator, which needs no text."""

    estimator: Literal["bridge", "two_stage", "doubly_robust"] = "bridge"
    learner: Literal["splines", "boosting"] = "splines"
    varying_accuracy: bool = True
    interval: Literal["each_z", "pooled"] = "each_z"
    survival: Literal["risk_difference", "hazard_difference"] = "risk_difference"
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


class Proximal(EstimatorSettings, PassageSettings):
    w: tuple[Proxy, ...] = Field(min_length=1)
    z: tuple[Proxy, ...] = Field(min_length=1)
    condition: Name | tuple[Name, ...] = ()
    synonyms: tuple[Name, ...] | dict[Name, tuple[Name, ...]] = ()
    signs: Signs | dict[Name, Signs] = Field(default_factory=Signs)
    note_counts: bool = True
    missing_proxies: Literal["keep", "exclude"] = "keep"

    @property
    def by_role(self) -> dict[Role, dict[str, Proxy]]:
        """The proxies of W and of Z, under the names that outputs use, such as `z2 (Radiology)`."""
        roles: dict[Role, tuple[Proxy, ...]] = {"w": self.w, "z": self.z}
        return {
            role: {f"{role}{number} ({proxy.source})": proxy for number, proxy in enumerate(proxies, 1)}
            for role, proxies in roles.items()
        }

    @property
    def proxies(self) -> dict[str, Proxy]:
        return self.by_role["w"] | self.by_role["z"]

    @property
    def _written(self) -> tuple[str, ...]:
        return (self.condition,) if isinstance(self.condition, str) else self.condition

    @property
    def conditions(self) -> dict[str, Description]:
        """Each condition, under the name by which a model is asked about it."""
        return {
            name: Description(
                name=name,
                synonyms=self.synonyms.get(name, ()) if isinstance(self.synonyms, dict) else self.synonyms,
                signs=self.signs.get(name, Signs()) if isinstance(self.signs, dict) else self.signs,
            )
            for name in (written.removeprefix(TERM_PREFIX) for written in self._written)
        }

    @property
    def terms(self) -> list[str]:
        """The conditions that are terms of the study's discovery analysis."""
        return [name.removeprefix(TERM_PREFIX) for name in self._written if name.startswith(TERM_PREFIX)]

    @property
    def streams(self) -> dict[str, Proxy]:
        return {name: proxy for name, proxy in self.proxies.items() if not proxy.column}

    def when_missing(self, proxy: str) -> WhenMissing:
        if self.missing_proxies == "exclude":
            return "exclude"
        return "set_aside" if proxy in self.by_role["w"] else "keep"

    def faults(self) -> Iterator[str]:
        if len(self.z) < len(self.w):
            yield f"{len(self.w)} proxies in `w` need at least as many in `z`"
        if self.streams and not self.condition:
            yield "name the `condition` that the models look for"
        if isinstance(self.synonyms, dict):
            if unknown := set(self.synonyms) - set(self.conditions):
                yield f"`synonyms` has an entry for '{min(unknown)}', which is not a condition"
        elif self.synonyms and len(self.conditions) > 1:
            yield "with several conditions, `synonyms` is a table with a list for each"
        if isinstance(self.signs, dict):
            if unknown := set(self.signs) - set(self.conditions):
                yield f"`signs` has an entry for '{min(unknown)}', which is not a condition"
        elif len(self.conditions) > 1 and (self.signs != Signs() or any(one.pattern for one in self.streams.values())):
            yield "with several conditions, `signs` is a table for each, and no proxy can have a `pattern`"
        if len(self.conditions) > 1 and "{condition}" not in self.prompt:
            yield "with several conditions, the `prompt` must hold {condition}"
        for (first, one), (second, other) in combinations(self.streams.items(), 2):
            if one.shares_text_with(other):
                yield (
                    f"one note could feed both {first} and {second}, which would bias the estimate: "
                    "give each proxy its own `categories`, `days_before`, `authors` or `sections`"
                )
