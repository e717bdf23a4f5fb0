"""A study's stages, in order."""

from collections.abc import Iterator

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.results import Diagnostic, Results
from textpci_dist.study.study import Study
from textpci_dist.workflows import STAGES, cohorts, confounders, labelling, proximal, terms
from textpci_dist.workflows.context import Context


def run_stages(study: Study, context: Context, until: str = STAGES[-1]) -> Results | None:
    """The results, or None if `until` is an earlier stage than the last."""
    stages = _stages(study, context, will_label=STAGES.index(until) >= STAGES.index("labelling"))
    for stage in STAGES[: STAGES.index(until) + 1]:
        with context.stage(stage):
            results = next(stages)
    return results


def _stages(study: Study, context: Context, *, will_label: bool) -> Iterator[Results | None]:
    """Yields at the end of each of STAGES."""
    table = cohorts.read_patients(study, context)
    if study.reads_notes:
        # Faults in the patients table or a model's name should not wait for hours of notes to be read.
        analysis_cohorts(study, cohorts.base_cohort(study, table, None))
    models = labelling.find_models(study.text_proxies, context) if will_label else {}
    extractor = terms.find_extractor(study.confounders, context) if study.confounders and study.notes else None
    corpus = cohorts.ingest(study, context) if study.reads_notes else None
    yield None

    base = cohorts.base_cohort(study, table, corpus.index() if corpus else None)
    for_proximal, for_discovery = analysis_cohorts(study, base)
    yield None

    text = terms.extract_terms(base, corpus, extractor, context) if extractor and corpus else None
    passages = {
        comparison: labelling.passages_of(cohort.note_index, corpus, study.proximal, context)
        for comparison, cohort in for_proximal.items()
        if corpus and study.proximal and study.text_proxies
    }
    yield None

    for comparison, chosen in passages.items():
        assert study.proximal
        for_proximal[comparison], scores = proximal.add_text_proxies(
            for_proximal[comparison], chosen, models, study.proximal, context
        )
        context.keep_private("proxy_scores", scores, comparison)
    yield None

    parts = []
    for comparison, cohort in for_proximal.items():
        assert study.proximal
        parts.append(
            proximal.estimate(cohort, models, study.proximal, study.seed, context).labelled(comparison=comparison)
        )
    for comparison, cohort in for_discovery.items():
        parts.append(confounders.discover(cohort, text, study, context).labelled(comparison=comparison))
        if text:
            context.keep_private("term_examples", text.examples(parts[-1].terms, cohort), comparison)
    if study.source and study.source.diagnoses_as_baseline:
        parts += [_discharge_codes_noted(part) for part in parts]
    yield Results.combine(parts)


def analysis_cohorts(study: Study, base: Cohort) -> tuple[dict[str, Cohort], dict[str, Cohort]]:
    """For each analysis, the cohort of each comparison."""
    pairs = study.treatment.comparisons
    return (
        {pair.name: proximal.proximal_cohort(base, study, pair) for pair in pairs if study.proximal},
        {pair.name: confounders.discovery_cohort(base, study, pair) for pair in pairs if study.confounders},
    )


def _discharge_codes_noted(part: Results) -> Results:
    analysis, comparison = part.estimates.select("analysis", "comparison").row(0)
    message = "Diagnosis codes, which are assigned at discharge, were taken as known at time zero."
    return Results.of(analysis, diagnostics=[Diagnostic("discharge_codes", "not_evaluated", message)]).labelled(
        comparison=comparison
    )
