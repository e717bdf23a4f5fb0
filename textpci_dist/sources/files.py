"""The files that a path means, and the format of each."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import takewhile

from textpci_dist.errors import InputError, did_you_mean
from textpci_dist.privacy.labels import shown_file_name
from textpci_dist.sources.formats.delimited import Delimited
from textpci_dist.sources.formats.format import Format
from textpci_dist.sources.formats.json_lines import JsonLines
from textpci_dist.sources.formats.statistical import Statistical
from textpci_dist.sources.formats.typed import Feather, Parquet
from textpci_dist.sources.formats.workbook import Workbook
from textpci_dist.store.location import Location
from textpci_dist.study.section import decided
from textpci_dist.study.tables import TableFile

_FORMATS: dict[str, type[Format]] = {
    **{kind + zipped: Delimited for kind in (".csv", ".tsv") for zipped in ("", ".gz")},
    **{kind + zipped: JsonLines for kind in (".jsonl", ".ndjson") for zipped in ("", ".gz")},
    **dict.fromkeys((".parquet", ".pq"), Parquet),
    **dict.fromkeys((".xlsx", ".xlsm"), Workbook),
    **dict.fromkeys((".feather", ".arrow"), Feather),
    **dict.fromkeys((".sas7bdat", ".xpt", ".dta", ".sav"), Statistical),
}
TABLE_SUFFIXES = tuple(_FORMATS)
_UNREADABLE = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".bz2", ".xz", ".7z", ".rds", ".rdata")
# What exports and their makers leave beside the data.
_NOT_DATA = re.compile(
    r"(?i)^(_|~\$|readme|licen[cs]e|changelog|(sha\d*|md5)sums|thumbs\.db|desktop\.ini)|\.(md|crc|toml|log)$"
)


def format_of(file: Location, settings: TableFile, number: int = 0) -> Format:
    """By its ending. A file with an unknown one, such as `.txt`, is delimited text."""
    name = file.name.lower()
    if name.endswith(_UNREADABLE):
        raise InputError(f"Cannot read {file}. Save the table as CSV, xlsx, Parquet or JSON Lines, or unpack it.")
    formats = _FORMATS | {".json": JsonLines, ".json.gz": JsonLines}
    kind = next((kind for suffix, kind in formats.items() if name.endswith(suffix)), Delimited)
    return kind(file, settings, number)


def tables_in(folder: Location) -> list[Location]:
    # While a workbook is open, Excel keeps a lock file beside it whose name begins with ~$.
    files = (file for file in folder.files(recursive=True) if not file.name.startswith("~$"))
    return [file for file in files if file.name.lower().endswith(TABLE_SUFFIXES)]


def find_files(path: str) -> list[Location]:
    """The files that a path means: itself, the tables in a folder, or the matches of a glob."""
    location = Location.of(decided(path))
    if location.is_folder():
        files = _data_in(location)
    elif location.exists():
        files = [location]
    else:
        parts = location.path.split("/")
        fixed = list(takewhile(lambda part: not set(part) & set("*?["), parts))
        folder = replace(location, path="/".join(fixed))
        candidates = folder.files(recursive=len(parts) - len(fixed) > 1) if fixed != parts else []
        files = [file for file in candidates if _matches(file.path.split("/"), parts)]
    if not files:
        beside = location.parent.files() if location.parent.is_folder() else []
        names = [file.name for file in beside if shown_file_name(file.name) == file.name]
        raise InputError(
            f"No table file at {location}. Paths are relative to the study file.{did_you_mean(location.name, names)}"
        )
    return files


def _data_in(folder: Location) -> list[Location]:
    """The tables, or with none the text files. Any other file may hold rows that would be lost in silence."""
    others = [file for file in folder.files(recursive=True) if not _NOT_DATA.search(file.name)]
    files = tables_in(folder) or [file for file in others if file.name.lower().endswith(".txt")]
    read = {file.path for file in files}
    if skipped := [shown_file_name(file.name) for file in others if file.path not in read]:
        raise InputError(
            f"{folder} holds {len(skipped):,} file(s) that would not be read: {', '.join(sorted(set(skipped))[:10])}. "
            "Save each as a table or unpack it. To leave them out, name the rest by a glob, such as *.csv."
        )
    return files


def _matches(path: list[str], glob: list[str]) -> bool:
    if glob[:1] == ["**"]:
        return any(_matches(path[skipped:], glob[1:]) for skipped in range(len(path) + 1))
    if not (path and glob):
        return path == glob
    return fnmatchcase(path[0], glob[0]) and _matches(path[1:], glob[1:])
