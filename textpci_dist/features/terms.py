"""From the cohort's notes to stored counts of terms, and back to the sentences behind a term."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

import polars as pl

from textpci_dist.engine.engine import Engine
from textpci_dist.engine.pools import Needs
from textpci_dist.errors import InputError
from textpci_dist.features.shards import Shard, ShardJob, shards_of, unfinished
from textpci_dist.sources.corpus import Corpus
from textpci_dist.sources.note_index import digests
from textpci_dist.store.keys import Code, code_of, fingerprint
from textpci_dist.store.pieces import Piece
from textpci_dist.study.reading import TermSettings
from textpci_dist.text.entities import EntityLemmas, missing_pipeline, pipeline_revision
from textpci_dist.text.measurements import DIASTOLIC, SHORT_LABELS, SYSTOLIC
from textpci_dist.text.stated_values import MEAN, POSITIVE_COUNT
from textpci_dist.text.statements import sentences_of, statements
from textpci_dist.text.terms import POSSIBLE, count_terms
from textpci_dist.text.words import Vocabulary
from textpci_dist.workspace import Workspace

SPACY_BYTES = 2 << 30
EXAMPLES_A_TERM = 3
Result = TypeVar("Result")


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
    return TermCounts(own, jobs, workspace.engine)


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
    engine: Engine

    def each_shard(self, title: str, work: Callable[[pl.DataFrame], Result]) -> Iterable[Result]:
        """`work` on each shard's rows of `count_terms`. Each patient's rows are in one."""
        return self.engine.map_if_started(title, partial(_on_stored, work), [job.piece for job in self.jobs])

    def rows_of(self, terms: Collection[str]) -> pl.DataFrame:
        """Each `patient` who has one of these, with the `term`."""
        return pl.concat(self.each_shard("Looking up terms", partial(_with_terms, list(terms))))

    def examples(self, terms: list[str], patients: pl.DataFrame) -> pl.DataFrame:
        """For each term a few statements, each with its `match`. `patients` has a `site`, and no two share one."""
        # By a digest, since neighbours by id tend to come from one place.
        held = self.rows_of(terms).join(patients.with_columns(order=digests(patients["patient"])), on="patient")
        held = held.sort("order").unique(["term", "site"], keep="first", maintain_order=True)
        held = held.group_by("term", maintain_order=True).head(EXAMPLES_A_TERM)
        shards = (job.shard for job in self.jobs)
        own = (
            replace(one, notes=one.notes.join(held, on="patient", how="semi", maintain_order="left")) for one in shards
        )
        work = partial(_examples, held, self.settings)
        found = self.engine.map_if_started("Finding examples", work, [one for one in own if len(one.notes)])
        schema = dict.fromkeys(["term", "patient", "sentence", "match"], pl.String)
        return pl.DataFrame(list(chain.from_iterable(found)), schema, orient="row")


def _examples(held: pl.DataFrame, settings: TermSettings, shard: Shard) -> list[tuple[str, str, str, str]]:
    notes, synonyms = shard.corpus.texts(shard.number, shard.notes), Vocabulary.of(settings).synonyms
    said = statements(notes["text"], settings) + "\n" + sentences_of(notes["text"], settings)
    lines, rows = notes.select("patient", line=said.str.split("\n")).explode("line"), []
    for term, patient in held.join(notes, on="patient", how="semi").select("term", "patient").rows():
        own = lines.filter(patient=patient).with_columns(match=pl.col("line").str.extract(_pattern(term, synonyms), 0))
        for _, line, match in own.drop_nulls().head(1).rows():
            rows.append((term, patient, line[max(0, line.find(match) - 250) :][:500].strip(), match))
    return rows


def _on_stored(work: Callable[[pl.DataFrame], Result], piece: Piece) -> Result:
    return work(piece.read())


def _with_terms(terms: list[str], counts: pl.DataFrame) -> pl.DataFrame:
    return counts.filter(pl.col("term").is_in(terms)).select("term", "patient")


def _pattern(term: str, synonyms: Mapping[str, str]) -> str:
    """A term as notes may spell it: by a synonym, with another ending, or before its number."""

    def spellings(word: str) -> str:
        stem = re.escape(word.rstrip("ey")) + r"\w{0,4}" if len(word) > 3 else re.escape(word) + r"[s\d]?"
        return "|".join([stem, *(re.escape(other) + "s?" for other in synonyms if synonyms[other] == word)])

    if term.startswith(POSITIVE_COUNT):
        return r"(?i)\w+ (?:out )?of \w+"
    if term.startswith((SYSTOLIC + MEAN, DIASTOLIC + MEAN)):
        return r"(?i)(?:bp|pressure)\D*\d+ ?(?:/|of|over) ?\d+|(?:sys|dia)stolic pressure"
    label = re.sub(r"( severity)? \(\w+\)$", "", term.removeprefix(POSSIBLE))
    in_full = r"[\W_]+".join(f"(?:{spellings(word)})" for word in re.findall(r"\w+", label))
    short = "".join(rf"|\b{short}\b:? ?\d+" for short, long in SHORT_LABELS.items() if term == long + MEAN)
    return rf"(?i:\b{in_full}\b){short}"
