"""Two Ray workers against the same code in one plain process. Ray's start is timed apart."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from pairs import Contest, timed, within

from peers.statistics import COVARIATES, bootstrap_frame
from textpci_dist.engine.engine import Engine, Resources
from textpci_dist.analyses.proximal.estimation import analyse
from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.simulate.mimic import write_corpus
from textpci_dist.sources.notes import Corpus
from textpci_dist.stats.mapping import Mapper, in_this_process
from textpci_dist.store.location import Location
from textpci_dist.study.loading import load_study
from textpci_dist.analyses.proximal.settings import Estimation
from textpci_dist.workflows.cohorts import note_files
from textpci_dist.features.shards import ShardJob, plan_shards
from textpci_dist.features.terms import Extractor

# Each takes a plain process over a minute.
NOTES, SHARDS, REPLICATES = 480_000, 20, 100_000


def _count_terms(mapper: Callable[..., object], work: Callable[[ShardJob], None], jobs: list[ShardJob]) -> list[str]:
    # A job whose output exists is skipped.
    for job in jobs:
        job.output.remove()
    mapper("", work, jobs)
    return [job.output.digest() for job in jobs]


def _interval(design: ProximalDesign, replicates: int, mapper: Mapper) -> np.ndarray:
    return analyse(design, Estimation(bootstraps=replicates), 0, mapper).estimates["ci_low", "ci_high"].to_numpy()


def ray_cost() -> Iterator[Contest]:
    with tempfile.TemporaryDirectory() as name, Engine(Resources(cpus=2), progress=False) as engine:
        folder = Location.of(name)
        write_corpus(folder, NOTES, seed=0)
        study, corpus = load_study(Path(name) / "study.toml"), Corpus(folder / "shards")
        corpus.write(note_files(study).batches(), SHARDS)
        jobs = plan_shards(corpus, corpus.index().with_columns(written=pl.col("time")), [], folder / "terms", None)
        work = Extractor(study.confounders, None)(0)
        print(f"Starting Ray and its workers took {timed(lambda: engine.map_shards('', repr, [0, 1])).seconds:.0f} s.")

        def same_files(ours: list[str], peer: list[str]) -> str:
            within(float(ours != peer), 0, "files")
            return "the same files"

        for part in (jobs, jobs[: SHARDS // 10]):
            runs = (partial(_count_terms, mapper, work, part) for mapper in (engine.map_shards, in_this_process))
            yield Contest(f"text, {sum(len(job.notes) for job in part):,} notes", *runs, same_files)

        frame = bootstrap_frame(28_000)
        design = ProximalDesign.of(frame["a"], frame["y"], None, frame[["w"]], frame[["z1"]], frame[COVARIATES])
        for replicates in (REPLICATES, REPLICATES // 10):
            runs = (partial(_interval, design, replicates, mapper) for mapper in (engine.map_seeds, in_this_process))
            yield Contest(
                f"bootstrap, {replicates:,} replicates",
                *runs,
                lambda a, b: within(np.abs(a - b).max(), 1e-12, "intervals"),
            )
