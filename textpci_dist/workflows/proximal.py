"""The proximal analysis of a cohort."""

from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from textpci_dist.cohort import patients
from textpci_dist.cohort.baseline import baseline_table
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.labelling.models import Model
from textpci_dist.proximal import diagnostics
from textpci_dist.proximal.analysis import analyse
from textpci_dist.proximal.design import ProximalDesign
from textpci_dist.proximal.semi_synthetic import Experiment
from textpci_dist.results import Diagnostic, Results
from textpci_dist.store import code_fingerprint, fingerprint
from textpci_dist.study.proximal import Estimation, Proximal
from textpci_dist.study.study import Study
from textpci_dist.values.covariates import dummy_coded
from textpci_dist.workflows.analyses import Analysis


def keep_readable(cohort: Cohort, passages: pl.DataFrame, settings: Proximal) -> Cohort:
    """Drop the patients who have nothing left in a stream once marks and copies are removed."""
    for name in settings.text_proxies:
        if (own := passages.filter(stream=name))["passage"].has_nulls():
            cohort = cohort.keep_patients_with(own.drop_nulls("passage"), f"Has text of its own in {name}")
    patients.require_both_arms(cohort)
    return cohort


def add_scores(cohort: Cohort, scores: pl.DataFrame, settings: Proximal) -> Cohort:
    """Add a proxy for each stream and condition."""
    for (stream, condition), own in sorted(scores.partition_by("stream", "condition", as_dict=True).items()):
        aligned = cohort.patients.select("patient").join(own, on="patient", how="left", maintain_order="left")
        name = f"{stream} for {condition}" if len(settings.conditions) > 1 else stream
        cohort = cohort.with_values({f"proxy:{name}": aligned["score"]})
    return cohort


def about_the_text(passages: pl.DataFrame, models: Mapping[str, Model], settings: Proximal) -> list[Diagnostic]:
    copied = passages.group_by("patient").agg(pl.col("copied").any())["copied"]
    checks = [diagnostics.copied_text(int(copied.sum()), len(copied), removed=settings.copied_text == "remove")]
    w, z = ({model.revision for name, model in models.items() if name.startswith(role)} for role in "wz")
    if w and z:
        checks.append(diagnostics.distinct_models(sorted({m.name for m in models.values() if m.revision in w & z})))
    return checks


def proximal_analysis(cohort: Cohort, study: Study, comparison: str, checks: Sequence[Diagnostic] = ()) -> Analysis:
    assert study.proximal
    people, proxies = cohort.patients, cohort.values("proxy")
    w, z = (dummy_coded(proxies.select(sorted(name for name in proxies.columns if name[0] == role))) for role in "wz")
    y, event = (people["outcome"], None) if study.outcome.column else (people["time"], people["event"])
    estimation = Estimation(**study.proximal.model_dump(include=set(Estimation.model_fields)))
    c, code = dummy_coded(cohort.values("covariate")), code_fingerprint("stats", "proximal")
    if experiment := study.semi_synthetic:
        compute = Experiment.of(y, w, z, c, estimation, experiment, study.seed, checks)
        about = Results.of("proximal", diagnostics=checks, attrition=cohort.attrition)
        return Analysis(fingerprint(compute, code), compute, about, comparison)
    design = ProximalDesign.of(people["treated"], y, event, w, z, c)
    return Analysis(
        fingerprint(design, estimation, study.seed, checks, code),
        partial(analyse, design, estimation, study.seed, about_the_text=checks),
        Results.of("proximal", attrition=cohort.attrition, baseline=baseline_table(cohort)),
        comparison,
    )
