"""From raw notes to each patient's counts of terms."""

from collections.abc import Callable
from typing import Any

import polars as pl

from textpci_dist.study.reading import TermSettings
from textpci_dist.text.negation import HEDGED
from textpci_dist.text.sentences import drop_headings
from textpci_dist.text.stated_values import HIGHEST, stated_values
from textpci_dist.text.statements import HEDGED_LINE, affirmed_in, sentences_of
from textpci_dist.text.words import USES, Vocabulary

# Splitting into words takes some twenty times the text's memory, so a shard is read in batches.
BATCH_BYTES = 16_000_000
POSSIBLE = "possible-"


def count_terms(
    notes: pl.DataFrame, settings: TermSettings, entities: Callable[[pl.Series], pl.Series] | None = None
) -> pl.DataFrame:
    """From `patient` and `text` to `patient`, `term`, `count`, the `USES` and, for a stated number, its `value`.

    `entities` rewrites the statements, if given.
    """
    counts, vocabulary = [], Vocabulary.of(settings)
    batch = pl.col("text").str.len_bytes().cast(pl.Int64).cum_sum() // BATCH_BYTES
    for part in notes.with_columns(batch=batch).partition_by("batch") or [notes]:
        sentences = sentences_of(part["text"], settings)
        text = affirmed_in(sentences, settings)
        hedged = text.str.extract_all(HEDGED_LINE).list.join("\n").str.replace_all(HEDGED, "", literal=True)
        text = text.str.replace_all(HEDGED_LINE, "")
        for prefix, own in (("", drop_headings(text)), (POSSIBLE, hedged)):
            words = vocabulary.count(part["patient"], entities(own) if entities else own, bigrams=settings.bigrams)
            counts.append(words.with_columns(term=prefix + pl.col("term")))
        values = stated_values(sentences, text, vocabulary)
        uses = dict(zip(USES, (False, True), strict=True))
        counts.append(
            values.select(
                "term", "value", patient=part["patient"].gather(values["text"]), count=pl.lit(1, pl.UInt32), **uses
            )
        )
    # The mean is rounded, since the order of a sum must not show.
    value = pl.when(pl.col("term").str.ends_with(HIGHEST)).then("highest").otherwise(pl.col("value").round(6))
    rows = pl.concat(counts, how="diagonal")
    # Numbers are grouped and sorted several times faster than strings.
    keys: dict[Any, Any] = {
        name: pl.Enum(rows[name].unique().sort()) for name in ("patient", "term") if rows[name].dtype == pl.String
    }
    return (
        rows.cast(keys)
        .group_by("patient", "term")
        .agg(pl.sum("count"), pl.col(USES).any(), pl.mean("value"), highest=pl.max("value"))
        .sort("patient", "term")
        .cast(dict.fromkeys(keys, pl.String))
        .select("patient", "term", "count", *USES, value=value)
    )
