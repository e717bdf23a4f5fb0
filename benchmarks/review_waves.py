"""The mean squared error of 200 charts drawn in two waves, against that of 200 drawn at random, with perfect labels.

python benchmarks/review_waves.py --cases DIR [--draws 300] [--only SCENARIO ...]

DIR holds the modules of generators, `scenarios.py` and `review_scenarios.py`.
"""

import argparse
import importlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from textpci_dist import find_confounders, proximal_effect
from textpci_dist.review.record import Record
from textpci_dist.review.waves import extended
from textpci_dist.sample import Sample

CHARTS, FIRST_WAVE = 200, 67
Generator = Callable[[int], tuple[pl.DataFrame, float]]


def generators(folder: Path) -> dict[str, Generator]:
    sys.path.insert(0, str(folder))
    plain, reviews = (importlib.import_module(name) for name in ("scenarios", "review_scenarios"))
    return {
        "undiagnosed": partial(reviews.perfect, plain.undiagnosed),
        "real_captions": partial(reviews.perfect, plain.real_captions),
        "rare_both": reviews.rare_both,
        # The same patients, with the truth on the scale that the proximal analysis estimates.
        "rare_both_risk": partial(reviews.rare_events, prevalence=0.06, base=0.045, ratio=0.7, scale="risk"),
    }


def in_two_waves(frame: pl.DataFrame, seed: int) -> tuple[pl.Series, pl.Series]:
    """Return who is read, and everyone's chance of that."""
    ids, numbers = pl.int_range(len(frame), eager=True).cast(pl.String), frame.cast(pl.Float64)
    event = frame.get_column("event", default=None)
    sample = Sample(
        frame["a"],
        numbers["y"],
        event,
        numbers.select("^(age|sex)$"),
        numbers[["w"]],
        numbers[["z1", "z2"]],
        pl.DataFrame(),
    )
    record = extended(Record(), [(ids, sample)], FIRST_WAVE, seed)
    is_read = ids.is_in(record.drawn["patient"].implode())
    record = extended(record, [(ids, sample)], CHARTS, seed, (ids.filter(is_read), numbers[["label"]].filter(is_read)))
    return ids.is_in(record.drawn["patient"].implode()), record.chances(ids, record.drawn["patient"])


def at_random(frame: pl.DataFrame, seed: int) -> tuple[pl.Series, pl.Series]:
    is_read = np.random.default_rng([seed, 7]).permutation(len(frame)) < CHARTS
    return pl.Series(is_read), pl.repeat(CHARTS / len(frame), len(frame), eager=True)


def errors(generator: Generator, seed: int, *, as_ratio: bool) -> list[dict[str, object]]:
    """Return each design's error. For a time to an event, it is that of a year's risk or of the log hazard ratio."""
    (frame, truth), rows = generator(seed), []
    outcome = {"time": "y", "event": "event", "horizon": 365} if "event" in frame else {"outcome": "y"}
    analyse = partial(proximal_effect, w="w", z=["z1", "z2"], bootstraps=0, **outcome)
    if as_ratio:
        analyse = partial(find_confounders, candidates=["w", "z1", "z2"], repeats=1, time="y", event="event")
    for design in (at_random, in_two_waves):
        is_read, chance = design(frame, seed)
        reviewed = frame.with_columns(label=pl.when(is_read).then(pl.col("label").cast(pl.Float64)), chance=chance)
        estimates = analyse(
            reviewed,
            treatment="a",
            covariates=frame.select("^(age|sex)$").columns,
            reviewed="label",
            review_chance="chance",
        ).estimates.filter(method="reviewed")
        row = estimates.row(0, named=True)
        found = {"error": None, "covers": None}
        if row["estimate"] is not None:
            error = np.log(row["estimate"] / truth) if as_ratio else row["estimate"] - truth
            found = {"error": error, "covers": row["ci_low"] <= truth <= row["ci_high"]}
        rows.append({"design": design.__name__, "se": row["se"], "passes": row["verdict"] == "pass", **found})
    return rows


def summary(generator: Generator, draws: int, *, as_ratio: bool) -> pl.DataFrame:
    """A draw with no estimate, as when the sample has too few events, is left out of its design's error."""
    drawn = [row for seed in range(draws) for row in errors(generator, seed, as_ratio=as_ratio)]
    rows = pl.DataFrame(drawn, infer_schema_length=None)
    squared = pl.col("error") ** 2
    return (
        rows.group_by("design", maintain_order=True)
        .agg(
            estimated=squared.is_not_null().mean(),
            passes=pl.col("passes").mean(),
            covers=pl.col("covers").mean(),
            variance=(pl.col("se") ** 2).mean(),
            mse=squared.mean(),
            relative_se=squared.std() / squared.count().sqrt() / squared.mean(),
        )
        .with_columns((pl.col("mse", "variance") / pl.col("mse", "variance").first()).name.suffix("_ratio"))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", required=True, type=Path)
    parser.add_argument("--draws", type=int, default=300)
    parser.add_argument("--only", nargs="+", metavar="SCENARIO")
    options = parser.parse_args()
    for name, generator in generators(options.cases).items():
        if name in (options.only or [name]):
            with pl.Config(tbl_cols=-1, tbl_width_chars=200, float_precision=6):
                print(name, summary(generator, options.draws, as_ratio=name == "rare_both"), flush=True)


if __name__ == "__main__":
    main()
