"""`textpci review`: a sample of the patients with known chances, their charts, and sheets for the labels."""

import json
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from textpci_dist import pipeline
from textpci_dist.errors import InputError
from textpci_dist.report.review import charts_page
from textpci_dist.review import earlier_run
from textpci_dist.review.drawing import Draw
from textpci_dist.review.files import SHEET_FILE
from textpci_dist.review.forecast import WORDS_A_MINUTE, Forecast
from textpci_dist.review.proposals import as_toml, proposed_questions
from textpci_dist.review.record import uniforms
from textpci_dist.store.location import Location, exclusive
from textpci_dist.study.loading import load_study
from textpci_dist.study.plan import plan
from textpci_dist.study.study import Study
from textpci_dist.study.tables import Review
from textpci_dist.values.markup import plain_text
from textpci_dist.workspace import Workspace, open_workspace

FORECAST_SIZES = (100, 200, 400)
DEFAULT_PATIENTS, MOST_PATIENTS = 200, 10_000
_CHARTS_MEASURED = 200
_NEEDED = {"analysis": pl.String, "charts": pl.Int64, "more_charts": pl.Int64, "more_hours": pl.Float64}


@dataclass(frozen=True)
class ReviewSample:
    """Where a review's files are, and what it can be expected to give.

    Attributes:
        sheet, page: the sheet, with these label `columns`, and the page of charts if the study has notes.
        patients: how many of the cohort are in the sheet. `labelled` of them have a label.
        widths: of each analysis's interval, by the number of charts.
        second_sheet, second_page: likewise, for the charts that a second reviewer reads.
        questions: lines for the study file, if it names no labels.
        needed: for a `width`, the `charts` in all, `more_charts` and `more_hours`. Null if no review can reach it.
    """

    sheet: str
    page: str | None
    columns: list[str]
    patients: int
    widths: pl.DataFrame
    labelled: int = 0
    waves: int = 0
    second_sheet: str | None = None
    second_page: str | None = None
    questions: str = ""
    needed: pl.DataFrame = field(default_factory=pl.DataFrame)

    @property
    def section(self) -> str:
        """The lines of a study file that read the sheet."""
        path, columns = (json.dumps(value, ensure_ascii=False) for value in (self.sheet, self.columns))
        return f"[review]\npath = {path}\ncolumns = {columns}\n"


def review(
    study: str | os.PathLike[str],
    out: str | os.PathLike[str],
    patients: int | None = None,
    *,
    width: float | None = None,
    **resources: Any,
) -> ReviewSample:
    """Draw a sample for a chart review, or extend it to `patients` (200) in all. Nothing that was typed is changed.

    With `width`, say how many more charts and hours an interval that wide would take. Unless `patients` is given
    too, nothing is then drawn.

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
    if patients is None and width is None:
        patients = DEFAULT_PATIENTS
    if patients is not None and not 0 < patients <= MOST_PATIENTS:
        raise InputError(f"A review takes from 1 to {MOST_PATIENTS:,} patients.")
    if width is not None and not 0 < width < math.inf:
        raise InputError("The width of an interval must be a number above 0.")
    settings = load_study(study)
    if settings.semi_synthetic:
        raise InputError("The study has a [semi_synthetic] section, so its true labels are known already.")
    named = list(settings.review.columns if settings.review else settings.questions)
    columns = named or list(proposed_questions(settings))
    with open_workspace(out, **resources) as workspace:
        prepared = _cohorts(settings, workspace)
    private, sheet = workspace.private, settings.review or Review.model_construct()
    sheet = sheet.model_copy(update={"path": sheet.path or str(private / SHEET_FILE), "columns": tuple(columns)})
    samples = [
        (cohort.patients["patient"], pipeline.sample_of(task, cohort))
        for task, cohort in prepared.cohorts
        if not task.subgroup
    ]
    page = second_page = None
    with exclusive(private / "reviewing"):
        notes = prepared.corpus.index() if prepared.corpus else None
        draw = Draw.read(settings, sheet, private, prepared.base, notes, samples)
        if patients is not None:
            draw = draw.extended(patients, adds_columns=bool(named))
            page = _write_page(private / "charts.html", prepared, draw.listed, sheet, sheet.path)
        if patients is not None and draw.second_file:
            file = private / "charts_second.html"
            second_page = _write_page(file, prepared, draw.listed_second, sheet, str(draw.second_file))
    forecasts = _forecasts(prepared, len(draw.eligible), private, columns[0])
    size = int(draw.eligible.is_in(draw.listed.implode()).sum())
    sizes = sorted({*FORECAST_SIZES, size} - {0})
    return ReviewSample(
        sheet.path,
        page,
        columns,
        size,
        pl.concat(one.widths(sizes).select(pl.lit(title).alias("analysis"), pl.all()) for title, one in forecasts),
        draw.read_so_far,
        draw.record.waves,
        str(draw.second_file) if draw.second_file else None,
        second_page,
        "" if named else as_toml(proposed_questions(settings, earlier_run.terms(private))),
        _needed(forecasts, width, prepared, draw) if width else pl.DataFrame(),
    )


def _cohorts(study: Study, workspace: Workspace) -> pipeline.Prepared:
    """Return the cohorts that a run would analyse, with their notes. The study's sheet may be yet to be written."""
    study = study.model_copy(update={"review": None})
    tasks = [task for task in plan(study) if not task.control_for]
    with_notes = pipeline.prepare(study, tasks, workspace, until="cohort", with_labels=False)
    if not with_notes.corpus or any(pipeline.features_of(study, tasks).values()):
        return with_notes
    # A run that reads no notes keeps the patients who lack a time zero, so they must have a chance too.
    as_run = pipeline.prepare(study, tasks, workspace, until="ingest", with_labels=False)
    return replace(as_run, base=replace(as_run.base, notes=with_notes.base.notes), corpus=with_notes.corpus)


def _write_page(
    file: Location, prepared: pipeline.Prepared, patients: pl.Series, sheet: Review, path: str
) -> str | None:
    if not prepared.corpus:
        return None
    questions = {name: prepared.study.question(name) for name in sheet.columns}
    left = set(patients.filter(~patients.is_in(prepared.base.patients["patient"].implode())))
    file.write_bytes(charts_page(patients, _charts(prepared, patients), questions, Location.of(path).name, left))
    return str(file)


def _charts(prepared: pipeline.Prepared, patients: pl.Series) -> pl.DataFrame:
    assert prepared.corpus
    notes = prepared.base.note_index.filter(pl.col("patient").is_in(patients.implode()))
    texts = [prepared.corpus.texts(shard, in_shard) for (shard,), in_shard in notes.group_by("shard")]
    charts = pl.concat(texts) if texts else notes.with_columns(text=pl.lit(""))
    return charts.with_columns(plain_text(charts["text"]))


def _forecasts(prepared: pipeline.Prepared, eligible: int, private: Location, label: str) -> list[tuple[str, Forecast]]:
    forecasts = []
    for task, cohort in prepared.cohorts:
        forecast = Forecast.of(pipeline.sample_of(task, cohort), eligible, as_ratio=task.analysis.gives_a_ratio)
        seen = earlier_run.reviewed_error(private, task.labels, label)
        forecasts.append((task.title, forecast.matching(*seen) if seen else forecast))
    return forecasts


def _needed(
    forecasts: Sequence[tuple[str, Forecast]], width: float, prepared: pipeline.Prepared, draw: Draw
) -> pl.DataFrame:
    """The hours are for reading, by both reviewers. With no notes, a chart's length is not known."""
    hours_a_chart = None
    if prepared.corpus:
        measured = draw.eligible.gather(uniforms(draw.eligible, "length").arg_sort().head(_CHARTS_MEASURED))
        words = int(_charts(prepared, measured)["text"].str.count_matches(r"\S+").sum()) / len(measured)
        hours_a_chart = words / WORDS_A_MINUTE / 60 * (1 + draw.sheet.reread)
    rows = []
    for title, forecast in forecasts:
        charts = forecast.charts_for(width)
        more = None if charts is None else max(charts - draw.read_so_far, 0)
        rows.append((title, charts, more, None if more is None or hours_a_chart is None else more * hours_a_chart))
    return pl.DataFrame(rows, _NEEDED, orient="row")
