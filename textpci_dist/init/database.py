"""What a MIMIC, OMOP or MEDS folder offers a study."""

from itertools import islice
from typing import Any

from textpci_dist.sources.databases.layouts import open_database
from textpci_dist.sources.databases.records import Wanted
from textpci_dist.sources.survey import count_patients_by_label
from textpci_dist.store.location import Location
from textpci_dist.study.source import Source
from textpci_dist.study.tables import TableFile

# The commonest drugs show in the first few hundred thousand prescriptions.
_DRUG_BATCHES = 3


def database_facts(kind: str, encoding: str, path: str, notes_path: str | None = None) -> dict[str, Any]:
    folders = {"path": str(Location.of(path)), "notes_path": notes_path and str(Location.of(notes_path))}
    source = Source.model_validate({"kind": kind, **folders})
    tables, notes = (
        TableFile(path=path, encoding=encoding) for path in (source.path, source.notes_path or source.path)
    )
    database = open_database(source, tables, notes)
    drugs, categories = {}, {}
    has_notes = kind != "meds" and database.has_table(database.notes_table, notes=True)
    for table in islice(database.record_tables(Wanted({}, any_drug=True)), 1):
        batches = (batch.select(**table.roles).with_columns(**table.derived) for batch in table.reader.batches())
        drugs = count_patients_by_label(batch.select("patient", "name") for batch in islice(batches, _DRUG_BATCHES))
    if has_notes:
        categories = count_patients_by_label(database.notes().columns("patient", "category"))
    return {
        "source": source,
        "encoding": tables.encoding,
        "drugs": drugs,
        "has_notes": has_notes,
        "categories": categories,
    }
