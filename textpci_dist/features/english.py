"""Refusing English rules for notes that are not English, on a sample that `check` and `run` draw alike."""

import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from textpci_dist.errors import Faults
from textpci_dist.sources.corpus import MAX_SHARDS, Corpus
from textpci_dist.text.language import LEAST_ENGLISH_SHARE, english_shares

SAMPLED_NOTES, NOTES_A_PATIENT = 1000, 5
# English exports hold some notes that are only codes, names or a scanner's noise.
MOST_FOREIGN_SHARE = 0.15


class EnglishRules(NamedTuple):
    """What applies such rules (`reader`), the rows of the index that it reads, and what a study can do `instead`."""

    reader: str
    notes: pl.DataFrame
    instead: str


def require_english(uses: Sequence[EnglishRules], with_text: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
    """Each use is judged on its own notes, so that a large English stream cannot hide a small foreign one."""
    samples = [_sample(use.notes) for use in uses]
    if not any(map(len, samples)):
        return
    notes, faults = with_text(pl.concat(samples).unique("note")), Faults()
    notes = notes.select("note", share=english_shares(notes["text"])).drop_nulls()
    for use, sample in zip(uses, samples, strict=True):
        is_foreign = notes.join(sample, on="note", how="semi")["share"] < LEAST_ENGLISH_SHARE
        if is_foreign.sum() > MOST_FOREIGN_SHARE * len(is_foreign):
            how_many = "Most" if is_foreign.sum() > len(is_foreign) / 2 else f"Over {MOST_FOREIGN_SHARE:.0%}"
            faults.add(
                f"{how_many} of the notes for {use.reader} are not English: less than half of their text is known "
                "English words. The rules for negation are English, and would count what these notes deny as present. "
                "If the notes are encoded, as in base64, decode them. If they are in another language, translate "
                f"them or leave them out; or {use.instead}"
            )
    faults.raise_any()


def stored_text(corpus: Corpus, notes: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(corpus.texts(own["shard"][0], own) for own in notes.partition_by("shard"))


def _sample(notes: pl.DataFrame) -> pl.DataFrame:
    """Chosen by patient and content alone. Patients go in the order of the smallest shards, so that few are read."""
    patients = notes["patient"].unique()
    places = pl.Series([zlib.crc32(patient) % MAX_SHARDS for patient in patients.cast(pl.Binary)], dtype=pl.UInt16)
    first = pl.DataFrame({"patient": patients, "place": places}).sort("place", "patient").head(SAMPLED_NOTES)
    own = notes.join(first, on="patient").sort("place", "patient", "digest")
    return own.filter(pl.int_range(pl.len()).over("patient") < NOTES_A_PATIENT).head(SAMPLED_NOTES).drop("place")
