"""The files of an output folder."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from textpci_dist.errors import InputError
from textpci_dist.report.page import render_report
from textpci_dist.results import SMALL_COUNT, Results
from textpci_dist.schemas import CSV_TABLES, OUTPUT_NAMES
from textpci_dist.store import Location, exclusive


def publish(
    folder: Location, results: Results, private: Mapping[str, Sequence[pl.DataFrame]], manifest: Mapping[str, Any]
) -> None:
    """Write the tables, the report and, last, the manifest that marks the folder as whole."""
    results = without_small_counts(results)
    files = {f"{name}.csv": to_csv(results.tables[name]) for name in CSV_TABLES if name in results.tables}
    files |= {f"private/{name}.csv": to_csv(pl.concat(tables)) for name, tables in private.items()}
    files["report.html"] = render_report(results, manifest).encode()
    write_together(folder, files, manifest)


def write_together(folder: Location, files: Mapping[str, bytes], manifest: Mapping[str, Any]) -> None:
    """Replace what earlier runs published in this folder, which must not pass for this one's, and nothing else."""
    with exclusive(folder / "private" / "publishing"):
        earlier = _published(folder)
        # The marks outlive a run that is killed before its manifest is written.
        marks = folder / "private" / "published"
        for name in files:
            if (folder / name).exists() and name not in earlier and not (marks / name).exists():
                raise InputError(f"{folder / name} is not from a run, and would be overwritten. Move it.")
        (folder / "manifest.json").remove()
        for name in set(earlier) - set(files):
            (folder / name).remove()
            (marks / name).remove()
        for name, content in files.items():
            (marks / name).write_bytes(b"")
            (folder / name).write_bytes(content)
        (folder / "manifest.json").write_bytes(json.dumps({**manifest, "files": list(files)}, indent=2).encode())


def _published(folder: Location) -> list[str]:
    if not (folder / "manifest.json").exists():
        return []
    try:
        listed = json.loads((folder / "manifest.json").read_bytes())["files"]
        return [name for name in listed if name in OUTPUT_NAMES]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / 'manifest.json'} is not from a run, and would be overwritten. Move it.") from None


def without_small_counts(results: Results) -> Results:
    def masked(table: pl.DataFrame) -> pl.DataFrame:
        counts = pl.col("^(patients|notes|n)$")
        return table.with_columns(pl.when(~counts.is_between(1, SMALL_COUNT - 1)).then(counts))

    return Results({name: masked(table) for name, table in results.tables.items()})


def to_csv(table: pl.DataFrame) -> bytes:
    """CSV in which no text can be taken for a spreadsheet formula."""
    return table.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@])", "'${1}")).write_csv().encode()
