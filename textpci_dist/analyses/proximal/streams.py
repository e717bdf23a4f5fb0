"""Proxies from text: each stream's passages, and a model's score for each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from textpci_dist.analyses.proximal.settings import Proximal
from textpci_dist.checks import Check, Diagnostic
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.cohort.streams import name_streams
from textpci_dist.errors import Faults
from textpci_dist.features import scoring
from textpci_dist.features.feature import Cost, Feature, Measured
from textpci_dist.features.passages import passages_of
from textpci_dist.labelling.models import Model, check_name
from textpci_dist.labelling.prompts import Question
from textpci_dist.privacy.settings import model_label
from textpci_dist.results import SMALL_COUNT, Results
from textpci_dist.sample import Sample
from textpci_dist.sources.corpus import Corpus
from textpci_dist.workspace import Workspace

# Typical of clinical text in the tokenizers of Flan-T5 and OLMo.
TOKENS_A_WORD = 2
MAX_COPIED_SHARE = 0.01
COPIED_TEXT = Check(
    "copied_text",
    "Copied text",
    "deciding",
    "Text pasted from one stream into another makes the proxies agree for the wrong reason.",
    'Set `copied_text = "remove"`.',
    of_proxies=True,
)
DISTINCT_MODELS = Check(
    "distinct_models",
    "Distinct models",
    "advisory",
    "One model may make the same mistake on two notes of a patient.",
    "Give `w` and `z` different models.",
    of_proxies=True,
)


@dataclass(frozen=True)
class StreamScores(Feature):
    """`conditions` maps each, as it is asked, to the names by which its passages are found."""

    settings: Proximal
    conditions: Mapping[str, tuple[str, ...]]

    @property
    def questions(self) -> list[Question]:
        return [Question(condition, self.settings.prompt, self.settings.max_tokens) for condition in self.conditions]

    def check_models(self, faults: Faults) -> None:
        for stream in self.settings.streams.values():
            with faults.noting():
                check_name(stream.model or "", stream.backend)

    def keep_eligible(self, cohort: Cohort) -> Cohort:
        cohort = name_streams(cohort, self.settings.streams)
        for name in self.settings.streams:
            in_stream, rule = cohort.note_index.filter(stream=name), self.settings.when_missing(name)
            # A stream that nobody has is a fault, whatever its role.
            if rule != "keep" or in_stream.is_empty():
                step = f"Has a pre-treatment note for {name}"
                cohort = cohort.keep_patients_with(in_stream, step, set_aside=rule == "set_aside")
        return cohort

    def costs(self, base: Cohort, patients: int) -> list[Cost]:
        settings = self.settings
        words = (
            settings.passage_count * settings.passage_words if settings.passages == "best" else settings.window_words
        )
        tokens = TOKENS_A_WORD * (words + len(settings.prompt.split()))
        tokens, notes = min(tokens, settings.max_tokens or tokens), name_streams(base, settings.streams).note_index
        costs = []
        for name, stream in settings.streams.items():
            covered = notes.filter(stream=name)["patient"].n_unique()
            prompts = min(covered, patients) * len(self.conditions)
            costs.append(Cost(name, stream.model, covered, prompts, prompts * tokens))
        return costs

    def find_models(self, workspace: Workspace, *, will_label: bool) -> dict[str, Model]:
        return scoring.find_models(self.settings.streams, self.questions, workspace) if will_label else {}

    def measure(self, base: Cohort, corpus: Corpus, models: Mapping[str, Model], workspace: Workspace) -> Measured:
        index = name_streams(base, self.settings.streams).note_index
        return ReadStreams(self, models, passages_of(index, corpus, self.conditions, self.settings, workspace))


@dataclass(frozen=True)
class ReadStreams(Measured):
    """`rows` has each patient's passage for each stream and condition, and once labelled its `score`."""

    feature: StreamScores
    models: Mapping[str, Model]
    rows: pl.DataFrame
    scored_with: Mapping[Model, list[str]] | None = None

    @property
    def provenance(self) -> dict[str, dict[str, Any]]:
        used = self.scored_with or {}
        return {name: vars(model) | {"scored_with": used.get(model, [])} for name, model in self.models.items()}

    def keep_measured(self, cohort: Cohort) -> Cohort:
        """Marks and copies may have been all that a patient had in a stream."""
        for name in self.feature.settings.streams:
            own, rule = self._of(cohort).filter(stream=name), self.feature.settings.when_missing(name)
            if rule != "keep" and own["passage"].has_nulls():
                step = f"Has text of its own in {name}"
                cohort = cohort.keep_patients_with(own.drop_nulls("passage"), step, set_aside=rule == "set_aside")
        return cohort

    def label(self, patients: pl.Series, workspace: Workspace) -> Self:
        needed = self.rows.filter(pl.col("patient").is_in(patients.implode())).drop_nulls("passage")
        scores, scored_with = scoring.score_passages(needed, self.models, self.feature.questions, workspace)
        rows = self.rows.join(scores, on=["patient", "stream", "condition"], how="left")
        return replace(self, rows=rows, scored_with=scored_with)

    def checks(self, cohort: Cohort) -> list[Diagnostic]:
        copied = self._of(cohort).group_by("patient").agg(pl.col("copied").any())["copied"]
        checks = [_copied_text(int(copied.sum()), len(copied), removed=self.feature.settings.copied_text == "remove")]
        w, z = (
            {self.models[name].revision for name in proxies if name in self.models}
            for proxies in self.feature.settings.by_role.values()
        )
        shared = sorted({model_label(model.name) for model in self.models.values() if model.revision in w & z})
        return [*checks, _distinct_models(shared)] if w and z else checks

    def add_to(self, sample: Sample, cohort: Cohort) -> Sample:
        """A proxy for each stream and condition, null where the patient has no text."""
        conditions, proxies = self.feature.conditions, {}
        for role, own in self.feature.settings.by_role.items():
            proxies[role] = getattr(sample, role).hstack(
                [
                    self._scores(cohort, stream, condition).alias(
                        f"{stream} for {condition}" if len(conditions) > 1 else stream
                    )
                    for stream in own
                    for condition in conditions
                    if stream in self.models
                ]
            )
        counts = [_log_count(cohort, stream) for stream in self.models if self.feature.settings.note_counts]
        note_counts = pl.DataFrame([count for count in counts if count.n_unique() > 1])
        return replace(sample, w=proxies["w"], z=proxies["z"], note_counts=note_counts)

    def for_review(self, cohort: Cohort, results: Results) -> dict[str, pl.DataFrame]:
        return {"proxy_scores": self._of(cohort).drop_nulls("score").sort("stream", "condition", "patient")}

    def _of(self, cohort: Cohort) -> pl.DataFrame:
        return self.rows.join(cohort.patients, on="patient", how="semi")

    def _scores(self, cohort: Cohort, stream: str, condition: str) -> pl.Series:
        own = self.rows.filter(stream=stream, condition=condition)
        return cohort.patients.select("patient").join(own, on="patient", how="left", maintain_order="left")["score"]


def _log_count(cohort: Cohort, stream: str) -> pl.Series:
    """More notes give more chances of a mention. A patient with none gets the median, as lacking is a collider."""
    counts = cohort.note_index.filter(stream=stream).group_by("patient").len()
    own = cohort.patients.select("patient").join(counts, on="patient", how="left", maintain_order="left")["len"].log()
    return own.fill_null(own.median() or 0).alias(f"notes in {stream}")


def _copied_text(with_copies: int, patients: int, *, removed: bool) -> Diagnostic:
    # A share would give a small count away.
    share = None if 0 < with_copies < SMALL_COUNT else with_copies / patients
    message = "The share of patients with text copied from one stream into another. "
    message += "The later copies were removed." if removed else "The copies were kept, and tie the proxies together."
    return COPIED_TEXT(removed or with_copies <= MAX_COPIED_SHARE * patients, message, share)


def _distinct_models(shared: list[str]) -> Diagnostic:
    message = (
        f"W and Z are read by the same model, {', '.join(shared)}. Its mistakes on two notes of one patient may be "
        "alike, which would bias the estimate. Two models are safer. This does not set the verdict."
    )
    return DISTINCT_MODELS(not shared, message if shared else "W and Z are read by different models.")
