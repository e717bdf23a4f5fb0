"""From streams of notes to a score for each patient and proxy."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import polars as pl

from textpci_dist.engine.pools import MAX_THREADS_A_MODEL, Needs
from textpci_dist.labelling.backends import load_scorer
from textpci_dist.labelling.models import Model, find_model
from textpci_dist.labelling.prompts import Question
from textpci_dist.labelling.scorer import Scorer
from textpci_dist.labelling.scores import ScoreStore
from textpci_dist.store import Location, fingerprint
from textpci_dist.study.proximal import Proximal, Proxy
from textpci_dist.workflows.context import Context

# A job is the most that a crash can lose. Large studies get larger jobs, to keep a GPU busy.
MIN_JOB_PROMPTS, MAX_JOB_PROMPTS, JOBS_WANTED = 64, 4096, 64


def find_models(proxies: Mapping[str, Proxy], context: Context) -> dict[str, Model]:
    """Each text proxy's model."""
    wanted = {name: (proxy.model or "", proxy.backend, proxy.dtype) for name, proxy in proxies.items()}
    found = {key: find_model(*key) for key in dict.fromkeys(wanted.values())}
    models = {name: found[key] for name, key in wanted.items()}
    context.models |= {name: asdict(model) for name, model in models.items()}
    for model in found.values():
        if _is_unused(model, context):
            context.engine.will_need(_needs(model, context))
            context.engine.workers_must_see([Location.of(model.name)] if Path(model.name).is_dir() else [])
    return models


def _is_unused(model: Model, context: Context) -> bool:
    """Once a model has scored here, the rest of the study may well run where it cannot."""
    return not _mark_of_use(model, context).exists()


def _mark_of_use(model: Model, context: Context) -> Location:
    return context.private / "models" / fingerprint(model.revision, model.backend)


def _needs(model: Model, context: Context) -> Needs:
    gpus = context.engine.resources.gpus
    return Needs(1 if gpus is None and model.backend == "vllm" else gpus, MAX_THREADS_A_MODEL, model.memory_bytes())


@dataclass(frozen=True)
class ScoringJob:
    question: Question
    store: ScoreStore
    passages: list[str]


def score_job(scorer: Scorer, job: ScoringJob) -> None:
    # Ray runs a job again if its worker died between writing and saying so.
    if not job.store.has_added(job.passages):
        job.store.add(job.passages, scorer.score(job.question, job.passages))


def _labeller(model: Model, gpus: int) -> Callable[[ScoringJob], None]:
    """Called once in each actor."""
    return partial(score_job, load_scorer(model, gpus=gpus))


def score_passages(
    passages: pl.DataFrame, models: dict[str, Model], settings: Proximal, context: Context
) -> pl.DataFrame:
    """The passages with their `score`. Models take turns, and each reads a prompt once."""
    scored = []
    for model in dict.fromkeys(models.values()):
        streams = [name for name in models if models[name] == model]
        own, parts, jobs = passages.filter(pl.col("stream").is_in(streams)).drop_nulls("passage"), [], []
        for condition in settings.conditions:
            question = Question(condition, settings.prompt, settings.max_tokens)
            store, asked = ScoreStore.of(context.private / "scores", model, question), own.filter(condition=condition)
            parts.append((store, asked))
            jobs += [ScoringJob(question, store, group) for group in unscored(asked["passage"], store)]
        title = f"Reading with {Path(model.name).name}"
        context.engine.map_pool(title, partial(_labeller, model), jobs, _needs(model, context))
        _mark_of_use(model, context).write_bytes(model.name.encode())
        scored += [asked.with_columns(score=store.lookup(asked["passage"])) for store, asked in parts]
    return pl.concat(scored)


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
