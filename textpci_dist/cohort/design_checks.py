"""What a study's design alone says about its answer."""

from collections.abc import Iterator
from typing import Any

from textpci_dist.checks import DISCHARGE_CODES, IMMORTAL_TIME, Check, Diagnostic
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.study.plan import Task
from textpci_dist.study.source import DAYS_AT_HOME, design_of, event_sets
from textpci_dist.study.study import Study

STAY_CUT_SHORT = Check(
    "stay_cut_short",
    "Stays that death cut short",
    "deciding",
    "A treatment that kills sooner shortens the stay, and would seem to help.",
    f'Set `outcome.column = "{DAYS_AT_HOME}"`.',
)
GRACE_PERIOD = Check(
    "grace_period",
    "Grace period",
    "advisory",
    "An illness that begins in the grace period prompts treatment, and is in none of the notes that were read.",
    "Leave out `source.grace_days`. Time zero is then the moment of treatment.",
)


def design_checks(study: Study, task: Task[Any], cohort: Cohort) -> Iterator[Diagnostic]:
    if not study.patients.index_time and not study.semi_synthetic:
        yield IMMORTAL_TIME(None, "The study has no time zero, so immortal time cannot be ruled out.")
    if not (study.source and task.outcome):
        return
    outcome = (task.outcome.name or "").lower()
    if study.source.diagnoses_as_baseline:
        yield DISCHARGE_CODES(
            None, "Diagnosis codes, which are assigned at discharge, were taken as known at time zero."
        )
    is_a_diagnosis = getattr(event_sets(study).get(outcome), "diagnoses", None)
    if is_a_diagnosis and (study.source.kind != "omop" or outcome in map(str.lower, study.source.diagnoses)):
        yield DISCHARGE_CODES(None, "The outcome is a diagnosis code, which has no date and may precede the treatment.")
    if outcome == "stay_days" and cohort.table.frame["died_in_hospital"].any():
        yield STAY_CUT_SHORT(False, "Some patients died in hospital, so a shorter stay need not be a better one.")
    if design_of(study) == "grace_period":
        yield GRACE_PERIOD(False, "Notes were read only up to the start of the grace period.")
