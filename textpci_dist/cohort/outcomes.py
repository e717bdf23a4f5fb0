"""Reading the outcome, and the landmark."""

from dataclasses import replace

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import Faults, InputError
from textpci_dist.privacy.words import is_named
from textpci_dist.study.tables import Outcome
from textpci_dist.values.column import Column
from textpci_dist.values.labels import canonical_labels, label_fault
from textpci_dist.values.numbers import numbers, try_numbers

_MAY_MEAN_NO_EVENT = r"\w*cnsr|cens|\w*censor\w*|alive|survived|survivor|(event|disease) free"


def add_outcome(cohort: Cohort, outcome: Outcome, faults: Faults) -> Cohort:
    """Add `outcome`; or `event`, and `time` from the landmark to at most the horizon."""
    values: dict[str, pl.Series] = {}
    with faults.noting():
        name = outcome.column or outcome.time
        amounts = numbers(cohort.table[name]) if name else pl.ones(len(cohort.patients), eager=True)
        values["outcome" if outcome.column else "time"] = amounts
    if outcome.event:
        with faults.noting():
            values["event"] = read_events(cohort.table[outcome.event], outcome.event_value)
    if outcome.event and outcome.competing:
        with faults.noting():
            values["competing"] = read_events(cohort.table[outcome.competing], None).fill_null(False)
    if values.keys() >= {"time", "event"}:
        for ending in values.keys() - {"time"} if outcome.horizon else ():
            values[ending] &= values["time"] <= outcome.horizon
        values["time"] = values["time"].clip(None, outcome.horizon) - outcome.landmark
    return cohort.with_values(values)


def keep_with_outcome(cohort: Cohort, outcome: Outcome) -> Cohort:
    if outcome.column:
        return cohort.keep_patients(cohort.patients["outcome"].is_not_null(), "Outcome recorded")
    recorded = cohort.patients["time"].is_not_null() & cohort.patients["event"].is_not_null()
    cohort = cohort.keep_patients(recorded, "Follow-up and event recorded")
    start = f"the landmark at {outcome.landmark:g}" if outcome.landmark else "the start of follow-up"
    return cohort.keep_patients(cohort.patients["time"] > 0, f"Followed beyond {start}")


def keep_for_control(cohort: Cohort, tested: Outcome, faults: Faults) -> Cohort:
    """The patients who have the outcome that a negative control tests, with the control's values still in place."""
    with_tested = replace(cohort, patients=cohort.patients.drop("outcome", "time", "event", "competing", strict=False))
    kept = keep_with_outcome(add_outcome(with_tested, tested, faults), tested)
    return cohort.keep_patients_with(kept.patients, f"In the analysis of {tested.name}")


def read_events(column: Column, event_value: str | None) -> pl.Series:
    if event_value is None:
        if is_named(column.cells.name, _MAY_MEAN_NO_EVENT):
            raise InputError(
                f"{column.source}: in a column called '{column.cells.name}', 1 may mean that there was no event. "
                "Name the value that means an event in `outcome.event_value`. In CDISC's CNSR it is 0."
            )
        values, unread = try_numbers(column)
        if not unread.any() and values.drop_nulls().is_in([0.0, 1.0]).all():
            return values == 1
        problem = "must hold 1 for an event and 0 for a censored patient. For any other coding, such as 1 and 2,"
    else:
        labels = canonical_labels(column.text())
        events = labels == canonical_labels(pl.Series([event_value])).item()
        # CDISC numbers the reasons for censoring from 1.
        has_reasons = event_value == "0" and labels.drop_nulls().str.contains(r"^\d$").all()
        if events.any() and (labels.drop_nulls().n_unique() <= 2 or has_reasons):
            return events
        problem = f"must hold '{event_value}' and one other value. List markers of a missing value in `missing`, and"
    problem = f"{column.source}: column '{column.cells.name}' {problem} name the value that means an event in "
    raise label_fault(f"{problem}`outcome.event_value`. It holds", column.cells, column.rows, event_value or "")
