"""Candidates from text: the score of a condition that the study describes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from textpci_dist.analyses.confounders.settings import DescribedCandidate
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.features.conditions import ConditionScores, ScoredConditions
from textpci_dist.labelling.models import Model
from textpci_dist.sample import Sample
from textpci_dist.study.reading import PassageSettings, Reader, Stream


@dataclass(frozen=True)
class CandidateScores(ConditionScores):
    @classmethod
    def of(cls, candidate: DescribedCandidate, categories: tuple[str, ...] | None) -> Self:
        stream = Stream(categories=categories, **candidate.model_dump(include=set(Reader.model_fields)))
        return cls({candidate.stream: stream}, [candidate], PassageSettings())

    def keep_eligible(self, cohort: Cohort) -> Cohort:
        """The terms are read from the same notes, and have kept those who have any."""
        return cohort

    def measured(self, models: Mapping[str, Model], rows: pl.DataFrame) -> "ScoredCandidate":
        return ScoredCandidate(self, models, rows)


@dataclass(frozen=True)
class ScoredCandidate(ScoredConditions):
    def add_to(self, sample: Sample, cohort: Cohort) -> Sample:
        (name,), (condition,) = self.feature.streams, self.feature.conditions
        scores = self.scores(cohort, name, condition.name)
        return replace(
            sample, candidates=sample.candidates.hstack([scores.fill_null(scores.median() or 0).alias(name)])
        )
