"""Reading a study's patients and notes, from files or from a database."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from textpci_dist.cohort import conditions
from textpci_dist.errors import Faults, did_you_mean
from textpci_dist.sources.corpus import Corpus, shard_count
from textpci_dist.sources.databases.derive import derive_patients, open_database
from textpci_dist.sources.files import find_files
from textpci_dist.sources.notes import NoteFiles
from textpci_dist.sources.review_sheet import with_reviewed_labels
from textpci_dist.sources.tables import read_table
from textpci_dist.store.keys import code_of
from textpci_dist.store.location import InputFile
from textpci_dist.store.pieces import cached
from textpci_dist.study.source import COLUMNS, OUTCOMES, Source
from textpci_dist.study.study import Study
from textpci_dist.values.column import Table
from textpci_dist.workspace import Workspace


def read_patients(study: Study, faults: Faults) -> tuple[Table, list[InputFile]]:
    """The table with any reviewed labels, and the files that it came from. What it lacks is noted in `faults`."""
    table, files = _read_own_columns(study, faults)
    if study.review and study.review.path:
        with faults.noting():
            files = [*files, *map(InputFile.of, find_files(study.review.path))]
            table = with_reviewed_labels(table, study.review, study.patients)
    return table, files


def _read_own_columns(study: Study, faults: Faults) -> tuple[Table, list[InputFile]]:
    in_conditions = conditions.columns_in(study, faults)
    if study.source is None:
        files = list(map(InputFile.of, find_files(study.patients.path)))
        return read_table(study.patients, in_conditions | study.patient_columns, faults), files
    for columns in (in_conditions, study.patient_columns):
        faults.add(*_derived_column_faults(study.source, columns))
    database = open_database(study.source, study.patients, study.notes or study.patients)
    return replace(derive_patients(database), spelling=study.patients), database.files_read


def _derived_column_faults(source: Source, columns: Mapping[str, str]) -> Iterator[str]:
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


def open_notes(study: Study, faults: Faults | None = None) -> NoteFiles:
    assert study.notes
    if study.source:
        return replace(open_database(study.source, study.patients, study.notes).notes(), spelling=study.notes)
    return NoteFiles.open(study.notes, faults)


def store_notes(source: NoteFiles, digests: list[str], workspace: Workspace) -> Corpus:
    """The notes as shards, converted only if files with these digests have not been before."""
    shards = shard_count(source.files, workspace.engine.resources.shard_megabytes)
    inputs = digests, source.layout, shards
    corpus = Corpus(cached(workspace.private / "notes", code_of(Corpus, NoteFiles), *inputs, suffix="/index.parquet"))
    if not corpus.is_sound():
        workspace.engine.workers_must_see(source.files)
        workspace.engine.map_seeds("Reading notes", Conversion(source, digests, shards).write, [corpus])
    return corpus


@dataclass(frozen=True)
class Conversion:
    source: NoteFiles
    digests: list[str]
    shards: int

    def write(self, corpus: Corpus) -> None:
        corpus.write(self._verified_batches(), self.shards)

    def _verified_batches(self) -> Iterator[pl.DataFrame]:
        """The notes, and then an error unless they are those that the key names. Nothing is stored after one."""
        files = list(map(InputFile.of, self.source.files))
        try:
            yield from self.source.batches()
        finally:
            for file, digest in zip(files, self.digests, strict=True):
                file.require_unchanged(same_content=file.digest() == digest)
