"""Further tables with one row a patient."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from textpci_dist.errors import InputError
from textpci_dist.schemas import ROW
from textpci_dist.sources.tables import open_tables, read_table
from textpci_dist.study.tables import Patients
from textpci_dist.values.column import Table
from textpci_dist.values.labels import canonical_ids, loose_ids, refuse_rounded_ids


def columns_to_join(settings: Patients, wanted: Collection[str]) -> Iterator[tuple[Patients, list[str]]]:
    """Each table of `join`, with the wanted columns that it has."""
    key, claimed = settings.id.lower(), set[str]()
    for path in settings.join:
        own = settings.model_copy(update={"path": path, "sheet": None})
        header = open_tables(own, {key: "patients.id"})[0].header
        names = [name for name in wanted if name in header.keys and name != key]
        if twice := claimed.intersection(names):
            raise InputError(f"Two tables of `patients.join` have a column '{min(twice)}'. Rename one.")
        claimed.update(names)
        yield own, names


def joined(table: Table, settings: Patients, names: list[str]) -> Table:
    """With these columns of the other table, which are missing for a patient who is not in it."""
    other = read_table(settings, dict.fromkeys([settings.id.lower(), *names], "patients.join"))
    column, patients = other[settings.id], canonical_ids(table[settings.id].cells)
    refuse_rounded_ids(column)
    ids = canonical_ids(column.cells)
    is_known = ids.is_in(patients.implode()).fill_null(False)
    if (repeated := is_known & ids.is_duplicated()).any():
        column.refuse(repeated, "a repeated patient id", "A table to join needs one row per patient.")
    if (respelled := ~is_known & loose_ids(ids).is_in(loose_ids(patients).implode())).any() or not is_known.any():
        column.refuse(
            respelled if respelled.any() else ~is_known,
            "the id is not spelled as any patient's",
            "Spell the ids alike.",
        )
    cells = other.frame.select(*names, ids.alias(ROW))
    added = patients.alias(ROW).to_frame().join(cells, on=ROW, how="left", maintain_order="left").drop(ROW)
    return replace(
        table,
        frame=table.frame.hstack(added),
        decimal_commas=table.decimal_commas or other.decimal_commas,
        remarks={**other.remarks, **table.remarks},
    )
