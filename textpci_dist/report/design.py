"""A study's design in words."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from textpci_dist.report.wording import outcome_name, series, some
from textpci_dist.study.events import EventSet
from textpci_dist.study.plan import Task
from textpci_dist.study.source import OWN_TREATMENT, UNTREATED, design_of
from textpci_dist.study.study import Study
from textpci_dist.study.tables import Comparison

_CODE = r"(?i)[-\d.]+|.|yes|no|true|false|present|absent|positive|negative|none"


class Arms(NamedTuple):
    treated: str
    control: str


def arms(study: Study, comparison: Comparison) -> Arms:
    if study.source and study.source.own_treatment:
        drugs = study.shareable("drugs", list(study.source.drugs))
        return Arms(series(drugs, "or") if drugs else OWN_TREATMENT, UNTREATED)
    values = comparison.shown_arms
    # A code means nothing without its column.
    is_coded = not study.source and any(re.fullmatch(_CODE, value) for value in values)
    return Arms(*(f"{study.treatment.column} = {value}" if is_coded else value for value in values))


def question(study: Study, tasks: Iterable[Task[Any]]) -> str:
    outcomes = series(dict.fromkeys(outcome_name(task.outcome) for task in tasks if task.outcome))
    pairs = (arms(study, pair) for pair in study.treatment.comparisons)
    contrasts = ", and ".join(f"of {pair.treated}, compared with {pair.control}" for pair in pairs)
    return f"What is the effect {contrasts}, on {outcomes}?"


def eligibility(study: Study, task: Task[Any]) -> list[str]:
    return [rule.label for rule in (*study.include_conditions, task.subgroup) if rule]


def defined(study: Study, name: str, events: EventSet) -> str:
    parts = [*study.shareable("drugs", list(events.drugs)), *study.shareable("codes", list(events.codes))]
    parts += [f"concept {concept} with its descendants" for concept in events.concepts]
    parts += [f"item {item}" for item in events.items]
    for kind, codes in (("diagnosis", events.diagnoses), ("procedure", events.procedures)):
        parts += [f"{kind} {code}" for code in (*codes.icd9, *codes.icd10)] if codes else []
    routes = f", given {series(study.shareable('routes', list(events.routes)), 'or')}" if events.routes else ""
    but = f", but not {series(study.shareable('exclude', list(events.exclude)), 'or')}" if events.exclude else ""
    doses = " (flushes, base fluids and cancelled orders aside)" if events.drugs else ""
    return f"We defined {name} by records of {series(parts, 'or')}{routes}{but}{doses}"


def assignment(study: Study) -> str:
    """How patients came to their arms, and when time zero was."""
    if not (source := study.source):
        zero = f"Time zero was {study.patients.index_time}" if study.patients.index_time else "No time zero was given"
        return f"Patients were assigned by the column {study.treatment.column}. {zero}."
    start = "admission to intensive care" if source.start == "icu" else "admission"
    washout = f", after {some(days, 'day')} with no dose" if (days := study.treatment.washout_days) else ""
    window = f" within {some(source.window_hours, 'hour')}" if source.window_hours else ""
    soon = f"{window} of {start}" if window else ""
    opens = f"{some(source.baseline_hours, 'hour')} after {start}" if source.baseline_hours else start
    if source.baseline_days is not None or (source.grace_days and not source.baseline_hours):
        midnights = 1 if source.baseline_days is None else source.baseline_days
        opens = f"{some(midnights, 'day')} after the start of the day of {start}"
    return {
        "new_users": f"We compared new users. Time zero was the first dose{soon}{washout}.",
        "risk_sets": (
            f"In first stays, enrolment opened at {opens}{washout}. For each patient who then began the treatment"
            f"{window}, we drew {some(source.controls_each, 'control')} at random from those who were in hospital and "
            "untreated at the same point of their stay, whether or not they were treated later. That point was time "
            "zero, and each patient entered once."
        ),
        "grace_period": (
            f"In first stays, time zero was {opens}{washout}. Those who began the treatment within "
            f"{some(source.grace_days or 0, 'day')} were treated, and all others controls. We excluded patients who "
            "were treated earlier in the stay or at an unknown time, and those who died or left before that grace "
            "period ended. Survival and the stay counted from its end."
        ),
        "undated": (
            "We compared patients who had the treatment during their first stay with those who did not. Time zero was "
            "the start of the day of admission. Survival counted from discharge, in patients who left alive, and the "
            "stay from admission."
        ),
        "simulated": "The treatment was simulated, after the first stay.",
    }[design_of(study)]
