"""The files of a run: tables, figures and pages."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from textpci_dist.report.exports import formatted_csv, to_csv, to_latex
from textpci_dist.report.folder import STUDY_COPY, exported_tables, write_together
from textpci_dist.report.methods import methods
from textpci_dist.report.page import render_page
from textpci_dist.report.review import review_page
from textpci_dist.report.section import ReportSection
from textpci_dist.results import Results
from textpci_dist.store.location import Location
from textpci_dist.study.study import Study


def publish(
    folder: Location,
    study: Study,
    results: Results,
    sections: Sequence[ReportSection],
    private: Mapping[str, pl.DataFrame],
    manifest: Mapping[str, Any],
    study_file: str,
) -> None:
    tables = {**results.tables, "diagnostics": results.diagnostics}
    files = {f"{name}.csv": to_csv(tables[name]) for name in exported_tables() if name in tables}
    paragraphs = {section.task.title: methods(section, study, manifest) for section in sections}
    for section in sections:
        for name, table in section.tables().items():
            files[f"tables/{section.task.stem}_{name}.csv"] = formatted_csv(table)
            files[f"tables/{section.task.stem}_{name}.tex"] = to_latex(table, section.task.title)
        for name, drawing in section.drawings.items():
            files |= {f"figures/{section.task.stem}_{name}.{kind}": content for kind, content in drawing.items()}
    files["methods.txt"] = "\n".join(f"{title}\n\n{text}\n" for title, text in paragraphs.items()).encode()
    files |= {f"private/{name}.csv": to_csv(table) for name, table in private.items()}
    if has_review := bool(private.keys() - {"withheld"}):
        files["private/review.html"] = review_page(private)
    page = render_page("report.html", sections=sections, study=study, methods=paragraphs, has_review=has_review)
    write_together(folder, files | {"report.html": page.encode(), STUDY_COPY: study_file.encode()}, manifest)
