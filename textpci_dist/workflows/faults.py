"""Every fault that a study's files have. A run stops at the first; here each step is tried on its own."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import polars as pl

from textpci_dist.cohort import covariates, include, notes, outcomes, patients, streams
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import Faults
from textpci_dist.labelling.models import check_name
from textpci_dist.schemas import NOTE, ROW
from textpci_dist.study.draft import Draft
from textpci_dist.study.study import Study
from textpci_dist.text.entities import missing_pipeline, pipeline_revision
from textpci_dist.values.column import Column, Table
from textpci_dist.values.numbers import numbers
from textpci_dist.values.times import times
from textpci_dist.workflows import cohorts


def read_inputs(study: Study, faults: Faults) -> tuple[Table | None, pl.DataFrame | None]:
    """The patients table and the index of the notes, as far as they can be read."""
    table, index = None, None
    with faults.noting():
        table, _ = cohorts.patients_table(study, faults)
    if study.notes and study.reads_notes:
        with faults.noting():
            batches = cohorts.note_files(study, faults).batches()
            index = pl.concat(batch.drop("text") for batch in chain([NOTE.to_frame()], batches))
    return table, index


def probe_models(study: Study, faults: Faults) -> None:
    for proxy in study.text_proxies.values():
        with faults.noting():
            check_name(proxy.model or "", proxy.backend)
    settings = study.confounders
    if settings and study.notes and settings.extractor == "scispacy" and not pipeline_revision(settings.model):
        faults.add(str(missing_pipeline(settings.model)))


def probe_cells(draft: Draft, table: Table | None, index: pl.DataFrame | None, faults: Faults) -> None:
    study = draft.study
    assert study
    cohort = _included(study, table, draft, faults) if table else None
    for name, read in _readers(study, draft):
        if cohort and _has(cohort, name) and (name != study.outcome.event or _may_quote(cohort, study)):
            with faults.noting():
                read(cohort.table[name or ""])
    if index is None or study.notes is None:
        return
    # This fault quotes values, which must not be notes or ids.
    roles = (study.notes.text.lower(), study.notes.patient.lower())
    if index["category"].count() and (study.notes.category or "").lower() not in roles:
        with faults.noting():
            streams.check_categories(index, study.categories, study.notes.path)
    if table and cohort and "patient" in cohort.patients and index["patient"].count():
        with faults.noting():
            notes.attach_notes(patients.enrol(table, study.patients.id), index, study.notes)
        index = index.join(cohort.patients, on="patient", how="semi")
    for role in ("time", "stored"):
        with faults.noting():
            notes.note_times(index.filter(~pl.col("blank")), role, study.notes)


def _has(cohort: Cohort, *columns: str | None) -> bool:
    return all(name and name.lower() in cohort.table.frame for name in columns)


def _may_quote(cohort: Cohort, study: Study) -> bool:
    """Not if patients are repeated: a value that two rows share may then be one patient's."""
    return "patient" in cohort.patients or not _has(cohort, study.patients.id)


def _included(study: Study, table: Table, draft: Draft, faults: Faults) -> Cohort:
    """The patients who pass the steps that work. They have a column `patient` only if the ids are sound."""
    settings, cohort = study.patients, Cohort(table, table.frame.select(ROW))
    if _has(cohort, settings.id):
        with faults.noting():
            cohort = patients.enrol(table, settings.id)
    with faults.noting():
        cohort = patients.apply_criteria(cohort, table.criteria)
    for number, condition in enumerate(settings.include, 1):
        with faults.noting():
            if _has(cohort, *include.columns_of(condition, number)):
                cohort = patients.apply_include(cohort, settings, number)
    has_arms = draft.is_whole("treatment") and (study.source is None or study.source.names_a_treatment)
    if has_arms and _may_quote(cohort, study) and _has(cohort, study.treatment.column) and not study.semi_synthetic:
        with faults.noting():
            cohort = patients.keep_arms(cohort, study.treatment)
    return cohort


def _readers(study: Study, draft: Draft) -> Iterator[tuple[str | None, Callable[[Column], object]]]:
    """Each column of values, with the function that parses it."""
    outcome = study.outcome
    yield from ((outcome.column, numbers), (outcome.time, numbers))
    if draft.is_whole("outcome"):
        yield outcome.event, partial(outcomes.read_events, event_value=outcome.event_value)
    if study.reads_notes:
        yield study.patients.index_time, times
    proxies = [proxy.column for proxy in study.proximal.proxies.values()] if study.proximal else []
    for name in (*study.patients.covariates, *proxies, *(study.confounders.columns if study.confounders else ())):
        yield name, partial(covariates.read_covariate, settings=study.patients)
