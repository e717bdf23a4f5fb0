"""From streams of notes to a score for each patient and proxy."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from textpci_dist.engine.pools import MAX_THREADS_A_MODEL, Needs
from textpci_dist.errors import InputError, RunError, TextPCIError
from textpci_dist.labelling.models import Model, find_model, is_decoder, is_folder
from textpci_dist.labelling.precision import precision_of_this_cpu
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
MIN_JOB_PASSAGES, MAX_JOB_PASSAGES, JOBS_WANTED = 64, 4096, 64


def find_models(readers: Mapping[str, Reader], readings: Readings, workspace: Workspace) -> dict[str, Model]:
    """Each stream's model. The cluster must be able to run it, unless it has scored into this folder before."""
    wanted = {name: (own.model_name, own.backend, own.dtype) for name, own in readers.items() if own.model_name}
    found = {key: find_model(*key) for key in dict.fromkeys(wanted.values())}
    for key, model in found.items():
        own = (reading for name in wanted if wanted[name] == key for reading in readings.by_stream[name])
        stores = (
            store for one in own for asked in one.questions for store in _stores(model, asked, workspace).values()
        )
        if not any(store.folder.files() for store in stores):
            workspace.engine.will_need(_needs(model, workspace))
            workspace.engine.workers_must_see([Location.of(model.name)] if is_folder(model.name) else [])
    return {name: found[key] for name, key in wanted.items()}


def _stores(model: Model, question: Question, workspace: Workspace) -> dict[Model, ScoreStore]:
    return {own: ScoreStore.of(workspace.private / "scores", own, question) for own in model.precisions}


def _in_one_precision(model: Model, questions: Collection[Question], workspace: Workspace) -> Model:
    if model.dtype != "auto":
        return model
    # Scoring goes on as it began, so that a resumed or repaired run gives the numbers of an undisturbed one.
    for own in model.precisions:
        if any(_stores(own, question, workspace)[own].folder.exists() for question in questions):
            return own
    if workspace.engine.pool_for(_needs(model, workspace)).gpus:
        return replace(model, dtype="bfloat16")
    return replace(model, dtype=workspace.engine.ask_a_worker(precision_of_this_cpu))


def _needs(model: Model, workspace: Workspace) -> Needs:
    gpus = workspace.engine.resources.gpus
    return Needs(1 if gpus is None and model.backend == "vllm" else gpus, MAX_THREADS_A_MODEL, model.memory_bytes())


class Prompts(NamedTuple):
    model: Model
    question: Question
    passages: pl.Series


@dataclass(frozen=True)
class ScoringJob:
    asked: Mapping[Question, list[str]]
    stores: Mapping[Question, ScoreStore]


def score_job(scorer: "Scorer", job: ScoringJob) -> None:
    # Ray runs a job again if its worker died between writing and saying so.
    if not all(job.stores[question].has_added(passages) for question, passages in job.asked.items()):
        for question, scores in scorer.score_together(job.asked).items():
            job.stores[question].add(job.asked[question], scores)


def _labeller(model: Model, stores: Sequence[ScoreStore], gpus: int) -> Callable[[ScoringJob], None]:
    """Called once in each actor."""
    from textpci_dist.labelling.backends import load_scorer

    scorer = load_scorer(model, gpus=gpus)
    if is_folder(model.name) and find_model(model.name).revision != model.revision:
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


def unscored_prompts(
    rows: pl.DataFrame, readings: Readings, models: Mapping[str, Model], workspace: Workspace
) -> Iterator[Prompts]:
    """Each model's questions for which some passage has no score yet."""
    for model in dict.fromkeys(models.values()):
        for question, passages in prompts(rows, readings, [name for name in models if models[name] == model]).items():
            if _stored(passages, _stores(model, question, workspace))["score"].has_nulls():
                yield Prompts(model, question, passages)


def score_together(wanted: Sequence[Prompts], workspace: Workspace) -> None:
    """Score the prompts of several studies, loading each model once. A study meets its model's fault by itself."""
    by_model: dict[Model, dict[Question, list[pl.Series]]] = defaultdict(lambda: defaultdict(list))
    for model, question, passages in wanted:
        by_model[model][question].append(passages)
    for model, asked in by_model.items():
        with suppress(TextPCIError):
            _score_the_rest(model, {question: pl.concat(own).unique() for question, own in asked.items()}, workspace)


def score_passages(
    rows: pl.DataFrame, readings: Readings, models: Mapping[str, Model], workspace: Workspace
) -> tuple[pl.DataFrame, dict[Model, dict[str, Any]]]:
    """The rows of `choose_passages` with a `score` and a `passage`; and what each model's scores were made with.

    Models take turns, and each reads a prompt once.
    """
    answers: dict[Model | None, dict[Question, dict[str, float]]] = {None: {}}
    made_with = {}
    for model in dict.fromkeys(models.values()):
        asked = prompts(rows, readings, [name for name in models if models[name] == model])
        _score_the_rest(model, asked, workspace)
        answers[model] = {}
        used: dict[ScoreStore, str] = {}
        for question, passages in asked.items():
            stores = _stores(model, question, workspace)
            found = _stored(passages, stores)
            if found["score"].has_nulls():
                raise RunError(
                    "Some scores that the workers stored cannot be seen here yet, as on a slow network disk."
                )
            answers[model][question] = dict(zip(passages, found["score"], strict=True))
            used |= {store: own.dtype for own, store in stores.items() if own.dtype in found["dtype"]}
        made_with[model] = {
            "dtype": " and ".join(sorted(set(used.values()))) or model.dtype,
            "scored_with": sorted({name for store in used for name in store.libraries()}),
        }
    scored = (
        own.hstack(reading.scores(own["passages"], answers[models.get(stream)]))
        for stream, reading, own in readings.parts(rows)
    )
    return pl.concat(scored), made_with


def _score_the_rest(model: Model, asked: Mapping[Question, pl.Series], workspace: Workspace) -> None:
    unscored = {
        question: set(passages.filter(_stored(passages, _stores(model, question, workspace))["score"].is_null()))
        for question, passages in asked.items()
    }
    if not any(unscored.values()):
        return
    chosen = _in_one_precision(model, asked, workspace)
    stores = {question: _stores(chosen, question, workspace)[chosen] for question in asked if unscored[question]}
    # Only a decoder reads a passage before it meets the question, and so can read it once for them all.
    together = [list(asked)] if is_decoder(model.folder()) else [[question] for question in asked]
    jobs = []
    for questions in together:
        for group in like_passages(pl.concat(asked[question] for question in questions).unique()):
            left = {question: [one for one in group if one in unscored[question]] for question in questions}
            if any(left.values()):
                jobs.append(ScoringJob({question: own for question, own in left.items() if own}, stores))
    build = partial(_labeller, chosen, list(stores.values()))
    workspace.engine.map_pool(f"Reading with {Path(model.name).name}", build, jobs, _needs(chosen, workspace))


def _stored(passages: pl.Series, stores: Mapping[Model, ScoreStore]) -> pl.DataFrame:
    """Each passage's `score` in the first store that has one, and that store's `dtype`."""
    scores = pl.DataFrame({own.dtype: store.lookup(passages) for own, store in stores.items()})
    dtypes = (pl.when(pl.col(dtype).is_not_null()).then(pl.lit(dtype)) for dtype in scores.columns)
    return scores.select(score=pl.coalesce(pl.all()), dtype=pl.coalesce(dtypes))


def like_passages(distinct: pl.Series) -> list[list[str]]:
    """In groups of like length.

    The groups are cut before the scored passages are taken out, and without regard to shards or workers. So a
    resumed run forms the same batches as an undisturbed one, and gets the same scores to the last bit.
    """
    ordered = distinct.to_frame("passage").sort(pl.col("passage").str.len_bytes(), "passage")
    size = min(MAX_JOB_PASSAGES, max(MIN_JOB_PASSAGES, len(ordered) // JOBS_WANTED))
    return [group["passage"].to_list() for group in ordered.iter_slices(size)]
