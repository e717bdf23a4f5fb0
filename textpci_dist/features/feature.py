"""What every feature supplies, and the sample that features fill for an estimator."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import polars as pl

from textpci_dist.checks import Diagnostic
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import Faults
from textpci_dist.features.english import EnglishRules
from textpci_dist.features.scoring import Prompts
from textpci_dist.results import Results
from textpci_dist.sample import Sample
from textpci_dist.sources.corpus import Corpus
from textpci_dist.workspace import Workspace


class Cost(NamedTuple):
    """A model's work on one stream. `matched` is the share of its patients with a passage, and `prompts` are distinct.

    If only a share of the notes was `sampled`, those two are estimates. The tokens always are.
    """

    stream: str
    model: str | None
    patients: int
    matched: float | None
    prompts: int
    tokens: int
    sampled: float


# From some rows of the index to those that were sampled, with their text.
TextSampler = Callable[[pl.DataFrame], pl.DataFrame]


class Measured(ABC):
    """A feature's values for the base cohort, from which each task takes those of its own patients."""

    @property
    def provenance(self) -> dict[str, dict[str, Any]]:
        """The models behind the values, for the manifest and the methods."""
        return {}

    @property
    def neutral_names(self) -> Mapping[str, str]:
        """What outputs show in place of each of its columns that could be somebody's name."""
        return {}

    def keep_measured(self, cohort: Cohort) -> Cohort:
        """Drop the patients whose notes turned out to give no value."""
        return cohort

    def unscored(self, patients: pl.Series, workspace: Workspace) -> list[Prompts]:
        """What `label` would have a model read."""
        return []

    def label(self, patients: pl.Series, workspace: Workspace) -> Self:
        """Do what needs a language model, for just these patients, since it is costly."""
        return self

    def checks(self, cohort: Cohort) -> list[Diagnostic]:
        return []

    @abstractmethod
    def add_to(self, sample: Sample, cohort: Cohort) -> Sample: ...

    @abstractmethod
    def for_review(self, cohort: Cohort, results: Results) -> dict[str, pl.DataFrame]:
        """Private tables, in which a clinician can see what was read."""


class Feature(ABC):
    """Something that an analysis reads from the notes. The pipeline calls these methods in this order."""

    @abstractmethod
    def check_models(self, faults: Faults) -> None:
        """Note what is wrong with the models' names, without loading or downloading any."""

    @abstractmethod
    def keep_eligible(self, cohort: Cohort) -> Cohort:
        """Keep the notes that it reads, and the patients who have those that it needs."""

    def english_rules(self, base: Cohort) -> list[EnglishRules]:
        """Where it reads the notes by rules that hold only for English."""
        return []

    def costs(self, base: Cohort, patients: pl.Series, with_text: TextSampler) -> list[Cost]:
        return []

    @abstractmethod
    def find_models(self, workspace: Workspace, *, will_label: bool) -> Mapping[str, Any]:
        """Pin each model to a revision, so that a missing one stops the run before the notes are read."""

    @abstractmethod
    def measure(self, base: Cohort, corpus: Corpus, models: Mapping[str, Any], workspace: Workspace) -> Measured: ...
