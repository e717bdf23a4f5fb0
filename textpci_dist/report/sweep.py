"""A sweep's tables and page. Every cell is in each, so that none can be picked unseen."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any

import polars as pl

from textpci_dist import schemas
from textpci_dist.checks import DISCHARGE_CODES
from textpci_dist.errors import InputError
from textpci_dist.report import digits, wording
from textpci_dist.report.exports import to_csv, to_latex
from textpci_dist.report.figures.drawing import render
from textpci_dist.report.figures.sweep import sweep_figure
from textpci_dist.report.folder import STUDY_COPY, write_together
from textpci_dist.report.page import render_page
from textpci_dist.report.section import ReportSection
from textpci_dist.report.tables import FormattedTable, Judgement
from textpci_dist.store.location import Location


def publish_sweep(
    folder: Location,
    places: Sequence[Mapping[str, str]],
    cells: Sequence[Sequence[ReportSection] | str],
    manifest: Mapping[str, Any],
    study_file: str,
) -> pl.DataFrame:
    """Write the files and return the table. Each cell has its place on the axes, and its sections or its error."""
    table = pl.concat(map(_rows, count(1), places, cells), how="diagonal_relaxed").select(pl.exclude("error"), "error")
    sections = [section for cell in cells if not isinstance(cell, str) for section in cell]
    several, labels = len({section.task.title for section in sections}) > 1, []
    for number, (place, cell) in enumerate(zip(places, cells, strict=True), 1):
        tasks = [""] if isinstance(cell, str) else [f" ({section.task.title})" * several for section in cell]
        labels += [f"{number}. {' · '.join(place.values())}{task}" for task in tasks]
    contrasts = {method: legend for section in sections for method, legend in section.contrasts.items()}
    measures = {
        name: title for section in sections for name, title in section.simulation_measures.items() if "truth" in table
    }
    figure = render(partial(sweep_figure, table, labels, contrasts), "svg", "pdf")
    shown = _headline_table(table, labels, list(places[0]), measures)
    caveats = dict.fromkeys(message for section in sections for message in section.messages(DISCHARGE_CODES))
    facts = {"cells": len(cells), "simulated": "truth" in table, "caveats": caveats}
    files = {
        STUDY_COPY: study_file.encode(),
        "sweep.csv": to_csv(table),
        "sweep.tex": to_latex(shown, " ".join([*caveats, "Every cell of the sweep"])),
        **{f"sweep.{kind}": content for kind, content in figure.items()},
        "report.html": render_page("sweep.html", figure=figure["svg"], table=shown, **facts).encode(),
    }
    write_together(folder, files, manifest)
    return table


def _rows(number: int, place: Mapping[str, str], cell: Sequence[ReportSection] | str) -> pl.DataFrame:
    """A row for each estimate, with the diagnostics beside it. A failed cell has one row, and `error`."""
    if isinstance(cell, str):
        rows = schemas.ESTIMATES.to_frame().clear(1).with_columns(error=pl.lit(cell))
    else:
        rows = pl.concat(map(_with_checks, cell), how="diagonal").with_columns(error=pl.lit(None, pl.String))
        if "subgroup" in place and not rows["subgroup"].count():
            rows = rows.drop("subgroup")
    if clash := {"cell", *rows.columns} & set(place):
        raise InputError(f"A sweep's axis cannot be called '{clash.pop()}', which is a column of its table.")
    return rows.select(pl.lit(number).alias("cell"), *(pl.lit(v).alias(k) for k, v in place.items()), pl.all())


def _with_checks(section: ReportSection) -> pl.DataFrame:
    return section.results.estimates.with_columns(
        pl.lit(value, pl.String if isinstance(value, str) else pl.Float64).alias(name)
        for name, value in sorted(section.sweep_columns().items())
    )


def _headline_table(
    table: pl.DataFrame, labels: list[str], axes: list[str], measures: Mapping[str, str]
) -> FormattedTable:
    cells: list[list[str | Judgement]] = [
        [
            label,
            *digits.of_estimate(row),
            *(digits.number(row.get(name)) for name in measures),
            Judgement("fail", f"Did not run. {row['error']}") if row["error"] else Judgement(row["verdict"]),
        ]
        for label, row in zip(labels, wording.headline_rows(table).rows(named=True), strict=True)
    ]
    columns = [f"Cell: {' · '.join(axes)}" if axes else "Cell", "Estimate", "95% interval", *measures.values()]
    return FormattedTable("Primary estimates", [*columns, "Verdict"], f"lrr{'r' * len(measures)}l", cells)
