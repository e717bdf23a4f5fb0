"""The shareable files of an output folder."""

import json
from collections.abc import Mapping
from typing import Any

import polars as pl

from textpci_dist.report.page import render_report
from textpci_dist.results import Results
from textpci_dist.store import Location

CSV_TABLES = ("estimates", "diagnostics", "attrition")


def publish(folder: Location, results: Results, manifest: Mapping[str, Any]) -> None:
    """Write the tables, the report and, last, the manifest that marks the folder as whole."""
    files = {f"{name}.csv": to_csv(results.tables[name]) for name in CSV_TABLES if name in results.tables}
    files["report.html"] = render_report(results, manifest).encode()
    (folder / "manifest.json").remove()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    (folder / "manifest.json").write_bytes(json.dumps(manifest, indent=2).encode())


def to_csv(table: pl.DataFrame) -> bytes:
    """CSV in which no text can be taken for a spreadsheet formula."""
    return table.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@])", "'${1}")).write_csv().encode()
