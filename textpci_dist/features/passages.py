"""From streams of notes to the passages that models read."""

import polars as pl

from textpci_dist.features.shards import ShardJob, shards_of, unfinished
from textpci_dist.labelling.stream_text import count_echoes
from textpci_dist.labelling.streams import Readings, choose_passages
from textpci_dist.sources.corpus import Corpus
from textpci_dist.text import copies
from textpci_dist.workspace import Workspace


def passages_of(index: pl.DataFrame, corpus: Corpus, readings: Readings, workspace: Workspace) -> pl.DataFrame:
    """The rows of `choose_passages` for the notes in this index, whose `stream` is named."""
    shards = shards_of(corpus, index, "stream", "written")
    echoes = [shard.job(workspace.private / "echoes", count_echoes, readings.sections) for shard in shards]
    workspace.engine.map_shards("Looking for copied text", ShardJob.run, unfinished(echoes))
    copied = copies.copied_sentences(lambda: (job.piece.read() for job in echoes), index)

    # Only the copies in a shard name its output, so that a change elsewhere does not redo it.
    jobs = [
        job.shard.job(workspace.private / "passages", choose_passages, readings, copies.among(copied, job.piece.read()))
        for job in echoes
    ]
    workspace.engine.map_shards("Choosing passages", ShardJob.run, unfinished(jobs))
    return pl.concat(job.piece.read() for job in jobs)


def passages_in_memory(notes: pl.DataFrame, readings: Readings) -> pl.DataFrame:
    """As `passages_of`, for notes that come with their `text`."""
    notes = notes.sort("patient", "written", "digest", "stream").select("patient", "stream", "written", "text")
    echoes = count_echoes(notes, readings.sections)
    return choose_passages(notes, readings, copies.copied_sentences(lambda: [echoes], notes))
