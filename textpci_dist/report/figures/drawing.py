"""What all figures share. They are drawn without pyplot, so nothing is global and no window opens."""

import io
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, MUTED, ACCENT, CONTRAST, ALARM = "#1c2530", "#6b7684", "#0b5fa5", "#d9822b", "#b3261e"
_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "legend.frameon": False,
    # A dollar sign in a column's name is not mathematics.
    "text.parse_math": False,
    "svg.hashsalt": "textpci",
}


def canvas(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6.4, height), layout="constrained")
    return figure, figure.subplots()


def short(label: str, longest: int = 32) -> str:
    return label if len(label) <= longest else f"{label[: longest - 1]}…"


def render(draw: Callable[[], Figure], kind: str = "svg") -> bytes:
    file = io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        draw().savefig(file, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})
    return file.getvalue()
