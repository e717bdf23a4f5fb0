"""Notes, converted once to Parquet shards. All of one patient's notes lie in one shard."""

import zlib
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass

import polars as pl

from textpci_dist.schemas import NOTE
from textpci_dist.sources.note_index import note_index, with_text
from textpci_dist.store.location import Location
from textpci_dist.store.pieces import Piece, to_make

MAX_SHARDS, MAX_PARTS = 512, 64
_NOTES_A_PART = 10**12
_UNCOMPRESSED = ("sv", "json", "jsonl", ".txt")


@dataclass(frozen=True)
class Corpus:
    """A folder of shards with an index, which holds all but the text and is written last.

    The input is converted in parts, side by side. Each part has its own file for a shard, and a note's number says
    which part holds it.
    """

    index_piece: Piece

    def is_sound(self) -> bool:
        return not (to_make([self.index_piece]) or to_make(self._pieces_of(self.index())))

    def index(self) -> pl.DataFrame:
        return self.index_piece.read()

    def texts(self, shard: int, notes: pl.DataFrame) -> pl.DataFrame:
        """These rows of the index, in their order, with their text."""
        stored = (piece.read() for piece in self._pieces_of(notes.with_columns(shard=shard)))
        return with_text(notes, pl.concat([NOTE.to_frame().select("note", "text"), *stored]))

    def write_part(self, part: int, batches: Iterable[pl.DataFrame], shards: int) -> pl.DataFrame:
        """Store the text of these notes, and return the rest of them for `write_index`."""
        from pyarrow import parquet

        writers: dict[int, parquet.ParquetWriter] = {}
        rows = [NOTE.to_frame().drop("text")]
        with ExitStack() as open_files:
            for batch in batches:
                notes = batch.with_columns(pl.col("note") + part * _NOTES_A_PART)
                by_shard = notes.select("note", "text", shard=_shard_of(notes["patient"], shards)).sort("shard", "note")
                table, first = by_shard.drop("shard").to_arrow(), 0
                for size, shard in by_shard["shard"].rle().struct.unnest().rows():
                    if shard not in writers:
                        stream = open_files.enter_context(self._piece(part, shard).file.writing())
                        settings = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
                        writers[shard] = open_files.enter_context(
                            parquet.ParquetWriter(stream, table.schema, **settings)
                        )
                    writers[shard].write_table(table.slice(first, size))
                    first += size
                rows.append(notes.drop("text"))
        for shard in writers:
            self._piece(part, shard).seal()
        return pl.concat(rows)

    def write_index(self, parts: Iterable[pl.DataFrame], shards: int) -> None:
        index = note_index(parts)
        self.index_piece.write(index.with_columns(shard=_shard_of(index["patient"], shards)))

    def _pieces_of(self, notes: pl.DataFrame) -> list[Piece]:
        rows = notes.select("shard", note="parts").explode("note") if "parts" in notes.columns else notes
        places = rows.select(pl.col("note") // _NOTES_A_PART, "shard").unique().sort(pl.all())
        return [self._piece(part, shard) for part, shard in places.rows()]

    def _piece(self, part: int, shard: int) -> Piece:
        return Piece(self.index_piece.file.parent / f"shard-{shard:03d}-{part:02d}.parquet")


def shard_count(files: Iterable[Location], shard_megabytes: float) -> int:
    """A power of two, so that a small change to the input leaves each patient in the same shard."""
    text_bytes = sum(file.size * (1 if file.name.lower().endswith(_UNCOMPRESSED) else 4) for file in files)
    return min(MAX_SHARDS, 1 << int(text_bytes / 1e6 / shard_megabytes).bit_length())


def _shard_of(patients: pl.Series, shards: int) -> pl.Series:
    # CRC-32 rather than Polars' hash, which changes between releases.
    distinct = patients.fill_null("").unique()
    hashes = [zlib.crc32(patient) % shards for patient in distinct.cast(pl.Binary)]
    return patients.fill_null("").replace_strict(distinct, hashes, return_dtype=pl.UInt16)
