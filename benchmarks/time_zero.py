"""Bias and coverage of each time zero, in a simulated MIMIC-IV whose treatment does nothing.

python benchmarks/time_zero.py [--draws 300]

An illness begins during some stays, prompts the treatment, and doubles the death rate. Three laboratory flags read it
every six hours. Each draw is written as files, and takes the path of `textpci run` without Ray.
"""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from textpci_dist import ingest, pipeline
from textpci_dist.stats.coverage import summarise_draws
from textpci_dist.stats.mapping import in_this_process
from textpci_dist.study.draft import Draft
from textpci_dist.study.loading import validate
from textpci_dist.study.plan import plan

FLAGS = {"w": 1, "z1": 2, "z2": 3}
DESIGNS = {"risk sets": {"window_hours": 48}, "grace period": {"baseline_hours": 0.01, "grace_days": 2}}


def write_mimic(folder: Path, seed: int, n: int = 8000) -> None:
    rng = np.random.default_rng(seed)
    age = rng.normal(size=n)
    begins = np.where(rng.random(n) < expit(-0.9 + 0.4 * age), 0, rng.exponential(1 / 0.08, n))
    started = np.minimum(rng.exponential(1 / 0.06, n), begins + rng.exponential(1 / 0.4, n))
    rate = 0.003 * np.exp(0.4 * age)
    death = np.minimum(rng.exponential(1 / rate), np.where(begins < 5, begins + rng.exponential(0.5 / rate), np.inf))
    stay, hour = np.minimum(death, rng.gamma(3, 2.5, n)), rng.random(n)

    def at(days: np.ndarray | float) -> pl.Series:
        return pl.Series(((hour + days) * 86_400e3).astype(int)).cast(pl.Duration("ms")) + datetime(2150, 1, 1)

    keys = pl.DataFrame({"subject_id": np.arange(n), "hadm_id": np.arange(n) + 100})
    readings = [
        keys.with_columns(
            itemid=item,
            charttime=at(day),
            valuenum=pl.Series(rng.random(n) < np.where(begins <= day, 0.7, 0.05)).cast(int),
        )
        for item in FLAGS.values()
        for day in np.arange(0, 2, 0.25)
    ]
    tables = {
        "patients": keys.with_columns(
            gender=pl.lit("F"), anchor_age=60 + 10 * age, anchor_year=2150, dod=at(death.clip(max=999))
        ),
        "admissions": keys.with_columns(
            admittime=at(0),
            dischtime=at(stay),
            admission_type=pl.lit("URGENT"),
            deathtime=pl.when(pl.Series(death <= stay)).then(at(stay)),
        ),
        "prescriptions": pl.concat(
            [
                keys.with_columns(drug=pl.lit("Senna"), starttime=at(0)),
                keys.with_columns(drug=pl.lit("Heparin"), starttime=at(started)).filter(pl.Series(started < stay)),
            ]
        ),
        "labevents": pl.concat(readings),
    }
    for name, table in tables.items():
        table.write_parquet(folder / f"{name}.parquet")


def study(design: str, seed: int) -> dict[str, Any]:
    proxies = [{"column": name} for name in FLAGS]
    return {
        "seed": seed,
        "source": {"kind": "mimic4", "path": ".", **DESIGNS[design]},
        "events": {"heparin": {"drugs": ["heparin"]}, **{name: {"items": [item]} for name, item in FLAGS.items()}},
        "treatment": {"treated": "heparin"},
        "patients": {"covariates": ["age"], "measures": {name: {"event": name} for name in FLAGS}},
        "outcome": {"event": "died", "horizon": 90},
        "proximal": {"w": proxies[:1], "z": proxies[1:], "bootstraps": 0},
    }


def draw(seed: int) -> pl.DataFrame:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        write_mimic(Path(folder), seed)
        for design in DESIGNS:
            draft = Draft(settings := validate(study(design, seed), source=design, folder=Path(folder)))
            table, _ = ingest.read_patients(settings, draft.faults)
            jobs = pipeline.enrol(draft, plan(settings), table, None).jobs()
            primary = pipeline.estimate(settings, jobs, in_this_process).estimates.filter("primary")
            rows.append(primary.with_columns(analysis=pl.lit(design), truth=0.0))
    return pl.concat(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=300)
    os.environ |= {"OMP_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        summary = summarise_draws(pl.concat(pool.map(draw, range(parser.parse_args().draws), chunksize=5)))
    print(summary.select("analysis", "n", "^(bias|coverage).*$", "se", "share_failed").write_csv(float_precision=4))
