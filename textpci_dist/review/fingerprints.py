"""Telling whether an id still belongs to the patient whose chart was drawn.

Exports are redone for innocent reasons: a column is added or recoded, follow-up is brought up to date, a cell is
corrected. So each cell has its own digest, and only a pattern of changes counts as another person.
"""

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.schemas import ROW
from textpci_dist.sources.note_index import digests
from textpci_dist.study.source import HISTORY_PREFIX
from textpci_dist.study.study import Study
from textpci_dist.values.labels import canonical_labels

# A field is steady if it changed for at most this share of the patients, and was recoded if for more than the second.
STEADY, RECODED = 0.1, 0.5
# The steady fields vouch for the ids if two patients share all of them at most this often.
MOST_ALIKE = 0.2
# Column names are in lower case, so these are no column's.
_OUTCOME, _NOTES = "OUTCOME", "NOTES"


def fingerprints(patients: pl.Series, cohort: Cohort, study: Study, notes: pl.DataFrame | None) -> pl.DataFrame:
    """Return the digests of the `cells` and `notes` of each `patient` who is in the cohort.

    `notes` is the index of the whole export, so that a change of time zero alters no fingerprint.
    """
    cells = _cells(patients, cohort, study)
    prints = cells.group_by("patient").agg(cells=pl.struct("column", "digest"))
    if notes is None:
        return prints.with_columns(notes=pl.lit(None, pl.List(pl.UInt64)))
    charts = notes.join(prints, on="patient", how="semi").group_by("patient").agg(notes=pl.col("digest").sort())
    return prints.join(charts, on="patient", how="left")


def other_people(drawn: pl.DataFrame, cohort: Cohort, study: Study, notes: pl.DataFrame | None) -> pl.Series:
    """Return the ids, among these rows of the record, that no longer belong to the patient who was drawn.

    That is so if two fields differ, where the outcome's columns are one field and the notes another; or if the notes
    are now all under other ids. If the steady fields tell the patients apart, the ids are sound on the whole. Then a
    recoded field does not count, and one of the two must be a steady one.
    """
    then = drawn.select("patient", "cells").explode("cells").drop_nulls("cells").unnest("cells")
    outcome = [name for name, key in study.patient_columns.items() if key == "outcome"]
    cells = _cells(drawn["patient"], cohort, study).join(then, on=["patient", "column"], suffix="_then")
    fields = cells.group_by("patient", field=pl.col("column").replace(dict.fromkeys(outcome, _OUTCOME))).agg(
        value=pl.col("value").sort_by("column").str.join("\n"),
        differs=(pl.col("digest") != pl.col("digest_then")).any(),
    )
    moved = drawn["patient"].clear()
    if notes is not None:
        charts = _charts(drawn.join(cohort.patients, on="patient", how="semi"), notes)
        fields, moved = pl.concat([fields, charts.drop("moved")]), charts.filter("moved")["patient"]
    fields = fields.with_columns(changed=pl.col("differs").mean().over("field"))
    differences, is_steady = fields.filter("differs"), pl.col("changed") <= STEADY
    if _tell_patients_apart(fields.filter(is_steady)):
        differences = differences.filter(pl.col("changed") <= RECODED, is_steady.any().over("patient"))
    return pl.concat([differences.filter(pl.len().over("patient") >= 2)["patient"], moved]).unique().sort()


def _cells(patients: pl.Series, cohort: Cohort, study: Study) -> pl.DataFrame:
    """Return a row for each of these patients' cells, with its `column`, its `value` and the `digest` of that."""
    table, is_wanted = cohort.table, cohort.patients["patient"].is_in(patients.implode())
    left_out = {ROW, study.patients.id.lower(), *table.criteria}
    left_out |= {name for name, key in study.patient_columns.items() if key.startswith("review.")}
    frame, ids = table.frame.filter(is_wanted), cohort.patients["patient"].filter(is_wanted)
    columns = (
        pl.DataFrame({"patient": ids, "value": _spelled_one_way(column)}).with_columns(column=pl.lit(column.name))
        for column in frame
        if column.name not in left_out and not column.name.startswith(HISTORY_PREFIX) and not column.dtype.is_nested()
    )
    cells = pl.concat([pl.DataFrame(schema=dict.fromkeys(["patient", "value", "column"], pl.String)), *columns])
    # With the id in it, a digest does not show which patients share an arm.
    return cells.with_columns(digest=digests(cells["patient"] + "\n" + cells["value"]))


def _spelled_one_way(cells: pl.Series) -> pl.Series:
    text = canonical_labels(cells).fill_null("")
    numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False).round_sig_figs(6)
    return numbers.cast(pl.String).fill_null(text)


def _charts(drawn: pl.DataFrame, notes: pl.DataFrame) -> pl.DataFrame:
    """Return the notes as a field, which differs if the patient has none of the notes that they had."""
    then = drawn.select("patient", digest="notes").explode("digest").drop_nulls()
    now = notes.select("patient", "digest").join(then, on="digest", how="semi").unique()
    compared = then.join(now.with_columns(is_kept=True), on=["patient", "digest"], how="left")
    return compared.group_by("patient").agg(
        field=pl.lit(_NOTES),
        value=pl.col("digest").sort().cast(pl.String).str.join(" "),
        differs=pl.col("is_kept").is_null().all(),
        moved=pl.col("is_kept").is_null().all() & pl.col("digest").is_in(now["digest"].implode()).all(),
    )


def _tell_patients_apart(fields: pl.DataFrame) -> bool:
    profiles = fields.group_by("patient").agg(pl.col("value").sort_by("field").str.join("\n"))["value"]
    return len(profiles) > 0 and ((profiles.unique_counts() / len(profiles)) ** 2).sum() <= MOST_ALIKE
