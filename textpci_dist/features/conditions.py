"""A score for each patient, stream and described condition. An analysis says what the scores are for."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from textpci_dist.checks import Check, Diagnostic
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.cohort.streams import by_stream
from textpci_dist.errors import Faults
from textpci_dist.features import scoring
from textpci_dist.features.english import EnglishRules
from textpci_dist.features.feature import Cost, Feature, Measured, TextSampler
from textpci_dist.features.passages import passages_in_memory, passages_of
from textpci_dist.labelling.models import Model, check_name
from textpci_dist.labelling.streams import Readings
from textpci_dist.privacy.settings import model_label
from textpci_dist.results import SMALL_COUNT, Results
from textpci_dist.sources.corpus import Corpus
from textpci_dist.study.reading import Description, PassageSettings, Stream
from textpci_dist.workspace import Workspace

# Typical of clinical text in the tokenizers of Flan-T5 and OLMo.
CHARACTERS_A_TOKEN = 3.5
MATCHING_PASSAGES = Check(
    "matching_passages",
    "Patients with a matching passage",
    "informing",
    "The others were not read, and all have the score of a silent note. If the share is lower than you expect, add "
    "`synonyms`.",
)


@dataclass(frozen=True)
class ConditionScores(Feature):
    streams: Mapping[str, Stream]
    conditions: Sequence[Description]
    settings: PassageSettings

    @property
    def readings(self) -> Readings:
        return Readings.of(self.streams, self.conditions, self.settings)

    @abstractmethod
    def measured(self, models: Mapping[str, Model], rows: pl.DataFrame) -> "ScoredConditions": ...

    def check_models(self, faults: Faults) -> None:
        for stream in self.streams.values():
            with faults.noting():
                if stream.model:
                    check_name(stream.model, stream.backend)

    def english_rules(self, base: Cohort) -> list[EnglishRules]:
        instead = (
            "give a `model` that knows their language, with no `pattern` and no sign that names a stage or a grade."
        )
        return [
            EnglishRules(name, by_stream(base.note_index, {name: self.streams[name]}).drop("stream"), instead)
            for name, readings in self.readings.by_stream.items()
            if any(reading.has_english_rules for reading in readings)
        ]

    def costs(self, base: Cohort, patients: pl.Series, with_text: TextSampler) -> list[Cost]:
        index, costs = by_stream(base.note_index, self.streams), []
        notes = with_text(index)
        sampled = notes["patient"].n_unique() / max(index["patient"].n_unique(), 1)
        rows = passages_in_memory(notes, self.readings).filter(pl.col("patient").is_in(patients.implode()))
        for name, stream in self.streams.items():
            asked = scoring.prompts(rows, self.readings, [name])
            prompts = sum(map(len, asked.values()))
            characters = sum(len(question.about(passage)) for question, own in asked.items() for passage in own)
            work = (round(amount / (sampled or 1)) for amount in (prompts, characters / CHARACTERS_A_TOKEN))
            model, covered = stream.model_name, index.filter(stream=name)["patient"].n_unique()
            matched = _share_matched(rows.filter(stream=name))
            costs.append(Cost(name, model and model_label(model), covered, matched, next(work), next(work), sampled))
        return costs

    def find_models(self, workspace: Workspace, *, will_label: bool) -> dict[str, Model]:
        return scoring.find_models(self.streams, self.readings, workspace) if will_label else {}

    def measure(self, base: Cohort, corpus: Corpus, models: Mapping[str, Model], workspace: Workspace) -> Measured:
        return self.measured(
            models, passages_of(by_stream(base.note_index, self.streams), corpus, self.readings, workspace)
        )


@dataclass(frozen=True)
class ScoredConditions(Measured):
    """`rows` has each patient's `passages` for each stream and condition, and once labelled their `score`."""

    feature: ConditionScores
    models: Mapping[str, Model]
    rows: pl.DataFrame
    made_with: Mapping[Model, dict[str, Any]] | None = None

    @property
    def provenance(self) -> dict[str, dict[str, Any]]:
        used = self.made_with or {}
        return {name: vars(model) | used.get(model, {"scored_with": []}) for name, model in self.models.items()}

    def unscored(self, patients: pl.Series, workspace: Workspace) -> list[scoring.Prompts]:
        needed = self.rows.filter(pl.col("patient").is_in(patients.implode()))
        return list(scoring.unscored_prompts(needed, self.feature.readings, self.models, workspace))

    def label(self, patients: pl.Series, workspace: Workspace) -> Self:
        needed = self.rows.filter(pl.col("patient").is_in(patients.implode()))
        scored, made_with = scoring.score_passages(needed, self.feature.readings, self.models, workspace)
        keys = ["patient", "stream", "condition"]
        rows = self.rows.join(scored.select(*keys, "passage", "score"), on=keys, how="left")
        return replace(self, rows=rows, made_with=made_with)

    def checks(self, cohort: Cohort) -> list[Diagnostic]:
        if self.feature.settings.passages == "first_window":
            return []
        return [
            MATCHING_PASSAGES(None, f"Their share, for {reading.condition.name}.", _share_matched(own), subject=stream)
            for stream, reading, own in self.feature.readings.parts(self.of(cohort))
        ]

    def for_review(self, cohort: Cohort, results: Results) -> dict[str, pl.DataFrame]:
        scores = self.of(cohort).drop("passages").drop_nulls("score")
        return {"proxy_scores": scores.sort("stream", "condition", "patient")}

    def of(self, cohort: Cohort) -> pl.DataFrame:
        return self.rows.join(cohort.patients, on="patient", how="semi")

    def scores(self, cohort: Cohort, stream: str, condition: str) -> pl.Series:
        """Null where the patient has no text."""
        own = self.rows.filter(stream=stream, condition=condition)
        return cohort.patients.select("patient").join(own, on="patient", how="left", maintain_order="left")["score"]


def _share_matched(rows: pl.DataFrame) -> float | None:
    """None where it would give a small count away."""
    matched = rows["passages"].drop_nulls().list.len() > 0
    count = int(matched.sum())
    return None if not len(matched) or 0 < min(count, len(matched) - count) < SMALL_COUNT else count / len(matched)
