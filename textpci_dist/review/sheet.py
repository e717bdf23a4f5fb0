"""Reading the sheets in which a chart review's labels are typed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from textpci_dist.review.attach import second_column
from textpci_dist.review.labels import answers_in
from textpci_dist.review.sheet_ids import patients_of, written_ids
from textpci_dist.schemas import ROW
from textpci_dist.sources.files import find_files, format_of
from textpci_dist.sources.note_index import digests
from textpci_dist.sources.tables import open_tables, read_table
from textpci_dist.study.study import Study
from textpci_dist.study.tables import TableFile
from textpci_dist.values.column import Column, Table
from textpci_dist.values.labels import canonical_ids

REVIEWER = "reviewer"
# Labels are named in lower case, so these are no label's.
_PATIENT, _READER = "PATIENT", "READER"


@dataclass(frozen=True)
class Sheet:
    """A sheet's rows: the `ids` as typed, the `labels` in one spelling, and the `reviewers` if it names them."""

    ids: Column
    labels: pl.DataFrame
    reviewers: pl.Series

    @classmethod
    def read(cls, settings: TableFile, study: Study, names: Sequence[str], *, may_lack_labels: bool = False) -> Self:
        key, wanted = study.patients.id.lower(), [name.lower() for name in names]
        header = format_of(find_files(settings.path)[0], settings).header([key, *wanted])
        names = [name for name in names if name.lower() in header.keys or not may_lack_labels]
        columns = {key: "patients.id"} | {name.lower(): "review.columns" for name in names}
        has_reviewers = REVIEWER in header.keys and REVIEWER not in columns
        columns |= {REVIEWER: REVIEWER} if has_reviewers else {}
        table = _read_table(settings.model_copy(update={"sheet": header.sheet}), columns)
        labels = {
            name.lower(): answers_in(table[name], study.question(name), categorical=study.patients.is_categorical(name))
            for name in names
        }
        reviewers = table[REVIEWER].text() if has_reviewers else pl.Series(dtype=pl.String).clear(len(table.frame))
        return cls(table[study.patients.id], pl.DataFrame(labels, height=len(table.frame)), reviewers)

    @property
    def is_filled(self) -> pl.Series:
        if not self.labels.width:
            return pl.repeat(False, len(self.reviewers), eager=True)
        return self.labels.select(pl.any_horizontal(pl.all().is_not_null())).to_series()

    @property
    def telling_ids(self) -> pl.Series:
        """The ids that show which draw the sheet is of: those with a label, or all if none has one."""
        ids = written_ids(self.ids)
        return (ids.filter(self.is_filled) if self.is_filled.any() else ids).drop_nulls()

    def patients(self, known: pl.Series, drawn: pl.Series) -> pl.Series:
        return patients_of(self.ids, self.is_filled, known, drawn)


def readings(sheets: Sequence[tuple[Sheet, pl.Series]]) -> tuple[pl.Series, pl.DataFrame]:
    """Return the patients whom the first sheet labels, and the first and second reading of each of their labels.

    Each sheet comes with the patient of each row. A repeated patient is a further reading, unless the same reviewer
    is named for both. The first is that of the busiest reviewer, and never depends on the order of the rows.
    """
    frames = []
    for sheet, patients in sheets:
        rows = sheet.labels.with_columns(patients.alias(_PATIENT), sheet.reviewers.alias(_READER))
        rows = rows.filter(sheet.is_filled)
        text = rows.select(pl.concat_str(pl.all().fill_null(""), separator="\n")).to_series()
        frames.append(rows.sort(pl.len().over(_READER), _READER, digests(text), descending=[True, False, False]))
    rows = pl.concat(frames, how="diagonal").filter(pl.col(_PATIENT).is_in(frames[0][_PATIENT].implode()))
    wide = rows.select(_PATIENT).unique().sort(_PATIENT)
    is_by_another = pl.col(_READER).is_null() | pl.struct(_PATIENT, _READER).is_first_distinct()
    for name in sheets[0][0].labels.columns:
        both = pl.col(name).first(), pl.col(name).slice(1, 1).first().alias(second_column(name))
        of_label = rows.drop_nulls(name).filter(is_by_another).group_by(_PATIENT).agg(both)
        wide = wide.join(of_label, on=_PATIENT, how="left", maintain_order="left")
    return wide[_PATIENT].alias("patient"), wide.drop(_PATIENT)


def for_patients(ids: pl.Series, labelled: pl.Series, labels: pl.DataFrame) -> pl.DataFrame:
    """Return the `labels` of the `labelled` patients, row for row with these ids. They are null for anyone else."""
    rows = canonical_ids(ids).alias(_PATIENT).to_frame()
    labels = labels.with_columns(labelled.alias(_PATIENT))
    return rows.join(labels, on=_PATIENT, how="left", maintain_order="left").drop(_PATIENT)


def _read_table(settings: TableFile, columns: dict[str, str]) -> Table:
    """A sheet may have no rows yet."""
    if any(len(batch) for reader in open_tables(settings, columns) for batch in reader.batches()):
        return read_table(settings, columns)
    return Table(pl.DataFrame(schema={ROW: pl.Int64} | dict.fromkeys(columns, pl.String)), settings.path, settings)
