"""The known layouts of databases, and telling which a folder holds."""

from textpci_dist.sources.databases.database import Database, files_named
from textpci_dist.sources.databases.meds import Meds, event_files
from textpci_dist.sources.databases.mimic import Mimic3, Mimic4
from textpci_dist.sources.databases.omop import Omop
from textpci_dist.sources.files import format_of, tables_in
from textpci_dist.store.location import Location
from textpci_dist.study.source import Source
from textpci_dist.study.tables import TableFile

_LAYOUTS: dict[str, type[Database]] = {"mimic3": Mimic3, "mimic4": Mimic4, "omop": Omop, "meds": Meds}


def kind_in(folder: Location, encoding: str) -> str | None:
    """The layout of the tables in this folder, if it is a known one."""
    files, settings = tables_in(folder), TableFile(path=str(folder), encoding=encoding)
    if files_named("person", files) and files_named("visit_occurrence", files):
        return "omop"
    if (patients := files_named("patients", files)) and files_named("admissions", files):
        marks = {"anchor_age": "mimic4", "dob": "mimic3"}
        keys = format_of(patients[0], settings).header(["subject_id", *marks]).keys
        return next((kind for mark, kind in marks.items() if mark in keys and "subject_id" in keys), None)
    return "meds" if event_files(settings) else None


def open_database(settings: Source, tables: TableFile, notes: TableFile) -> Database:
    return _LAYOUTS[settings.kind](settings, tables, notes)
