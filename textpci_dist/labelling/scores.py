"""Stored scores. They can cost GPU days, so their format is stable across releases."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from textpci_dist.labelling.models import Model
from textpci_dist.labelling.prompts import Question
from textpci_dist.store import Location, fingerprint

# Raise this when a change would give the same model, question and passage another score.
SCORE_FORMAT = 1
_SCHEMA = pl.Schema({"passage_sha256": pl.String, "score": pl.Float64})


@dataclass(frozen=True)
class ScoreStore:
    """One model's scores for one question, in a folder that is only ever added to."""

    folder: Location

    @classmethod
    def of(cls, root: Location, model: Model, question: Question) -> Self:
        reader = [model.revision, model.backend, model.dtype]
        asked = [question.template, question.condition, question.max_tokens]
        return cls(root / fingerprint(SCORE_FORMAT, reader, asked))

    def add(self, passages: Sequence[str], scores: np.ndarray) -> None:
        self._file(passages).write_frame(pl.DataFrame([_keys(passages), scores], _SCHEMA, orient="col"))

    def has_added(self, passages: Sequence[str]) -> bool:
        return self._file(passages).exists()

    def _file(self, passages: Sequence[str]) -> Location:
        return self.folder / f"{fingerprint(_keys(passages))}.parquet"

    def lookup(self, passages: Iterable[str]) -> pl.Series:
        """Each passage's score; null where it has none yet."""
        stored = pl.concat([_SCHEMA.to_frame(), *(file.read_frame() for file in self.folder.files())])
        stored = stored.unique("passage_sha256", keep="first")
        wanted = pl.DataFrame({"passage_sha256": _keys(passages)}, {"passage_sha256": pl.String})
        return wanted.join(stored, on="passage_sha256", how="left", maintain_order="left")["score"]


def _keys(passages: Iterable[str]) -> list[str]:
    return [hashlib.sha256(passage.encode()).hexdigest() for passage in passages]
