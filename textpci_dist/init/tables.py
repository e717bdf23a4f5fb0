"""Which columns could play each role. A role is filled in only where one column alone fits it."""

from collections.abc import Sequence
from typing import Any

from textpci_dist.errors import InputError
from textpci_dist.sources.formats.header import key_of
from textpci_dist.sources.survey import PATIENT, ColumnSummary, Survey, count_patients_by_label, survey
from textpci_dist.sources.tables import open_tables
from textpci_dist.store.location import Location
from textpci_dist.study.tables import TableFile
from textpci_dist.values.labels import canonical_labels

_TREATMENT = r"treat\w*|trt|tx|rx|\w*therapy|arm|expos\w*|group|drug|intervention|surgery|radiation"
_FOLLOW_UP = r"time|days|weeks|months|years|surv\w*|follow\w*|futime"
_EVENT = r"event|died|death|dead|status|mortality"
_CATEGORY = r"category|type|kind|class"
_WRITTEN = r"note\w*|chart\w*|written|report\w*|document\w*|^(date|time|date ?time|timestamp)$"
# More than any label has.
_WORDS_IN_A_NOTE = 8


def table_facts(paths: Sequence[str], encoding: str) -> dict[str, Any]:
    tables = [table for path in paths for table in survey(TableFile(path=str(Location.of(path)), encoding=encoding))]
    patients, notes = _patients_and_notes(tables)
    patient_id, note_id = _ids(patients, notes)
    columns = [column for column in patients.columns if column is not patient_id]
    arms = [column for column in columns if len(column.labels) >= 2]
    treatments = [column for column in arms if column.is_named(_TREATMENT)]
    events = [column for column in arms if len(column.labels) == 2 and column.is_named(_EVENT)]
    numbers = [column for column in columns if column.is_number and not column.is_flag]
    return {
        "patients": patients,
        "id": patient_id,
        "dates": [column for column in columns if column.is_date],
        "covariates": [column for column in columns if key_of(column.name) in ("age", "sex", "gender")],
        "columns": columns,
        "markers": sorted({label for column in columns for label in column.labels if label[0] + label[-1] == "[]"}),
        "treatments": treatments or arms,
        "treatment": _only(treatments),
        "arms": _yes_and_no(_only(treatments)),
        "numbers": numbers,
        "follow_ups": [column for column in numbers if column.is_named(_FOLLOW_UP)],
        "events": events,
        "notes": notes and _note_facts(notes, note_id),
    }


def _only(columns: Sequence[ColumnSummary]) -> ColumnSummary | None:
    return columns[0] if len(columns) == 1 else None


def _longest(table: Survey) -> ColumnSummary:
    return max(table.columns, key=lambda column: column.words)


def _patients_and_notes(tables: list[Survey]) -> tuple[Survey, Survey | None]:
    if len(tables) > 2 or len({table.settings.path for table in tables}) < len(tables):
        # Such as a workbook's sheet of definitions.
        tables = [table for table in tables if any(column.is_named(f"{PATIENT}|id") for column in table.columns)]
    if not 1 <= len(tables) <= 2:
        raise InputError(
            f"Found {len(tables)} tables with ids, and a study has two. Name the patients' file and then the notes' "
            "file, each with one such sheet."
        )
    if len(tables) == 1:
        return tables[0], tables[0] if _longest(tables[0]).words >= _WORDS_IN_A_NOTE else None
    patients, notes = sorted(tables, key=lambda table: _longest(table).words)
    return patients, notes


def _ids(patients: Survey, notes: Survey | None) -> tuple[ColumnSummary | None, ColumnSummary | None]:
    """The id in each table. A wrong pair would give patients other people's notes, so the names must agree too."""
    unique = [column for column in patients.columns if len(column.ids) and column.ids.is_unique().all()]
    named = [column for column in unique if column.is_named(f"{PATIENT}|id") and not column.is_date]
    patient_id = _only(named) or _only([column for column in named if column.is_named(PATIENT)])
    if notes is None or patient_id is None:
        return patient_id, None
    linked = [column for column in notes.columns if column.ids.is_in(patient_id.ids.implode()).any()]
    same_name = [column for column in linked if key_of(column.name) == key_of(patient_id.name)]
    return patient_id, _only([column for column in linked if column.is_named(PATIENT)]) or _only(same_name)


def _yes_and_no(treatment: ColumnSummary | None) -> list[str | None]:
    """Which arm is the treated one is plain only from a yes and a no."""
    if treatment is None or not treatment.is_flag:
        return [None, None]
    spellings = dict(zip(canonical_labels(treatment.text), treatment.column.cells.cast(str), strict=True))
    return [spellings[label].strip() for label in "10"]


def _note_facts(notes: Survey, patient: ColumnSummary | None) -> dict[str, Any]:
    text = _longest(notes)
    others = [column for column in notes.columns if column is not text and column is not patient]
    named = [column for column in others if column.is_named(_CATEGORY) and not column.is_date]
    category = _only([column for column in named if column.is_named("category")]) or _only(named)
    categories = {}
    if category and patient:
        # Exports are often sorted by category, so the first rows do not show them all.
        keys = [key_of(patient.name), key_of(category.name)]
        readers = open_tables(notes.settings, dict.fromkeys(keys, "the first file"))
        categories = count_patients_by_label(batch.select(keys) for reader in readers for batch in reader.batches())
    dates = [column for column in others if column.is_date]
    return {
        "table": notes,
        "patient": patient,
        "text": text,
        "category": category,
        "categories": categories,
        "others": others,
        "dates": dates,
        # A date of admission or birth would let in notes written after the treatment.
        "time": _only(dates) if all(column.is_named(_WRITTEN) for column in dates) else None,
    }
