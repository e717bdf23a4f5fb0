"""The files of an output folder."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from textpci_dist.report.page import render_report
from textpci_dist.results import SMALL_COUNT, Results
from textpci_dist.store import Location, exclusive

CSV_TABLES = ("estimates", "diagnostics", "attrition", "terms", "baseline", "balance", "rmst", "curves", "sensitivity")
_OUTPUTS = [
    *(f"{name}.csv" for name in (*CSV_TABLES, "sweep", "private/proxy_scores", "private/term_examples")),
    "sweep.svg",
]


def publish(
    folder: Location, results: Results, private: Mapping[str, Sequence[pl.DataFrame]], manifest: Mapping[str, Any]
) -> None:
    """Write the tables, the report and, last, the manifest that marks the folder as whole."""
    results = without_small_counts(results)
    files = {f"{name}.csv": to_csv(results.tables[name]) for name in CSV_TABLES if name in results.tables}
    files |= {f"private/{name}.csv": to_csv(pl.concat(tables)) for name, tables in private.items()}
    files["report.html"] = render_report(results, manifest).encode()
    write_together(folder, files, json.dumps(manifest, indent=2).encode())


def write_together(folder: Location, files: Mapping[str, bytes], manifest: bytes) -> None:
    with exclusive(folder / "private" / "publishing"):
        # What an earlier study left in this folder must not pass for this one's.
        stale = set(_OUTPUTS) - set(files) if (folder / "manifest.json").exists() else ()
        for name in (*stale, "manifest.json"):
            (folder / name).remove()
        for name, content in {**files, "manifest.json": manifest}.items():
            (folder / name).write_bytes(content)


def without_small_counts(results: Results) -> Results:
    def masked(table: pl.DataFrame) -> pl.DataFrame:
        counts = pl.col("^(patients|notes|n)$")
        return table.with_columns(pl.when(~counts.is_between(1, SMALL_COUNT - 1)).then(counts))

    return Results({name: masked(table) for name, table in results.tables.items()})


def to_csv(table: pl.DataFrame) -> bytes:
    """CSV in which no text can be taken for a spreadsheet formula."""
    return table.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@])", "'${1}")).write_csv().encode()
