"""From streams of notes to a score for each patient and proxy."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from textpci_dist.engine.pools import MAX_THREADS_A_MODEL, Needs
from textpci_dist.errors import InputError, RunError
from textpci_dist.labelling.models import Model, find_model
from textpci_dist.labelling.prompts import Question
from textpci_dist.labelling.scores import ScoreStore
from textpci_dist.labelling.streams import Readings
from textpci_dist.store.keys import versions
from textpci_dist.store.location import Location
from textpci_dist.study.reading import Reader
from textpci_dist.workspace import Workspace

if TYPE_CHECKING:
    from textpci_dist.labelling.scorer import Scorer

# A job is the most that a crash can lose. Large studies get larger jobs, to keep a GPU busy.
MIN_JOB_PROMPTS, MAX_JOB_PROMPTS, JOBS_WANTED = 64, 4096, 64


def find_models(readers: Mapping[str, Reader], readings: Readings, workspace: Workspace) -> dict[str, Model]:
    """Each stream's model. The cluster must be able to run it, unless it has scored into this folder before."""
    wanted = {name: (own.model_name, own.backend, own.dtype) for name, own in readers.items() if own.model_name}
    found = {key: find_model(*key) for key in dict.fromkeys(wanted.values())}
    for key, model in found.items():
        own = (reading for name in wanted if wanted[name] == key for reading in readings.by_stream[name])
        if not any(_store(model, question, workspace).folder.files() for one in own for question in one.questions):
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


def prompts(rows: pl.DataFrame, readings: Readings, streams: Collection[str]) -> dict[Question, pl.Series]:
    """The distinct passages of these streams about which each question is asked."""
    asked: dict[Question, list[pl.Series]] = defaultdict(list)
    for stream, reading, own in readings.parts(rows):
        for question in reading.questions if stream in streams else ():
            asked[question].append(own["passages"].explode().drop_nulls().alias("passage"))
    return {question: pl.concat(passages).unique() for question, passages in asked.items()}


def score_passages(
    rows: pl.DataFrame, readings: Readings, models: Mapping[str, Model], workspace: Workspace
) -> tuple[pl.DataFrame, dict[Model, list[str]]]:
    """The rows of `choose_passages` with a `score` and a `passage`; and the libraries behind each model's scores.

    Models take turns, and each reads a prompt once.
    """
    answers: dict[Model | None, dict[Question, dict[str, float]]] = {None: {}}
    libraries = {}
    for model in dict.fromkeys(models.values()):
        asked = prompts(rows, readings, [name for name in models if models[name] == model])
        stores = {question: _store(model, question, workspace) for question in asked}
        jobs = [
            ScoringJob(question, stores[question], group)
            for question, passages in asked.items()
            for group in unscored(passages, stores[question])
        ]
        build = partial(_labeller, model, list({job.store for job in jobs}))
        workspace.engine.map_pool(f"Reading with {Path(model.name).name}", build, jobs, _needs(model, workspace))
        answers[model] = {question: _all_scores(stores[question], passages) for question, passages in asked.items()}
        libraries[model] = sorted({name for store in stores.values() for name in store.libraries()})
    scored = (
        own.hstack(reading.scores(own["passages"], answers[models.get(stream)]))
        for stream, reading, own in readings.parts(rows)
    )
    return pl.concat(scored), libraries


def _all_scores(store: ScoreStore, passages: pl.Series) -> dict[str, float]:
    if (scores := store.lookup(passages)).has_nulls():
        raise RunError("Some scores that the workers stored cannot be seen here yet, as can happen on a network disk.")
    return dict(zip(passages, scores, strict=True))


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
