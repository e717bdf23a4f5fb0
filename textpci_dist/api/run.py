"""`textpci run`: from a study to its output folder."""

import os
from typing import Any

from textpci_dist import pipeline
from textpci_dist.api.display import DisplayedResults, sections_of
from textpci_dist.api.manifest import describe, manifest
from textpci_dist.errors import InputError
from textpci_dist.report.publish import publish, publish_cohort
from textpci_dist.store.location import Location
from textpci_dist.study.loading import StudyFile, load_study
from textpci_dist.study.plan import plan
from textpci_dist.workspace import open_workspace


def run(study: str | os.PathLike[str], out: str | os.PathLike[str], **resources: Any) -> DisplayedResults:
    """Run every analysis in a study file, write the folder `out` and return its tables. Work in `out` is not redone.

    The keywords are the command's flags: `address`, `cpus`, `gpus`, `shard_megabytes` and `wait_minutes`.
    `progress=False` hides the progress bars.

    >>> from pathlib import Path
    >>> from textpci_dist import poster_tables
    >>> poster_tables()["P1M"].with_row_index("patient_id").write_csv("patients.csv")
    >>> _ = Path("study.toml").write_text('''
    ... patients = { path = "patients.csv", covariates = ["C"] }
    ... treatment = { column = "A" }
    ... outcome = { column = "Y" }
    ... proximal = { w = [{ column = "W" }], z = [{ column = "Z" }], bootstraps = 0 }
    ... ''')
    >>> round(run("study.toml", "results", progress=False).estimates["estimate"][0], 1)
    1.3
    """
    settings = (file := StudyFile.read(study)).study()
    if settings.semi_synthetic:
        raise InputError("The study has a [semi_synthetic] section, so run it with `textpci sweep`.")
    with open_workspace(out, **resources) as workspace:
        prepared = pipeline.prepare(settings, plan(settings), workspace)
        settings, tasks = prepared.study, prepared.tasks
        with workspace.timing("estimation"):
            results = pipeline.estimate(settings, prepared.jobs(workspace.results), workspace.engine.map_seeds)
            private = prepared.for_review(results) | {"cohort": prepared.cohort_table(results)}
    prepared.require_unchanged_inputs()
    shareable, record = results.without_small_counts(), manifest(workspace, **describe(prepared))
    publish(Location.of(out), settings, shareable, sections_of(tasks, shareable), private, record, file.portable)
    return DisplayedResults(results.tables, tasks)


def run_until(stage: str, study: str | os.PathLike[str], out: str | os.PathLike[str], **resources: Any) -> None:
    """Do the work of the stages up to this one, for a later run to carry on from. The cohort is written out."""
    settings = load_study(study)
    with open_workspace(out, **resources) as workspace:
        prepared = pipeline.prepare(settings, plan(settings), workspace, stage)
    if stage == "cohort":
        publish_cohort(Location.of(out), prepared.cohort_table())
