"""`textpci sweep`: a grid of studies that share their text and scores."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Any

import polars as pl

from textpci_dist.errors import InputError, TextPCIError, describe_without_data
from textpci_dist.report.sweep import publish_sweep, tidy_table
from textpci_dist.results import Results
from textpci_dist.stats.mapping import in_this_process
from textpci_dist.store import Location
from textpci_dist.study.sweep import Cell, load_sweep
from textpci_dist.workflows.analyses import Analysis
from textpci_dist.workflows.context import Context, open_context
from textpci_dist.workflows.manifest import describe, manifest
from textpci_dist.workflows.stages import prepare

# Prepared cells hold their cohort's arrays, so only so many wait at once.
CELLS_AT_ONCE = 64


def sweep(study: str | os.PathLike[str], out: str | os.PathLike[str], **resources: Any) -> pl.DataFrame:
    """Run every cell of a study's `[sweep]`, write the folder `out` and return its table. Keywords are as for `run`."""
    cells = load_sweep(study)
    records: list[dict[str, Any]] = [{"labels": cell.labels} for cell in cells]
    with open_context(out, **resources) as context:
        outcomes = run_cells(
            (partial(_prepare_cell, *pair, context) for pair in zip(cells, records, strict=True)), context
        )
    if all(isinstance(outcome, str) for outcome in outcomes):
        raise InputError(f"Every cell of the sweep failed. The first: {outcomes[0]}")
    table = tidy_table([cell.labels for cell in cells], outcomes)
    publish_sweep(Location.of(out), table, manifest(context, cells=records))
    return table


def _prepare_cell(cell: Cell, record: dict[str, Any], context: Context) -> list[Analysis]:
    """Also fills in `record` with the cell's own study, inputs and models."""
    if isinstance(cell.study, InputError):
        raise cell.study
    own = Context(context.engine, context.private, seconds=context.seconds)
    analyses = prepare(cell.study, own)
    record |= describe(cell.study, own)
    return analyses


def run_cells(cells: Iterable[Callable[[], Sequence[Analysis]]], context: Context) -> list[Results | str]:
    """Each cell's results, or why it has none. A cell is prepared here, and its analyses run as Ray tasks."""
    outcomes: list[Results | str] = []
    waiting = iter(cells)
    while group := list(islice(waiting, CELLS_AT_ONCE)):
        prepared = [_or_fault(cell) for cell in group]
        analyses = [analysis for cell in prepared if not isinstance(cell, str) for analysis in cell]
        missing = {analysis.key: analysis for analysis in analyses if not analysis.is_in(context.results)}
        with context.stage("estimation"):
            ended = context.engine.map_seeds("Cells", partial(_store, context.results), list(missing.values()))
        faults = {key: fault for key, fault in zip(missing, ended, strict=True) if fault}
        for cell in prepared:
            if isinstance(cell, str):
                outcomes.append(cell)
            elif failed := [faults[analysis.key] for analysis in cell if analysis.key in faults]:
                outcomes.append(failed[0])
            else:
                outcomes.append(
                    Results.combine([analysis.results(in_this_process, context.results) for analysis in cell])
                )
    return outcomes


def _store(store: Location, analysis: Analysis) -> str | None:
    outcome = _or_fault(partial(analysis.results, in_this_process, store))
    return outcome if isinstance(outcome, str) else None


def _or_fault(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except TextPCIError as error:
        # Indented lines give the cohort's counts or rare labels, which may be too small to share.
        return " ".join(
            line.strip() for line in str(error).splitlines() if not line.startswith("  ") or line.startswith("  -")
        )
    except OSError:
        # A full disk is no fault of the cell's, and would fail the rest too.
        raise
    except Exception as error:
        return f"Stopped on {describe_without_data(error)}."
