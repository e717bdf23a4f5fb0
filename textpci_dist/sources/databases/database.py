"""What the layouts share: finding and reading tables, and what each must supply."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.schemas import ROW
from textpci_dist.sources.databases.records import RecordTable, Wanted
from textpci_dist.sources.files import TABLE_SUFFIXES, format_of, tables_in
from textpci_dist.sources.notes import NoteFiles
from textpci_dist.sources.tables import TableReader
from textpci_dist.store.location import InputFile, Location
from textpci_dist.study.source import Source
from textpci_dist.study.tables import TableFile
from textpci_dist.values.column import Column
from textpci_dist.values.labels import canonical_ids
from textpci_dist.values.times import times


class Database(ABC):
    """Each method returns a frame with the columns that its docstring names. Ids are text."""

    notes_table: str

    def __init__(self, settings: Source, tables: TableFile, notes: TableFile) -> None:
        """`notes` gives the folder of the notes and how they were saved, and `tables` the same for the rest."""
        self.settings, self._tables, self._notes = settings, tables, notes
        self.files_read: list[InputFile] = []

    def expanded(self, wanted: Wanted) -> Wanted:
        """With whatever else the layout needs to find these events, or to describe its patients."""
        return wanted

    @abstractmethod
    def record_tables(self, wanted: Wanted) -> Iterator[RecordTable]:
        """The files that may hold a wanted record."""

    @abstractmethod
    def people(self, events: pl.DataFrame, *, needs_deaths: bool) -> pl.DataFrame:
        """`patient`, `sex`, `born` and `death`. A death with only a date is at noon."""

    @abstractmethod
    def admissions(self, events: pl.DataFrame) -> pl.DataFrame:
        """`patient`, `admission`, `admitted`, `discharged` and `admission_type`."""

    @abstractmethod
    def icu_stays(self, events: pl.DataFrame) -> pl.DataFrame:
        """`patient` and `entered`."""

    def observation(self) -> pl.DataFrame | None:
        """`patient`, `observed_from` and `observed_until`, where the source says when it would have seen a record."""
        return None

    def names(self, labels: pl.Series) -> pl.Series:
        """These labels of records, in words where the source has any."""
        return labels

    @abstractmethod
    def notes(self) -> NoteFiles: ...

    def age(self, at: pl.Expr) -> pl.Expr:
        return (at - pl.col("born")).dt.total_days() / 365.25

    def record_table(
        self,
        table: str,
        required: Mapping[str, str],
        optional: Mapping[str, str],
        *,
        exact: bool = False,
        **roles: pl.Expr,
    ) -> Iterator[RecordTable]:
        """The table, if the database has it. The mappings go from a role to its column, and `roles` may read others."""
        if self.has_table(table):
            others = [
                name for role in roles.values() for name in role.meta.root_names() if name not in required.values()
            ]
            reader = self.reader(table, [*required.values()], list(dict.fromkeys([*optional.values(), *others])))
            columns = {role: pl.col(name) for role, name in {**required, **optional}.items()}
            yield RecordTable(replace(reader, format=replace(reader.format, is_narrow=True)), columns | roles, exact)

    def has_table(self, table: str, *, notes: bool = False) -> bool:
        return bool(files_named(table, self._listings[(self._notes if notes else self._tables).path]))

    def reader(
        self, table: str, columns: Sequence[str], optional: Sequence[str] = (), *, notes: bool = False
    ) -> TableReader:
        saved = self._notes if notes else self._tables
        files = files_named(table, self._listings[saved.path])
        if not files:
            fix = (
                " Name the folder of the notes in `source.notes_path`."
                if notes
                else " Check `source.path` and `source.kind`."
            )
            raise InputError(f"There is no table '{table}' under {saved.path}.{fix}")
        if len(files) > 1:
            raise InputError(f"The table '{table}' is there twice, as {files[0]} and {files[1]}. Move one away.")
        return TableReader.open(format_of(files[0], saved), dict.fromkeys(columns, "source.kind"), optional)

    def read(
        self,
        table: str,
        columns: dict[str, str],
        *,
        dates: Sequence[str] = (),
        optional: Sequence[str] = (),
        where: pl.Expr | None = None,
    ) -> pl.DataFrame:
        """A table's columns, from their names there to ours. Only rows that meet `where` are ever held together."""
        reader = self.reader(table, [name for name in columns if name not in optional], optional)
        self.files_read.append(InputFile.of(reader.file))
        kept = [pl.DataFrame(schema={ROW: pl.Int64} | dict.fromkeys(columns.values(), pl.String))]
        for batch in reader.batches():
            rows = batch.select(ROW, **{ours: canonical_ids(batch[theirs]) for theirs, ours in columns.items()})
            kept.append(rows if where is None else rows.filter(where))
        frame = pl.concat(kept)
        parsed = {
            ours: times(Column(frame[ours].alias(theirs), frame[ROW], str(reader.file), self._tables))["clock"]
            for theirs, ours in columns.items()
            if ours in dates
        }
        return frame.with_columns(**parsed).drop(ROW)

    @cached_property
    def _listings(self) -> dict[str, list[Location]]:
        folders = {self._tables.path, self._notes.path}
        for folder in folders:
            if not Location.of(folder).is_folder():
                raise InputError(f"There is no folder {folder}. Paths are relative to the study file.")
        return {folder: tables_in(Location.of(folder)) for folder in folders}


def files_named(table: str, files: Sequence[Location]) -> list[Location]:
    names = [table + suffix for suffix in TABLE_SUFFIXES]
    return [file for file in files if file.name.lower() in names]


def at_noon(day: pl.Expr) -> pl.Expr:
    return day.dt.truncate("1d") + pl.duration(hours=12)
