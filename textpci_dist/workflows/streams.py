"""`textpci streams`: which two of a study's proxies to pair, judged without the outcome."""

import os
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from textpci_dist.cohort import covariates, patients, streams
from textpci_dist.errors import InputError
from textpci_dist.proximal.diagnostics import strength
from textpci_dist.report.exports import to_csv
from textpci_dist.report.folder import write_table
from textpci_dist.results import SMALL_COUNT
from textpci_dist.stats.linear import independent_columns, residuals, with_intercept
from textpci_dist.store import Location
from textpci_dist.study.loading import load_study
from textpci_dist.values.covariates import dummy_coded
from textpci_dist.values.numbers import numbers
from textpci_dist.workflows import cohorts, ingest, labelling, passages
from textpci_dist.workflows.context import open_context


def rank_streams(study: str | os.PathLike[str], out: str | os.PathLike[str], **resources: Any) -> pl.DataFrame:
    """Every pair of the study's proxies, on the patients who have both, strongest first. Writes `streams.csv`."""
    settings = load_study(study)
    proximal = settings.proximal
    if proximal is None or len(proximal.conditions) > 1 or len(settings.treatment.comparisons) > 1:
        raise InputError("Ranking streams needs a [proximal] section with one condition, and one comparison.")
    with open_context(out, **resources) as context:
        table, models = ingest.read_patients(settings, context), labelling.find_models(settings.text_proxies, context)
        corpus = ingest.read_notes(settings, context) if models else None
        cohort = cohorts.base_cohort(settings, table, corpus.index() if corpus else None)
        cohort = covariates.drop_incomplete(patients.compare(cohort, settings.treatment.comparisons[0]), "covariate")
        scores = cohort.patients.select("patient").with_columns(
            numbers(cohort.table[proxy.column]).alias(name) for name, proxy in proximal.proxies.items() if proxy.column
        )
        if corpus:
            chosen = passages.passages_of(
                streams.name_streams(cohort, settings.text_proxies), corpus, proximal, context
            )
            read = labelling.score_passages(chosen, models, proximal, context).pivot(
                "stream", index="patient", values="score"
            )
            scores = scores.join(read, on="patient", how="left", maintain_order="left")
    exogenous = with_intercept(cohort.patients["treated"].to_numpy(), *dummy_coded(cohort.values("covariate")))
    columns = {
        name: scores[name].to_numpy() if name in scores else np.full(len(scores), np.nan) for name in proximal.proxies
    }
    rows = [(w, z, *_pair(columns[w], columns[z], exogenous)) for w, z in combinations(columns, 2)]
    schema = {"w": pl.String, "z": pl.String, "patients": pl.Int64} | dict.fromkeys(
        ["coverage", "correlation", "strength"], pl.Float64
    )
    ranking = pl.DataFrame(rows, schema, orient="row").sort(
        "strength", descending=True, nulls_last=True, maintain_order=True
    )
    write_table(Location.of(out), "streams.csv", to_csv(ranking))
    return ranking


def _pair(w: np.ndarray, z: np.ndarray, exogenous: np.ndarray) -> tuple[float | None, ...]:
    """Patients, coverage, partial correlation and first-stage F. F grows with both of the last, so it ranks."""
    both = ~np.isnan(w + z)
    if (n := int(both.sum())) < SMALL_COUNT + exogenous.shape[1]:
        return None, None, None, None
    w, z, exogenous = w[both, None], z[both, None], exogenous[both]
    if not all(independent_columns(np.column_stack([exogenous, proxy]))[-1] for proxy in (w, z)):
        return n, both.mean(), None, None
    correlation = np.corrcoef(residuals(np.hstack([w, z]), exogenous).T)[0, 1]
    return n, both.mean(), correlation, strength(w, z, exogenous)[0]
