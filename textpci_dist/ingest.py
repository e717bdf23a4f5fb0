"""Reading a study's patients, chart review and notes, from files or from a database."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import polars as pl

from textpci_dist.cohort import conditions
from textpci_dist.errors import Faults, InputError, did_you_mean
from textpci_dist.review.files import SHEET_FILE, Sheets, find_record
from textpci_dist.review.origin import Origin
from textpci_dist.review.sheet import Sheet, for_patients
from textpci_dist.sources.corpus import MAX_PARTS, Corpus, shard_count
from textpci_dist.sources.databases.database import Database
from textpci_dist.sources.databases.derive import derive_patients, known_columns
from textpci_dist.sources.databases.layouts import open_database
from textpci_dist.sources.databases.records import RecordTable, Wanted, events_in
from textpci_dist.sources.files import find_files, format_of
from textpci_dist.sources.joining import columns_to_join, joined
from textpci_dist.sources.notes import NoteFiles
from textpci_dist.sources.tables import open_tables, read_table
from textpci_dist.store.keys import code_of
from textpci_dist.store.location import InputFile, Location
from textpci_dist.store.pieces import Piece, cached, to_make
from textpci_dist.study.study import Study
from textpci_dist.study.tables import Review
from textpci_dist.values.column import Table
from textpci_dist.values.labels import canonical_ids
from textpci_dist.workspace import Workspace


def read_patients(study: Study, faults: Faults, workspace: Workspace | None = None) -> tuple[Table, list[InputFile]]:
    """The table with all that is joined to it, and the files that it came from. What it lacks is noted in `faults`.

    With a `workspace`, a database's large tables are filtered on Ray, and what is kept of them is stored.
    """
    in_conditions = conditions.columns_in(study, faults)
    others = list(columns_to_join(study.patients, in_conditions | study.patient_columns))
    elsewhere = {name for _, names in others for name in names}
    wanted = [
        {name: key for name, key in own.items() if name not in elsewhere}
        for own in (in_conditions, study.patient_columns)
    ]
    files = [InputFile.of(file) for settings, _ in others for file in find_files(settings.path)]
    if study.source is None:
        files = [*map(InputFile.of, find_files(study.patients.path)), *files]
        table = read_table(study.patients, wanted[0] | wanted[1], faults)
        own_columns = (
            set(open_tables(study.patients, {study.patients.id.lower(): "patients.id"}, faults)[0].header.keys)
            if others
            else set()
        )
    else:
        faults.add(*(fault for columns in wanted for fault in _derived_column_faults(study, columns)))
        database = open_database(study.source, study.patients, study.notes or study.patients)
        extract = partial(_extracted, database, workspace)
        table = replace(derive_patients(database, study, [*wanted[0], *wanted[1]], extract), spelling=study.patients)
        files, own_columns = [*dict.fromkeys(database.files_read), *files], {*chain(*known_columns(study))}
    if twice := elsewhere & own_columns:
        raise InputError(
            f"Both the patients table and one of `patients.join` have a column '{min(twice)}'. Rename one."
        )
    for settings, names in others:
        table = joined(table, settings, names)
    return table, files


def with_review_found(study: Study, private: Location | None) -> Study:
    """Return the study with its review as it stands. A study that names a sheet, or no question, stays as it is.

    Answers to questions come from the sheet in the output folder if it has any, or else from the patients table. With
    neither, there is no review yet.
    """
    review = study.review or Review.model_construct(
        columns=tuple(name for name in study.questions if name.lower() not in study.patient_columns)
    )
    if review.path or study.semi_synthetic or not any(map(study.question, review.columns)):
        return study
    if private and (file := private / SHEET_FILE).exists():
        in_sheet = review.model_copy(update={"path": str(file)})
        sheet = Sheet.read(in_sheet, study, review.columns, may_lack_labels=True)
        if sheet.is_filled.any():
            return study.model_copy(update={"review": in_sheet})
    # Once any label is there, one that is not is a fault: its heading may only have been retyped.
    has_begun = _in_patients_table(study, review.columns) or not all(map(study.question, review.columns))
    return study.model_copy(update={"review": review if has_begun else None})


def _in_patients_table(study: Study, names: Sequence[str]) -> set[str]:
    wanted = dict.fromkeys(map(str.lower, names), "review.columns")
    found = {name for _, joined_names in columns_to_join(study.patients, wanted) for name in joined_names}
    if study.source is None:
        first = format_of(find_files(study.patients.path)[0], study.patients)
        found |= set(first.header([study.patients.id.lower(), *wanted]).keys)
    return found & wanted.keys()


def read_review(
    study: Study, table: Table, faults: Faults, private: Location | None
) -> tuple[Table, Origin | None, list[InputFile]]:
    """Return the table with the labels of the review's sheets, how their patients were drawn, and the files read."""
    if not (review := study.review):
        return table, None, []
    with faults.noting():
        patients = canonical_ids(table[study.patients.id].cells).alias("patient")
        if not review.path:
            # A "?" or a dash stands for a chart that nobody read.
            answered = [table[name].text().str.contains(r"\w").alias(name) for name in review.columns]
            labelled = patients.filter(pl.select(pl.any_horizontal(answered)).to_series().fill_null(False))
            record, _ = find_record(labelled, [] if review.chance else [private])
            return table, Origin(labelled, None, record), []
        files = list(map(InputFile.of, find_files(review.path)))
        sheets = Sheets.read(review, study, review.columns, patients, private)
        files += [InputFile.of(file) for file in (sheets.second_file, sheets.record_file) if file]
        labels = for_patients(patients, sheets.labelled, sheets.labels)
        origin = Origin(sheets.labelled, sheets.listed, None if review.chance else sheets.record)
        return replace(table, frame=table.frame.with_columns(labels)), origin, files
    return table, None, []


def _derived_column_faults(study: Study, columns: Mapping[str, str]) -> Iterator[str]:
    assert study.source
    (early, late), diagnoses = known_columns(study), [name.lower() for name in study.source.diagnoses]
    for name, key in columns.items():
        if name not in (known := [*early, *late]):
            yield f"`{key}` names '{name}', but the source gives only {', '.join(known)}.{did_you_mean(name, known)}"
        if name in diagnoses and key != "outcome" and not study.source.diagnoses_as_baseline:
            yield (
                f"`{key}` uses the diagnosis '{name}'. Codes are assigned at discharge, so one may record what the "
                "treatment did. To take them as known at time zero all the same, set "
                "`source.diagnoses_as_baseline = true`."
            )
        if name in late and key != "outcome":
            yield f"`{key}` uses '{name}', which is known only after the treatment."


def _extracted(
    database: Database, workspace: Workspace | None, tables: Sequence[RecordTable], wanted: Wanted
) -> list[pl.DataFrame]:
    files = [InputFile.of(table.reader.file) for table in tables]
    database.files_read += files
    if workspace is None:
        return [events_in(table, wanted) for table in tables]
    pieces = [
        cached(
            workspace.private / "events", code_of(events_in), workspace.digest(file), table.layout, table.exact, wanted
        )
        for file, table in zip(files, tables, strict=True)
    ]
    missing = set(to_make(pieces))
    jobs = [job for job in zip(tables, files, pieces, strict=True) if job[2] in missing]
    workspace.engine.workers_must_see(table.reader.file for table, _, _ in jobs)
    workspace.engine.map_seeds("Reading records", partial(_store_events, wanted), jobs)
    return [piece.read() for piece in pieces]


def _store_events(wanted: Wanted, job: tuple[RecordTable, InputFile, Piece]) -> None:
    table, file, piece = job
    # Stamps differ between machines, so the worker takes its own.
    own = InputFile.of(file.location)
    events = events_in(table, wanted)
    own.require_unchanged()
    piece.write(events)


def open_notes(study: Study, faults: Faults | None = None) -> NoteFiles:
    assert study.notes
    if study.source:
        return replace(open_database(study.source, study.patients, study.notes).notes(), spelling=study.notes)
    return NoteFiles.open(study.notes, faults)


def store_notes(source: NoteFiles, digests: Mapping[InputFile, str], workspace: Workspace) -> Corpus:
    """The notes as shards, converted only if files with these digests have not been before."""
    shards = shard_count(source.files, workspace.engine.resources.shard_megabytes)
    inputs = list(digests.values()), source.layout, shards
    corpus = Corpus(cached(workspace.private / "notes", code_of(Corpus, NoteFiles), *inputs, suffix="/index.parquet"))
    if not corpus.is_sound():
        workspace.engine.workers_must_see(source.files)
        # A file that is read in slices is hashed again with only the first.
        unverified = {str(file.location): digest for file, digest in digests.items()}
        conversions = [
            Conversion(part, own, [unverified.pop(str(file), None) for file in own.files])
            for part, own in enumerate(source.split(min(shards, MAX_PARTS)))
        ]
        parts = workspace.engine.map_seeds("Reading notes", partial(_convert, corpus, shards), conversions)
        for file in digests:
            file.require_unchanged()
        corpus.write_index(parts, shards)
    return corpus


def _convert(corpus: Corpus, shards: int, conversion: "Conversion") -> pl.DataFrame:
    return corpus.write_part(conversion.part, conversion.verified_batches(), shards)


@dataclass(frozen=True)
class Conversion:
    part: int
    source: NoteFiles
    digests: list[str | None]

    def verified_batches(self) -> Iterator[pl.DataFrame]:
        """The notes, and then an error unless they are those that the key names. Nothing is stored after one."""
        files = list(map(InputFile.of, self.source.files))
        try:
            yield from self.source.batches()
        finally:
            for file, digest in zip(files, self.digests, strict=True):
                file.require_unchanged(same_content=digest is None or file.digest() == digest)
