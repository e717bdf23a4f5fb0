"""Finished work. Each piece is one table in a Parquet file, with its checksum in a file beside it."""

import hashlib
import io
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from textpci_dist.errors import RunError
from textpci_dist.store.keys import Code, fingerprint
from textpci_dist.store.location import Location

CHECKSUM_SUFFIX = ".sha256"


@dataclass(frozen=True)
class Piece:
    file: Location

    @property
    def checksum(self) -> Location:
        return self.file.parent / (self.file.name + CHECKSUM_SUFFIX)

    def is_sound(self) -> bool:
        try:
            return self.checksum.read_bytes() == self.file.digest().encode()
        except FileNotFoundError:
            return False

    def read(self) -> pl.DataFrame:
        content = self.file.read_bytes()
        if _checksum(content) != self.checksum.read_bytes():
            raise RunError(f"{self.file} was damaged during this run, and the next will make it again.")
        return pl.read_parquet(content)

    def write(self, table: pl.DataFrame) -> None:
        table.write_parquet(buffer := io.BytesIO(), statistics=False)
        self.file.write_bytes(buffer.getvalue())
        self.checksum.write_bytes(_checksum(buffer.getvalue()))

    def seal(self) -> None:
        """Record the checksum of a file that was written some other way."""
        self.checksum.write_bytes(self.file.digest().encode())


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def cached(folder: Location, code: Code, *inputs: Any, suffix: str = ".parquet") -> Piece:
    """The piece that holds, or will hold, what this code makes of these inputs and settings."""
    return Piece(folder / (fingerprint(code, inputs) + suffix))


def to_make(pieces: Iterable[Piece]) -> list[Piece]:
    """The pieces that are not sound. If any was made before, a line on the terminal says so."""
    unsound = [piece for piece in pieces if not piece.is_sound()]
    if lost := [piece for piece in unsound if piece.checksum.exists() or piece.file.exists()]:
        print(f"Making {len(lost)} damaged or missing file(s) again in {lost[0].file.parent}.", file=sys.stderr)
    return unsound
