"""The proximal analysis of a cohort."""

from collections.abc import Mapping

import polars as pl

from textpci_dist.cohort import covariates, outcomes, patients, streams
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.labelling.models import Model
from textpci_dist.proximal.analysis import analyse
from textpci_dist.proximal.design import Design
from textpci_dist.results import Diagnostic, Results, finding
from textpci_dist.store import code_fingerprint, fingerprint
from textpci_dist.study.proximal import Estimation, Proximal
from textpci_dist.study.study import Study
from textpci_dist.study.tables import Comparison
from textpci_dist.values.covariates import dummy_coded
from textpci_dist.values.numbers import numbers
from textpci_dist.workflows.context import Context
from textpci_dist.workflows.labelling import score_passages


def proximal_cohort(base: Cohort, study: Study, comparison: Comparison) -> Cohort:
    """The patients who have the outcome, every covariate, every proxy column and a note in every stream."""
    assert study.proximal
    assert study.outcome.column
    cohort = outcomes.add_outcome(patients.compare(base, comparison), study.outcome.column)
    cohort = covariates.drop_incomplete(cohort, "covariate")
    columns = {name: proxy.column for name, proxy in study.proximal.proxies.items() if proxy.column}
    cohort = cohort.with_values({f"proxy:{name}": numbers(cohort.table[column]) for name, column in columns.items()})
    cohort = covariates.drop_incomplete(cohort, "proxy")
    if study.text_proxies and cohort.notes is not None:
        cohort = streams.assign_streams(cohort, study.text_proxies)
    patients.require_both_arms(cohort)
    return cohort


def add_text_proxies(
    cohort: Cohort, passages: pl.DataFrame, models: dict[str, Model], settings: Proximal, context: Context
) -> tuple[Cohort, pl.DataFrame]:
    """The cohort with each text proxy's score, and the passages that were scored."""
    for name in models:
        if len(readable := passages.filter(stream=name)) < len(cohort.patients):
            cohort = cohort.keep_patients_with(readable, f"Has text left after cleaning for {name}")
    patients.require_both_arms(cohort)
    passages = passages.join(cohort.patients, on="patient", how="semi")
    scores = score_passages(passages, models, settings, context).sort("stream", "patient")
    by_patient = scores.pivot("stream", index="patient", values="score")
    aligned = cohort.patients.select("patient").join(by_patient, on="patient", how="left", maintain_order="left")
    return cohort.with_values({f"proxy:{name}": aligned[name] for name in models}), scores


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
