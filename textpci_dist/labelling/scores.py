"""Stored scores. They can cost GPU days, so their format is stable across releases."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from textpci_dist.labelling.models import Model
from textpci_dist.labelling.prompts import Question
from textpci_dist.store.keys import fingerprint
from textpci_dist.store.location import Location
from textpci_dist.store.pieces import CHECKSUM_SUFFIX, Piece, to_make

# Raise this when a change would give the same model, question and passage another score.
SCORE_FORMAT = 1
_SCHEMA = pl.Schema({"passage_sha256": pl.String, "score": pl.Float64})


@dataclass(frozen=True)
class ScoreStore:
    """One model's scores for one question. They are kept across upgrades of this package and of its libraries."""

    folder: Location

    @classmethod
    def of(cls, root: Location, model: Model, question: Question) -> Self:
        reader = [model.revision, model.backend, model.dtype]
        asked = [question.template, question.condition, question.max_tokens]
        return cls(root / fingerprint(SCORE_FORMAT, reader, asked))

    def add(self, passages: Sequence[str], scores: Iterable[float]) -> None:
        self._piece(passages).write(pl.DataFrame([_keys(passages), list(scores)], _SCHEMA, orient="col"))

    def has_added(self, passages: Sequence[str]) -> bool:
        return self._piece(passages).is_sound()

    def _piece(self, passages: Sequence[str]) -> Piece:
        return Piece(self.folder / f"{fingerprint(_keys(passages))}.parquet")

    def lookup(self, passages: Iterable[str]) -> pl.Series:
        """Each passage's score; null where it has none yet."""
        stored = pl.concat([_SCHEMA.to_frame(), *(piece.read() for piece in self._sound_pieces())])
        stored = stored.unique("passage_sha256", keep="first")
        wanted = pl.DataFrame({"passage_sha256": _keys(passages)}, {"passage_sha256": pl.String})
        return wanted.join(stored, on="passage_sha256", how="left", maintain_order="left")["score"]

    def record_libraries(self, libraries: Mapping[str, str]) -> None:
        """Scores outlive an upgrade, so the manifest says which versions made them."""
        (self.folder / "libraries" / " ".join(map("-".join, libraries.items()))).write_bytes(b"")

    def libraries(self) -> list[str]:
        return [file.name for file in (self.folder / "libraries").files()]

    def _sound_pieces(self) -> list[Piece]:
        names = {file.name for file in self.folder.files()}
        pieces = {name: Piece(self.folder / name) for name in sorted({n.removesuffix(CHECKSUM_SUFFIX) for n in names})}
        for piece in pieces.values():
            if piece.checksum.name not in names and _is_whole(piece.file):
                piece.seal()
        for piece in to_make(pieces.values()):
            pieces.pop(piece.file.name).file.remove()
            piece.checksum.remove()
        return list(pieces.values())


def _is_whole(file: Location) -> bool:
    """For a file with no checksum, as format 1 wrote them: its name is the fingerprint of its passages."""
    try:
        keys, scores = pl.read_parquet(file.read_bytes()).select(_SCHEMA.names())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return False
    return file.name == f"{fingerprint(keys.to_list())}.parquet" and scores.is_between(0, 1).fill_null(False).all()


def _keys(passages: Iterable[str]) -> list[str]:
    return [hashlib.sha256(passage.encode()).hexdigest() for passage in passages]
