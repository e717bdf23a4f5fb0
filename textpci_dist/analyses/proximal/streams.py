"""Proxies from text: each stream's passages, and a model's score for each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import polars as pl

from textpci_dist.analyses.proximal.settings import Proximal
from textpci_dist.checks import Check, Diagnostic
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.cohort.streams import by_stream, keep_streams
from textpci_dist.features.conditions import ConditionScores, ScoredConditions
from textpci_dist.labelling.models import Model
from textpci_dist.privacy.settings import model_label
from textpci_dist.results import SMALL_COUNT
from textpci_dist.sample import Sample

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
ONE_NOTE = Check(
    "sections_of_one_note",
    "Sections of one note",
    "advisory",
    "This is the weakest design. One author, on one day, misses the same things in every section.",
    "Split the notes by category, time or author if you can, and verify the estimate by a chart review.",
    of_proxies=True,
)


@dataclass(frozen=True)
class StreamScores(ConditionScores):
    settings: Proximal

    def keep_eligible(self, cohort: Cohort) -> Cohort:
        cohort = keep_streams(cohort, self.streams)
        for name, stream in self.streams.items():
            in_stream, rule = by_stream(cohort.note_index, {name: stream}), self.settings.when_missing(name)
            # A stream that nobody has is a fault, whatever its role.
            if rule != "keep" or in_stream.is_empty():
                step = f"Has a pre-treatment note for {name}"
                cohort = cohort.keep_patients_with(in_stream, step, set_aside=rule == "set_aside")
        return cohort

    def measured(self, models: Mapping[str, Model], rows: pl.DataFrame) -> "ReadStreams":
        return ReadStreams(self, models, rows)


@dataclass(frozen=True)
class ReadStreams(ScoredConditions):
    feature: StreamScores

    def keep_measured(self, cohort: Cohort) -> Cohort:
        """Marks and copies may have been all that a patient had in a stream."""
        for name in self.feature.streams:
            own, rule = self.of(cohort).filter(stream=name), self.feature.settings.when_missing(name)
            if own["passages"].has_nulls() and (rule != "keep" or not own["passages"].count()):
                step = f"Has text of its own in {name}"
                cohort = cohort.keep_patients_with(own.drop_nulls("passages"), step, set_aside=rule == "set_aside")
        return cohort

    def checks(self, cohort: Cohort) -> list[Diagnostic]:
        copied = self.of(cohort).group_by("patient").agg(pl.col("copied").any())["copied"]
        checks = [_copied_text(int(copied.sum()), len(copied), removed=self.feature.settings.copied_text == "remove")]
        if any(one.shares_notes_with(other) for one, other in combinations(self.feature.streams.values(), 2)):
            checks.append(ONE_NOTE(False, "Two proxies read different sections of the same notes."))
        w, z = (
            {self.models[name].revision for name in proxies if name in self.models}
            for proxies in self.feature.settings.by_role.values()
        )
        shared = sorted({model_label(model.name) for model in self.models.values() if model.revision in w & z})
        return [*checks, *([_distinct_models(shared)] if w and z else []), *super().checks(cohort)]

    def add_to(self, sample: Sample, cohort: Cohort) -> Sample:
        """A proxy for each stream and condition."""
        streams, conditions = self.feature.streams, [condition.name for condition in self.feature.conditions]
        w, z = (
            [
                self.scores(cohort, stream, name).alias(f"{stream} for {name}" if len(conditions) > 1 else stream)
                for stream in own
                for name in conditions
                if stream in streams
            ]
            for own in self.feature.settings.by_role.values()
        )
        notes = by_stream(cohort.note_index, streams)
        counts = [_log_count(cohort, notes, stream) for stream in streams if self.feature.settings.note_counts]
        note_counts = pl.DataFrame([count for count in counts if count.n_unique() > 1])
        return replace(sample, w=sample.w.hstack(w), z=sample.z.hstack(z), note_counts=note_counts)


def _log_count(cohort: Cohort, notes: pl.DataFrame, stream: str) -> pl.Series:
    """More notes give more chances of a mention. A patient with none gets the median, as lacking is a collider."""
    counts = notes.filter(stream=stream).group_by("patient").len()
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
