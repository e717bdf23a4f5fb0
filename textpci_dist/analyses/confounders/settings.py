"""The `[confounders]` section."""

from typing import Literal, NamedTuple

from pydantic import Field

from textpci_dist.errors import InputError, did_you_mean
from textpci_dist.study.reading import TERM_PREFIX, Description, Reader, TermSettings
from textpci_dist.study.section import Name
from textpci_dist.study.source import HISTORY_PREFIX
from textpci_dist.text.words import Vocabulary

CONDITION_PREFIX = "condition:"
Penalty = Literal["lambda.min", "lambda.1se"]


class NamedCandidates(NamedTuple):
    columns: list[str]
    terms: list[str]

    @property
    def names(self) -> list[str]:
        """As outputs give them."""
        return self.columns + [TERM_PREFIX + term for term in self.terms]


class DescribedCandidate(Description, Reader):
    @property
    def stream(self) -> str:
        """Its name among the candidates."""
        return CONDITION_PREFIX + self.name


class Confounders(TermSettings):
    columns: tuple[Name, ...] = Field((), max_length=20_000)
    conditions: tuple[DescribedCandidate, ...] = Field((), max_length=50)
    history: bool | None = None
    templates: Literal["drop", "keep"] = "drop"
    categories: tuple[Name, ...] | None = Field(None, min_length=1)
    max_terms: int = Field(1000, ge=1, le=20_000)
    max_document_frequency: float = Field(1.0, gt=0, le=1)
    min_patients: int = Field(5, ge=5)
    force: tuple[Name, ...] = ()
    ban: tuple[Name, ...] = ()
    intersection_lambda: Penalty = "lambda.min"
    union_lambda: Penalty = "lambda.1se"
    repeats: int = Field(5, ge=1, le=1000)
    propensity: Literal["best", "logistic", "lasso", "boosting", "forest"] = "logistic"
    weights: Literal["att", "stabilised", "overlap"] = "att"
    caliper: float = Field(0.2, gt=0)
    horizon: float | None = Field(None, gt=0)

    def resolve(self, names: tuple[str, ...], *, has_terms: bool = True) -> NamedCandidates:
        """What `force` or `ban` means by each name: one of the `columns` or a level of one, or else a term."""
        columns, found = {name.lower(): name for name in self.columns}, NamedCandidates([], [])
        described = {spelling.lower(): one.stream for one in self.conditions for spelling in (one.name, one.stream)}
        for name in names:
            column, equals, level = name.lower().partition("=")
            if column in columns:
                found.columns.append(columns[column] + equals + level)
            elif name.startswith(HISTORY_PREFIX):
                found.columns.append(name.lower())
            elif name.lower() in described:
                found.columns.append(described[name.lower()])
            elif has_terms:
                found.terms.append(Vocabulary.of(self).term_named(name))
            else:
                raise InputError(
                    f"`force` or `ban` names '{name}', which is no candidate.{did_you_mean(name, self.columns)}"
                )
        return found
