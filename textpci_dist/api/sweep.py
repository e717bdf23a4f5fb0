"""`textpci sweep`: a grid of studies that share their text and scores."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import polars as pl

from textpci_dist import pipeline
from textpci_dist.api.display import sections_of
from textpci_dist.api.manifest import describe, manifest
from textpci_dist.errors import InputError, RunError, describe_without_data
from textpci_dist.estimation.stored import Estimation
from textpci_dist.features.scoring import Prompts, score_together
from textpci_dist.privacy.labels import shown_label
from textpci_dist.report.section import ReportSection
from textpci_dist.report.sweep import publish_sweep
from textpci_dist.stats.mapping import in_this_process
from textpci_dist.store.location import Location
from textpci_dist.store.pieces import to_make
from textpci_dist.study.loading import StudyFile
from textpci_dist.study.plan import plan
from textpci_dist.study.study import Study
from textpci_dist.study.sweep import Cell, cells_of
from textpci_dist.study.tables import TableFile
from textpci_dist.workspace import Workspace, open_workspace

# Prepared cells hold their cohort's arrays, so only so many wait at once.
CELLS_AT_ONCE = 64
Result = TypeVar("Result")


class _Ready(NamedTuple):
    study: Study
    jobs: list[pipeline.Job]
    record: dict[str, Any]


def sweep(study: str | os.PathLike[str], out: str | os.PathLike[str], **resources: Any) -> pl.DataFrame:
    """Run every cell of a study's `[sweep]`, write the folder `out` and return its table. Keywords are as for `run`.

    >>> from pathlib import Path
    >>> from textpci_dist import poster_tables
    >>> poster_tables()["P1M"].with_row_index("patient_id").write_csv("patients.csv")
    >>> _ = Path("study.toml").write_text('''
    ... patients = { path = "patients.csv", covariates = ["C"] }
    ... treatment = { column = "A" }
    ... outcome = { column = "Y" }
    ... proximal = { w = [{ column = "W" }], z = [{ column = "Z" }], bootstraps = 0 }
    ... sweep = { "proximal.estimator" = ["bridge", "two_stage"] }
    ... ''')
    >>> sweep("study.toml", "grid", progress=False).filter("primary").select("cell", "method").rows()
    [(1, 'bridge'), (2, 'two_stage')]
    """
    cells, records = cells_of(file := StudyFile.read(study)), []
    ended: list[list[ReportSection] | str] = []
    with open_workspace(out, **resources) as workspace:
        for first in range(0, len(cells), CELLS_AT_ONCE):
            group = _prepare_together(cells[first : first + CELLS_AT_ONCE], workspace)
            records += [{} if isinstance(cell, str) else cell.record for cell in group]
            with workspace.timing("estimation"):
                ended += _estimate(group, workspace)
    if all(isinstance(cell, str) for cell in ended):
        raise InputError(f"Every cell of the sweep failed. The first: {ended[0]}")
    ended = [_shareable(own, cell) if isinstance(own, str) else own for own, cell in zip(ended, cells, strict=True)]
    labels = [cell.labels for cell in cells]
    described = [{"labels": own} | record for own, record in zip(labels, records, strict=True)]
    return publish_sweep(Location.of(out), labels, ended, manifest(workspace, cells=described), file.portable)


def _shareable(error: str, cell: Cell) -> str:
    """The table of errors is passed on. A folder may be named after a person, and a quoted setting may be one."""
    known: set[str] = set()
    if isinstance(study := cell.study, Study):
        known = {*study.released, *study.patient_columns}
        tables = {name: section.path for name, section in study if isinstance(section, TableFile) and section.path}
        for name, path in sorted(tables.items(), key=lambda table: -len(table[1])):
            error = error.replace(path, f"`{name}.path`")
    error = re.sub(r"(?<![\w.`'\"%])(?:s3:/)?/[^/:,]+/.*?(?=[:,']|\. |\.?$)", "a file or folder", error)
    return re.sub(r"(?<!\w)'(.+?)'(?!\w)", lambda quoted: f"'{shown_label(quoted[1], known)}'", error)


def _prepare_together(cells: Sequence[Cell], workspace: Workspace) -> list[_Ready | str]:
    """A cell that needs a model waits for the rest, so that each model is loaded once for all of them."""
    first = [_or_fault(_prepare_unless_unscored, cell, workspace) for cell in cells]
    with workspace.timing("labelling"):
        score_together([prompts for own in first if isinstance(own, list) for prompts in own], workspace)
    return [
        _or_fault(_prepare, cell, workspace) if isinstance(own, list) else own
        for cell, own in zip(cells, first, strict=True)
    ]


def _prepare_unless_unscored(cell: Cell, workspace: Workspace) -> _Ready | list[Prompts]:
    prepared = _before_labelling(cell, workspace)
    return pipeline.unscored(prepared, workspace) or _ready(prepared, workspace)


def _prepare(cell: Cell, workspace: Workspace) -> _Ready:
    return _ready(_before_labelling(cell, workspace), workspace)


def _before_labelling(cell: Cell, workspace: Workspace) -> pipeline.Prepared:
    if isinstance(cell.study, InputError):
        raise cell.study
    return pipeline.before_labelling(cell.study, plan(cell.study), workspace)


def _ready(unlabelled: pipeline.Prepared, workspace: Workspace) -> _Ready:
    prepared = pipeline.labelled(unlabelled, workspace)
    prepared.require_unchanged_inputs()
    return _Ready(prepared.study, list(prepared.jobs(workspace.results)), describe(prepared))


def _estimate(cells: Sequence[_Ready | str], workspace: Workspace) -> list[list[ReportSection] | str]:
    """Each cell's sections, or why it has none. Here a whole estimation is one Ray task."""
    wanted = {job.estimation.piece: job.estimation for cell in cells if not isinstance(cell, str) for job in cell.jobs}
    missing = to_make(filter(None, wanted))
    faults = dict(zip(missing, workspace.engine.map_seeds("Cells", _store, [wanted[p] for p in missing]), strict=True))

    def finish(cell: _Ready) -> list[ReportSection] | str:
        for job in cell.jobs:
            if job.estimation.piece and (fault := faults.get(job.estimation.piece)):
                return fault
        results = pipeline.estimate(cell.study, cell.jobs, in_this_process).without_small_counts()
        return sections_of([job.task for job in cell.jobs], results)

    return [cell if isinstance(cell, str) else finish(cell) for cell in cells]


def _store(estimation: Estimation) -> str | None:
    return ended if isinstance(ended := _or_fault(estimation.results, in_this_process), str) else None


def _or_fault(work: Callable[..., Result], *arguments: Any) -> Result | str:
    try:
        return work(*arguments)
    except InputError as error:
        return error.shareable
    except RunError as error:
        return str(error)
    except OSError:
        # A full disk is no fault of the cell's, and would fail the rest too.
        raise
    except Exception as error:
        return f"Stopped on {describe_without_data(error)}."
