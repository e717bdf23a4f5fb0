"""What the three layouts share: finding and reading tables, and what each must supply."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.schemas import ROW
from textpci_dist.sources.files import TABLE_SUFFIXES, format_of, tables_in
from textpci_dist.sources.notes import NoteFiles
from textpci_dist.sources.tables import TableReader
from textpci_dist.store.location import InputFile, Location
from textpci_dist.study.source import Codes, Source
from textpci_dist.study.tables import TableFile
from textpci_dist.values.column import Column
from textpci_dist.values.labels import canonical_ids
from textpci_dist.values.times import times


class Database(ABC):
    """Each method returns a frame with the columns that its docstring names. Ids are text."""

    # A table of notes; and the table of drugs, with its columns of the patient and the drug's name.
    notes_table: str
    drug_table: tuple[str, list[str]]

    def __init__(self, settings: Source, tables: TableFile, notes: TableFile) -> None:
        """`notes` gives the folder of the notes and how they were saved, and `tables` the same for the rest."""
        self.settings, self._tables, self._notes = settings, tables, notes
        self.files_read: list[InputFile] = []

    @abstractmethod
    def people(self) -> pl.DataFrame:
        """`patient`, `sex`, `born`, `death_date`, and `observed_until` where the source has it."""

    @abstractmethod
    def admissions(self) -> pl.DataFrame:
        """`patient`, `admission`, `admitted`, `discharged`, `admission_type`, and `death_time` where there is one."""

    @abstractmethod
    def treatments(self) -> pl.DataFrame:
        """`patient`, `admission` and `started`, for each record of the study's treatment."""

    @abstractmethod
    def diagnoses(self, codes: Sequence[Codes]) -> pl.DataFrame:
        """`admission`, and in columns `0`, `1`, ... whether the row is of each set of codes."""

    @abstractmethod
    def notes(self) -> NoteFiles: ...

    def age(self) -> pl.Expr:
        return (pl.col("admitted") - pl.col("born")).dt.total_days() / 365.25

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

    def is_named_drug(self) -> pl.Expr:
        """Whether `drug` holds one of the study's names as whole words: "heparin", but not in "heparinised"."""
        names = "|".join(map(pl.escape_regex, self.settings.drugs))
        return pl.col("drug").str.contains(rf"(?i)(?:^|\W)(?:{names})(?:\W|$)") if names else pl.lit(False)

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


def has_code(codes: Codes | None, *, versioned: bool = True) -> pl.Expr:
    """Whether `code` is one of these. ICD-9 and ICD-10 share codes such as V10, so `version` must agree."""
    if codes is None:
        return pl.lit(False)
    code = pl.col("code").str.replace(".", "", literal=True).str.to_uppercase()
    return pl.any_horizontal(
        code.str.starts_with(prefix.replace(".", "").upper()) & (pl.col("version") == version if versioned else True)
        for version, prefixes in (("9", codes.icd9), ("10", codes.icd10))
        for prefix in prefixes
    )


def flags(rows: pl.DataFrame, codes: Sequence[Codes], *, versioned: bool = True) -> pl.DataFrame:
    return rows.select("admission", *(has_code(one, versioned=versioned).alias(str(n)) for n, one in enumerate(codes)))
