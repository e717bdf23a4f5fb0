"""The figures of confounder discovery, other than its forest plot."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from textpci_dist.analyses.confounders.checks import MAX_DIFFERENCE
from textpci_dist.analyses.confounders.tables import AT_RISK_EVERY
from textpci_dist.report.digits import number
from textpci_dist.report.figures.drawing import ACCENT, CONTRAST, INK, MUTED, canvas, short
from textpci_dist.results import SMALL_COUNT

ARMS = {"treated": ACCENT, "control": CONTRAST}
MOST_BALANCE_ROWS = 25
_TERM_CHARACTERS = 34


def coefficients(terms: pl.DataFrame, *, is_survival: bool = True) -> Figure:
    """A row for each term: its weight in the model of the treatment, and in that of the outcome."""
    figure, axes = canvas(1.5 + 0.2 * len(terms))
    # The model of any other outcome is a Cox model of its ranks.
    outcome = "Log hazard" if is_survival else "Tendency to a low outcome"
    for column, mark, colour, label in (
        ("treatment_coefficient", "o", ACCENT, "Log odds of treatment"),
        ("outcome_coefficient", "s", CONTRAST, outcome),
    ):
        axes.plot(terms[column].to_numpy(), range(len(terms)), mark, color=colour, markersize=5, label=label)
    axes.axvline(0, color=MUTED, linewidth=0.8)
    axes.set_yticks(range(len(terms)), [short(term, _TERM_CHARACTERS) for term in terms["term"]], fontsize=9)
    for name, is_in_both in zip(axes.get_yticklabels(), terms["in_intersection"], strict=True):
        name.set_fontweight("bold" if is_in_both else "normal")
    axes.grid(axis="y", linewidth=0.4)
    axes.locator_params("x", nbins=4)
    axes.set(xlabel="Coefficient, per SD", ylim=(max(len(terms), 1) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def balance(table: pl.DataFrame) -> Figure:
    table = table.sort(pl.col("before").abs(), descending=True, maintain_order=True).head(MOST_BALANCE_ROWS)
    figure, axes = canvas(1.4 + 0.24 * len(table))
    for column, mark, colour in (("before", "o", MUTED), ("weighted", "s", ACCENT), ("matched", "^", CONTRAST)):
        axes.plot(
            table[column].abs().to_numpy(),
            range(len(table)),
            mark,
            color=colour,
            label=column.capitalize(),
            clip_on=False,
        )
    axes.axvline(MAX_DIFFERENCE, color=MUTED, linewidth=0.8, linestyle=":")
    axes.set_yticks(range(len(table)), [short(term) for term in table["term"]])
    axes.set(xlabel="Absolute standardised difference", xlim=(0, None), ylim=(max(len(table), 1) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def scores(histogram: pl.DataFrame) -> Figure:
    figure, axes = canvas(2.8)
    edges = np.append(histogram["low"].to_numpy(), 1)
    for arm, colour in ARMS.items():
        axes.stairs(
            histogram[arm].fill_null(0).to_numpy(), edges, fill=True, alpha=0.45, color=colour, label=arm.capitalize()
        )
    axes.set(xlabel="Propensity score", ylabel="Patients", xlim=(0, 1))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def survival(curves: pl.DataFrame, unit: str | None) -> Figure:
    figure, axes = canvas(3.9)
    counted = curves.gather_every(AT_RISK_EVERY)

    def below(line: int, across: float, text: str, side: str, colour: str) -> None:
        place: dict[str, Any] = {
            "xycoords": ("data", "axes fraction"),
            "textcoords": "offset points",
            "annotation_clip": False,
        }
        axes.annotate(text, (across, 0), (0, -48 - 13 * line), ha=side, color=colour, fontsize=9, **place)

    below(0, 0, "Patients at risk, unweighted", "left", INK)
    for line, (arm, colour) in enumerate(ARMS.items(), 1):
        axes.plot(curves["time"], curves[arm], color=colour, label=arm.capitalize())
        for time, patients in counted.select("time", f"{arm}_at_risk").rows():
            below(line, time, f"<{SMALL_COUNT}" if patients is None else f"{patients:,}", "center", colour)
    axes.set_xticks(counted["time"], [number(time) for time in counted["time"]])
    axes.set(xlabel="Follow-up" + (f", {unit}" if unit else ""), ylabel="Weighted share without an event")
    axes.set(xlim=(0, None), ylim=(0, 1.02))
    figure.legend(loc="outside upper center", ncols=2)
    return figure
