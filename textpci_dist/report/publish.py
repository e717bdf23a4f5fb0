"""The files of a run: tables, figures and pages."""

import io
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import polars as pl

from textpci_dist.report.exports import formatted_csv, to_csv, to_latex
from textpci_dist.report.figures.drawing import render
from textpci_dist.report.figures.windows import design_diagram, windows
from textpci_dist.report.folder import STUDY_COPY, exported_tables, write_apart, write_together
from textpci_dist.report.methods import methods
from textpci_dist.report.page import render_page
from textpci_dist.report.review import review_page
from textpci_dist.report.section import ReportSection
from textpci_dist.report.tables import FormattedTable
from textpci_dist.report.target_trial import target_trial
from textpci_dist.results import Results
from textpci_dist.store.location import Location
from textpci_dist.study.study import Study


class _Part(NamedTuple):
    """A section's tables, and its figures as files of each kind."""

    tables: dict[str, FormattedTable]
    drawings: dict[str, dict[str, bytes]]

    @classmethod
    def of(cls, section: ReportSection, study: Study) -> Self:
        tables, figures = section.tables(), section.figures()
        # A subgroup has the design of its whole cohort.
        if not section.task.subgroup:
            tables["target_trial"] = target_trial(section, study)
            shown = list(windows(section, study))
            figures["design"] = partial(design_diagram, shown, has_time_zero=bool(study.patients.index_time))
        return cls(tables, {name: render(draw, "svg", "pdf") for name, draw in figures.items()})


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
    parts = {section.task.stem: _Part.of(section, study) for section in sections}
    for section in sections:
        stem = section.task.stem
        for name, table in parts[stem].tables.items():
            files[f"tables/{stem}_{name}.csv"] = formatted_csv(table)
            files[f"tables/{stem}_{name}.tex"] = to_latex(table, section.task.title)
        for name, drawing in parts[stem].drawings.items():
            files |= {f"figures/{stem}_{name}.{kind}": content for kind, content in drawing.items()}
    files["methods.txt"] = "\n".join(f"{title}\n\n{text}\n" for title, text in paragraphs.items()).encode()
    files |= {f"private/{name}.csv": to_csv(table) for name, table in private.items() if name != "cohort"}
    files |= _cohort_files(private["cohort"]) if "cohort" in private else {}
    if has_review := bool(private.keys() - {"withheld", "cohort"}):
        files["private/review.html"] = review_page(private)
    whole = [section for section in sections if not section.task.subgroup]
    page = render_page(
        "report.html", sections=whole, parts=parts, study=study, methods=paragraphs, has_review=has_review
    )
    write_together(folder, files | {"report.html": page.encode(), STUDY_COPY: study_file.encode()}, manifest)


def publish_cohort(folder: Location, cohort: pl.DataFrame) -> None:
    write_apart(folder, _cohort_files(cohort))


def _cohort_files(cohort: pl.DataFrame) -> dict[str, bytes]:
    cohort.write_parquet(parquet := io.BytesIO())
    return {"private/cohort.parquet": parquet.getvalue(), "private/cohort.csv": to_csv(cohort)}
