"""From a study's files to the cohort of each analysis."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from textpci_dist.cohort import covariates, include, notes, outcomes, patients, streams
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import Faults, did_you_mean
from textpci_dist.sources.databases.database import Database
from textpci_dist.sources.databases.derive import derive_patients, open_database
from textpci_dist.sources.files import find_files
from textpci_dist.sources.notes import NoteFiles
from textpci_dist.sources.tables import read_table
from textpci_dist.store import Location
from textpci_dist.study.source import COLUMNS, OUTCOMES, Source
from textpci_dist.study.study import Study
from textpci_dist.study.tables import Comparison
from textpci_dist.values.column import Table


def patients_table(study: Study, faults: Faults) -> tuple[Table, list[Location]]:
    """The table, and the files that it came from. Columns that it cannot give are noted in `faults`."""
    in_conditions = include.columns_in(study.patients, faults)
    if study.source is None:
        table = read_table(study.patients, in_conditions | study.patient_columns, faults)
        return table, find_files(study.patients.path)
    for columns in (in_conditions, study.patient_columns):
        faults.add(*_derived_column_faults(study.source, columns))
    database = _database(study)
    return replace(derive_patients(database), spelling=study.patients), database.files_read


def note_files(study: Study, faults: Faults | None = None) -> NoteFiles:
    assert study.notes
    if study.source:
        return replace(_database(study).notes(), spelling=study.notes)
    return NoteFiles.open(study.notes, faults)


def _database(study: Study) -> Database:
    assert study.source
    assert study.notes
    return open_database(study.source, study.patients, study.notes)


def _derived_column_faults(source: Source, columns: dict[str, str]) -> Iterator[str]:
    diagnoses = [name.lower() for name in source.diagnoses]
    for name, key in columns.items():
        if name not in (known := [*COLUMNS, *diagnoses]):
            yield f"`{key}` names '{name}', but the source gives only {', '.join(known)}.{did_you_mean(name, known)}"
        if name in diagnoses and key != "outcome" and not source.diagnoses_as_baseline:
            yield (
                f"`{key}` uses the diagnosis '{name}'. Codes are assigned at discharge, so one may record what the "
                "treatment did. To take them as known at time zero all the same, set "
                "`source.diagnoses_as_baseline = true`."
            )
        if name in OUTCOMES and key != "outcome":
            yield f"`{key}` uses '{name}', which is known only after the treatment."


def base_cohort(study: Study, table: Table, index: pl.DataFrame | None) -> Cohort:
    """The included patients with an arm, and their pre-treatment notes if `index` is given."""
    cohort = patients.enrol(table, study.patients.id)
    if index is None or study.notes is None:
        cohort = cohort.counted("All rows read")
    else:
        cohort = notes.attach_notes(cohort, index, study.notes)
        streams.check_categories(index, study.categories, study.notes.path)
    cohort = patients.apply_criteria(cohort, table.criteria)
    for number, _ in enumerate(study.patients.include, 1):
        cohort = patients.apply_include(cohort, study.patients, number)
    if not study.semi_synthetic:
        cohort = patients.keep_arms(cohort, study.treatment)
    cohort = covariates.add_covariates(cohort, study.patients, study.seed)
    if index is None or study.notes is None:
        return cohort
    return notes.keep_pre_treatment(cohort, study.notes, study.patients.index_time, study.time_zone)


def analysis_cohorts(study: Study, base: Cohort) -> tuple[dict[str, Cohort], dict[str, Cohort]]:
    """For each analysis, the cohort of each comparison."""
    pairs = study.treatment.comparisons
    return (
        {pair.name: proximal_cohort(base, study, pair) for pair in pairs if study.proximal},
        {pair.name: discovery_cohort(base, study, pair) for pair in pairs if study.confounders},
    )


def proximal_cohort(base: Cohort, study: Study, comparison: Comparison) -> Cohort:
    """The patients who have the outcome, every covariate, every proxy column and a note in every stream."""
    assert study.proximal
    cohort = base if study.semi_synthetic else patients.compare(base, comparison)
    if study.outcome.column:
        cohort = outcomes.add_outcome(cohort, study.outcome.column)
    else:
        cohort = outcomes.add_survival(cohort, study.outcome)
    cohort = covariates.drop_incomplete(cohort, "covariate")
    columns = {name: proxy.column for name, proxy in study.proximal.proxies.items() if proxy.column}
    cohort = cohort.with_values(
        {
            f"proxy:{name}": covariates.read_covariate(cohort.table[column], study.patients)
            for name, column in columns.items()
        }
    )
    cohort = covariates.drop_incomplete(cohort, "proxy")
    if study.text_proxies and cohort.notes is not None:
        cohort = streams.assign_streams(cohort, study.text_proxies)
    patients.require_both_arms(cohort)
    return cohort


def discovery_cohort(base: Cohort, study: Study, comparison: Comparison) -> Cohort:
    """The patients who have follow-up, every covariate and candidate, and a note if notes are read."""
    assert study.confounders
    cohort = outcomes.add_survival(patients.compare(base, comparison), study.outcome)
    cohort = covariates.drop_incomplete(cohort, "covariate")
    banned = {name.lower() for name in study.confounders.ban}
    columns = [name for name in study.confounders.columns if name.lower() not in banned]
    cohort = cohort.with_values(
        {f"candidate:{name}": covariates.read_covariate(cohort.table[name], study.patients) for name in columns}
    )
    cohort = covariates.drop_incomplete(cohort, "candidate")
    if cohort.notes is not None:
        cohort = streams.keep_categories(cohort, study.confounders.categories)
        cohort = cohort.keep_patients_with(cohort.note_index, "Has a pre-treatment note")
    patients.require_both_arms(cohort)
    return cohort
