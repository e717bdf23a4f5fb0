"""From the notes of some patients to the passages of each of their streams."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from textpci_dist.labelling.reading import Reading
from textpci_dist.labelling.stream_text import Sections, cleaned
from textpci_dist.study.reading import Description, PassageSettings, Stream
from textpci_dist.text import copies


@dataclass(frozen=True)
class Readings:
    """By stream, a reading for each condition; and the headings of the streams that take only part of a note."""

    by_stream: dict[str, list[Reading]]
    sections: Sections
    remove_copies: bool

    @classmethod
    def of(cls, streams: Mapping[str, Stream], conditions: Sequence[Description], settings: PassageSettings) -> Self:
        by_stream = {name: [Reading.of(one, own, settings) for one in conditions] for name, own in streams.items()}
        sections = {name: own.sections for name, own in streams.items() if own.sections}
        return cls(by_stream, sections, settings.copied_text == "remove")

    def parts(self, rows: pl.DataFrame) -> list[tuple[str, Reading, pl.DataFrame]]:
        """Each stream and reading, with its share of these rows of `choose_passages`."""
        return [
            (stream, reading, rows.filter(stream=stream, condition=reading.condition.name))
            for stream, own in self.by_stream.items()
            for reading in own
        ]


def choose_passages(notes: pl.DataFrame, readings: Readings, copied: pl.DataFrame) -> pl.DataFrame:
    """For each patient, stream and condition: the `passages`, null if no text is left; and whether any was `copied`."""
    notes = cleaned(notes, readings.sections)
    original = copies.without_copies(notes, copied) if len(copied) else notes["text"]
    text = original if readings.remove_copies else notes["text"]
    streams = (
        notes.with_columns(copied=pl.col("text") != original, text=text)
        .group_by("patient", "stream", maintain_order=True)
        .agg(pl.col("copied").any(), pl.col("text").filter(pl.col("text").str.contains(r"\w")))
    )
    has_text = pl.col("text").list.len() > 0
    return pl.concat(
        own.with_columns(condition=pl.lit(reading.condition.name), passages=reading.passages(own["text"]))
        .with_columns(pl.when(has_text).then("passages"))
        .drop("text")
        for stream, own_readings in readings.by_stream.items()
        for own in [streams.filter(stream=stream)]
        for reading in own_readings
    )
