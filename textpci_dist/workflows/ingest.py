"""Reading a run's inputs, and recording which they were."""

from dataclasses import dataclass

from textpci_dist.errors import Faults
from textpci_dist.schemas import NOTE
from textpci_dist.sources.notes import Corpus, NoteFiles, shard_count
from textpci_dist.store import code_fingerprint, fingerprint
from textpci_dist.study.study import Study
from textpci_dist.values.column import Table
from textpci_dist.workflows.cohorts import note_files, patients_table
from textpci_dist.workflows.context import Context

_READING = ("encoding", "sheet", "quotes", "missing", "decimal")


def read_patients(study: Study, context: Context) -> Table:
    table, files = patients_table(study, faults := Faults())
    faults.raise_any()
    context.record_input("patients", files)
    return table


@dataclass(frozen=True)
class Conversion:
    files: NoteFiles
    corpus: Corpus
    shards: int

    def __call__(self, _: object) -> None:
        self.corpus.write(self.files.batches(), self.shards)


def read_notes(study: Study, context: Context) -> Corpus:
    """The study's notes as shards, converted only if these files have not been before."""
    assert study.notes
    source = note_files(study)
    shards = shard_count(source.files, context.engine.resources.shard_megabytes)
    layout = study.source and study.source.kind, study.notes.model_dump(include={*NOTE, *_READING})
    key = fingerprint(
        context.record_input("notes", source.files), layout, shards, code_fingerprint("sources", "values")
    )
    corpus = Corpus(context.private / "notes" / key)
    if not corpus.exists():
        context.engine.workers_must_see(source.files)
        context.engine.map_seeds("Reading notes", Conversion(source, corpus, shards), [None])
    return corpus
