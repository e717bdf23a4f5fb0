"""The proximal analysis of a cohort."""

from collections.abc import Mapping

from textpci_dist.cohort import patients, streams
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.labelling.models import Model
from textpci_dist.proximal.analysis import analyse
from textpci_dist.proximal.design import Design
from textpci_dist.results import Diagnostic, Results, finding
from textpci_dist.sources.notes import Corpus
from textpci_dist.store import code_fingerprint, fingerprint
from textpci_dist.study.proximal import Estimation, Proximal
from textpci_dist.values.covariates import dummy_coded
from textpci_dist.values.numbers import numbers
from textpci_dist.workflows.context import Context
from textpci_dist.workflows.labelling import passages_of, score_passages


def proximal_cohort(cohort: Cohort, settings: Proximal) -> Cohort:
    """The patients who have every covariate, every proxy column and a note in every stream."""
    cohort = patients.drop_missing_covariates(cohort)
    for name, proxy in settings.proxies.items():
        if proxy.column:
            values = numbers(cohort.table[proxy.column])
            cohort = cohort.with_values({f"proxy:{name}": values})
            if values.has_nulls():
                cohort = cohort.keep_complete([f"proxy:{name}"], "Proxy {} recorded")
    if settings.text_proxies:
        cohort = streams.assign_streams(cohort, settings.text_proxies)
    patients.require_both_arms(cohort)
    return cohort


def add_text_proxies(
    cohort: Cohort, corpus: Corpus, models: dict[str, Model], settings: Proximal, context: Context
) -> Cohort:
    with context.stage("text"):
        passages = passages_of(cohort.note_index, corpus, settings, context)
    for name in models:
        if len(readable := passages.filter(stream=name)) < len(cohort.patients):
            cohort = cohort.keep_patients_with(readable, f"Has text left after cleaning for {name}")
    patients.require_both_arms(cohort)
    with context.stage("labelling"):
        passages = passages.join(cohort.patients, on="patient", how="semi")
        scores = score_passages(passages, models, settings, context).sort("stream", "patient")
    (context.private / "proxy_scores.parquet").write_frame(scores)
    by_patient = scores.pivot("stream", index="patient", values="score")
    aligned = cohort.patients.select("patient").join(by_patient, on="patient", how="left", maintain_order="left")
    return cohort.with_values({f"proxy:{name}": aligned[name] for name in models})


def design_of(cohort: Cohort, settings: Proximal) -> Design:
    proxies, names = cohort.values("proxy"), list(settings.proxies)
    w, z = proxies.select(names[: len(settings.w)]), proxies.select(names[len(settings.w) :])
    return Design.of(
        cohort.patients["treated"], cohort.patients["outcome"], w, z, dummy_coded(cohort.values("covariate"))
    )


def estimate(cohort: Cohort, models: Mapping[str, Model], settings: Proximal, seed: int, context: Context) -> Results:
    design = design_of(cohort, settings)
    estimation = settings.model_dump(include=set(Estimation.model_fields))
    key = fingerprint(design, estimation, seed, code_fingerprint("stats", "proximal"))
    with context.stage("estimation"):
        results = context.remembered(key, lambda: analyse(design, settings, seed, context.engine.map_seeds))
    about_the_run = Results.of("proximal", diagnostics=_distinct_models(models), attrition=cohort.attrition)
    return Results.combine([results, about_the_run])


def _distinct_models(models: Mapping[str, Model]) -> list[Diagnostic]:
    w, z = ({model.revision for name, model in models.items() if name.startswith(role)} for role in "wz")
    if not (w and z):
        return []
    shared = sorted({model.name for model in models.values() if model.revision in w & z})
    if shared:
        message = (
            f"W and Z are read by the same model, {', '.join(shared)}. Its mistakes on two notes of one patient "
            "may be alike, which would bias the estimate. Two models are safer. This does not set the verdict."
        )
    else:
        message = "W and Z are read by different models."
    return [Diagnostic("distinct_models", finding(not shared), message)]
