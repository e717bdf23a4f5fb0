"""`textpci run`: from a study to its output folder."""

import os

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.engine.engine import Engine, Resources
from textpci_dist.errors import InputError
from textpci_dist.report.folder import publish
from textpci_dist.results import Results
from textpci_dist.store import Location
from textpci_dist.study.loading import load_study
from textpci_dist.study.study import Study
from textpci_dist.workflows import cohorts, confounders, proximal, terms
from textpci_dist.workflows.context import Context
from textpci_dist.workflows.labelling import find_models
from textpci_dist.workflows.manifest import manifest


def run(
    study: str | os.PathLike[str] | Study,
    out: str | os.PathLike[str],
    *,
    address: str | None = None,
    cpus: int | None = None,
    gpus: int | None = None,
    shard_megabytes: float = Resources.shard_megabytes,
    progress: bool = True,
) -> Results:
    """Run every analysis in a study, write the folder `out` and return its tables.

    Work already in `out` is not redone. With no `address` and no RAY_ADDRESS, a private Ray starts on `cpus`
    cores and ends with the run. `gpus` is the number that each copy of a model takes: by default one, where
    there are any.
    """
    settings = study if isinstance(study, Study) else load_study(study)
    resources = Resources(address or os.environ.get("RAY_ADDRESS") or None, cpus, gpus, shard_megabytes)
    folder = Location.of(out)
    with Engine(resources, progress=progress) as engine:
        context = Context(engine, private_folder(folder))
        results = analyse_study(settings, context)
    publish(folder, results, context.private_tables, manifest(settings, context))
    return results


def private_folder(out: Location) -> Location:
    try:
        (out / "private").make_private_folder()
    except OSError as error:
        raise InputError(f"Cannot write to the output folder {out}: {error.strerror}.") from None
    return out / "private"


def analyse_study(study: Study, context: Context) -> Results:
    with context.stage("ingest"):
        table = cohorts.read_patients(study, context)
        if study.reads_notes:
            # Faults in the patients table or a model's name should not wait for hours of notes to be read.
            _cohorts(study, cohorts.base_cohort(study, table, None))
        models = find_models(study.text_proxies, context)
        extractor = terms.find_extractor(study.confounders, context) if study.confounders and study.notes else None
        corpus = cohorts.ingest(study, context) if study.reads_notes else None
    with context.stage("cohort"):
        base = cohorts.base_cohort(study, table, corpus.index() if corpus else None)
        proximal_cohorts, discovery_cohorts = _cohorts(study, base)

    text = None
    if extractor and corpus:
        with context.stage("text"):
            text = terms.extract_terms(base, corpus, extractor, context)
    parts = []
    for comparison, cohort in proximal_cohorts.items():
        assert study.proximal
        if corpus and models:
            cohort, scores = proximal.add_text_proxies(cohort, corpus, models, study.proximal, context)
            context.keep_private("proxy_scores", scores, comparison)
        parts.append(
            proximal.estimate(cohort, models, study.proximal, study.seed, context).labelled(comparison=comparison)
        )
    for comparison, cohort in discovery_cohorts.items():
        results = confounders.discover(cohort, text, study, context)
        if text:
            context.keep_private("term_examples", text.examples(results.terms, cohort), comparison)
        parts.append(results.labelled(comparison=comparison))
    return Results.combine(parts)


def _cohorts(study: Study, base: Cohort) -> tuple[dict[str, Cohort], dict[str, Cohort]]:
    """For each analysis, the cohort of each comparison."""
    pairs = study.treatment.comparisons
    return (
        {pair.name: proximal.proximal_cohort(base, study, pair) for pair in pairs if study.proximal},
        {pair.name: confounders.discovery_cohort(base, study, pair) for pair in pairs if study.confounders},
    )
