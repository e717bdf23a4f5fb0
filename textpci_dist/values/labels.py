"""Labels and ids: values that are compared, never computed with."""

import polars as pl

from textpci_dist.errors import InputError, closest, did_you_mean
from textpci_dist.privacy.labels import shown_labels
from textpci_dist.results import SMALL_COUNT
from textpci_dist.values.column import Column, fold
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


def loose_ids(ids: pl.Series) -> pl.Series:
    """What is left of ids once a spreadsheet has rewritten them."""
    return ids.str.to_lowercase().str.strip_suffix(".0").str.strip_chars_start("0")


def refuse_rounded_ids(ids: Column) -> None:
    if (rounded := ids.cells.cast(pl.String).str.contains(r"^\s*\d(?:[.,]\d+)?[eE]\+\d+\s*$")).any():
        ids.refuse(rounded, "the id is in scientific notation, and may have lost digits", "Export ids as text.")


def count_labels(labels: pl.Series, patients: pl.Series) -> pl.DataFrame:
    """Each `label` with the number of its `patients`, commonest first."""
    return (
        pl.DataFrame({"label": labels.cast(pl.String).str.strip_chars(), "patients": patients})
        .filter(pl.col("label") != "")
        .group_by("label")
        .agg(pl.col("patients").n_unique())
        .sort("patients", "label", descending=[True, False])
    )


def quotable(counts: pl.DataFrame, least_patients: int = 2, column: str = "") -> pl.DataFrame:
    """Return the rows of `count_labels` that a message may list.

    A label that only one patient holds may be an id or a note in the wrong column, so it is left out. So is one that
    is not known to be safe.
    """
    is_short = pl.col("label").str.len_chars() <= LISTED_LABEL_LENGTH
    common = counts.filter(pl.col("patients") >= least_patients, is_short).head(LISTED_LABELS)
    return common.filter(pl.col("label").is_in(list(shown_labels(common["label"], column=column))))


def label_fault(problem: str, labels: pl.Series, patients: pl.Series, sought: str = "") -> InputError:
    """An error that ends with the labels in a column, and the one most like that which was `sought`."""
    counts = count_labels(labels, patients)
    shown = quotable(counts, column=labels.name).sort("label")
    common, rare = (shown.filter((pl.col("patients") < SMALL_COUNT) == is_rare)["label"] for is_rare in (False, True))
    names = [repr(label) for label in common]
    is_listable = pl.col("patients") >= SMALL_COUNT, pl.col("label").str.len_chars() <= LISTED_LABEL_LENGTH
    if unsafe := len(counts.filter(is_listable).head(LISTED_LABELS)) - len(common):
        names.append(f"{unsafe:,} that may be {'a name' if unsafe == 1 else 'names'}")
    if others := len(counts) - len(common) - unsafe:
        names.append(f"{others:,} rare or long {'value' if others == 1 else 'values'}")
    # The value that was sought is no suggestion.
    sought = "" if sought.lower() in shown["label"].str.to_lowercase() else sought
    meant = "" if closest(sought, common) else did_you_mean(sought, rare.str.replace_all(r"\s+", " "))
    return InputError(
        f"{problem} {', '.join(names) or 'no values'}.{did_you_mean(sought, common)}",
        private=f"Among the rare: {', '.join(map(repr, rare))}.{meant}" if len(rare) else "",
    )
