"""`textpci review`: a random sample of the patients, their charts, and a sheet for the labels."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from typing import Any

import polars as pl

from textpci_dist import pipeline
from textpci_dist.errors import InputError
from textpci_dist.report.review import charts_page
from textpci_dist.review.forecast import forecast_widths
from textpci_dist.review.sheet import extend_sheet
from textpci_dist.store.location import exclusive
from textpci_dist.study.loading import load_study
from textpci_dist.study.plan import plan
from textpci_dist.study.study import Study
from textpci_dist.study.tables import TableFile
from textpci_dist.values.markup import plain_text
from textpci_dist.workspace import open_workspace

FORECAST_SIZES = (100, 200, 400)
MOST_PATIENTS = 10_000


@dataclass(frozen=True)
class ReviewSample:
    """Where the `sheet` and the `page` of charts are, the sheet's `columns` and size, and the intervals' `widths`."""

    sheet: str
    page: str | None
    columns: list[str]
    patients: int
    widths: pl.DataFrame

    @property
    def section(self) -> str:
        """The lines of a study file that read the sheet."""
        path, columns = (json.dumps(value, ensure_ascii=False) for value in (self.sheet, self.columns))
        return f"[review]\npath = {path}\ncolumns = {columns}\n"


def review(
    study: str | os.PathLike[str], out: str | os.PathLike[str], patients: int = 200, **resources: Any
) -> ReviewSample:
    """Draw a sample for a chart review, or extend the one in `out`. Nothing that was typed in its sheet is changed.

    >>> from pathlib import Path
    >>> from textpci_dist import poster_tables
    >>> poster_tables()["P1M"].with_row_index("patient_id").write_csv("patients.csv")
    >>> _ = Path("study.toml").write_text('''
    ... patients = { path = "patients.csv", covariates = ["C"] }
    ... treatment = { column = "A" }
    ... outcome = { column = "Y" }
    ... proximal = { w = [{ column = "W" }], z = [{ column = "Z" }] }
    ... ''')
    >>> review("study.toml", "results", patients=100).widths["patients"].to_list()
    [100, 200, 400]
    """
    if not 0 < patients <= MOST_PATIENTS:
        raise InputError(f"A review takes from 1 to {MOST_PATIENTS:,} patients.")
    settings = load_study(study)
    if settings.semi_synthetic:
        raise InputError("The study has a [semi_synthetic] section, so its true labels are known already.")
    # The sheet that the study names may be yet to be written, and its labels have no say in who is drawn.
    columns, encoding = _label_columns(settings), settings.review.encoding if settings.review else "utf-8-sig"
    settings = settings.model_copy(update={"review": None})
    with open_workspace(out, **resources) as workspace:
        tasks = [task for task in plan(settings) if not task.control_for]
        prepared = pipeline.prepare(settings, tasks, workspace, until="cohort")
    eligible = pl.concat(cohort.patients["patient"] for _, cohort in prepared.cohorts).unique()
    everyone = prepared.base.patients["patient"]
    sheet, page = workspace.private / "reviewed.csv", workspace.private / "charts.html"
    sheet_format = TableFile(path=str(sheet), encoding=encoding)
    with exclusive(workspace.private / "reviewing"):
        in_order = _in_drawing_order(eligible, settings.seed)
        listed = extend_sheet(sheet, sheet_format, [settings.patients.id, *columns], in_order[:patients], everyone)
        if prepared.corpus:
            notes = prepared.base.note_index.filter(pl.col("patient").is_in(listed.implode()))
            texts = [prepared.corpus.texts(shard, own) for (shard,), own in notes.group_by("shard")]
            charts = pl.concat([notes.clear().with_columns(text=pl.lit("")), *texts])
            page.write_bytes(charts_page(listed, charts.with_columns(plain_text(charts["text"])), columns))
    sizes = {size: min(size / len(eligible), 1) for size in sorted({*FORECAST_SIZES, len(listed)})}
    widths = pl.concat(
        forecast_widths(pipeline.sample_of(task, cohort), sizes, as_ratio=task.analysis.gives_a_ratio).select(
            pl.lit(task.title).alias("analysis"), pl.all()
        )
        for task, cohort in prepared.cohorts
    )
    return ReviewSample(str(sheet), str(page) if prepared.corpus else None, columns, len(listed), widths)


def _label_columns(study: Study) -> list[str]:
    if study.review:
        return list(study.review.columns)
    named = [name for analysis in study.analyses.values() for name in analysis.named_confounders()]
    names = [re.sub(r"\W+", "_", name.lower()) for name in dict.fromkeys(named) or ["confounder"]]
    return [f"reviewed_{name}" if name in study.patient_columns else name for name in names]


def _in_drawing_order(patients: pl.Series, seed: int) -> pl.Series:
    """A patient's place depends only on their id and the seed, so a larger sample holds every smaller one."""
    return pl.Series(sorted(patients, key=lambda patient: hashlib.sha256(f"{seed} {patient}".encode()).digest()))
