"""The steps that decide which notes a model may read."""

from dataclasses import replace
from datetime import date, timedelta

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import Faults, FollowOnError, InputError
from textpci_dist.schemas import ROW
from textpci_dist.study.tables import Notes
from textpci_dist.values.column import Column
from textpci_dist.values.labels import loose_ids, refuse_rounded_ids
from textpci_dist.values.times import times

# What databases and spreadsheets store for a date that is unknown.
_PLACEHOLDERS = [date(1, 1, 1), date(1753, 1, 1), date(1899, 12, 30), date(1899, 12, 31), date(1900, 1, 1), date.max]


def attach_notes(cohort: Cohort, index: pl.DataFrame, settings: Notes) -> Cohort:
    if index.is_empty():
        raise InputError(f"{settings.path} has a header but no notes.")
    known = index["patient"].is_in(cohort.patients["patient"].implode()).fill_null(False)
    ids = Column(index["patient"].alias(settings.patient), index[ROW], settings.path)
    refuse_rounded_ids(ids)
    # Dropping these notes would lose just the patients whose id a spreadsheet rewrote.
    without_notes = cohort.patients.join(index, on="patient", how="anti")["patient"]
    respelled = ~known & loose_ids(ids.cells).is_in(loose_ids(without_notes).implode())
    if respelled.any():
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
        return replace(cohort, notes=cohort.note_index.with_columns(written=pl.lit(None, pl.Datetime)))

    notes = cohort.note_index
    parsed = []
    for role in (None, "time", "stored"):
        with faults.noting():
            parsed.append(_known_times(_note_column(notes, role, settings) if role else cohort.table[index_time]))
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
    return cohort


def _note_column(notes: pl.DataFrame, role: str, settings: Notes) -> Column:
    return Column(notes[role].alias(getattr(settings, role) or role), notes[ROW], settings.path, settings)


def _known_times(column: Column) -> pl.DataFrame:
    return times(column).with_columns(pl.when(~pl.col("clock").dt.date().is_in(_PLACEHOLDERS)).then("clock"))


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
