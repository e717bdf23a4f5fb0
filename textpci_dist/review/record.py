"""The record of a draw: who could have been drawn in each wave, who was, and the chances that follow."""

import hashlib
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.store.location import Location

RECORD_FILE = "draw.parquet"
_COLUMNS: dict[str, Any] = {
    "wave": pl.Int32,
    "patient": pl.String,
    "size": pl.Float64,
    "key": pl.Float64,
    "place": pl.Int64,
    "overdue": pl.Boolean,
    "cells": pl.List(pl.Struct({"column": pl.String, "digest": pl.UInt64})),
    "notes": pl.List(pl.UInt64),
}
_ROWS = pl.Schema(_COLUMNS)


def uniforms(patients: pl.Series, salt: str) -> pl.Series:
    """Return a number from 0 to 1 for each patient, which depends on nothing but their id and the salt."""
    digests = (hashlib.sha256(f"{salt} {patient}".encode()).digest() for patient in patients)
    return pl.Series([int.from_bytes(digest[:8]) / 2**64 for digest in digests], dtype=pl.Float64)


@dataclass(frozen=True)
class Record:
    """A row for each wave and each patient who was eligible in it.

    A wave draws in the order of `key`, a uniform number over the patient's `size`. So in any prefix of the wave a
    patient's chance is min(1, size × the next key), and a reviewer may stop anywhere (sequential Poisson sampling).

    The other columns of `rows`:
        key: null for a patient whom an earlier wave drew. Their size still counts towards their chance.
        place: in the order of drawing over all waves, from 0. Null unless this wave drew the patient.
        overdue: a sheet that had no record lacked this patient, although their turn had come.
        cells, notes: the fingerprint of a drawn patient.
    """

    rows: pl.DataFrame = field(default_factory=_ROWS.to_frame)

    @classmethod
    def read(cls, file: Location) -> Self:
        try:
            with file.stream() as stream:
                return cls(pl.read_parquet(stream.read()).select(_ROWS.names()).cast(_ROWS))
        except (pl.exceptions.PolarsError, OSError):
            raise InputError(
                f"{file}, the record of how the charts were drawn, cannot be read. Restore it from a backup."
            ) from None

    def write(self, file: Location) -> None:
        self.rows.write_parquet(content := io.BytesIO())
        file.write_bytes(content.getvalue())

    @property
    def waves(self) -> int:
        return self.rows["wave"].n_unique()

    @property
    def drawn(self) -> pl.DataFrame:
        """The rows of the patients who were drawn, in that order."""
        return self.rows.drop_nulls("place").sort("place")

    @property
    def last_wave(self) -> pl.DataFrame:
        return self.rows.filter(wave=self.waves)

    def with_wave(self, patients: pl.Series, sizes: pl.Series, uniform: pl.Series) -> Self:
        """Return the record with a new wave among these patients, which has drawn nobody yet."""
        is_new = ~pl.col("patient").is_in(self.drawn["patient"].implode())
        wave = pl.DataFrame({"patient": patients, "size": sizes, "uniform": uniform}).select(
            "patient",
            "size",
            wave=pl.lit(self.waves + 1, pl.Int32),
            key=pl.when(is_new).then(pl.col("uniform") / pl.col("size")),
            overdue=False,
        )
        return replace(self, rows=pl.concat([self.rows, wave.sort("key", "patient")], how="diagonal"))

    def lengthened(self, count: int) -> Self:
        """Return the record after its last wave has drawn up to `count` more patients."""
        waiting = self.last_wave.filter(pl.col("place").is_null()).drop_nulls("key").sort("key", "patient")
        return self.drawing(waiting["patient"].head(max(count, 0)))

    def drawing(self, patients: pl.Series) -> Self:
        """Return the record after its last wave has drawn these patients, in this order."""
        first = self.rows["place"].count()
        places = pl.int_range(first, first + len(patients), eager=True)
        place = pl.col("patient").replace_strict(patients, places, default=None, return_dtype=pl.Int64)
        in_last_wave = pl.when(pl.col("wave") == self.waves).then(place)
        return replace(self, rows=self.rows.with_columns(place=pl.coalesce("place", in_last_wave)))

    def with_fingerprints(self, fingerprints: pl.DataFrame) -> Self:
        """Return the record with these `cells` and `notes` for each drawn `patient`. The others keep theirs."""
        by_place = self.drawn.select("patient", "place").join(fingerprints, on="patient").drop("patient")
        return replace(self, rows=self.rows.update(by_place, on="place", include_nulls=True))

    def chances(self, patients: pl.Series, read: pl.Series) -> pl.Series:
        """Return each patient's chance of being among the charts that were `read`, or 0 if no wave could draw them.

        The reviewer is taken to have stopped, in each wave, after its last chart that was read. Blank rows before
        that lower the chances of the whole wave alike. Only the rows of these `patients` count as blank.
        """
        chance, not_yet_drawn = pl.zeros(len(patients), eager=True), pl.ones(len(patients), eager=True)
        for wave, sizes in self._waves(patients):
            drawn = wave.drop_nulls("place")
            if len(was_read := drawn.filter(pl.col("patient").is_in(read.implode()))):
                prefix = drawn.filter(pl.col("key") <= was_read["key"].max())
                due = prefix["patient"].is_in(pl.concat([patients, read]).implode()).sum()
                chance += not_yet_drawn * _chances_within(prefix, wave, sizes) * (len(was_read) / due)
            not_yet_drawn *= 1 - _chances_within(drawn, wave, sizes)
        return chance

    def _waves(self, patients: pl.Series) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
        """Yield the rows of each wave in order, with the patients' sizes in it. Null where they were not eligible."""
        for number in range(1, self.waves + 1):
            wave = self.rows.filter(wave=number)
            yield wave, patients.replace_strict(wave["patient"], wave["size"], default=None, return_dtype=pl.Float64)


def _chances_within(prefix: pl.DataFrame, wave: pl.DataFrame, sizes: pl.Series) -> pl.Series:
    if prefix.is_empty():
        return pl.zeros(len(sizes), eager=True)
    next_key = wave.filter(pl.col("key") > prefix["key"].max()).select(pl.col("key").min().fill_null(math.inf)).item()
    return (sizes * next_key).clip(upper_bound=1.0).fill_null(0.0)
