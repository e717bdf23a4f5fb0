"""From a study's files to the cohort that its analyses start from."""

from dataclasses import dataclass, replace

import polars as pl

from textpci_dist.cohort import covariates, include, notes, patients, streams
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.errors import InputError, did_you_mean
from textpci_dist.schemas import NOTE
from textpci_dist.sources.databases.derive import derive_patients, open_database
from textpci_dist.sources.notes import Corpus, NoteFiles, shard_count
from textpci_dist.sources.tables import find_files, read_table
from textpci_dist.store import code_fingerprint, fingerprint
from textpci_dist.study.source import COLUMNS, OUTCOMES, Source
from textpci_dist.study.study import Study
from textpci_dist.values.column import Table
from textpci_dist.workflows.context import Context


def read_patients(study: Study, context: Context) -> Table:
    columns = include.columns_in(study.patients) | study.patient_columns
    if study.source is None:
        context.record_input("patients", find_files(study.patients.path))
        return read_table(study.patients, columns)
    _check_derived_columns(study.source, columns)
    database = open_database(study.source)
    table = derive_patients(database)
    context.record_input("patients", database.files_read)
    return replace(table, spelling=study.patients)


def _check_derived_columns(source: Source, columns: dict[str, str]) -> None:
    diagnoses = [name.lower() for name in source.diagnoses]
    for name, key in columns.items():
        if name not in (known := [*COLUMNS, *diagnoses]):
            raise InputError(
                f"`{key}` names '{name}', but the source gives only {', '.join(known)}.{did_you_mean(name, known)}"
            )
        if name in diagnoses and key != "outcome" and not source.diagnoses_as_baseline:
            raise InputError(
                f"`{key}` uses the diagnosis '{name}'. Codes are assigned at discharge, so one may record what the "
                "treatment did. To take them as known at time zero all the same, set "
                "`source.diagnoses_as_baseline = true`."
            )
        if name in OUTCOMES and key in ("patients.covariates", "patients.impute", "confounders.columns"):
            raise InputError(f"`{key}` uses '{name}', which is known only after the treatment.")


@dataclass(frozen=True)
class Conversion:
    files: NoteFiles
    corpus: Corpus
    shards: int

    def __call__(self, _: object) -> None:
        self.corpus.write(self.files.batches(), self.shards)


def ingest(study: Study, context: Context) -> Corpus:
    """The study's notes as shards, converted only if these files have not been before."""
    assert study.notes
    source = open_database(study.source).notes() if study.source else NoteFiles.open(study.notes)
    shards = shard_count(source.files, context.engine.resources.shard_megabytes)
    layout = study.source.kind if study.source else study.notes.model_dump(include={*NOTE, "encoding"})
    key = fingerprint(context.record_input("notes", source.files), layout, shards, code_fingerprint("sources"))
    corpus = Corpus(context.private / "notes" / key)
    if not corpus.exists():
        context.engine.workers_must_see(source.files)
        context.engine.map_seeds("Reading notes", Conversion(source, corpus, shards), [None])
    return corpus


def base_cohort(study: Study, table: Table, index: pl.DataFrame | None) -> Cohort:
    """The included patients with an arm, and their pre-treatment notes if `index` is given."""
    cohort = patients.enrol(table, study.patients.id)
    if index is None or study.notes is None:
        cohort = cohort.counted("All rows read")
    else:
        cohort = notes.attach_notes(cohort, index, study.notes)
        streams.check_categories(index, study.categories, study.notes.path)
    cohort = patients.apply_criteria(cohort, table.criteria)
    cohort = patients.apply_include(cohort, study.patients)
    if not study.semi_synthetic:
        cohort = patients.keep_arms(cohort, study.treatment)
    cohort = covariates.add_covariates(cohort, study.patients, study.seed)
    if index is None or study.notes is None:
        return cohort
    return notes.keep_pre_treatment(cohort, study.notes, study.patients.index_time, study.time_zone)
