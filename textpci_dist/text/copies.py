"""Text copied forward from one of a patient's streams into another, which makes their proxies dependent.

A sentence is an echo if an earlier note of another stream holds it too. Not every echo is a copy: two clinicians
can both write "No atrial fibrillation", and removing that would itself tie one proxy to the other. So an echo is
a copy only if its stream (almost) never has that sentence unprompted, in any patient.
"""

from collections.abc import Callable, Iterable

import polars as pl

MIN_WORDS = 3
# Allows for a copy whose source is not among the notes.
MAX_UNPROMPTED_SHARE = 0.01
_KEY = ["stream", "sentence"]


def _sentences(notes: pl.DataFrame) -> pl.DataFrame:
    """The pieces of each cleaned note. `turn` orders a patient's notes; of two at one time, the longer is the copy."""
    order = pl.struct("written", pl.col("text").str.len_bytes(), "stream").rank("dense")
    pieces = notes.with_row_index("note").select(
        "note", "patient", "stream", turn=order, piece=pl.col("text").str.extract_all(r"[^.!?\n]+[.!?\n]*|[.!?\n]+")
    )
    words = pl.col("piece").str.to_lowercase().str.replace_all(r"\W+", " ").str.strip_chars()
    pieces = pieces.explode("piece").with_columns(
        sentence=words.hash(), informative=words.str.count_matches(" ", literal=True) >= MIN_WORDS - 1
    )
    first_in_stream = pl.col("turn").min().over("patient", *_KEY)
    return pieces.with_columns(echo=first_in_stream > pl.col("turn").min().over("patient", "sentence"))


def count_echoes(notes: pl.DataFrame) -> pl.DataFrame:
    """For each stream and sentence of cleaned notes: how many patients have it as an echo, and how many unprompted."""
    once_a_patient = _sentences(notes).filter("informative").unique(["patient", *_KEY])
    return (
        once_a_patient.group_by(_KEY)
        .agg(echoes=pl.col("echo").sum(), unprompted=pl.col("echo").not_().sum())
        .sort(_KEY)
    )


def copied_sentences(shards: Callable[[], Iterable[pl.DataFrame]], streams: pl.DataFrame) -> pl.DataFrame:
    """The streams and sentences whose echoes are copies, from each shard's `count_echoes`.

    `streams` gives the `patient` and `stream` of each note.
    """
    echoed = pl.concat(counts.filter(pl.col("echoes") > 0)["sentence"] for counts in shards()).unique().sort()
    held = (counts.filter(_are_in(counts["sentence"], echoed)) for counts in shards())
    totals = pl.concat(held).group_by(_KEY).sum().filter(pl.col("echoes") > 0)
    # What most patients repeat, of those who have another stream to repeat it from, is the hospital's template.
    at_risk = streams.select("patient", "stream").unique().filter(pl.len().over("patient") > 1)
    totals = totals.join(at_risk.group_by("stream").len("patients"), on="stream")
    copied = (pl.col("unprompted") <= MAX_UNPROMPTED_SHARE * pl.col("echoes")) & (
        pl.col("echoes") <= pl.col("patients") / 2
    )
    return totals.filter(copied).select(_KEY).sort("sentence", "stream")


def among(copied: pl.DataFrame, counts: pl.DataFrame) -> pl.DataFrame:
    """The rows of `copied_sentences` that are echoes in one shard's counts."""
    echoed = counts.filter(pl.col("echoes") > 0)
    sentences = echoed["sentence"].unique().sort()
    first, last = (copied["sentence"].search_sorted(sentences, side) for side in ("left", "right"))
    places = pl.int_ranges(first, last, eager=True).explode().drop_nulls()
    return copied[places].join(echoed, on=_KEY, how="semi", maintain_order="left")


def _are_in(values: pl.Series, ordered: pl.Series) -> pl.Series:
    # By bisection, since a join or `is_in` would go through the whole corpus's sentences once for each shard.
    return ordered.search_sorted(values, "right") > ordered.search_sorted(values, "left")


def without_copies(notes: pl.DataFrame, copied: pl.DataFrame) -> pl.Series:
    """Each note's text less its copies, and less the echoes that stand between two copies."""
    pieces = _sentences(notes).join(copied.with_columns(listed=True), on=_KEY, how="left", maintain_order="left")
    copy, run = pl.col("echo") & pl.col("listed").fill_null(False), ["note", "run"]
    pieces = pieces.with_columns(copy=copy, run=pl.col("echo").rle_id())
    within = (pl.col("copy").cum_sum().over(run) > 0) & (pl.col("copy").cum_sum(reverse=True).over(run) > 0)
    kept = pieces.with_columns(piece=pl.when(within).then(pl.lit("")).otherwise("piece"))
    texts = kept.group_by("note").agg(pl.col("piece").str.join(""))
    # A note that cleaning has emptied has no pieces.
    return pl.repeat("", len(notes), eager=True).scatter(texts["note"], texts["piece"])
