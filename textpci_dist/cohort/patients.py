"""The steps that decide on patients from their own row."""

from collections.abc import Mapping

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.cohort.include import satisfies, shareable
from textpci_dist.errors import Faults, InputError
from textpci_dist.study.tables import Comparison, Patients, Treatment
from textpci_dist.values.column import Table
from textpci_dist.values.labels import canonical_ids, canonical_labels, list_labels, refuse_rounded_ids


def enrol(table: Table, id_column: str) -> Cohort:
    column = table[id_column]
    ids = canonical_ids(column.cells)
    refuse_rounded_ids(column)
    if ids.has_nulls():
        column.refuse(ids.is_null(), "the patient id is empty", "Fill it in, or remove the row.")
    if not (first := ids.is_first_distinct()).all():
        column.refuse(~first, "a repeated patient id", "The patients table needs one row per patient.")
    return Cohort(table, pl.DataFrame({"patient": ids}))


def apply_criteria(cohort: Cohort, criteria: Mapping[str, str]) -> Cohort:
    """Apply a source's own steps, each held in a column of booleans."""
    for step, column in criteria.items():
        cohort = cohort.keep_patients(cohort.table.frame[column], step)
    return cohort


def apply_include(cohort: Cohort, settings: Patients, number: int) -> Cohort:
    """Apply the study's condition of this number, from 1."""
    condition = settings.include[number - 1]
    step = f"Include: {shareable(condition, settings.id)}"
    return cohort.keep_patients(satisfies(cohort.table, condition, number), step)


def keep_arms(cohort: Cohort, treatment: Treatment) -> Cohort:
    """Add `arm`, and drop the patients who are in no comparison."""
    column = cohort.table[treatment.column]
    labels, wanted, faults = canonical_labels(column.cells), [], Faults()
    for comparison in treatment.comparisons:
        treated, control = _labels(comparison)
        if treated == control:
            faults.add("`treated` and `control` name the same value.")
        for key, label in (("treated", treated), ("control", control)):
            if not (labels == label).any():
                value = getattr(comparison, key)
                faults.add(
                    f"{column.source}: a comparison needs two arms, but no included patient has the {key} value "
                    f"'{value}' in column '{treatment.column}'. Set `treatment.{key}`. The column holds "
                    f"{list_labels(column.cells, column.rows, value)}"
                )
        wanted += [treated, control]
    faults.raise_any()
    return cohort.with_values({"arm": labels}).keep_patients(labels.is_in(wanted), "In a treated or a control arm")


def compare(cohort: Cohort, comparison: Comparison) -> Cohort:
    """Add `treated`, and drop the patients who belong to other comparisons."""
    arm, (treated, control) = cohort.patients["arm"], _labels(comparison)
    cohort = cohort.with_values({"treated": arm == treated})
    in_pair = arm.is_in([treated, control])
    return cohort if in_pair.all() else cohort.keep_patients(in_pair, f"In the comparison {comparison.name}")


def _labels(comparison: Comparison) -> list[str]:
    return canonical_labels(pl.Series([comparison.treated, comparison.control])).to_list()


def require_both_arms(cohort: Cohort) -> None:
    treated = cohort.patients.get_column("treated", default=None)
    if treated is not None and treated.n_unique() == 1:
        arm = "control" if treated.all() else "treated"
        raise InputError(f"Only one arm is left: the exclusions removed every {arm} patient.\n{cohort.flow()}")
