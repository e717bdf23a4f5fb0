"""From the cohort's notes to stored counts of terms, and back to the sentences behind a term."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from textpci_dist.engine.pools import Needs
from textpci_dist.errors import InputError
from textpci_dist.features.shards import ShardJob, shards_of, unfinished
from textpci_dist.sources.corpus import Corpus
from textpci_dist.store.keys import Code, code_of, fingerprint
from textpci_dist.store.pieces import Piece
from textpci_dist.study.reading import TermSettings
from textpci_dist.text.entities import EntityLemmas, missing_pipeline, pipeline_revision
from textpci_dist.text.statements import statements
from textpci_dist.text.terms import count_terms
from textpci_dist.text.words import Vocabulary
from textpci_dist.workspace import Workspace

SPACY_BYTES = 2 << 30
EXAMPLES_A_TERM = 3


@dataclass(frozen=True)
class SpacyModel:
    name: str
    revision: str
    libraries: dict[str, str]


def find_spacy_model(name: str, workspace: Workspace) -> SpacyModel:
    """An environment without the model, such as vLLM's, carries on from the terms that one with it has stored."""
    record = Piece(workspace.private / "models" / f"{fingerprint(name)}.parquet")
    if revision := pipeline_revision(name):
        record.write(pl.DataFrame([SpacyModel(name, revision, code_of(count_terms, EntityLemmas).libraries)]))
    elif not record.is_sound():
        raise missing_pipeline(name)
    return SpacyModel(**record.read().row(0, named=True))


def extract_terms(
    index: pl.DataFrame, corpus: Corpus, settings: TermSettings, model: SpacyModel | None, workspace: Workspace
) -> "TermCounts":
    code = code_of(count_terms)
    if model:
        code = Code(
            fingerprint(code_of(count_terms, EntityLemmas).source, Path(model.name).name, model.revision),
            model.libraries,
        )
    # Only these keys bear on the counts. The model is in `code`, whatever folder it lies in.
    own = TermSettings(**settings.model_dump(include=set(TermSettings.model_fields) - {"model"}))
    jobs = [shard.job(workspace.private / "terms", count_terms, own, code=code) for shard in shards_of(corpus, index)]
    if model:
        build, needs = partial(_with_entities, model, own), Needs(memory_bytes=SPACY_BYTES)
        workspace.engine.map_pool("Finding terms", build, unfinished(jobs), needs)
    else:
        workspace.engine.map_shards("Finding terms", ShardJob.run, unfinished(jobs))
    return TermCounts(own, jobs)


def _with_entities(model: SpacyModel, settings: TermSettings, gpus: int) -> Callable[[ShardJob], None]:
    """Called once in each actor."""
    entities = EntityLemmas(model.name, abbreviations=settings.abbreviations)
    if pipeline_revision(model.name) != model.revision:
        raise InputError(f"A worker has another version of the spaCy model '{model.name}'.")
    return partial(ShardJob.run, entities=entities)


@dataclass(frozen=True)
class TermCounts:
    settings: TermSettings
    jobs: list[ShardJob]

    def shards(self) -> Iterator[pl.DataFrame]:
        """Frames of `patient`, `term` and `count`. Each patient's rows are in one."""
        return (job.piece.read() for job in self.jobs)

    def examples(self, terms: list[str], patients: pl.DataFrame) -> pl.DataFrame:
        """For each term, a few of these patients' statements that hold it."""
        wanted, synonyms = dict.fromkeys(terms, EXAMPLES_A_TERM), Vocabulary.of(self.settings).synonyms
        rows: list[tuple[str, str, str]] = []
        for job in self.jobs:
            if not any(wanted.values()):
                break
            held = job.piece.read().filter(pl.col("term").is_in([term for term in wanted if wanted[term]]))
            held = held.join(patients, on="patient", how="semi", maintain_order="left")
            held = held.group_by("term", maintain_order=True).head(EXAMPLES_A_TERM)
            notes = job.shard.notes.join(held, on="patient", how="semi", maintain_order="left")
            notes = job.shard.corpus.texts(job.shard.number, notes)
            lines = notes.select("patient", line=statements(notes["text"], self.settings).str.split("\n")).explode(
                "line"
            )
            for term, patient in held.select("term", "patient").rows():
                found = lines.filter(pl.col("line").str.contains(_pattern(term, synonyms)), patient=patient)
                if wanted[term] and len(found):
                    wanted[term] -= 1
                    rows.append((term, patient, found["line"][0].strip()[:500]))
        return pl.DataFrame(rows, dict.fromkeys(["term", "patient", "sentence"], pl.String), orient="row").sort("term")


def _pattern(term: str, synonyms: Mapping[str, str]) -> str:
    """A term as notes may spell it: by a synonym, or with another ending."""

    def spellings(word: str) -> str:
        stem = re.escape(word.rstrip("ey")) + r"\w{0,4}" if len(word) > 3 else re.escape(word) + "s?"
        return "|".join([stem, *(re.escape(other) + "s?" for other in synonyms if synonyms[other] == word)])

    return r"(?i)\b" + r"\W+".join(f"(?:{spellings(word)})" for word in term.split()) + r"\b"
