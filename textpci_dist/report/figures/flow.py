"""The flow chart of a cohort."""

import textwrap
from collections.abc import Sequence

from matplotlib.figure import Figure

from textpci_dist.report.figures.drawing import INK, MUTED, canvas
from textpci_dist.results import SMALL_COUNT

_BOX = {"boxstyle": "round,pad=0.4", "facecolor": "#f5f7f9", "edgecolor": MUTED}
_LINE_CHARACTERS, _MOST_LINES = 36, 4
_LINE_INCHES, _GAP_LINES = 0.16, 2.6
_TRUNK, _ASIDE, _ARMS = 0.36, 0.74, (0.17, 0.55)


def flow_chart(steps: Sequence[tuple[str, int | None]], treated: str, control: str) -> Figure:
    """From each step with the patients that it left, or None for a few. Steps that changed nothing are not drawn."""
    kept = [step for step, before in zip(steps, [("", -1), *steps], strict=False) if step[1] != before[1]]
    boxes = [[*textwrap.wrap(name, _LINE_CHARACTERS, max_lines=_MOST_LINES), f"n = {_count(n)}"] for name, n in kept]
    height = sum(len(lines) + _GAP_LINES for lines in boxes) + 4
    figure, axes = canvas(_LINE_INCHES * height + 0.2)

    def box(across: float, top: float, text: str, side: str = "center") -> None:
        axes.text(across, top, text, ha=side, va="top", fontsize=9, bbox=_BOX)

    def line(across: Sequence[float], down: Sequence[float]) -> None:
        axes.plot(across, down, color=INK, linewidth=0.8, zorder=1)

    top = 0.6
    for place, ((_, left), lines) in enumerate(zip(kept, boxes, strict=True)):
        if place and left and (before := kept[place - 1][1]):
            line([_TRUNK, _ASIDE], [top - _GAP_LINES / 2] * 2)
            change = f"Excluded: {_count(before - left)}" if left < before else f"Restored: {_count(left - before)}"
            box(_ASIDE, top - _GAP_LINES / 2 - 0.45, change, "left")
        box(_TRUNK, top, "\n".join(lines))
        top += len(lines) + _GAP_LINES
    line([_TRUNK] * 2, [1, top - 1.2])
    line([_ARMS[0], _ARMS[0], _ARMS[1], _ARMS[1]], [top, top - 1.2, top - 1.2, top])
    for across, text in zip(_ARMS, (f"Treated\nn = {treated}", f"Control\nn = {control}"), strict=True):
        box(across, top, text)
    axes.set(xlim=(0, 1), ylim=(height, 0))
    axes.set_axis_off()
    return figure


def _count(patients: int | None) -> str:
    return f"{patients:,}" if patients and patients >= SMALL_COUNT else f"<{SMALL_COUNT}"
