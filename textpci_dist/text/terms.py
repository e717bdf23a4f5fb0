"""From raw notes to each patient's counts of terms."""

from collections.abc import Callable

import polars as pl

from textpci_dist.study.reading import TermSettings
from textpci_dist.text.mentions import USES, Mentions, find_mentions
from textpci_dist.text.negation import HEDGED
from textpci_dist.text.sentences import drop_headings
from textpci_dist.text.stated_values import HIGHEST, stated_values
from textpci_dist.text.statements import HEDGED_LINE, affirmed_in, sentences_of
from textpci_dist.text.words import Vocabulary

# Splitting into words takes some twenty times the text's memory, so a shard is read in batches.
BATCH_BYTES = 32_000_000
POSSIBLE = "possible-"


def count_terms(
    notes: pl.DataFrame, settings: TermSettings, entities: Callable[[pl.Series], pl.Series] | None = None
) -> pl.DataFrame:
    """From `patient` and `text` to `patient`, `term`, `count`, the `USES` and, for a stated number, its `value`.

    `entities` rewrites the statements, if given.
    """
    vocabulary, patients = Vocabulary.of(settings), notes["patient"].unique().sort()
    notes = notes.select("text", owner=patients.search_sorted(notes["patient"]))
    batch = pl.col("text").str.len_bytes().cast(pl.Int64).cum_sum() // BATCH_BYTES
    found = []
    for part in notes.with_columns(batch=batch).partition_by("batch") or [notes]:
        sentences = sentences_of(part["text"], settings)
        text = affirmed_in(sentences, settings)
        hedged = text.str.extract_all(HEDGED_LINE).list.join("\n").str.replace_all(HEDGED, "", literal=True)
        text = text.str.replace_all(HEDGED_LINE, "")
        for prefix, own in (("", drop_headings(text)), (POSSIBLE, hedged)):
            read = entities(own) if entities else own
            rows, terms = find_mentions(part["owner"], read, vocabulary, bigrams=settings.bigrams)
            found.append(Mentions(rows, prefix + terms))
        found.append(_as_mentions(stated_values(sentences, text, vocabulary), part["owner"]))
    return _added_up(found, patients)


def _as_mentions(values: pl.DataFrame, owners: pl.Series) -> Mentions:
    uses = dict(zip(USES, (False, True), strict=True))
    rows = values.select("value", owner=owners.gather(values["text"]), count=pl.lit(1, pl.UInt32), **uses)
    return Mentions(rows.with_row_index("term"), values["term"])


def _added_up(found: list[Mentions], patients: pl.Series) -> pl.DataFrame:
    """Patients and terms go by number, since numbers are sorted and grouped several times faster than strings."""
    terms = pl.concat(own for _, own in found).drop_nulls().unique().sort()
    numbered = (
        rows.with_columns(term=own.cast(pl.Enum(terms)).to_physical().gather(rows["term"])) for rows, own in found
    )
    cell = pl.col("owner").cast(pl.UInt64) * len(terms) + pl.col("term")
    cells = (
        pl.concat((rows.with_columns(cell=cell).drop("owner", "term") for rows in numbered), how="diagonal")
        .sort("cell")
        .group_by("cell", maintain_order=True)
        .agg(pl.sum("count"), pl.col(USES).any(), pl.mean("value"), highest=pl.max("value"))
    )
    owner, term = cells["cell"] // len(terms), cells["cell"] % len(terms)
    # The mean is rounded, since the order of a sum must not show.
    value = pl.when(terms.str.ends_with(HIGHEST).gather(term)).then("highest").otherwise(pl.col("value").round(6))
    return cells.select(
        patients.gather(owner).alias("patient"), terms.gather(term).alias("term"), "count", *USES, value=value
    )
