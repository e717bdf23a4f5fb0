"""From streams of notes to a score for each patient and proxy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from textpci_dist.engine.pools import MAX_THREADS_A_MODEL, Needs
from textpci_dist.errors import InputError
from textpci_dist.labelling.models import Model, find_model
from textpci_dist.labelling.prompts import Question
from textpci_dist.labelling.scores import ScoreStore
from textpci_dist.store.keys import versions
from textpci_dist.store.location import Location
from textpci_dist.study.reading import Stream
from textpci_dist.workspace import Workspace

if TYPE_CHECKING:
    from textpci_dist.labelling.scorer import Scorer

# A job is the most that a crash can lose. Large studies get larger jobs, to keep a GPU busy.
MIN_JOB_PROMPTS, MAX_JOB_PROMPTS, JOBS_WANTED = 64, 4096, 64


def find_models(streams: Mapping[str, Stream], questions: Sequence[Question], workspace: Workspace) -> dict[str, Model]:
    """Each stream's model. The cluster must be able to run it, unless it has scored into this folder before."""
    wanted = {name: (stream.model or "", stream.backend, stream.dtype) for name, stream in streams.items()}
    found = {key: find_model(*key) for key in dict.fromkeys(wanted.values())}
    for model in found.values():
        if not any(_store(model, question, workspace).folder.files() for question in questions):
            workspace.engine.will_need(_needs(model, workspace))
            workspace.engine.workers_must_see([Location.of(model.name)] if Path(model.name).is_dir() else [])
    return {name: found[key] for name, key in wanted.items()}


def _store(model: Model, question: Question, workspace: Workspace) -> ScoreStore:
    return ScoreStore.of(workspace.private / "scores", model, question)


def _needs(model: Model, workspace: Workspace) -> Needs:
    gpus = workspace.engine.resources.gpus
    return Needs(1 if gpus is None and model.backend == "vllm" else gpus, MAX_THREADS_A_MODEL, model.memory_bytes())


@dataclass(frozen=True)
class ScoringJob:
    question: Question
    store: ScoreStore
    passages: list[str]


def score_job(scorer: "Scorer", job: ScoringJob) -> None:
    # Ray runs a job again if its worker died between writing and saying so.
    if not job.store.has_added(job.passages):
        job.store.add(job.passages, scorer.score(job.question, job.passages))


def _labeller(model: Model, stores: Sequence[ScoreStore], gpus: int) -> Callable[[ScoringJob], None]:
    """Called once in each actor."""
    from textpci_dist.labelling.backends import load_scorer

    scorer = load_scorer(model, gpus=gpus)
    if Path(model.name).is_dir() and find_model(model.name).revision != model.revision:
        raise InputError(f"The model in {model.name} changed during the run. Run again once it is complete.")
    for store in stores:
        store.record_libraries(versions(["torch", model.backend]))
    return partial(score_job, scorer)


def score_passages(
    passages: pl.DataFrame, models: Mapping[str, Model], questions: Sequence[Question], workspace: Workspace
) -> tuple[pl.DataFrame, dict[Model, list[str]]]:
    """Each `patient`, `stream` and `condition` with its `score`; and the libraries that made each model's scores.

    Models take turns, and each reads a prompt once.
    """
    scored, libraries = [], {}
    for model in dict.fromkeys(models.values()):
        own = passages.filter(pl.col("stream").is_in([name for name in models if models[name] == model]))
        parts, jobs = {}, []
        for question in questions:
            store = _store(model, question, workspace)
            parts[store] = own.filter(condition=question.condition)
            jobs += [ScoringJob(question, store, group) for group in unscored(parts[store]["passage"], store)]
        build = partial(_labeller, model, list({job.store for job in jobs}))
        workspace.engine.map_pool(f"Reading with {Path(model.name).name}", build, jobs, _needs(model, workspace))
        scored += [asked.with_columns(score=store.lookup(asked["passage"])) for store, asked in parts.items()]
        libraries[model] = sorted({name for store in parts for name in store.libraries()})
    return pl.concat(scored).select("patient", "stream", "condition", "score"), libraries


def unscored(passages: pl.Series, store: ScoreStore) -> list[list[str]]:
    """The unscored passages, in groups of like length.

    The groups are cut before the scored ones are taken out, and without regard to shards or workers. So a
    resumed run forms the same batches as an undisturbed one, and gets the same scores to the last bit.
    """
    distinct = passages.unique().to_frame().sort(pl.col("passage").str.len_bytes(), "passage")
    distinct = distinct.with_columns(score=store.lookup(distinct["passage"]))
    size = min(MAX_JOB_PROMPTS, max(MIN_JOB_PROMPTS, len(distinct) // JOBS_WANTED))
    groups = (group.filter(pl.col("score").is_null())["passage"].to_list() for group in distinct.iter_slices(size))
    return [group for group in groups if group]
