"""The forest plot of one analysis."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from textpci_dist.report import wording
from textpci_dist.report.figures.drawing import ACCENT, ALARM, CONTRAST, MUTED, canvas, short
from textpci_dist.study.tables import Benchmark


def forest(estimates: Sequence[Mapping[str, Any]], benchmark: Benchmark | None = None) -> Figure:
    """From a section's rows. A hollow mark and a dotted line show the shift from a row's `origin`."""
    estimand = estimates[0]["estimand"]
    is_ratio, rows = estimand == "hazard_ratio", [row for row in estimates if row["estimate"] is not None]
    figure, axes = canvas(1.0 + (0.28 if is_ratio else 0.42) * (len(rows) + bool(benchmark)))
    labels = []
    for place, row in enumerate(rows):
        failed = row["verdict"] == "fail"
        colour = ALARM if failed else ACCENT if row["primary"] else MUTED
        if (origin := row["origin"]) is not None:
            axes.plot([origin, row["estimate"]], [place, place], ":", color=MUTED, linewidth=1)
            axes.plot(origin, place, "o", color=MUTED, markerfacecolor="white", markersize=4)
        axes.plot([row["ci_low"], row["ci_high"]], [place, place], color=colour, linewidth=2)
        axes.plot(row["estimate"], place, "x" if failed else "o", color=colour)
        labels.append(row["label"] + (" (failed)" if failed else ""))
    if benchmark:
        axes.axvspan(benchmark.ci_low, benchmark.ci_high, color=CONTRAST, alpha=0.12, linewidth=0)
        axes.plot([benchmark.ci_low, benchmark.ci_high], [len(rows)] * 2, color=CONTRAST, linewidth=2)
        axes.plot(benchmark.hazard_ratio, len(rows), "D", color=CONTRAST)
        labels.append(short(benchmark.name))
    axes.axvline(1 if is_ratio else 0, color=MUTED, linewidth=0.8)
    if is_ratio:
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        ticks = (
            MaxNLocator(4) if high / low < 5 else LogLocator(subs=(1, 2, 5) if high / low < 50 else (1,), numticks=4)
        )
        axes.xaxis.set(
            major_locator=ticks, minor_locator=NullLocator(), major_formatter=FuncFormatter(lambda x, _: f"{x:g}")
        )
    else:
        axes.locator_params("x", nbins=4)
        axes.ticklabel_format(axis="x", scilimits=(-3, 4))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    figure.supxlabel(
        f"{wording.ESTIMANDS[estimand].capitalize()}, with 95% interval", fontsize="medium", x=0.99, ha="right"
    )
    return figure
