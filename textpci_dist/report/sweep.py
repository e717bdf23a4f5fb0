"""A sweep's table, figure and page. Every cell is in all three, so that none can be picked unseen."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from textpci_dist import schemas
from textpci_dist.errors import InputError
from textpci_dist.report import drawing, wording
from textpci_dist.report.folder import to_csv, without_small_counts, write_together
from textpci_dist.report.page import data_address, templates
from textpci_dist.results import Results
from textpci_dist.store import Location

_TONES = {"pass": drawing.ACCENT, "unverified": drawing.CONTRAST, "fail": drawing.ALARM}
_PER_PROXY = ("auc", "accuracy", "precision", "recall")
_WIDEST_LABEL = 70


def tidy_table(labels: Sequence[Mapping[str, str]], outcomes: Sequence[Results | str]) -> pl.DataFrame:
    """A row for each cell and estimate, with its diagnostics beside it. A failed cell has one row, and `error`."""
    parts = []
    for number, (place, outcome) in enumerate(zip(labels, outcomes, strict=True), 1):
        if isinstance(outcome, str):
            rows = schemas.ESTIMATES.to_frame().clear(1).with_columns(error=pl.lit(outcome))
        else:
            shareable = without_small_counts(outcome)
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


def axes_of(table: pl.DataFrame) -> list[str]:
    return table.columns[1 : table.columns.index("analysis")]


def headline_rows(table: pl.DataFrame) -> pl.DataFrame:
    return table.filter(pl.col("primary").fill_null(True))


def sweep_figure(table: pl.DataFrame) -> Figure:
    """Each cell's primary estimate, coloured by its verdict, over the comparison that adjusts for the proxy."""
    rows, names = headline_rows(table), axes_of(table)
    estimands = rows["estimand"].drop_nulls().unique(maintain_order=True).to_list()
    groups = [rows.filter(pl.col("estimand").fill_null(estimands[0]) == estimand) for estimand in estimands]
    figure = Figure(figsize=(9, 0.5 + sum(0.9 + 0.34 * len(group) for group in groups)), layout="constrained")
    panels = figure.subplots(len(groups), squeeze=False, height_ratios=[len(group) + 1 for group in groups])[:, 0]
    compared = table.filter(method="backdoor_proxy")
    for axes, estimand, group in zip(panels, estimands, groups, strict=True):
        for place, row in enumerate(group.rows(named=True)):
            if row["estimate"] is None:
                axes.text(
                    0.01, place, "no estimate", color=drawing.ALARM, va="center", transform=axes.get_yaxis_transform()
                )
                continue
            others = compared.filter(cell=row["cell"], analysis=row["analysis"], comparison=row["comparison"])
            marks = [
                (row, -0.12, _TONES[row["verdict"]], "o"),
                *((other, 0.18, drawing.MUTED, "s") for other in others.rows(named=True)),
            ]
            for mark, shift, colour, shape in marks:
                axes.plot([mark["ci_low"], mark["ci_high"]], [place + shift] * 2, color=colour)
                axes.plot(mark["estimate"], place + shift, shape, color=colour, markersize=4.5)
            if row.get("truth") is not None:
                axes.plot([row["truth"]] * 2, [place - 0.5, place + 0.5], color=drawing.INK, linewidth=1)
        labels = [f"{row['cell']}. " + " · ".join(row[name] for name in names) for row in group.rows(named=True)]
        axes.set_yticks(range(len(group)), [drawing.short(label, _WIDEST_LABEL) for label in labels], fontsize=8.5)
        axes.set(ylim=(len(group) - 0.5, -0.5), xlabel=f"{wording.ESTIMANDS[estimand].capitalize()}, with 95% interval")
        _zoom_past_runaways(axes, table.filter(estimand=estimand))
    keys = {f"Primary: {verdict}": (colour, "o") for verdict, colour in _TONES.items()}
    keys |= {"Adjusting for W": (drawing.MUTED, "s")} if len(compared) else {}
    keys |= {"Truth": (drawing.INK, "")} if "truth" in table.columns else {}
    handles = [Line2D([], [], color=colour, marker=shape, label=label) for label, (colour, shape) in keys.items()]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), fontsize=9)
    return figure


def _zoom_past_runaways(axes: Any, rows: pl.DataFrame) -> None:
    """Show every estimate, but let the interval of a cell with useless proxies run off the edge."""
    if (
        estimates := rows.filter(pl.col("primary") | (pl.col("method") == "backdoor_proxy"))
        .drop_nulls("estimate")["estimate"]
        .to_list()
    ):
        margin = 3 * rows.select((pl.col("ci_high") - pl.col("ci_low")).median()).item()
        low, high = axes.get_xlim()
        axes.set_xlim(max(low, min(estimates) - margin), min(high, max(estimates) + margin))


def publish_sweep(folder: Location, table: pl.DataFrame, manifest: Mapping[str, Any]) -> None:
    svg = drawing.render(partial(sweep_figure, table))
    page = (
        templates()
        .get_template("sweep.html")
        .render(
            rows=headline_rows(table).rows(named=True),
            axes=axes_of(table),
            figure=data_address(svg),
            columns=table.columns,
        )
    )
    files = {"sweep.csv": to_csv(table), "sweep.svg": svg, "report.html": page.encode()}
    write_together(folder, files, manifest)
