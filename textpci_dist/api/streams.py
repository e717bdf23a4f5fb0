"""`textpci streams`: which two of a study's proxies to pair, judged without the outcome."""

import os
from typing import Any

import polars as pl

from textpci_dist import pipeline
from textpci_dist.analyses.proximal.analysis import ProximalAnalysis
from textpci_dist.analyses.proximal.ranking import StreamRanking
from textpci_dist.errors import InputError
from textpci_dist.report.exports import to_csv
from textpci_dist.report.folder import write_table
from textpci_dist.store.location import Location
from textpci_dist.study.loading import load_study
from textpci_dist.study.plan import Task
from textpci_dist.workspace import open_workspace


def rank_streams(study: str | os.PathLike[str], out: str | os.PathLike[str], **resources: Any) -> pl.DataFrame:
    """Every pair of the study's proxies, on the patients who have both, strongest first. Writes `streams.csv`.

    >>> from pathlib import Path
    >>> from textpci_dist import poster_tables
    >>> poster_tables()["P1M"].with_row_index("patient_id").write_csv("patients.csv")
    >>> _ = Path("study.toml").write_text('''
    ... patients = { path = "patients.csv", covariates = ["C"] }
    ... treatment = { column = "A" }
    ... outcome = { column = "Y" }
    ... proximal = { w = [{ column = "W" }], z = [{ column = "Z" }] }
    ... ''')
    >>> rank_streams("study.toml", "results").select("w", "z", "patients").rows()
    [('w1 (W)', 'z1 (Z)', 20000)]
    """
    settings = load_study(study)
    proximal, (comparison, *others) = settings.analyses.get(ProximalAnalysis.name), settings.treatment.comparisons
    if not isinstance(proximal, ProximalAnalysis) or len(proximal.conditions) > 1 or others or settings.semi_synthetic:
        raise InputError("Ranking streams needs a [proximal] section with one condition, and one real comparison.")
    task = Task(StreamRanking.model_construct(**dict(proximal)), comparison, outcome=None)
    with open_workspace(out, **resources) as workspace:
        prepared = pipeline.prepare(settings, [task], workspace)
        (job,) = prepared.jobs()
        ranking = job.estimation.results(workspace.engine.map_seeds).tables["streams"]
    prepared.require_unchanged_inputs()
    write_table(Location.of(out), "streams.csv", to_csv(ranking))
    return ranking
