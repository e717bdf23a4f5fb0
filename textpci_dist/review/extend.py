"""Adding rows and columns to a sheet, and changing nothing that was typed in it."""

import csv
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textpci_dist.errors import InputError
from textpci_dist.review.sheet_ids import as_text
from textpci_dist.sources.files import format_of
from textpci_dist.sources.formats.delimited import Delimited
from textpci_dist.sources.formats.header import Header
from textpci_dist.sources.formats.workbook import Workbook
from textpci_dist.store.location import InputFile, Location
from textpci_dist.study.tables import TableFile


@dataclass(frozen=True)
class Extension:
    """A sheet's new `content`. It is made before anything is written, so that a refusal leaves every file as it was."""

    file: InputFile
    content: bytes
    is_a_workbook: bool

    def write(self, backups: Location) -> None:
        """Replace the sheet all at once. A workbook is copied first, since a rewrite can lose its drawings."""
        file, existed = self.file.location, self.file.location.exists()
        if existed and self.is_a_workbook:
            (backups / f"{file.digest()[:12]}-{file.name}").write_bytes(file.read_bytes())
        if file.stamp() != self.file.stamp:
            raise InputError(f"{file} was saved while it was being extended. Close it, and run the command again.")
        status = Path(file.path).stat() if existed and file.is_local else None
        file.write_bytes(self.content)
        if status:
            Path(file.path).chmod(status.st_mode)


def extension(settings: TableFile, names: Sequence[str], patients: Sequence[str]) -> Extension | None:
    """Return the sheet with a row for each of these patients, or None if it lacks nothing.

    `names` are the id's column and then the labels'. The sheet gains those that it lacks, and is made if need be.
    """
    file = Location.of(settings.path)
    # Writing under a link's own name would put a copy in its place.
    target = InputFile.of(Location.of(Path(file.path).resolve()) if file.is_local else file)
    kind, exists = format_of(file, settings), file.exists() and not file.is_folder()
    is_one_file = exists or not (file.is_folder() or set(file.name) & set("*?"))
    is_workbook = isinstance(kind, Workbook)
    if not is_one_file or not (is_workbook or (isinstance(kind, Delimited) and not file.name.lower().endswith(".gz"))):
        raise InputError(f"Cannot add rows to {file}. Save the sheet as one CSV or xlsx file, and name that.")
    header = kind.header([name.lower() for name in names]) if exists else Header([], separator=_separator(file))
    added = [name for name in names if name.lower() not in header.keys]
    if not (added or patients):
        return None
    content, place = file.read_bytes() if exists else b"", header.keys.get(names[0].lower(), [0])[0]
    if is_workbook:
        return Extension(target, _workbook(content, settings, header, names, place, patients), is_workbook)
    return Extension(target, _delimited(content, settings, header, added, place, patients), is_workbook)


def _separator(file: Location) -> str:
    return "\t" if file.name.lower().endswith(".tsv") else ","


def _delimited(
    content: bytes, settings: TableFile, header: Header, added: Sequence[str], place: int, patients: Sequence[str]
) -> bytes:
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else settings.encoding
    text, width = content.decode(encoding), len(header.names) + len(added)
    quoting: Any = csv.QUOTE_MINIMAL if settings.quotes else csv.QUOTE_NONE
    dialect: dict[str, Any] = {"delimiter": header.separator, "quoting": quoting}
    dialect |= {} if settings.quotes else {"quotechar": None}
    rows = [[as_text(patient) if column == place else "" for column in range(width)] for patient in patients]
    if added:
        lines = list(io.StringIO(text, newline=""))
        below = [
            row + [""] * (width - len(row)) for row in csv.reader(lines[header.rows_above + 1 :], **dialect) if row
        ]
        text = "".join(lines[: header.rows_above + 1]).rstrip("\r\n") + header.separator * bool(header.names)
        rows = [list(map(as_text, added)), *below, *rows]
    elif not text.endswith(("\n", "\r")):
        text += "\r\n"
    csv.writer(written := io.StringIO(), **dialect).writerows(rows)
    try:
        return (text + written.getvalue()).encode(encoding)
    except UnicodeEncodeError:
        raise InputError(f"{settings.path} is in {encoding}, which cannot hold a new id. Save it as UTF-8.") from None


def _workbook(
    content: bytes, settings: TableFile, header: Header, names: Sequence[str], place: int, patients: Sequence[str]
) -> bytes:
    import openpyxl

    # openpyxl's warnings quote cells.
    with warnings.catch_warnings(action="ignore"):
        if content:
            has_macros = settings.path.lower().endswith(".xlsm")
            book = openpyxl.load_workbook(io.BytesIO(content), keep_vba=has_macros, rich_text=True)
            sheet = book[header.sheet]
        else:
            sheet = (book := openpyxl.Workbook()).active
            sheet.title = settings.sheet or "reviewed"
        filled = [cell for row in sheet.iter_rows() for cell in row if cell.value is not None]
        ours = {header.keys[name.lower()][0] + 1 for name in names if name.lower() in header.keys}
        if any(cell.data_type == "f" and cell.column in ours for cell in filled):
            raise InputError(
                f"{settings.path} has formulas for ids or labels, whose values adding rows would lose. Paste them as "
                "values, and run the command again."
            )
        last_row, last_column = max((c.row for c in filled), default=1), max((c.column for c in filled), default=0)
        for column, name in enumerate((name for name in names if name.lower() not in header.keys), last_column + 1):
            _put_text(sheet.cell(header.rows_above + 1, column), name)
        for row, patient in enumerate(patients, last_row + 1):
            _put_text(sheet.cell(row, place + 1), "'" * patient.startswith("'") + patient)
        book.save(saved := io.BytesIO())
    return saved.getvalue()


def _put_text(cell: Any, text: str) -> None:
    """A cell that is typed and formatted as text keeps its zeros, and is no formula."""
    cell.value = text
    cell.data_type, cell.number_format = "s", "@"
