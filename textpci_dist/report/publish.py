"""The files of a run: tables, figures and pages."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from textpci_dist.report import wording
from textpci_dist.report.exports import formatted_csv, to_csv, to_latex
from textpci_dist.report.folder import write_together
from textpci_dist.report.methods import methods
from textpci_dist.report.page import render_page
from textpci_dist.report.part import parts_of
from textpci_dist.report.review import review_page
from textpci_dist.results import Results
from textpci_dist.schemas import CSV_TABLES
from textpci_dist.store import Location
from textpci_dist.study.study import Study


def publish(
    folder: Location,
    study: Study,
    results: Results,
    private: Mapping[str, Sequence[pl.DataFrame]],
    manifest: Mapping[str, Any],
) -> None:
    results = results.without_small_counts()
    files = {f"{name}.csv": to_csv(results.tables[name]) for name in CSV_TABLES if name in results.tables}
    parts, paragraphs = parts_of(results, study.treatment), {}
    for part in parts:
        title = wording.title(part.results)
        paragraphs[title] = methods(part, study, manifest)
        for name, table in part.tables.items():
            files[f"tables/{part.name}_{name}.csv"] = formatted_csv(table)
            files[f"tables/{part.name}_{name}.tex"] = to_latex(table, title)
        for name, drawing in part.drawings.items():
            files |= {f"figures/{part.name}_{name}.{kind}": content for kind, content in drawing.items()}
    files["methods.txt"] = "\n".join(f"{title}\n\n{text}\n" for title, text in paragraphs.items()).encode()
    if private:
        tables = {name: pl.concat(frames) for name, frames in private.items()}
        files |= {f"private/{name}.csv": to_csv(table) for name, table in tables.items()}
        files["private/review.html"] = review_page(tables)
    page = render_page("report.html", parts=parts, study=study, methods=paragraphs, has_review=bool(private))
    write_together(folder, files | {"report.html": page.encode()}, manifest)
