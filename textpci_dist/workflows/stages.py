"""A study's stages, in order."""

from functools import partial

from textpci_dist.results import Diagnostic, Results, finding
from textpci_dist.study.confounders import TERM_PREFIX
from textpci_dist.study.proximal import Proximal
from textpci_dist.study.study import Study
from textpci_dist.workflows import STAGES, cohorts, confounders, ingest, labelling, passages, proximal, terms
from textpci_dist.workflows.analyses import Analysis
from textpci_dist.workflows.context import Context
from textpci_dist.workflows.examples import term_examples


def prepare(study: Study, context: Context, until: str = STAGES[-1]) -> list[Analysis]:
    """Do every stage before estimation, and return the analyses; or none, if `until` is one of those stages."""
    with context.stage("ingest"):
        table = ingest.read_patients(study, context)
        if study.reads_notes:
            # Faults in the patients table or a model's name should not wait for hours of notes to be read.
            cohorts.analysis_cohorts(study, cohorts.base_cohort(study, table, None))
        models = labelling.find_models(study.text_proxies, context) if until in STAGES[-2:] else {}
        extractor = terms.find_extractor(study.confounders, context) if study.confounders and study.notes else None
        corpus = ingest.read_notes(study, context) if study.reads_notes else None
    if until == "ingest":
        return []

    with context.stage("cohort"):
        base = cohorts.base_cohort(study, table, corpus.index() if corpus else None)
        for_proximal, for_discovery = cohorts.analysis_cohorts(study, base)
    if until == "cohort":
        return []

    settings = _with_spellings(study.proximal, extractor) if study.proximal and study.text_proxies else None
    with context.stage("text"):
        text = terms.extract_terms(base, corpus, extractor, context) if extractor and corpus else None
        chosen = {
            comparison: passages.passages_of(cohort, corpus, settings, context)
            for comparison, cohort in for_proximal.items()
            if corpus and settings
        }
    if until == "text":
        return []

    checks = {}
    with context.stage("labelling"):
        for comparison, own in chosen.items():
            assert settings
            cohort = proximal.keep_readable(for_proximal[comparison], own, settings)
            scores = labelling.score_passages(
                own.join(cohort.patients, on="patient", how="semi"), models, settings, context
            )
            context.keep_private("proxy_scores", scores.sort("stream", "condition", "patient"), comparison)
            for_proximal[comparison] = proximal.add_scores(cohort, scores, settings)
            checks[comparison] = proximal.about_the_text(own, models, settings)
    if until == "labelling":
        return []

    with context.stage("estimation"):
        analyses = [
            proximal.proximal_analysis(c, study, name, checks.get(name, ())) for name, c in for_proximal.items()
        ]
        analyses += [confounders.discovery_analysis(c, text, study, name) for name, c in for_discovery.items()]
    context.term_examples = {
        name: partial(term_examples, text, cohort) for name, cohort in for_discovery.items() if text
    }
    return analyses


def estimate(study: Study, analyses: list[Analysis], context: Context) -> Results:
    with context.stage("estimation"):
        results = Results.combine(
            [analysis.results(context.engine.map_seeds, context.results) for analysis in analyses]
        )
        for comparison, examples in context.term_examples.items():
            context.keep_private("term_examples", examples(results.where(comparison=comparison).terms), comparison)
    return Results.combine([results, *(_remarks(study, part, results) for part in results.parts())])


def _with_spellings(settings: Proximal, extractor: terms.Extractor | None) -> Proximal:
    """A condition that is a term of the discovery analysis is sought under every spelling that counts as the term."""
    spellings = extractor.vocabulary.synonyms if extractor else {}
    synonyms = {
        condition: (*names[1:], *(word for word, term in spellings.items() if term == condition in settings.terms))
        for condition, names in settings.conditions.items()
    }
    return settings.model_copy(update={"synonyms": synonyms})


def _remarks(study: Study, part: Results, results: Results) -> Results:
    """The diagnostics of one analysis that come from the study as a whole."""
    analysis, comparison = part.estimates.select("analysis", "comparison").row(0)
    remarks = []
    if study.source and study.source.diagnoses_as_baseline:
        message = "Diagnosis codes, which are assigned at discharge, were taken as known at time zero."
        remarks.append(Diagnostic("discharge_codes", "not_evaluated", message))
    if study.outcome_is_a_diagnosis and analysis == "proximal":
        message = "The outcome is a diagnosis code, which has no date and may precede the treatment."
        remarks.append(Diagnostic("discharge_codes", "not_evaluated", message))
    for term in study.proximal.terms if study.proximal and analysis == "proximal" else ():
        found = TERM_PREFIX + term in results.terms.filter("in_intersection", comparison=comparison)["term"]
        message = (
            f"Discovery {'found' if found else 'did not find'} that '{term}' predicts both treatment and survival."
        )
        remarks.append(Diagnostic("discovered_condition", finding(found), f"{message} This does not set the verdict."))
    return Results.of(analysis, diagnostics=remarks).labelled(comparison=comparison)
