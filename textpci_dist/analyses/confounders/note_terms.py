"""Candidates from text: the terms of each patient's notes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from textpci_dist.analyses.confounders.settings import Confounders
from textpci_dist.analyses.confounders.withheld_terms import neutral_labels
from textpci_dist.checks import Check, Diagnostic
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.cohort.streams import keep_categories
from textpci_dist.errors import Faults
from textpci_dist.features.feature import Feature, Measured
from textpci_dist.features.terms import SpacyModel, TermCounts, extract_terms, find_spacy_model
from textpci_dist.privacy.words import masked
from textpci_dist.results import Results
from textpci_dist.sample import Sample
from textpci_dist.sources.corpus import Corpus
from textpci_dist.study.reading import TERM_PREFIX
from textpci_dist.study.section import UNDECIDED
from textpci_dist.text.entities import missing_pipeline, pipeline_revision
from textpci_dist.workspace import Workspace

UNUSED_BANS = Check("unused_bans", "Unused bans", "informing", "A misspelt ban lets its term into the analysis.")


@dataclass(frozen=True)
class NoteTerms(Feature):
    settings: Confounders
    released: frozenset[str]

    def check_models(self, faults: Faults) -> None:
        name = self.settings.model
        if self.settings.extractor == "scispacy" and name != UNDECIDED and not pipeline_revision(name):
            faults.add(missing_pipeline(name))

    def keep_eligible(self, cohort: Cohort) -> Cohort:
        cohort = keep_categories(cohort, self.settings.categories)
        return cohort.keep_patients_with(cohort.note_index, "Has a pre-treatment note")

    def find_models(self, workspace: Workspace, *, will_label: bool) -> dict[str, SpacyModel]:
        uses_spacy = self.settings.extractor == "scispacy"
        return {"extractor": find_spacy_model(self.settings.model, workspace)} if uses_spacy else {}

    def measure(self, base: Cohort, corpus: Corpus, models: Mapping[str, SpacyModel], workspace: Workspace) -> Measured:
        index, model = keep_categories(base, self.settings.categories).note_index, models.get("extractor")
        counts = extract_terms(index, corpus, self.settings, model, workspace)
        labels = neutral_labels(counts.shards(), self.released)
        return CountedTerms(self.settings, model, counts, {TERM_PREFIX + k: TERM_PREFIX + v for k, v in labels.items()})


@dataclass(frozen=True)
class CountedTerms(Measured):
    settings: Confounders
    model: SpacyModel | None
    counts: TermCounts
    labels: dict[str, str]

    @property
    def provenance(self) -> dict[str, dict[str, Any]]:
        return {"extractor": vars(self.model)} if self.model else {}

    def checks(self, cohort: Cohort) -> list[Diagnostic]:
        unused = set(self.settings.resolve(self.settings.ban).terms)
        for counts in self.counts.shards() if unused else ():
            unused -= set(counts["term"].unique())
        message = f"These bans match no term of any note, so check their spelling: {masked(', '.join(sorted(unused)))}."
        return [UNUSED_BANS(None, message, len(unused))] if unused else []

    def add_to(self, sample: Sample, cohort: Cohort) -> Sample:
        from textpci_dist.analyses.confounders.term_matrix import term_matrix

        forced, banned = (self.settings.resolve(names).terms for names in (self.settings.force, self.settings.ban))
        patients = cohort.patients["patient"]
        terms = term_matrix(self.counts.shards, patients, self.settings, forced, banned)
        labels = {name: self.labels[name] for name in terms.names if name in self.labels}
        return replace(sample, terms=replace(terms, labels=labels))

    def for_review(self, cohort: Cohort, results: Results) -> dict[str, pl.DataFrame]:
        if "terms" not in results.tables:
            return {}
        key = pl.DataFrame(list(self.labels.items()), {"original": pl.String, "label": pl.String}, orient="row")
        key = key.filter(pl.col("label").is_in(results.terms["term"].implode()))
        chosen = results.terms.filter(pl.col("in_intersection") | pl.col("in_union"), ~pl.col("structured"))["term"]
        terms = chosen.replace(key["label"], key["original"]).str.strip_prefix(TERM_PREFIX)
        examples = self.counts.examples(terms.to_list(), cohort.patients).with_columns(
            term=TERM_PREFIX + pl.col("term")
        )
        tables = {"term_examples": examples.with_columns(label=pl.col("term").replace(self.labels))}
        return tables | ({"withheld": key.select("label", "original")} if len(key) else {})
