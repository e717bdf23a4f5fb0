"""From the cohort's notes to counts of terms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import polars as pl

from textpci_dist.cohort.cohort import Cohort
from textpci_dist.cohort.streams import keep_categories
from textpci_dist.engine.pools import Needs
from textpci_dist.errors import InputError
from textpci_dist.sources.notes import Corpus
from textpci_dist.store import code_fingerprint, fingerprint
from textpci_dist.study.confounders import TERM_PREFIX, Confounders, Reading
from textpci_dist.text.entities import EntityLemmas, missing_pipeline, pipeline_revision
from textpci_dist.text.statements import statements
from textpci_dist.text.words import Vocabulary
from textpci_dist.workflows.context import Context
from textpci_dist.workflows.shards import ShardJob, ShardWriter, plan_shards, unfinished

# Splitting into words takes some twenty times the text's memory, so a shard is read in pieces.
PIECE_BYTES = 8_000_000
SPACY_BYTES = 2 << 30


@dataclass(frozen=True)
class Extractor:
    """Builds, in each actor, the function from notes to counts. `revision` identifies its spaCy model."""

    settings: Confounders
    revision: str | None

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.extended(self.settings.stop_words, self.settings.synonyms)

    def __call__(self, gpus: int) -> ShardWriter:
        entities = None
        if self.settings.extractor == "scispacy":
            if pipeline_revision(self.settings.model) not in (None, self.revision):
                raise InputError(f"A worker has another version of the spaCy model '{self.settings.model}'.")
            entities = EntityLemmas(self.settings.model, abbreviations=self.settings.abbreviations)
        return ShardWriter(partial(self.count, entities))

    def count(self, entities: Callable[[pl.Series], pl.Series] | None, notes: pl.DataFrame) -> pl.DataFrame:
        counts, vocabulary = [], self.vocabulary
        piece = pl.col("text").str.len_bytes().cast(pl.Int64).cum_sum() // PIECE_BYTES
        for _, part in notes.group_by(piece.alias("piece")):
            text = statements(part["text"], self.settings)
            text = entities(text) if entities else text
            counts.append(vocabulary.count(part["patient"], text, bigrams=self.settings.bigrams))
        return pl.concat(counts).group_by("patient", "term").sum().sort("patient", "term")


def find_extractor(settings: Confounders, context: Context) -> Extractor:
    if settings.extractor == "words":
        return Extractor(settings, None)
    # An environment without the model, such as vLLM's, carries on from the terms that one with it has stored.
    record = context.private / "models" / fingerprint(settings.model)
    if revision := pipeline_revision(settings.model):
        record.write_bytes(revision.encode())
    elif record.exists():
        revision = record.read_bytes().decode()
    else:
        raise missing_pipeline(settings.model)
    context.models["extractor"] = {"name": settings.model, "revision": revision}
    return Extractor(settings, revision)


@dataclass(frozen=True)
class TermCounts:
    extractor: Extractor
    jobs: list[ShardJob]

    def shards(self) -> Iterator[pl.DataFrame]:
        return (job.output.read_frame() for job in self.jobs)

    def spelled(self, name: str) -> str:
        """The term that a study means by this word or pair of words."""
        words = pl.Series(name.removeprefix(TERM_PREFIX).lower().split(), dtype=pl.String)
        return " ".join(self.extractor.vocabulary.terms(words).fill_null(words))


def extract_terms(base: Cohort, corpus: Corpus, extractor: Extractor, context: Context) -> TermCounts:
    """Count terms once for every comparison, and before exclusions that a new covariate could change."""
    settings = extractor.settings
    reading = settings.model_dump(include=set(Reading.model_fields) - {"model"})
    key = [reading, extractor.revision, code_fingerprint("text", "workflows")]
    jobs = plan_shards(
        corpus, keep_categories(base, settings.categories).note_index, [], context.private / "terms", key
    )
    if extractor.revision:
        context.engine.map_pool("Finding terms", extractor, unfinished(jobs), Needs(memory_bytes=SPACY_BYTES))
    else:
        context.engine.map_shards("Finding terms", extractor(0), unfinished(jobs))
    return TermCounts(extractor, jobs)
