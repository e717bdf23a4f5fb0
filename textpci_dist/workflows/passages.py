"""From streams of notes to the passages that models read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.labelling.passages import passage_chooser
from textpci_dist.sources.notes import Corpus
from textpci_dist.store import code_fingerprint, fingerprint
from textpci_dist.study.proximal import Proximal
from textpci_dist.text import copies
from textpci_dist.text.cleaning import clean
from textpci_dist.workflows.context import Context
from textpci_dist.workflows.shards import ShardWriter, plan_shards, unfinished

_COLUMNS = ["stream", "written"]


def passages_of(cohort: Cohort, corpus: Corpus, settings: Proximal, context: Context) -> pl.DataFrame:
    """A row for each patient, stream and condition: its `passage`, and whether the stream held `copied` text."""
    # Sentences are told apart by Polars' hash, which may change between its releases.
    code = [code_fingerprint("text", "labelling", "workflows"), pl.__version__]
    echoes = plan_shards(corpus, cohort.note_index, _COLUMNS, context.private / "echoes", code)
    context.engine.map_shards("Looking for copied text", ShardWriter(_count_echoes), unfinished(echoes))
    copied = copies.copied_sentences(lambda: (job.output.read_frame() for job in echoes), len(cohort.patients))

    choosers = {condition: passage_chooser(settings, names) for condition, names in settings.conditions.items()}
    remove = settings.copied_text == "remove"
    key = fingerprint({condition: asdict(choose) for condition, choose in choosers.items()}, remove, code)
    jobs = []
    for job in echoes:
        # Only the copies in this shard name its output, so that a change elsewhere does not redo it.
        own = copied.join(
            job.output.read_frame().filter(pl.col("echoes") > 0), on=copied.columns, how="semi", maintain_order="left"
        )
        jobs.append(job.then(context.private / "passages" / f"{fingerprint(job.output.name, own, key)}.parquet", own))
    work = ShardWriter(partial(_choose, choosers, remove=remove))
    context.engine.map_shards("Choosing passages", work, unfinished(jobs))
    return pl.concat(job.output.read_frame() for job in jobs)


def _count_echoes(notes: pl.DataFrame) -> pl.DataFrame:
    return copies.count_echoes(notes.with_columns(text=clean(notes["text"])))


def _choose(
    choosers: Mapping[str, Callable[[Sequence[str]], str]], notes: pl.DataFrame, copied: pl.DataFrame, *, remove: bool
) -> pl.DataFrame:
    notes = notes.with_columns(text=clean(notes["text"]))
    original = copies.without_copies(notes, copied) if len(copied) else notes["text"]
    notes = notes.with_columns(copied=pl.col("text") != original, text=original if remove else notes["text"])
    streams = notes.group_by("patient", "stream", maintain_order=True).agg(
        pl.col("copied").any(), pl.col("text").filter(pl.col("text").str.contains(r"\w"))
    )
    texts = streams["text"].to_list()
    return pl.concat(
        streams.drop("text").with_columns(
            condition=pl.lit(condition),
            passage=pl.Series([choose(own) if own else None for own in texts], dtype=pl.String),
        )
        for condition, choose in choosers.items()
    )
