"""The sheet in which a chart review's labels are typed."""

import csv
import io
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.review.labels import answers_in
from textpci_dist.schemas import ROW
from textpci_dist.sources.files import format_of
from textpci_dist.sources.tables import TableReader, read_table
from textpci_dist.store.location import Location
from textpci_dist.study.tables import Patients, Review, TableFile
from textpci_dist.values.column import Column, Table
from textpci_dist.values.labels import canonical_ids, loose_ids, refuse_rounded_ids

# Before an id that a spreadsheet would take for a formula.
_AS_TEXT = "'"


def with_reviewed_labels(table: Table, review: Review, settings: Patients) -> Table:
    """The patients table with the sheet's columns, null for a patient who is not in it."""
    columns = {settings.id.lower(): "patients.id", **{name.lower(): "review.columns" for name in review.columns}}
    sheet, patients = read_table(review, columns), canonical_ids(table[settings.id].cells)
    labels = pl.DataFrame(
        [
            answers_in(sheet[name], None, categorical=settings.is_categorical(name)).alias(name.lower())
            for name in review.columns
        ]
    )
    is_filled = labels.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    ids = sheet.filter(is_filled)[settings.id]
    labels = labels.filter(is_filled).with_columns(_patients_of(ids, patients).alias(ROW))
    if (conflicting := _conflicts(labels)).any():
        ids.refuse(conflicting, "this patient stands twice, with different labels", "Keep the agreed row.")
    joined = patients.alias(ROW).to_frame().join(labels.unique(), on=ROW, how="left", maintain_order="left")
    return replace(table, frame=table.frame.with_columns(joined.drop(ROW)))


def _conflicts(labels: pl.DataFrame) -> pl.Series:
    return labels.select(pl.struct(pl.all()).is_first_distinct() & ~pl.col(ROW).is_first_distinct()).to_series()


def _patients_of(ids: Column, patients: pl.Series) -> pl.Series:
    """Each row's patient. A spreadsheet may have dropped leading zeros, which is harmless if only one id fits."""
    refuse_rounded_ids(ids)
    written, loose = canonical_ids(ids.cells).str.strip_prefix(_AS_TEXT), loose_ids(patients)
    distinct = loose.is_unique() & loose.is_not_null()
    respelled = loose_ids(written).replace_strict(loose.filter(distinct), patients.filter(distinct), default=None)
    found = written.zip_with(written.is_in(patients.implode()).fill_null(False), respelled)
    if found.has_nulls():
        ids.refuse(found.is_null(), "the id is not that of one patient in the patients table", "Correct it.")
    return found


def extend_sheet(
    file: Location, settings: TableFile, names: Sequence[str], sample: pl.Series, patients: pl.Series
) -> pl.Series:
    """Add the `sample`'s patients who are not in the sheet, changing nothing in it. Return all that it then lists.

    `names` are the id's column and the labels', for a new sheet.
    """
    key = names[0].lower()
    if not file.exists():
        file.write_bytes(_lines([list(map(_inert, names))], ",").encode(settings.encoding))
    reader = TableReader.open(format_of(file, settings), {key: "patients.id"})
    rows = pl.concat([pl.DataFrame(schema={ROW: pl.Int64, key: pl.String}), *reader.batches()]).filter(
        pl.col(key) != ""
    )
    listed = _patients_of(Column(rows[key], rows[ROW], str(file)), patients).unique(maintain_order=True)
    if not listed.is_in(sample.implode()).all() and len(listed) < len(sample):
        raise InputError(
            f"{file} lists patients who are not in this sample, so the study's cohort or seed has changed. "
            "Restore them to extend the sample, or move the sheet away to draw a new one."
        )
    added = sample.filter(~sample.is_in(listed.implode())).head(max(len(sample) - len(listed), 0))
    header, (place, *_) = reader.header, reader.header.keys[key]
    cells = [[_inert(patient) if column == place else "" for column in range(len(header.names))] for patient in added]
    if cells:
        text = file.read_bytes().decode(settings.encoding)
        text += "\r\n" * (not text.endswith(("\n", "\r"))) + _lines(cells, header.separator)
        file.write_bytes(text.encode(settings.encoding))
    return pl.concat([listed.alias(key), added.alias(key)])


def _inert(cell: str) -> str:
    return _AS_TEXT * cell.startswith(("=", "+", "-", "@", _AS_TEXT)) + cell


def _lines(rows: Sequence[Sequence[str]], separator: str) -> str:
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()
