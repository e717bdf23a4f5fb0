"""The index of the notes: all but their text, with one row a note even where the export has several."""

import hashlib
from collections.abc import Iterable

import polars as pl

from textpci_dist.schemas import NOTE, ROW
from textpci_dist.values.column import Column

# Rows that are nearly all of the greatest length were cut there, in mid-word. Others end where a line does.
_SHARE_CUT_AT_A_LENGTH = 0.9
_OF_THE_NOTE = ("category", "time", "stored", "author")


def note_index(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """From rows with the columns of `schemas.NOTE`. A note of several has their numbers in `parts`, and its `glue`."""
    rows = pl.concat(
        [NOTE.to_frame().drop("text"), *(batch.drop("text", strict=False) for batch in batches)], how="diagonal"
    )
    return (_joined(rows) if rows["line"].count() else rows).drop("note_id", "line")


def _joined(rows: pl.DataFrame) -> pl.DataFrame:
    key = ["patient", "note_id"] if rows["note_id"].count() else ["patient", *_OF_THE_NOTE]
    # A repeated row adds nothing, and two different rows in one place cannot be ordered.
    rows = rows.unique([*key, "line", "digest"], keep="first", maintain_order=True)
    if (clashing := rows.select(*key, "line").is_duplicated()).any():
        fix = "Name the column that tells one note from another in `notes.note`, and keep one version of each."
        Column(rows["line"], rows[ROW], "The notes").refuse(clashing, "one note has this line twice", fix)
    rows = rows.sort(*key, "line")
    inner = rows.filter(pl.col("line") < pl.col("line").max().over(key))["length"]
    is_cut = len(inner) > 1 and (inner == rows["length"].max()).sum() >= _SHARE_CUT_AT_A_LENGTH * len(inner)
    glue = "" if is_cut else "\n"
    notes = rows.group_by(key, maintain_order=True).agg(
        # If its rows differ in time, a note is complete only with the last.
        *(pl.col(name).drop_nulls().last() for name in _OF_THE_NOTE if name not in key),
        pl.col("blank").all(),
        pl.col("length").sum(),
        pl.col("digest").cast(pl.String).str.join(f" {glue}"),
        pl.exclude(*key, *_OF_THE_NOTE, "blank", "length", "digest").first(),
        parts=pl.col("note"),
    )
    return notes.with_columns(digest=digests(notes["digest"]), glue=pl.lit(glue))


def with_text(notes: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """These rows of the index, in their order, with the `text` of the `stored` rows."""
    if "parts" in notes.columns:
        rows = notes.select("note", "parts").unique("note").explode("parts")
        rows = rows.join(stored, left_on="parts", right_on="note", maintain_order="left")
        stored = rows.group_by("note").agg(pl.col("text").str.join("".join(notes["glue"].head(1))))
    return notes.join(stored, on="note", maintain_order="left").drop("parts", "glue", strict=False)


def digests(text: pl.Series) -> pl.Series:
    return pl.Series(
        [int.from_bytes(hashlib.sha256(one).digest()[:8]) for one in text.cast(pl.Binary)], dtype=pl.UInt64
    )
