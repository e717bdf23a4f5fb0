"""The figures of confounder discovery, other than its forest plot."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from textpci_dist.analyses.confounders.checks import MAX_DIFFERENCE
from textpci_dist.report.figures.drawing import ACCENT, CONTRAST, INK, MUTED, canvas, short

ARMS = {"treated": ACCENT, "control": CONTRAST}
MOST_BALANCE_ROWS = 25
_BESIDE = [(across, up) for up in (3, -10, -3) for across in (5, -5)]
_APART = [(across, up) for up in (16, -22, 28, -34) for across in (14, -14)]
_LEADER = {"arrowstyle": "-", "color": MUTED, "linewidth": 0.6, "shrinkA": 0, "shrinkB": 3}
_CROWDED_PIXELS = 18


def coefficients(terms: pl.DataFrame) -> Figure:
    """Each chosen term's weight in the treatment model against that in the survival model."""
    terms = terms.drop_nulls(["treatment_coefficient", "outcome_coefficient"])
    figure, axes = canvas(4.6)
    chosen, structured = pl.col("in_intersection"), pl.col("structured")
    groups = {
        "Intersection": (chosen, ACCENT),
        "Structured": (~chosen & structured, INK),
        "Union only": (~chosen & ~structured, "#b4bcc6"),
    }
    for label, (members, colour) in groups.items():
        points = terms.filter(members)
        axes.plot(points["treatment_coefficient"], points["outcome_coefficient"], "o", color=colour, label=label)
    axes.axhline(0, color=MUTED, linewidth=0.8)
    axes.axvline(0, color=MUTED, linewidth=0.8)
    axes.margins(0.15)
    axes.set(xlabel="Log odds of treatment, per SD", ylabel="Log hazard, per SD")
    figure.legend(loc="outside upper center", ncols=3)
    _label_points(figure, axes, terms)
    return figure


def _label_points(figure: Figure, axes: Axes, terms: pl.DataFrame) -> None:
    """Label the intersection and the covariates at the first free place. With no room, the table serves.

    Where points crowd, a label stands apart, with a line to its own.
    """
    figure.draw_without_rendering()
    frame, place = axes.get_window_extent(), ["treatment_coefficient", "outcome_coefficient"]
    centres = axes.transData.transform(terms.select(place).to_numpy().reshape(-1, 2))
    taken = [Bbox.from_bounds(x - 4, y - 4, 8, 8) for x, y in centres]
    for term, x, y in terms.filter(pl.col("in_intersection") | pl.col("structured")).select("term", *place).rows()[:60]:
        is_crowded = np.sum(np.hypot(*(centres - axes.transData.transform((x, y))).T) < _CROWDED_PIXELS) > 1
        for offset in _APART + _BESIDE if is_crowded else _BESIDE + _APART:
            side = "left" if offset[0] > 0 else "right"
            label = axes.annotate(short(term), (x, y), offset, textcoords="offset points", ha=side, fontsize=8.5)
            box = label.get_window_extent()
            if frame.contains(box.x0, box.y0) and frame.contains(box.x1, box.y1) and not box.count_overlaps(taken):
                label.set_bbox({"facecolor": "white", "linewidth": 0, "pad": 0.5})
                taken.append(box.padded(1))
                if offset in _APART:
                    corner = offset[0], offset[1] + 3
                    axes.annotate("", (x, y), corner, textcoords="offset points", arrowprops=_LEADER, zorder=1)
                break
            label.remove()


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


def survival(curves: pl.DataFrame) -> Figure:
    figure, axes = canvas(3.2)
    for arm, colour in ARMS.items():
        axes.plot(curves["time"], curves[arm], color=colour, label=arm.capitalize())
    axes.set(xlabel="Follow-up", ylabel="Weighted share without an event", xlim=(0, None), ylim=(0, 1.02))
    figure.legend(loc="outside upper center", ncols=2)
    return figure
