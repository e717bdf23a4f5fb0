"""Labels and ids: values that are compared, never computed with."""

import polars as pl

from textpci_dist.values.column import fold
from textpci_dist.values.numbers import TRUTH_WORDS

LISTED_LABELS = 30
LISTED_LABEL_LENGTH = 50


def canonical_labels(cells: pl.Series) -> pl.Series:
    """One spelling for each label, so that ` Yes`, `TRUE`, `1` and `1.0` are equal."""
    return fold(cells.cast(pl.String)).replace(TRUTH_WORDS).str.replace(r"^(-?\d+)[.,]0+$", "$1")


def canonical_ids(cells: pl.Series) -> pl.Series:
    """Ids as text. Leading zeros and letter case are kept, since they can tell two patients apart."""
    ids = cells.cast(pl.String).str.strip_chars()
    if cells.dtype.is_float():
        ids = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return ids.replace("", None)


def list_labels(labels: pl.Series, holders: pl.Series) -> str:
    """The labels in a column, for an error message.

    A label that only one patient holds may be an id or a note in the wrong column, so it is withheld.
    """
    counts = (
        pl.DataFrame({"label": labels.cast(pl.String).str.strip_chars(), "holder": holders})
        .filter(pl.col("label") != "")
        .group_by("label")
        .agg(pl.col("holder").n_unique())
        .sort("holder", "label", descending=[True, False])
    )
    shown = counts.filter(pl.col("holder") > 1, pl.col("label").str.len_chars() <= LISTED_LABEL_LENGTH)
    names = [repr(label) for label in shown["label"].head(LISTED_LABELS).sort()]
    if withheld := len(counts) - len(names):
        names.append(f"{withheld:,} rare or long values, not shown")
    return ", ".join(names) or "no values"
