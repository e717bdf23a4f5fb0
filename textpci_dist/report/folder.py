"""The files of an output folder."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from textpci_dist.report.page import render_report
from textpci_dist.results import SMALL_COUNT, Results
from textpci_dist.store import Location, exclusive

CSV_TABLES = ("estimates", "diagnostics", "attrition", "terms", "baseline", "balance", "rmst", "curves")
PRIVATE_TABLES = ("proxy_scores", "term_examples")


def publish(
    folder: Location, results: Results, private: Mapping[str, Sequence[pl.DataFrame]], manifest: Mapping[str, Any]
) -> None:
    """Write the tables, the report and, last, the manifest that marks the folder as whole."""
    results = without_small_counts(results)
    files: dict[str, bytes | None] = {
        **{f"{name}.csv": to_csv(results.tables[name]) if name in results.tables else None for name in CSV_TABLES},
        **{
            f"private/{name}.csv": to_csv(pl.concat(private[name])) if name in private else None
            for name in PRIVATE_TABLES
        },
        "report.html": render_report(results, manifest).encode(),
        "manifest.json": json.dumps(manifest, indent=2).encode(),
    }
    with exclusive(folder / "private" / "publishing"):
        (folder / "manifest.json").remove()
        for name, content in files.items():
            # A table of an earlier study in this folder must not pass for one of this study.
            if content is None:
                (folder / name).remove()
            else:
                (folder / name).write_bytes(content)


def without_small_counts(results: Results) -> Results:
    def masked(table: pl.DataFrame) -> pl.DataFrame:
        counts = pl.col("^(patients|notes|n)$")
        return table.with_columns(pl.when(~counts.is_between(1, SMALL_COUNT - 1)).then(counts))

    return Results({name: masked(table) for name, table in results.tables.items()})


def to_csv(table: pl.DataFrame) -> bytes:
    """CSV in which no text can be taken for a spreadsheet formula."""
    return table.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@])", "'${1}")).write_csv().encode()
