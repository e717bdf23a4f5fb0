"""Applying a function to the cohort's notes, shard by shard, redoing nothing that is stored."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from textpci_dist.sources.notes import Corpus
from textpci_dist.store import Location, fingerprint

# Takes a shard's notes, and then the job's arguments.
Transform = Callable[..., pl.DataFrame]


@dataclass(frozen=True)
class ShardJob:
    corpus: Corpus
    shard: int
    notes: pl.DataFrame
    output: Location
    arguments: tuple[Any, ...] = ()

    def then(self, output: Location, *arguments: Any) -> "ShardJob":
        """A later job on the same notes."""
        return replace(self, output=output, arguments=arguments)


@dataclass(frozen=True)
class ShardWriter:
    transform: Transform

    def __call__(self, job: ShardJob) -> None:
        # Ray runs a job again if its worker died between writing and saying so.
        if not job.output.exists():
            job.output.write_frame(self.transform(job.corpus.texts(job.shard, job.notes).drop("note"), *job.arguments))


def plan_shards(
    corpus: Corpus, notes: pl.DataFrame, columns: list[str], folder: Location, settings: Any
) -> list[ShardJob]:
    """A job for each shard, whose notes come by patient and then by time, with `columns` and their text.

    An output is named by the content that goes into it. So it survives a shuffled file or an added note
    that it does not read, and never a change to a note that it does.
    """
    jobs = []
    ordered = notes.sort("patient", "written", "digest", *(name for name in columns if name != "written"))
    for (shard,), part in sorted(ordered.partition_by("shard", as_dict=True).items()):
        key = fingerprint(part.select("patient", "digest", *columns), settings)
        jobs.append(ShardJob(corpus, shard, part.select("note", "patient", *columns), folder / f"{key}.parquet"))
    return jobs


def unfinished(jobs: list[ShardJob]) -> list[ShardJob]:
    return [job for job in jobs if not job.output.exists()]
