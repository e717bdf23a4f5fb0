"""From raw notes to each patient's counts of terms."""

from collections.abc import Callable

import polars as pl

from textpci_dist.study.reading import TermSettings
from textpci_dist.text.statements import statements
from textpci_dist.text.words import USES, Vocabulary

# Splitting into words takes some twenty times the text's memory, so a shard is read in batches.
BATCH_BYTES = 8_000_000


def count_terms(
    notes: pl.DataFrame, settings: TermSettings, entities: Callable[[pl.Series], pl.Series] | None = None
) -> pl.DataFrame:
    """From `patient` and `text` to `patient`, `term` and `count`. `entities` rewrites the statements, if given."""
    counts, vocabulary = [], Vocabulary.of(settings)
    batch = pl.col("text").str.len_bytes().cast(pl.Int64).cum_sum() // BATCH_BYTES
    for part in notes.with_columns(batch=batch).partition_by("batch") or [notes]:
        text = statements(part["text"], settings)
        counts.append(vocabulary.count(part["patient"], entities(text) if entities else text, bigrams=settings.bigrams))
    return (
        pl.concat(counts)
        .group_by("patient", "term")
        .agg(pl.col("count").sum(), pl.col(USES).any())
        .sort("patient", "term")
    )
