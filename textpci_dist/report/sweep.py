"""A sweep's tables and page. Every cell is in each, so that none can be picked unseen."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from textpci_dist import schemas
from textpci_dist.errors import InputError
from textpci_dist.report import wording
from textpci_dist.report.exports import to_csv, to_latex
from textpci_dist.report.figures.drawing import render
from textpci_dist.report.figures.sweep import sweep_figure
from textpci_dist.report.folder import write_together
from textpci_dist.report.page import render_page
from textpci_dist.report.tables import FormattedTable
from textpci_dist.results import Results
from textpci_dist.store import Location

_PER_PROXY = ("auc", "accuracy", "precision", "recall")
_OF_A_SIMULATION = {
    "bias": "Bias",
    "coverage": "Coverage",
    "odds_ratio": "Odds ratio",
    "odds_ratio_given_truth": "Given the truth",
}


def tidy_table(labels: Sequence[Mapping[str, str]], outcomes: Sequence[Results | str]) -> pl.DataFrame:
    """A row for each cell and estimate, with its diagnostics beside it. A failed cell has one row, and `error`."""
    parts = []
    for number, (place, outcome) in enumerate(zip(labels, outcomes, strict=True), 1):
        if isinstance(outcome, str):
            rows = schemas.ESTIMATES.to_frame().clear(1).with_columns(error=pl.lit(outcome))
        else:
            shareable = outcome.without_small_counts()
            rows = pl.concat(
                [part.estimates.with_columns(**_checks(part)) for part in shareable.parts()], how="diagonal"
            )
            rows = rows.with_columns(error=pl.lit(None, pl.String))
        if clash := {"cell", *rows.columns} & set(place):
            raise InputError(f"A sweep's axis cannot be called '{clash.pop()}', which is a column of its table.")
        parts.append(
            rows.select(pl.lit(number).alias("cell"), *(pl.lit(v).alias(k) for k, v in place.items()), pl.all())
        )
    return pl.concat(parts, how="diagonal").select(pl.exclude("error"), "error")


def _checks(part: Results) -> dict[str, pl.Expr]:
    """A column for each diagnostic of the primary estimate. Of several odds ratios, the largest."""
    columns: dict[str, pl.Expr] = {}
    for row in wording.primary_checks(part).sort("value", nulls_last=False, maintain_order=True).rows(named=True):
        name = f"{row['name']}_{row['subject'].split()[0]}" if row["name"] in _PER_PROXY else row["name"]
        ends = {f"{name}_{end}": row[end] for end in ("low", "high") if row[end] is not None}
        columns |= {key: pl.lit(value, pl.Float64) for key, value in {name: row["value"], **ends}.items()}
    heuristic = part.diagnostics.filter(name="odds_ratio")["verdict"]
    if len(heuristic):
        columns["heuristic"] = pl.lit(heuristic.min())
    return dict(sorted(columns.items()))


def publish_sweep(folder: Location, table: pl.DataFrame, manifest: Mapping[str, Any]) -> None:
    axes = table.columns[1 : table.columns.index("analysis")]
    rows = wording.headline_rows(table).rows(named=True)
    labels = {row["cell"]: f"{row['cell']}. " + " · ".join(row[axis] for axis in axes) for row in rows}
    figure, shown = render(partial(sweep_figure, table, labels), "svg", "pdf"), _headline_table(rows, labels, axes)
    page = render_page("sweep.html", cells=len(labels), simulated="truth" in table, figure=figure["svg"], table=shown)
    files = {
        "sweep.csv": to_csv(table),
        "sweep.tex": to_latex(shown, "Every cell of the sweep"),
        **{f"sweep.{kind}": content for kind, content in figure.items()},
        "report.html": page.encode(),
    }
    write_together(folder, files, manifest)


def _headline_table(
    rows: Sequence[Mapping[str, Any]], labels: Mapping[int, str], axes: Sequence[str]
) -> FormattedTable:
    measures = _OF_A_SIMULATION if "truth" in rows[0] else {}
    several = len({(row["analysis"], row.get("comparison")) for row in rows if not row["error"]}) > 1
    cells = []
    for row in rows:
        which = f" ({wording.ANALYSES[row['analysis']]}: {row['comparison']})" if several and not row["error"] else ""
        cells.append(
            [
                labels[row["cell"]] + which,
                wording.number(row["estimate"]),
                wording.interval(row["ci_low"], row["ci_high"]),
                *(wording.number(row.get(name)) for name in measures),
                f"fail: Did not run. {row['error']}" if row["error"] else row["verdict"],
            ]
        )
    columns = [
        f"Cell: {' · '.join(axes)}" if axes else "Cell",
        "Estimate",
        "95% interval",
        *measures.values(),
        "Verdict",
    ]
    return FormattedTable("Primary estimates", columns, f"lrr{'r' * len(measures)}l", cells)
