"""The Medical Event Data Standard: files of `subject_id`, `time`, `code` and `numeric_value`.

Births and deaths have codes in the standard. The others are read as its MIMIC-IV conversion writes them.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.sources.databases.database import Database, at_noon
from textpci_dist.sources.databases.records import RecordTable, Wanted
from textpci_dist.sources.files import format_of, tables_in
from textpci_dist.sources.formats.format import Format
from textpci_dist.sources.notes import NoteFiles
from textpci_dist.sources.tables import TableReader
from textpci_dist.store.location import Location
from textpci_dist.study.events import EventSet
from textpci_dist.study.tables import TableFile

_COLUMNS = ("subject_id", "time", "code")
_OF_THE_PATIENT = {
    "(birth)": ("MEDS_BIRTH",),
    "(death)": ("MEDS_DEATH",),
    "(sex)": ("GENDER//", "SEX//", "Gender/"),
    "(admission)": ("HOSPITAL_ADMISSION",),
    "(discharge)": ("HOSPITAL_DISCHARGE",),
    "(icu)": ("ICU_ADMISSION",),
}
_KINDS = {"MEDICATION": "drug", "INFUSION_START": "drug", "PROCEDURE": "procedure", "DIAGNOSIS": "diagnosis"}


def event_files(settings: TableFile) -> list[Format]:
    formats = (format_of(file, settings) for file in tables_in(Location.of(settings.path)))
    return [kind for kind in formats if kind.header(_COLUMNS).matches(_COLUMNS) == len(_COLUMNS)]


class Meds(Database):
    notes_table = "note"

    def expanded(self, wanted: Wanted) -> Wanted:
        return replace(
            wanted, sets={**wanted.sets, **{name: EventSet(codes=own) for name, own in _OF_THE_PATIENT.items()}}
        )

    def record_tables(self, wanted: Wanted) -> Iterator[RecordTable]:
        code = pl.col("full_code")
        roles = {"patient": "subject_id", "time": "time", "full_code": "code", "value": "numeric_value"}
        derived = {
            "kind": code.str.extract(r"^(\w+)//").replace_strict(_KINDS, default="other"),
            # An order's start. The record of each dose says whether it was given, and is for `codes`.
            "name": pl.coalesce(
                code.str.extract(r"^MEDICATION//START//(.*)"), code.str.extract(r"^MEDICATION//([^/]*)$")
            ),
            "version": code.str.extract(r"//ICD/*(9|10)"),
            "code": code.str.extract(r"//ICD/*(?:9|10)\w*/+(.*)"),
            "item": code.str.extract(r"^(?:LAB|INFUSION_START|SUBJECT_FLUID_OUTPUT|PROCEDURE//START)//(\d+)"),
        }
        for kind in self._files:
            reader = TableReader.open(
                replace(kind, is_narrow=True), dict.fromkeys(_COLUMNS, "source.kind"), ["numeric_value"]
            )
            yield RecordTable(reader, {role: pl.col(name) for role, name in roles.items()}, derived=derived)

    def people(self, events: pl.DataFrame, *, needs_deaths: bool) -> pl.DataFrame:
        def of(event: str, column: pl.Expr) -> pl.Expr:
            return column.filter(pl.col("event") == event).min()

        death = of("(death)", pl.col("time"))
        return (
            events.filter(pl.col("event").is_in(list(_OF_THE_PATIENT)))
            .group_by("patient")
            .agg(
                sex=of("(sex)", pl.col("label").str.extract(r"/(\w+)$")),
                born=of("(birth)", pl.col("time")),
                death=pl.when(death.dt.time() == pl.time()).then(at_noon(death)).otherwise(death),
            )
        )

    def admissions(self, events: pl.DataFrame) -> pl.DataFrame:
        admitted = events.filter(event="(admission)").drop_nulls("time").sort("time", "label")
        discharged = (
            events.filter(event="(discharge)").select("patient", discharged="time").drop_nulls().sort("discharged")
        )
        return admitted.select(
            "patient",
            admission=pl.format("{} {}", "patient", "time"),
            admitted="time",
            admission_type=pl.col("label").str.extract(r"^\w+//(.*?)(?://|$)"),
        ).join_asof(
            discharged,
            left_on="admitted",
            right_on="discharged",
            by="patient",
            strategy="forward",
            check_sortedness=False,
        )

    def icu_stays(self, events: pl.DataFrame) -> pl.DataFrame:
        return events.filter(event="(icu)").select("patient", entered="time")

    def notes(self) -> NoteFiles:
        text = pl.col("text_value")
        roles = {"patient": pl.col("subject_id"), "time": pl.col("time"), "category": pl.col("code"), "text": text}
        columns = dict.fromkeys([*_COLUMNS, "text_value"], "source.kind")
        return NoteFiles(
            [(TableReader.open(kind, columns), roles | {"is_note": text.is_not_null()}) for kind in self._files]
        )

    @cached_property
    def _files(self) -> list[Format]:
        if not (self._listings and (files := event_files(self._tables))):
            raise InputError(f"No file under {self._tables.path} has the columns of MEDS: {', '.join(_COLUMNS)}.")
        return files
