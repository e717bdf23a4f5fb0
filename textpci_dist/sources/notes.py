"""Notes, converted once to Parquet shards. All of one patient's notes lie in one shard."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from textpci_dist.errors import Faults, InputError
from textpci_dist.schemas import NOTE, ROW, ROWS_A_FILE
from textpci_dist.sources.formats.format import MAX_CELL_CHARACTERS
from textpci_dist.sources.tables import TableReader, open_tables
from textpci_dist.store.location import Location
from textpci_dist.store.pieces import Piece, to_make
from textpci_dist.study.section import UNDECIDED
from textpci_dist.study.tables import Notes, Spelling
from textpci_dist.values.column import fold, missing_markers
from textpci_dist.values.labels import canonical_ids

MAX_SHARDS = 512
_UNCOMPRESSED = ("sv", "json", "jsonl", ".txt")


@dataclass(frozen=True)
class NoteFiles:
    """Files of notes, each with the expressions that turn its columns into those of a stored note."""

    parts: list[tuple[TableReader, dict[str, pl.Expr]]]
    spelling: Spelling = field(default_factory=Spelling)

    @classmethod
    def open(cls, settings: Notes, faults: Faults | None = None) -> "NoteFiles":
        named = settings.model_dump(include=set(NOTE), exclude_none=True)
        roles = {role: pl.lit(None) if name == UNDECIDED else pl.col(name.lower()) for role, name in named.items()}
        keys = {name.lower(): f"notes.{role}" for role, name in named.items() if name != UNDECIDED}
        readers = open_tables(settings, keys, faults)
        return cls([(reader, roles) for reader in readers], settings)

    @property
    def files(self) -> list[Location]:
        return [reader.file for reader, _ in self.parts]

    @property
    def layout(self) -> list[Any]:
        """All that decides, with the files' bytes, what is read from them."""
        return [
            (
                type(reader.format).__name__,
                reader.format.settings.model_dump(include={"encoding", "sheet", "quotes", "missing", "decimal"}),
                {role: expression.meta.serialize(format="json") for role, expression in roles.items()},
            )
            for reader, roles in self.parts
        ]

    def columns(self, *wanted: str) -> Iterator[pl.DataFrame]:
        for reader, roles in self.parts:
            yield from (batch.select(**{role: roles[role] for role in wanted}) for batch in reader.batches())

    def batches(self) -> Iterator[pl.DataFrame]:
        """The notes with the columns of `schemas.NOTE`."""
        count = 0
        for reader, roles in self.parts:
            for batch in reader.batches():
                yield _canonical(batch.select(ROW, **roles), count, reader.format.name, self.spelling)
                count += len(batch)


def first_given(*columns: str) -> pl.Expr:
    return pl.coalesce(pl.col(name).cast(pl.String).str.strip_chars().replace("", None) for name in columns)


def _canonical(cells: pl.DataFrame, first_note: int, file: str, spelling: Spelling) -> pl.DataFrame:
    text = cells["text"].cast(pl.String).fill_null("")
    if (too_long := text.str.len_chars() > MAX_CELL_CHARACTERS).any():
        raise InputError(
            f"{file}, row {cells[ROW].filter(too_long)[0] % ROWS_A_FILE}: "
            f"the note is longer than the limit of {MAX_CELL_CHARACTERS:,} characters."
        )
    digests = [int.from_bytes(hashlib.sha256(note).digest()[:8]) for note in text.cast(pl.Binary)]
    notes = cells.with_columns(
        note=pl.int_range(first_note, first_note + len(cells)),
        patient=canonical_ids(cells["patient"]),
        text=text,
        blank=~text.str.contains(r"[\p{L}\p{N}]") | fold(text.str.head(100)).is_in(missing_markers(spelling)),
        digest=pl.Series(digests, dtype=pl.UInt64),
    )
    absent = [pl.lit(None).alias(name) for name in NOTE if name not in notes.columns]
    return notes.with_columns(absent).select(NOTE.names()).cast(NOTE)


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
        return notes.join(self._shard(shard).read(), on="note", maintain_order="left")

    def write(self, batches: Iterable[pl.DataFrame], shards: int) -> None:
        from pyarrow import parquet

        writers: dict[int, parquet.ParquetWriter] = {}
        index = [NOTE.to_frame().with_columns(shard=pl.lit(0, pl.UInt16)).drop("text")]
        with ExitStack() as open_files:
            for batch in batches:
                notes = batch.with_columns(shard=_shard_of(batch["patient"], shards))
                index.append(notes.drop("text"))
                for (shard,), part in notes.group_by("shard"):
                    table = part.select("note", "text").to_arrow()
                    if shard not in writers:
                        stream = open_files.enter_context(self._shard(shard).file.writing())
                        writers[shard] = open_files.enter_context(
                            parquet.ParquetWriter(
                                stream,
                                table.schema,
                                compression="zstd",
                                use_dictionary=False,
                                write_statistics=False,
                            )
                        )
                    writers[shard].write_table(table)
        for shard in writers:
            self._shard(shard).seal()
        self.index_piece.write(pl.concat(index))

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
