"""The proximal analysis's sensitivity curve."""

import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from textpci_dist.report.figures.drawing import ACCENT, MUTED, canvas

# Further out the curve runs off so fast that it would flatten the rest.
_LARGEST_SHARE_DRAWN = 0.75


def sensitivity(curve: pl.DataFrame) -> Figure:
    curve = curve.filter(pl.col("share") <= _LARGEST_SHARE_DRAWN)
    figure, axes = canvas(3)
    axes.fill_between(curve["share"], curve["ci_low"], curve["ci_high"], color=ACCENT, alpha=0.2, linewidth=0)
    axes.plot(curve["share"], curve["estimate"], color=ACCENT)
    axes.axhline(0, color=MUTED, linewidth=0.8)
    axes.axvline(0, color=MUTED, linewidth=0.8, linestyle=":")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlabel="Share of the association of W and Z that is not the confounder's", ylabel="Effect")
    return figure
