"""The base cohort, on which every feature is measured."""

from collections.abc import Callable
from typing import Any

import polars as pl

from textpci_dist.cohort import conditions, notes, patients, streams, variables
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.study.draft import Draft
from textpci_dist.values.column import Table


def base_cohort(draft: Draft, table: Table, index: pl.DataFrame | None) -> Cohort:
    """The included patients with an arm, and their pre-treatment notes if `index` is given.

    A step that meets a fault notes it in the draft and is skipped, so that the later steps can show theirs.
    """
    study, faults = draft.study, draft.faults
    cohort = patients.enrol(table, study.patients.id, faults)

    def step(work: Callable[..., Cohort], *arguments: Any) -> None:
        nonlocal cohort
        with faults.noting():
            cohort = work(cohort, *arguments)

    if index is not None and study.notes:
        step(notes.attach_notes, index, study.notes)
        # This fault quotes values, which with a faulty key could be notes or ids.
        if draft.is_whole("notes", "category"):
            with faults.noting():
                streams.check_categories(index, study.note_categories, study.notes)
    else:
        cohort = cohort.counted("All rows read")
    step(patients.apply_criteria)
    for condition in study.include_conditions:
        step(conditions.apply_include, condition)
    if not study.semi_synthetic and draft.is_whole("treatment") and not study.lacks_a_treatment:
        step(patients.keep_arms, study.treatment)
    step(
        variables.add_covariates, study.patients.model_copy(update={"covariates": study.covariates}), study.seed, faults
    )
    if cohort.notes is not None:
        step(notes.keep_pre_treatment, study.notes, study.patients.index_time, study.time_zone, faults)
    return cohort
