"""Two Ray workers against the same code in one plain process. Ray's start is timed apart."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from pairs import Contest, timed, within

from peers.statistics import COVARIATES, bootstrap_frame
from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.analyses.proximal.estimation import analyse
from textpci_dist.analyses.proximal.settings import EstimatorSettings
from textpci_dist.engine.engine import Engine, Resources
from textpci_dist.features.shards import ShardJob, shards_of
from textpci_dist.ingest import open_notes
from textpci_dist.sample import Sample
from textpci_dist.simulate.mimic import write_corpus
from textpci_dist.sources.corpus import Corpus
from textpci_dist.stats.mapping import Mapper, in_this_process
from textpci_dist.store.location import Location
from textpci_dist.store.pieces import Piece
from textpci_dist.study.loading import load_study
from textpci_dist.study.reading import TermSettings
from textpci_dist.text.terms import count_terms

# Each takes a plain process over a minute.
NOTES, SHARDS, REPLICATES = 480_000, 20, 20_000


def _count_terms(mapper: Callable[..., object], jobs: list[ShardJob]) -> list[str]:
    # A job whose output exists is skipped.
    for job in jobs:
        job.piece.file.remove()
    mapper("", ShardJob.run, jobs)
    return [job.piece.file.digest() for job in jobs]


def _interval(design: ProximalDesign, replicates: int, mapper: Mapper) -> np.ndarray:
    return np.array(analyse(design, EstimatorSettings(bootstraps=replicates), 0, mapper).answers[0].interval)


def ray_cost() -> Iterator[Contest]:
    with tempfile.TemporaryDirectory() as name, Engine(Resources(cpus=2), progress=False) as engine:
        folder = Location.of(name)
        write_corpus(folder, NOTES, seed=0)
        study, corpus = load_study(Path(name) / "study.toml"), Corpus(Piece(folder / "shards" / "index.parquet"))
        corpus.write_index([corpus.write_part(0, open_notes(study).batches(), SHARDS)], SHARDS)
        shards = shards_of(corpus, corpus.index().with_columns(written=pl.col("time")))
        jobs = [shard.job(folder / "terms", count_terms, TermSettings()) for shard in shards]
        print(f"Starting Ray and its workers took {timed(lambda: engine.map_shards('', repr, [0, 1])).seconds:.0f} s.")

        def same_files(ours: list[str], peer: list[str]) -> str:
            within(float(ours != peer), 0, "files")
            return "the same files"

        for part in (jobs, jobs[: SHARDS // 10]):
            runs = (partial(_count_terms, mapper, part) for mapper in (engine.map_shards, in_this_process))
            yield Contest(f"text, {sum(len(job.shard.notes) for job in part):,} notes", *runs, same_files)

        frame = bootstrap_frame(28_000)
        design = ProximalDesign.of(
            Sample(frame["a"], frame["y"], None, frame[COVARIATES], frame[["w"]], frame[["z1"]], pl.DataFrame())
        )
        for replicates in (REPLICATES, REPLICATES // 10):
            runs = (partial(_interval, design, replicates, mapper) for mapper in (engine.map_seeds, in_this_process))
            yield Contest(
                f"bootstrap, {replicates:,} replicates",
                *runs,
                lambda a, b: within(np.abs(a - b).max(), 1e-12, "intervals"),
            )
