"""From a study's files to the cohort that its analyses start from."""

from dataclasses import dataclass

import polars as pl

from textpci_dist.cohort import covariates, include, notes, patients, streams
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.sources.notes import Corpus, NoteFiles, shard_count
from textpci_dist.sources.tables import find_files, read_table
from textpci_dist.store import code_fingerprint, fingerprint
from textpci_dist.study.study import Study
from textpci_dist.values.column import Table
from textpci_dist.workflows.context import Context


def read_patients(study: Study, context: Context) -> Table:
    context.record_input("patients", find_files(study.patients.path))
    return read_table(study.patients, include.columns_in(study.patients) | study.patient_columns)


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
    source = NoteFiles.open(study.notes)
    shards = shard_count(source.files, context.engine.resources.shard_megabytes)
    key = fingerprint(
        context.record_input("notes", source.files),
        source.roles,
        study.notes.encoding,
        shards,
        code_fingerprint("sources"),
    )
    corpus = Corpus(context.private / "notes" / key)
    if not corpus.exists():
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
    cohort = patients.apply_include(cohort, study.patients)
    cohort = patients.keep_arms(cohort, study.treatment)
    cohort = covariates.add_covariates(cohort, study.patients, study.seed)
    if index is None or study.notes is None:
        return cohort
    return notes.keep_pre_treatment(cohort, study.notes, study.patients.index_time, study.time_zone)
