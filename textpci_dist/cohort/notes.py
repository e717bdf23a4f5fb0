"""The steps that decide which notes a model may read."""

from dataclasses import replace
from datetime import timedelta

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import Faults, FollowOnError, InputError
from textpci_dist.schemas import ROW, ROWS_A_FILE
from textpci_dist.study.tables import Notes
from textpci_dist.values.column import Column, fold
from textpci_dist.values.labels import loose_ids, refuse_rounded_ids
from textpci_dist.values.times import times


def attach_notes(cohort: Cohort, index: pl.DataFrame, settings: Notes) -> Cohort:
    if index.is_empty():
        raise InputError(f"{settings.path} has a header but no notes.")
    known = index["patient"].is_in(cohort.patients["patient"].implode()).fill_null(False)
    ids = Column(index["patient"].alias(settings.patient), index[ROW], settings.path)
    refuse_rounded_ids(ids)
    # Dropping these notes would lose just those whose id a spreadsheet rewrote.
    respelled = ~known & loose_ids(ids.cells).is_in(loose_ids(cohort.patients["patient"]).implode())
    if respelled.any():
        if file := index["file"].filter(respelled)[0]:
            respelled &= index["file"] == file
            ids = replace(ids, rows=ids.rows % ROWS_A_FILE, source=f"{settings.path}, file {file}")
        ids.refuse(
            respelled,
            "the id matches a patient's only if leading zeros, letter case or a final '.0' are ignored",
            "Export both tables with ids as text, spelled the same way.",
        )
    if not known.any():
        raise FollowOnError(
            f"{settings.path}: no note's id is in the patients table. Check `notes.patient` and `patients.id`."
        )
    cohort = replace(cohort, notes=index).counted("All rows read")
    return cohort.keep_notes(pl.lit(known), "Notes of a listed patient")


def keep_pre_treatment(
    cohort: Cohort, settings: Notes, index_time: str | None, zone: str | None, faults: Faults
) -> Cohort:
    """Keep the notes that surely precede time zero less the gap, and add `written`, the time of each."""
    if cohort.note_index["retracted"].count():
        cohort = cohort.keep_notes(~pl.col("retracted").fill_null(False), "Notes not marked as errors")
    cohort = cohort.keep_notes(~pl.col("blank"), "Notes that are not empty")
    if settings.time is None or index_time is None:
        return _without_repeats(
            replace(cohort, notes=cohort.note_index.with_columns(written=pl.lit(None, pl.Datetime)))
        )

    notes = cohort.note_index
    parsed = []
    for role in (None, "time", "stored"):
        with faults.noting():
            parsed.append(times(_note_column(notes, role, settings) if role else cohort.table[index_time]))
    if len(parsed) < 3:
        return cohort
    zero, written, stored = parsed
    stated = pl.concat([zero, written, stored]).drop_nulls("clock")["offset"].is_not_null()
    if zone is None and stated.any() and not stated.all():
        raise InputError(
            f"Some times in '{index_time}' and '{settings.time}' state a time zone and others do not. Say "
            'where the others were written, at the top of the study: `time_zone = "America/New_York"`.'
        )
    moments = [*written.select(written=_instant(zone), by=_latest(zone)), *stored.select(stored=_latest(zone))]
    cohort = replace(cohort, notes=notes.with_columns(moments))
    cohort = cohort.with_values({"time_zero": zero.select(_instant(zone)).to_series()})
    cohort = cohort.keep_patients(zero["clock"].is_not_null(), "Time zero recorded")
    cohort = cohort.keep_notes(pl.col("written").is_not_null(), "Notes with a date")

    notes = cohort.note_index.join(cohort.patients.select("patient", "time_zero"), on="patient")
    gap = f" less {settings.gap_days:g} days" if settings.gap_days else ""
    cut_off = pl.col("time_zero") - timedelta(days=settings.gap_days)
    cohort = replace(cohort, notes=notes).keep_notes(pl.col("by") < cut_off, f"Notes before time zero{gap}")
    if cohort.note_index["stored"].count():
        # Until a note is stored, its author can add what happened after the time that it bears.
        cohort = cohort.keep_notes((pl.col("stored") < cut_off).fill_null(True), f"Notes stored before time zero{gap}")
    if cohort.note_index.is_empty():
        raise FollowOnError(
            f"No pre-treatment notes: no date in '{settings.time}' is before its patient's '{index_time}'{gap}. "
            "A note with no time of day counts only from the next day.",
            private=cohort.flow(),
        )
    return _without_repeats(cohort)


def _without_repeats(cohort: Cohort) -> Cohort:
    """Overlapping exports and joins repeat a note. The same text at another time is a note of its own."""
    notes = cohort.note_index.with_row_index("place")
    alike = notes.filter(pl.col("digest").is_duplicated())
    alike = alike.sort("author", "category", nulls_last=True, maintain_order=True)
    is_first = alike.select("patient", "digest", "written", fold(alike["category"])).to_struct().is_first_distinct()
    if is_first.all():
        return cohort
    return cohort.keep_notes(
        pl.lit(~notes["place"].is_in(alike["place"].filter(~is_first).implode())), "Notes not repeated"
    )


def _note_column(notes: pl.DataFrame, role: str, settings: Notes) -> Column:
    return Column(notes[role].alias(getattr(settings, role) or role), notes[ROW], settings.path, settings)


def _instant(zone: str | None) -> pl.Expr:
    """Each time on one clock: that of `zone` if there is one, else UTC or the only clock in use."""
    clock, utc = pl.col("clock"), pl.col("clock") - pl.col("offset")
    if zone is not None:
        utc = utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return pl.coalesce(utc, clock)


def _latest(zone: str | None) -> pl.Expr:
    """The last moment that each time could mean. Databases write an unknown time of day as midnight."""
    date_only = pl.any_horizontal(time == time.dt.truncate("1d") for time in (pl.col("clock"), _instant(zone)))
    rest_of_day = timedelta(days=1) - timedelta(microseconds=1)
    return pl.when(date_only).then(_instant(zone) + rest_of_day).otherwise(_instant(zone))
