"""Figures, drawn without pyplot so that nothing is global and no window opens."""

import io
from typing import Any

import matplotlib
import polars as pl
from matplotlib.figure import Figure

from textpci_dist.report import wording

INK, MUTED, ACCENT, ALARM = "#1c2530", "#6b7684", "#0b5fa5", "#b3261e"
STYLE: dict[Any, Any] = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    # A dollar sign in a column's name is not mathematics.
    "text.parse_math": False,
    "svg.hashsalt": "textpci",
}


@matplotlib.rc_context(STYLE)
def forest(estimates: pl.DataFrame) -> Figure:
    rows = estimates.drop_nulls("estimate").rows(named=True)
    figure = Figure(figsize=(6.4, 0.9 + 0.42 * len(rows)), layout="constrained")
    axes = figure.subplots()
    labels = []
    for place, row in enumerate(rows):
        failed = row["verdict"] == "fail"
        colour = ALARM if failed else ACCENT if row["primary"] else MUTED
        axes.plot([row["ci_low"], row["ci_high"]], [place, place], color=colour, linewidth=2)
        axes.plot(row["estimate"], place, "x" if failed else "o", color=colour)
        labels.append(wording.METHODS[row["method"]] + (" (failed)" if failed else ""))
    axes.axvline(0, color=MUTED, linewidth=0.8, linestyle=":")
    axes.set_yticks(range(len(rows)), labels)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xlabel(f"{wording.ESTIMANDS[estimates['estimand'][0]].capitalize()}, with 95% interval")
    return figure


@matplotlib.rc_context(STYLE)
def to_svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()
