"""The private pages on which a clinician checks what the models read, and reviews charts."""

from collections.abc import Collection, Mapping

import polars as pl

from textpci_dist.report.page import render_page
from textpci_dist.study.questions import Question

PASSAGES_AT_EACH_END = 10


def review_page(private: Mapping[str, pl.DataFrame]) -> bytes:
    streams = []
    if "proxy_scores" in private:
        for _, scores in private["proxy_scores"].group_by("comparison", "stream", "condition", maintain_order=True):
            distinct = (
                scores.drop_nulls("passage")
                .group_by("passage")
                .agg(pl.col("score").first(), pl.col("patient").min(), patients=pl.len())
                .sort("score", "passage", descending=[True, False])
            )
            highest = distinct.head(min(PASSAGES_AT_EACH_END, (len(distinct) + 1) // 2))
            lowest = distinct[len(highest) :].reverse().head(PASSAGES_AT_EACH_END)
            streams.append(scores.row(0, named=True) | {"ends": {"Highest": highest, "Lowest": lowest}})
    examples = private.get("term_examples")
    terms = (
        []
        if examples is None
        else examples.unique(["comparison", "term", "patient"], keep="first", maintain_order=True).partition_by(
            "comparison", "term"
        )
    )
    return render_page("review.html", streams=streams, terms=terms).encode()


def charts_page(
    patients: pl.Series,
    notes: pl.DataFrame,
    questions: Mapping[str, Question | None],
    sheet: str,
    left: Collection[str],
) -> bytes:
    """Return the page of these patients' charts, of whom some have `left` the cohort.

    It is given no arm, outcome, score or label, so that the reviewer stays blind.
    """
    by_patient = notes.sort("written", "category", "digest").rows_by_key("patient", named=True)
    charts = {patient: by_patient.get(patient, []) for patient in patients}
    return render_page("charts.html", charts=charts, questions=questions, sheet=sheet, left=left).encode()
