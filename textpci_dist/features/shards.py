"""Applying a function to the cohort's notes, shard by shard, redoing nothing that is stored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from textpci_dist.sources.corpus import Corpus
from textpci_dist.store.keys import Code, code_of, fingerprint
from textpci_dist.store.location import Location
from textpci_dist.store.pieces import Piece, cached, to_make


@dataclass(frozen=True)
class Shard:
    """Some of a shard's notes, by patient and then by time.

    `content` names what they hold. So work on them survives a shuffled file or an added note that it does not
    read, and never a change to a note that it does.
    """

    corpus: Corpus
    number: int
    notes: pl.DataFrame
    content: str

    def job(
        self, folder: Location, function: Callable[..., pl.DataFrame], *arguments: Any, code: Code | None = None
    ) -> "ShardJob":
        """The work of storing `function(notes, *arguments)`."""
        return ShardJob(self, function, arguments, cached(folder, code or code_of(function), self.content, arguments))


@dataclass(frozen=True)
class ShardJob:
    shard: Shard
    function: Callable[..., pl.DataFrame]
    arguments: tuple[Any, ...]
    piece: Piece

    def run(self, **tools: Any) -> None:
        # Ray runs a job again if its worker died between writing and saying so.
        if not self.piece.is_sound():
            notes = self.shard.corpus.texts(self.shard.number, self.shard.notes).drop("note")
            self.piece.write(self.function(notes, *self.arguments, **tools))


def shards_of(corpus: Corpus, index: pl.DataFrame, *columns: str) -> list[Shard]:
    """The notes in this index, with `columns` of it."""
    order = dict.fromkeys(["patient", "written", "digest", *columns])
    rows = [name for name in ("note", "parts", "glue") if name in index.columns]
    parts = index.select("shard", *rows, *order).partition_by("shard", as_dict=True)
    ordered = ((number, part.sort(*order)) for (number,), part in sorted(parts.items()))
    return [
        Shard(corpus, number, part[*rows, "patient", *columns], fingerprint(part["patient", "digest", *columns]))
        for number, part in ordered
    ]


def unfinished(jobs: Sequence[ShardJob]) -> list[ShardJob]:
    unsound = set(to_make(job.piece for job in jobs))
    return [job for job in jobs if job.piece in unsound]
