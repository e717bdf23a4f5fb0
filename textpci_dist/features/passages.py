"""From streams of notes to the passages that models read."""

from collections.abc import Mapping

import polars as pl

from textpci_dist.features.shards import ShardJob, shards_of, unfinished
from textpci_dist.labelling.passages import choose_passages, passage_chooser
from textpci_dist.sources.corpus import Corpus
from textpci_dist.study.reading import PassageSettings
from textpci_dist.text import copies
from textpci_dist.workspace import Workspace


def passages_of(
    index: pl.DataFrame,
    corpus: Corpus,
    conditions: Mapping[str, tuple[str, ...]],
    settings: PassageSettings,
    workspace: Workspace,
) -> pl.DataFrame:
    """The rows of `choose_passages` for the notes in this index, whose `stream` is named."""
    shards = shards_of(corpus, index, "stream", "written")
    echoes = [shard.job(workspace.private / "echoes", copies.count_echoes) for shard in shards]
    workspace.engine.map_shards("Looking for copied text", ShardJob.run, unfinished(echoes))
    copied = copies.copied_sentences(lambda: (job.piece.read() for job in echoes), index)

    choosers = {condition: passage_chooser(settings, names) for condition, names in conditions.items()}
    jobs, remove = [], settings.copied_text == "remove"
    for job in echoes:
        # Only the copies in this shard name its output, so that a change elsewhere does not redo it.
        echoed = job.piece.read().filter(pl.col("echoes") > 0)
        own = copied.join(echoed, on=copied.columns, how="semi", maintain_order="left")
        jobs.append(job.shard.job(workspace.private / "passages", choose_passages, choosers, own, remove))
    workspace.engine.map_shards("Choosing passages", ShardJob.run, unfinished(jobs))
    return pl.concat(job.piece.read() for job in jobs)
