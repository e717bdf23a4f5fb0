"""The steps that decide on patients from their own row."""

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import Faults, InputError
from textpci_dist.schemas import ROW
from textpci_dist.study.tables import Comparison, Treatment
from textpci_dist.values.column import Table
from textpci_dist.values.labels import canonical_ids, canonical_labels, label_fault, refuse_rounded_ids


def enrol(table: Table, id_column: str, faults: Faults) -> Cohort:
    """With faulty ids, each patient keeps one row, so that no later fault quotes a value as if several had it."""
    ids = canonical_ids(table.frame.get_column(id_column.lower(), default=table.frame[ROW]))
    first = ids.is_first_distinct()
    with faults.noting():
        refuse_rounded_ids(column := table[id_column])
        if ids.has_nulls():
            column.refuse(ids.is_null(), "the patient id is empty", "Fill it in, or remove the row.")
        if not first.all():
            column.refuse(~first, "a repeated patient id", "The patients table needs one row per patient.")
    return Cohort(table.filter(first), pl.DataFrame({"patient": ids.filter(first)}))


def apply_criteria(cohort: Cohort) -> Cohort:
    """Apply a source's own steps, each held in a column of booleans."""
    for step in cohort.table.criteria:
        cohort = cohort.keep_patients(cohort.table.frame[step], step)
    return cohort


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
                problem = (
                    f"{column.source}: a comparison needs two arms, but no included patient has the {key} value "
                    f"'{treatment.shown(value)}' in column '{treatment.column}'. Set `treatment.{key}`. "
                    "The column holds"
                )
                faults.add(label_fault(problem, column.cells, column.rows, value))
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
    treated = cohort.stayed.patients.get_column("treated", default=None)
    if treated is not None and treated.n_unique() == 1:
        arm = "control" if treated.all() else "treated"
        raise InputError(f"Only one arm is left: the exclusions removed every {arm} patient.", private=cohort.flow())
