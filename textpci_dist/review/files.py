"""Where a chart review's files are, and what they hold together."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

import polars as pl

from textpci_dist.review.record import RECORD_FILE, Record
from textpci_dist.review.sheet import Sheet, readings
from textpci_dist.store.location import Location
from textpci_dist.study.study import Study
from textpci_dist.study.tables import TableFile
from textpci_dist.values.labels import loose_ids

SHEET_FILE, SECOND_SHEET_FILE = "reviewed.csv", "reviewed_second.csv"


@dataclass(frozen=True)
class Sheets:
    """A review's sheet, with the record of its draw and the second reviewer's sheet if there are such.

    Attributes:
        listed, listed_second: the patients of each sheet, in its order.
        labelled: those who have a label. `labels` has their first and second readings, row for row.
    """

    listed: pl.Series
    labelled: pl.Series
    labels: pl.DataFrame
    record: Record | None
    record_file: Location | None
    second_file: Location | None
    listed_second: pl.Series

    @classmethod
    def read(
        cls,
        settings: TableFile,
        study: Study,
        names: Sequence[str],
        patients: pl.Series,
        private: Location | None,
        *,
        may_lack_labels: bool = False,
    ) -> Self:
        """`patients` are the ids of the patients table. One who has left it since the draw may stay in the sheet."""
        file, first = Location.of(settings.path), Sheet.read(settings, study, names, may_lack_labels=may_lack_labels)
        record, record_file = find_record(first.telling_ids, [file.parent, private])
        drawn = (record or Record()).drawn["patient"]
        known = pl.concat([patients.alias("patient"), drawn]).drop_nulls().unique()
        sheets = [(first, first.patients(known, drawn))]
        listed, listed_second = sheets[0][1].drop_nulls().unique(maintain_order=True), drawn.clear()
        if second_file := _second_sheet(file, record_file):
            second = Sheet.read(like(settings, second_file), study, names, may_lack_labels=True)
            sheets.append((second, second.patients(known, listed)))
            listed_second = sheets[1][1].drop_nulls()
        return cls(listed, *readings(sheets), record, record_file, second_file, listed_second)


def like(settings: TableFile, file: Location) -> TableFile:
    """Return the settings for another file that is spelled as this one is."""
    return settings.model_copy(update={"path": str(file), "sheet": None})


def find_record(ids: pl.Series, folders: Sequence[Location | None]) -> tuple[Record | None, Location | None]:
    """Return the record in these folders that drew most of these ids, and its file. Another sheet's is passed over."""
    files = [folder / RECORD_FILE for folder in dict.fromkeys(filter(None, folders))]
    found = []
    for file in filter(Location.exists, files):
        drawn = (record := Record.read(file)).drawn["patient"]
        if 2 * (matches := loose_ids(ids).is_in(loose_ids(drawn).implode()).sum()) >= len(ids):
            found.append(((matches, len(drawn)), record, file))
    return max(found, key=lambda candidate: candidate[0])[1:] if found else (None, None)


def _second_sheet(sheet: Location, record_file: Location | None) -> Location | None:
    """It lies beside the first, under its name with `_second`; or beside the record, where the draw wrote it."""
    files = [sheet.parent / f"{PurePosixPath(sheet.name).stem}_second{suffix}" for suffix in (".xlsx", ".csv")]
    files += [record_file.parent / SECOND_SHEET_FILE] if record_file else []
    return next((file for file in files if file != sheet and file.exists()), None)
