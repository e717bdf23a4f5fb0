"""What all figures share. They are drawn without pyplot, so nothing is global and no window opens."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, MUTED, ACCENT, CONTRAST, ALARM = "#1c2530", "#6b7684", "#0b5fa5", "#d9822b", "#b3261e"
# In inches. Any wider, and its letters are too small on a phone.
WIDTH = 5.6
_LONGEST_LABEL = 26
STYLE: dict[Any, Any] = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "legend.frameon": False,
    # A dollar sign in a column's name is not mathematics.
    "text.parse_math": False,
    "svg.hashsalt": "textpci",
    # Journals refuse the default, Type 3.
    "pdf.fonttype": 42,
}


def canvas(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    return figure, figure.subplots()


def short(label: str, most: int = _LONGEST_LABEL) -> str:
    label = " ".join(label.split())
    return label if len(label) <= most else f"{label[: most - 1]}…"


def render(draw: Callable[[], Figure], *kinds: str) -> dict[str, bytes]:
    """The figure as a file of each kind, with the same bytes on every run."""
    files = {kind: io.BytesIO() for kind in kinds}
    # A letter that the font lacks is drawn as a box. The warning would print it.
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        figure = draw()
        for kind, file in files.items():
            figure.savefig(file, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})
            figure.set_layout_engine(None)
    return {kind: file.getvalue() for kind, file in files.items()}
