"""The files of notes, read as rows with the columns of `schemas.NOTE`."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from textpci_dist.errors import Faults, InputError
from textpci_dist.schemas import NOTE, ROW, ROWS_A_FILE
from textpci_dist.sources.formats.format import MAX_CELL_CHARACTERS, Format, read_ahead
from textpci_dist.sources.note_index import digests
from textpci_dist.sources.tables import TableReader, open_tables
from textpci_dist.sources.text_files import TextFiles
from textpci_dist.store.location import Location
from textpci_dist.study.section import UNDECIDED
from textpci_dist.study.tables import Notes, Spelling
from textpci_dist.values.column import Column, fold, missing_markers
from textpci_dist.values.labels import canonical_ids
from textpci_dist.values.markup import plain_text
from textpci_dist.values.numbers import try_numbers
from textpci_dist.values.rewriting import only_where

_ROLES = {role: role for role in ("patient", "text", "category", "time", "stored", "author", "line")} | {
    "note": "note_id"
}
_DECIDES_THE_CELLS = {"encoding", "sheet", "quotes", "ignore_labels", "missing", "decimal"}
_LINE_COLUMN = r"(note|text|rpt|report)?[_ ]?line[_ ]?(no|num|number|nbr|seq)?"
# A longer note in markup is taken to say something, since rendering it is left to the workers.
_LONGEST_EMPTY_MARKUP = 600
_LONGEST_MARKER = 100


@dataclass(frozen=True)
class NoteFiles:
    """Files of notes, each with the expressions that turn its columns into those of a stored note."""

    parts: list[tuple[TableReader, dict[str, pl.Expr]]]
    spelling: Spelling = field(default_factory=Spelling)

    @classmethod
    def open(cls, settings: Notes, faults: Faults | None = None) -> "NoteFiles":
        named = {role: name for role, name in settings.model_dump(include=set(_ROLES)).items() if name}
        roles = {
            _ROLES[role]: pl.lit(None) if name == UNDECIDED else pl.col(name.lower()) for role, name in named.items()
        }
        keys = {name.lower(): f"notes.{role}" for role, name in named.items() if name != UNDECIDED}
        if folder := TextFiles.at(settings, keys):
            return cls([(TableReader.open(folder, keys, faults=faults), roles)], settings)
        readers = open_tables(settings, keys, faults)
        for reader in readers if settings.line is None else ():
            _refuse_unjoined_lines(reader)
        return cls([(reader, roles) for reader in readers], settings)

    @property
    def files(self) -> list[Location]:
        return [file for reader, _ in self.parts for file in reader.format.members]

    @property
    def layout(self) -> list[Any]:
        """All that decides, with the files' bytes, what is read from them."""
        return [
            (
                type(reader.format).__name__,
                reader.format.naming,
                reader.format.settings.model_dump(include=_DECIDES_THE_CELLS),
                {role: expression.meta.serialize(format="json") for role, expression in roles.items()},
            )
            for reader, roles in self.parts
        ]

    def split(self, most: int) -> list["NoteFiles"]:
        """The same rows in order, in at most this many parts: groups of files, or slices of one."""
        parts = [
            (replace(reader, format=own), roles)
            for reader, roles in self.parts
            for own in reader.format.sliced(max(1, most // len(self.parts)))
        ]
        size = math.ceil(len(parts) / most)
        return [replace(self, parts=parts[first : first + size]) for first in range(0, len(parts), size)]

    def columns(self, *wanted: str) -> Iterator[pl.DataFrame]:
        for reader, roles in self.parts:
            yield from (batch.select(**{role: roles[role] for role in wanted}) for batch in reader.batches())

    def batches(self) -> Iterator[pl.DataFrame]:
        """The notes with the columns of `schemas.NOTE`."""
        count = 0
        for reader, roles in self.parts:
            for batch in read_ahead(reader.batches()):
                # A table of events holds notes among its other rows.
                batch = batch.filter(roles.get("is_note", True))
                yield _canonical(batch.select(ROW, **roles), count, reader.format, self.spelling)
                count += len(batch)


def first_given(*columns: str) -> pl.Expr:
    return pl.coalesce(pl.col(name).cast(pl.String).str.strip_chars().replace("", None) for name in columns)


def _canonical(cells: pl.DataFrame, first_note: int, file: Format, spelling: Spelling) -> pl.DataFrame:
    text = cells["text"].cast(pl.String).fill_null("")
    if (too_long := text.str.len_chars() > MAX_CELL_CHARACTERS).any():
        raise InputError(
            f"{file.name}, row {cells[ROW].filter(too_long)[0] % ROWS_A_FILE}: "
            f"the note is longer than the limit of {MAX_CELL_CHARACTERS:,} characters."
        )
    if "line" in cells:
        cells = cells.with_columns(line=_lines(Column(cells["line"], cells[ROW] % ROWS_A_FILE, file.name), cells))
    notes = cells.with_columns(
        note=pl.int_range(first_note, first_note + len(cells)),
        patient=canonical_ids(cells["patient"]),
        text=text,
        file=pl.lit(file.shown_name, pl.String),
        length=text.str.len_chars(),
        blank=_is_blank(text, spelling),
        digest=digests(text),
    )
    if "note_id" in cells:
        notes = notes.with_columns(note_id=canonical_ids(cells["note_id"]))
    absent = [pl.lit(None).alias(name) for name in NOTE if name not in notes.columns]
    return notes.with_columns(absent).select(NOTE.names()).cast(NOTE)


def _is_blank(text: pl.Series, spelling: Spelling) -> pl.Series:
    is_short = text.str.len_bytes() <= _LONGEST_EMPTY_MARKUP
    text = only_where(is_short, text, plain_text)
    stripped = text.str.strip_chars()
    is_marker = fold(stripped.set(stripped.str.len_bytes() > _LONGEST_MARKER, None)).is_in(missing_markers(spelling))
    return ~text.str.contains(r"[\p{L}\p{N}]") | is_marker.fill_null(False)


def _lines(column: Column, cells: pl.DataFrame) -> pl.Series:
    lines = try_numbers(column)[0]
    unplaced = lines.is_null() | (canonical_ids(cells["note_id"]).is_null() if "note_id" in cells else False)
    if unplaced.any():
        column.refuse(unplaced, "the row lacks its note's id, or a number for its line", "Fill it in.")
    return lines


def _refuse_unjoined_lines(reader: TableReader) -> None:
    """Read row by row, "no evidence of" would be one note and "metastasis" the next."""
    for key in filter(re.compile(_LINE_COLUMN).fullmatch, reader.header.keys.keys() - reader.columns):
        rows = reader.format.sample(reader.header, [key])
        if rows is not None and (rows[key].cast(pl.String).cast(pl.Float64, strict=False).diff() != 0).any():
            raise InputError(
                f"{reader.format.name} has a column '{key}', so its notes seem to be stored as several rows. Name it "
                "in `notes.line`, and the column of each note's id in `notes.note`. If each row is a whole note, set "
                "`notes.line = false`."
            )
