"""Writing into an output folder, where the user's own files may lie too."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from textpci_dist.errors import InputError
from textpci_dist.store.location import Location, exclusive
from textpci_dist.study.analyses import registered

STUDY_COPY = "private/study_as_run.toml"


def exported_tables() -> list[str]:
    return [
        "estimates",
        "diagnostics",
        "attrition",
        "baseline",
        "outcomes",
        "negative_controls",
        *(name for kind in registered() for name in kind.exports),
    ]


def is_output_name(name: str) -> bool:
    tables, analyses = "|".join(exported_tables()), "|".join(kind.name for kind in registered())
    pattern = (
        rf"({tables}|streams|private/(proxy_scores|term_examples|withheld|cohort))\.csv|sweep\.(csv|tex|svg|pdf)|report\.html"
        rf"|methods\.txt|private/(review\.html|cohort\.parquet)|{STUDY_COPY}|(figures|tables)/({analyses})_\w+\.(svg|pdf|csv|tex)"
    )
    return bool(re.fullmatch(pattern, name))


def refuse_outputs_as_inputs(folder: Location, inputs: Iterable[Location]) -> None:
    for file in inputs:
        if is_output_name(str(file).removeprefix(f"{folder}/")):
            raise InputError(f"{file} is an input, and an output of that name would replace it. Choose another --out.")


def write_together(folder: Location, files: Mapping[str, bytes], manifest: Mapping[str, Any]) -> None:
    """Replace what earlier runs published here, and nothing else. The manifest, last, marks the folder as whole."""
    with exclusive(folder / "private" / "publishing"):
        marks = _marks(folder)
        earlier = {
            *_in_manifest(folder),
            *(mark.path.removeprefix(f"{marks.path}/") for mark in marks.files(recursive=True)),
        }
        for name in files.keys() - earlier:
            _refuse_if_there(folder / name)
        (folder / "manifest.json").remove()
        for name in earlier - files.keys():
            (folder / name).remove()
            (marks / name).remove()
        for name, content in files.items():
            (marks / name).write_bytes(b"")
            (folder / name).write_bytes(content)
        (folder / "manifest.json").write_bytes(json.dumps({**manifest, "files": list(files)}, indent=2).encode())


def write_apart(folder: Location, files: Mapping[str, bytes]) -> None:
    """Write some of a run's files ahead of the rest, which a whole run will replace."""
    with exclusive(folder / "private" / "publishing"):
        for name, content in files.items():
            if not (_marks(folder) / name).exists():
                _refuse_if_there(folder / name)
            (_marks(folder) / name).write_bytes(b"")
            (folder / name).write_bytes(content)


def write_table(folder: Location, name: str, content: bytes) -> None:
    """Write a CSV file that belongs to no run. One with the same header is taken for an earlier version."""
    file = folder / name
    if file.exists() and not file.read_bytes().startswith(content.splitlines(keepends=True)[0]):
        _refuse_if_there(file)
    file.write_bytes(content)


def _marks(folder: Location) -> Location:
    """A mark for each published file. They outlive a run that is killed before its manifest is written."""
    return folder / "private" / "published"


def _refuse_if_there(file: Location) -> None:
    if file.exists():
        raise InputError(f"{file} is not from a run, and would be overwritten. Move it.")


def _in_manifest(folder: Location) -> list[str]:
    file = folder / "manifest.json"
    try:
        return list(filter(is_output_name, json.loads(file.read_bytes())["files"]))
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        _refuse_if_there(file)
        return []
