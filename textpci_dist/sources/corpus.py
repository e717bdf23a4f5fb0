"""Notes, converted once to Parquet shards. All of one patient's notes lie in one shard."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import polars as pl

from textpci_dist.sources.note_index import note_index, with_text
from textpci_dist.store.location import Location
from textpci_dist.store.pieces import Piece, to_make

MAX_SHARDS = 512
_UNCOMPRESSED = ("sv", "json", "jsonl", ".txt")


@dataclass(frozen=True)
class Corpus:
    """A folder of shards with an index, which holds all but the text and is written last."""

    index_piece: Piece

    def is_sound(self) -> bool:
        return not (to_make([self.index_piece]) or to_make(map(self._shard, self.index()["shard"].unique())))

    def index(self) -> pl.DataFrame:
        return self.index_piece.read()

    def texts(self, shard: int, notes: pl.DataFrame) -> pl.DataFrame:
        """These rows of the index, in their order, with their text."""
        return with_text(notes, self._shard(shard).read())

    def write(self, batches: Iterable[pl.DataFrame], shards: int) -> None:
        index = note_index(self._written(batches, shards))
        self.index_piece.write(index.with_columns(shard=_shard_of(index["patient"], shards)))

    def _written(self, batches: Iterable[pl.DataFrame], shards: int) -> Iterator[pl.DataFrame]:
        """Each batch, once its text is in the shards."""
        from pyarrow import parquet

        writers: dict[int, parquet.ParquetWriter] = {}
        with ExitStack() as open_files:
            for batch in batches:
                for (shard,), part in batch.with_columns(shard=_shard_of(batch["patient"], shards)).group_by("shard"):
                    table = part.select("note", "text").to_arrow()
                    if shard not in writers:
                        stream = open_files.enter_context(self._shard(shard).file.writing())
                        settings = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
                        writers[shard] = open_files.enter_context(
                            parquet.ParquetWriter(stream, table.schema, **settings)
                        )
                    writers[shard].write_table(table)
                yield batch
        for shard in writers:
            self._shard(shard).seal()

    def _shard(self, shard: int) -> Piece:
        return Piece(self.index_piece.file.parent / f"shard-{shard:03d}.parquet")


def shard_count(files: Iterable[Location], shard_megabytes: float) -> int:
    """A power of two, so that a small change to the input leaves each patient in the same shard."""
    text_bytes = sum(file.size * (1 if file.name.lower().endswith(_UNCOMPRESSED) else 4) for file in files)
    return min(MAX_SHARDS, 1 << int(text_bytes / 1e6 / shard_megabytes).bit_length())


def _shard_of(patients: pl.Series, shards: int) -> pl.Series:
    # CRC-32 rather than Polars' hash, which changes between releases.
    hashes = [zlib.crc32(patient) % shards for patient in patients.fill_null("").cast(pl.Binary)]
    return pl.Series(hashes, dtype=pl.UInt16)
