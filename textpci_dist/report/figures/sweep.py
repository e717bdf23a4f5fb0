"""Every cell of a sweep in one figure."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from textpci_dist.report import wording
from textpci_dist.report.figures import drawing
from textpci_dist.schemas import TASK

_TONES = {"pass": drawing.ACCENT, "unverified": drawing.CONTRAST, "fail": drawing.ALARM}
_LABEL_WIDTH, _LABEL_LINES = 32, 2


def sweep_figure(table: pl.DataFrame, labels: Sequence[str], contrasts: Mapping[str, str]) -> Figure:
    """Each of the headline rows, which have these `labels`, coloured by its verdict and over its `contrasts`."""
    rows = wording.headline_rows(table).with_columns(__label=pl.Series(labels))
    estimands = rows["estimand"].drop_nulls().unique(maintain_order=True).to_list()
    groups = [rows.filter(pl.col("estimand").fill_null(estimands[0]) == estimand) for estimand in estimands]
    figure = Figure(
        figsize=(drawing.WIDTH, 0.7 + sum(0.9 + 0.36 * len(group) for group in groups)), layout="constrained"
    )
    panels = figure.subplots(len(groups), squeeze=False, height_ratios=[len(group) + 1 for group in groups])[:, 0]
    compared = table.filter(pl.col("method").is_in(list(contrasts)))
    for axes, estimand, group in zip(panels, estimands, groups, strict=True):
        for place, row in enumerate(group.rows(named=True)):
            if row["estimate"] is None:
                axes.text(
                    0.01, place, "no estimate", color=drawing.ALARM, va="center", transform=axes.get_yaxis_transform()
                )
                continue
            others = compared.filter(
                pl.col(key).eq_missing(row[key]) for key in ("cell", "estimand", *TASK) if key in row
            )
            marks = [
                (row, -0.12, _TONES[row["verdict"]], "o"),
                *((other, 0.18, drawing.MUTED, "s") for other in others.rows(named=True)),
            ]
            for mark, shift, colour, shape in marks:
                axes.plot([mark["ci_low"], mark["ci_high"]], [place + shift] * 2, color=colour)
                axes.plot(mark["estimate"], place + shift, shape, color=colour, markersize=4.5)
            if row.get("truth") is not None:
                axes.plot([row["truth"]] * 2, [place - 0.5, place + 0.5], color=drawing.INK, linewidth=1)
        wrapped = [
            textwrap.fill(label, _LABEL_WIDTH, max_lines=_LABEL_LINES, placeholder="…") for label in group["__label"]
        ]
        axes.set_yticks(range(len(group)), wrapped, fontsize=9)
        axes.set(
            ylim=(len(group) - 0.5, -0.5), xlabel=f"{wording.ESTIMANDS[estimand].capitalize()},\nwith 95% interval"
        )
        axes.locator_params("x", nbins=4)
        _zoom_past_runaways(axes, table.filter(estimand=estimand), list(contrasts))
    keys = {f"Primary: {verdict}": (colour, "o") for verdict, colour in _TONES.items()}
    keys |= dict.fromkeys(contrasts.values(), (drawing.MUTED, "s"))
    keys |= {"Truth": (drawing.INK, "")} if "truth" in table.columns else {}
    handles = [Line2D([], [], color=colour, marker=shape, label=label) for label, (colour, shape) in keys.items()]
    figure.legend(handles=handles, loc="outside upper center", ncols=3, fontsize=9)
    return figure


def _zoom_past_runaways(axes: Any, rows: pl.DataFrame, contrasts: list[str]) -> None:
    """Show every estimate, but let the interval of a cell with useless proxies run off the edge."""
    drawn = rows.filter(pl.col("primary") | pl.col("method").is_in(contrasts))
    if estimates := drawn["estimate"].drop_nulls().to_list():
        margin = 3 * rows.select((pl.col("ci_high") - pl.col("ci_low")).median()).item()
        low, high = axes.get_xlim()
        axes.set_xlim(max(low, min(estimates) - margin), min(high, max(estimates) + margin))
