"""The steps that decide on patients from their own row."""

from collections.abc import Collection, Iterable

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.cohort.include import satisfies, shareable
from textpci_dist.errors import InputError
from textpci_dist.schemas import ROW
from textpci_dist.study.tables import Outcome, Patients, Treatment
from textpci_dist.values.column import Table
from textpci_dist.values.covariates import covariate
from textpci_dist.values.labels import canonical_ids, canonical_labels, list_labels
from textpci_dist.values.numbers import numbers


def enrol(table: Table, id_column: str) -> Cohort:
    column = table[id_column]
    ids = canonical_ids(column.cells)
    if ids.has_nulls():
        column.refuse(ids.is_null(), "the patient id is empty", "Fill it in, or remove the row.")
    if not (first := ids.is_first_distinct()).all():
        column.refuse(~first, "a repeated patient id", "The patients table needs one row per patient.")
    return Cohort(table, pl.DataFrame({"patient": ids}))


def apply_include(cohort: Cohort, settings: Patients) -> Cohort:
    for number, condition in enumerate(settings.include, 1):
        step = f"Include: {shareable(condition, settings.id)}"
        cohort = cohort.keep_patients(satisfies(cohort.table, condition, number), step)
    return cohort


def assign_arms(cohort: Cohort, treatment: Treatment) -> Cohort:
    """Add `treated`, and drop the patients in neither arm."""
    column = cohort.table[treatment.column]
    labels = canonical_labels(column.cells)
    treated, control = canonical_labels(pl.Series([treatment.treated, treatment.control]))
    if treated == control:
        raise InputError("`treatment.treated` and `treatment.control` name the same value.")
    for key, label, written in (
        ("treated", treated, treatment.treated),
        ("control", control, treatment.control),
    ):
        if not (labels == label).any():
            raise InputError(
                f"{column.source}: a comparison needs two arms, but no included patient has the {key} value "
                f"'{written}' in column '{treatment.column}'. It holds "
                f"{list_labels(column.cells, cohort.table.frame[ROW])}. Set `treated` and `control`."
            )
    cohort = cohort.with_values({"treated": labels == treated})
    return cohort.keep_patients(labels.is_in([treated, control]), "In the treated or the control arm")


def require_both_arms(cohort: Cohort) -> None:
    treated = cohort.patients["treated"]
    if treated.all() or not treated.any():
        arm = "control" if treated.all() else "treated"
        raise InputError(f"Only one arm is left: the exclusions removed every {arm} patient.\n{cohort.flow()}")


def add_outcome(cohort: Cohort, outcome: Outcome) -> Cohort:
    values = numbers(cohort.table[outcome.column])
    return cohort.with_values({"outcome": values}).keep_patients(values.is_not_null(), "Outcome recorded")


def add_covariates(cohort: Cohort, names: Iterable[str], categorical: Collection[str]) -> Cohort:
    """Add each covariate as `covariate:name`, with its missing values."""
    declared = {name.lower() for name in categorical}
    return cohort.with_values(
        {f"covariate:{name}": covariate(cohort.table[name], categorical=name.lower() in declared) for name in names}
    )


def drop_missing_covariates(cohort: Cohort) -> Cohort:
    covariates = cohort.values("covariate")
    incomplete = [f"covariate:{series.name}" for series in covariates if series.has_nulls()]
    return cohort.keep_complete(incomplete, "Covariate {} recorded")
