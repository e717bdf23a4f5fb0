"""Reading the outcome, and the landmark."""

from collections.abc import Sequence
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
_ABOUT_COMPETING_RISKS = (
    " If a further value is a competing risk, such as death from another cause, name it in "
    "`outcome.competing_value`, as in `competing_value = 2`."
)


def add_outcome(cohort: Cohort, outcome: Outcome, faults: Faults) -> Cohort:
    """Add `outcome`; or `event`, and `time` from the landmark to at most the horizon."""
    values: dict[str, pl.Series] = {}
    with faults.noting():
        name = outcome.column or outcome.time
        amounts = numbers(cohort.table[name]) if name else pl.ones(len(cohort.patients), eager=True)
        values["outcome" if outcome.column else "time"] = amounts
    if outcome.event:
        with faults.noting():
            in_its_column = () if outcome.competing_column else outcome.competing_value
            values["event"] = read_events(cohort.table[outcome.event], outcome.event_value, in_its_column)
    if outcome.event and outcome.has_competing_risk:
        with faults.noting():
            column = cohort.table[outcome.competing or outcome.event]
            values["competing"] = _read_competing(column, outcome.competing_value).fill_null(False)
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


def read_events(column: Column, event_value: str | None, competing_values: Sequence[str] = ()) -> pl.Series:
    """Whether each patient had the event. Beside it and the competing risks, one value may mean censoring."""
    if event_value is None and is_named(column.cells.name, _MAY_MEAN_NO_EVENT):
        raise InputError(
            f"{column.source}: in a column called '{column.cells.name}', 1 may mean that there was no event. "
            "Name the value that means an event in `outcome.event_value`. In CDISC's CNSR it is 0."
        )
    labels = canonical_labels(column.text())
    events, competing = _is_one_of(labels, [event_value or "1"]), _is_one_of(labels, competing_values)
    if (events & competing).any():
        raise InputError(
            f"{column.source}: one value of '{column.cells.name}' would be both the event and a competing risk. "
            "Give different values in `outcome.event_value` and `outcome.competing_value`."
        )
    others = labels.filter(~competing)
    if event_value is None:
        values, unread = try_numbers(column)
        if not unread.filter(~competing).any() and values.filter(~competing).is_in([0.0, 1.0]).all():
            return (values == 1) & ~competing
        problem = "must hold 1 for an event and 0 for a censored patient. For any other coding, such as 1 and 2,"
    else:
        # CDISC numbers the reasons for censoring from 1.
        has_reasons = event_value == "0" and others.str.contains(r"^\d$").all()
        if events.any() and (others.n_unique() <= 2 or has_reasons):
            return events
        problem = f"must hold '{event_value}' and one other value. List markers of a missing value in `missing`, and"
    problem = f"{column.source}: column '{column.cells.name}' {problem} name the value that means an event in "
    problem += f"`outcome.event_value`.{_ABOUT_COMPETING_RISKS if others.n_unique() > 2 else ''} It holds"
    raise label_fault(problem, column.cells, column.rows, "" if events.any() else event_value or "")


def _read_competing(column: Column, competing_values: Sequence[str]) -> pl.Series:
    if not competing_values:
        values, unread = try_numbers(column)
        if unread.any() or not values.drop_nulls().is_in([0.0, 1.0]).all():
            problem = (
                f"{column.source}: column '{column.cells.name}' must hold 1 for a competing risk and otherwise 0. "
                "For any other coding, list the values that mean one in `outcome.competing_value`. It holds"
            )
            raise label_fault(problem, column.cells, column.rows)
        return read_events(column, None)
    labels = canonical_labels(column.text())
    # With a mistyped value, the competing risk would quietly count as censoring.
    for value in competing_values:
        if not _is_one_of(labels, [value]).any():
            problem = f"{column.source}: column '{column.cells.name}' lacks '{value}', which `competing_value` lists."
            raise label_fault(f"{problem} It holds", column.cells, column.rows, value)
    return _is_one_of(labels, competing_values)


def _is_one_of(labels: pl.Series, values: Sequence[str]) -> pl.Series:
    return labels.is_in(canonical_labels(pl.Series(values, dtype=pl.String)).to_list())
