"""Candidates from text: the terms of each patient's notes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import polars as pl

from textpci_dist.analyses.confounders.settings import Confounders
from textpci_dist.analyses.confounders.withheld_terms import neutral_labels, uses_of_terms
from textpci_dist.checks import Check, Diagnostic
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.cohort.streams import keep_categories
from textpci_dist.errors import Faults
from textpci_dist.features.english import EnglishRules
from textpci_dist.features.feature import Feature, Measured
from textpci_dist.features.terms import SpacyModel, TermCounts, extract_terms, find_spacy_model
from textpci_dist.privacy.labels import masked
from textpci_dist.results import Results
from textpci_dist.sample import Sample
from textpci_dist.sources.corpus import Corpus
from textpci_dist.sources.note_index import digests
from textpci_dist.study.reading import TERM_PREFIX
from textpci_dist.study.section import UNDECIDED
from textpci_dist.text.entities import missing_pipeline, pipeline_revision
from textpci_dist.workspace import Workspace

UNUSED_BANS = Check("unused_bans", "Unused bans", "informing", "A misspelt ban lets its term into the analysis.")
TEMPLATE_WORDING = Check(
    "template_wording",
    "Template wording",
    "informing",
    "These words come together, or from one site. If sites differ in treatment and outcome, list the site in "
    "`covariates`. To keep a word, `force` it.",
)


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

    def english_rules(self, base: Cohort) -> list[EnglishRules]:
        if self.settings.negation == "none":
            return []
        instead = 'set `confounders.negation = "none"`, which counts a word whether it is affirmed or denied.'
        return [EnglishRules("discovery", keep_categories(base, self.settings.categories).note_index, instead)]

    def find_models(self, workspace: Workspace, *, will_label: bool) -> dict[str, SpacyModel]:
        uses_spacy = self.settings.extractor == "scispacy"
        return {"extractor": find_spacy_model(self.settings.model, workspace)} if uses_spacy else {}

    def measure(self, base: Cohort, corpus: Corpus, models: Mapping[str, SpacyModel], workspace: Workspace) -> Measured:
        index, model = keep_categories(base, self.settings.categories).note_index, models.get("extractor")
        counts = extract_terms(index, corpus, self.settings, model, workspace)
        labels = neutral_labels(counts.each_shard("Adding up terms", uses_of_terms), self.released)
        return CountedTerms(self.settings, model, counts, {TERM_PREFIX + k: TERM_PREFIX + v for k, v in labels.items()})


@dataclass(frozen=True)
class CountedTerms(Measured):
    settings: Confounders
    model: SpacyModel | None
    counts: TermCounts
    labels: dict[str, str]

    @property
    def neutral_names(self) -> Mapping[str, str]:
        return self.labels

    @property
    def provenance(self) -> dict[str, dict[str, Any]]:
        return {"extractor": vars(self.model)} if self.model else {}

    def checks(self, cohort: Cohort) -> list[Diagnostic]:
        unused = set(self.settings.resolve(self.settings.ban).terms)
        if unused:
            unused -= set(self.counts.rows_of(unused)["term"].unique())
        # By their places too, since a misspelled word is withheld.
        places = [
            f"number {place} ({masked(name)})"
            for place, name in enumerate(self.settings.ban, 1)
            if unused.intersection(self.settings.resolve((name,)).terms)
        ]
        message = f"These bans match no term of any note, so check their spelling: {', '.join(places)}."
        return [UNUSED_BANS(None, message, len(unused))] if unused else []

    def add_to(self, sample: Sample, cohort: Cohort) -> Sample:
        from textpci_dist.analyses.confounders.templates import template_wording
        from textpci_dist.analyses.confounders.term_matrix import term_matrix

        forced, banned = (self.settings.resolve(names).terms for names in (self.settings.force, self.settings.ban))
        patients = cohort.patients["patient"]
        terms = term_matrix(partial(self.counts.each_shard, "Weighting terms"), patients, self.settings, forced, banned)
        checks = sample.checks
        if self.settings.templates == "drop":
            order = digests(patients).arg_sort().to_numpy()
            dropped = template_wording(terms.x, order, sample.clusters.ids)
            dropped &= ~pl.Series(terms.names, dtype=pl.String).str.strip_prefix(TERM_PREFIX).is_in(forced).to_numpy()
            if dropped.any():
                names = sorted(self.labels.get(name, name) for name in compress(terms.names, dropped))
                message = f"Left out as the wording of a template: {', '.join(names)}."
                checks += (TEMPLATE_WORDING(None, message, len(names)),)
                terms = replace(terms, names=list(compress(terms.names, ~dropped)), x=terms.x[:, ~dropped])
        labels = {name: self.labels[name] for name in terms.names if name in self.labels}
        return replace(sample, terms=replace(terms, labels=labels), checks=checks)

    def for_review(self, cohort: Cohort, results: Results) -> dict[str, pl.DataFrame]:
        if "terms" not in results.tables:
            return {}
        key = pl.DataFrame(list(self.labels.items()), {"original": pl.String, "label": pl.String}, orient="row")
        key = key.filter(pl.col("label").is_in(results.terms["term"].implode()))
        chosen = results.terms.filter("in_union", ~pl.col("structured")).select(
            "patients", "hazard_ratio_shift", "treatment_coefficient", "outcome_coefficient", label="term"
        )
        chosen = chosen.with_columns(term=pl.col("label").replace(key["label"], key["original"]))
        terms = [term.removeprefix(TERM_PREFIX) for term in chosen["term"] if term.startswith(TERM_PREFIX)]
        sites = cohort.values("cluster").get_columns() or [cohort.patients["patient"]]
        examples = self.counts.examples(terms, cohort.patients.select("patient", site=sites[0]))
        examples = examples.with_columns(term=TERM_PREFIX + pl.col("term")).join(chosen, on="term")
        examples = examples.sort(-pl.col("hazard_ratio_shift").log().abs(), "term", "patient", nulls_last=True)
        return {"term_examples": examples} | ({"withheld": key.select("label", "original")} if len(key) else {})
