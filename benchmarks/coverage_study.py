"""The coverage study: how often each answer from the notes alone covers a known effect.

python benchmarks/coverage_study.py --cases FILE --out DIR [--only SCENARIO ...]

FILE is the module of generators that `hard_cases.py` describes. A scenario that has its table in DIR is not redone.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import hard_cases
import polars as pl
import recipes
from hard_cases import Scenario

from textpci_dist.stats.coverage import summarise_draws

SHOWN = (
    "scenario",
    "method",
    "estimand",
    "adjustment",
    "bias",
    "rmse",
    "width",
    "coverage",
    "share_failed",
    "covered_or_failed",
)

_IS_SHOWN = ~pl.col("method").is_in(["matching", "iptw", "multi_cox"]) & ~pl.col("adjustment").str.contains(
    "intersect"
).fill_null(False)


def summary(scenario: Scenario, pool: ProcessPoolExecutor, draws: int | None) -> pl.DataFrame:
    # The first draw is made here, so that any notes are read once.
    first = scenario.draw(0)
    estimates = pl.concat(
        [first, *pool.map(scenario.draw, range(1, draws or scenario.draws), chunksize=5)], how="diagonal"
    )
    covers = pl.col("truth").is_between("ci_low", "ci_high").fill_null(False)
    keys, verdict = ["method", "adjustment", "estimand"], pl.col("verdict")
    by_verdict = estimates.group_by(keys).agg(
        width=(pl.col("ci_high") - pl.col("ci_low")).mean(),
        covered_or_failed=((verdict == "fail") | covers).mean(),
    )
    table = summarise_draws(estimates).join(by_verdict, keys, maintain_order="left")
    return table.select(pl.lit(scenario.name).alias("scenario"), pl.exclude("analysis"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", required=True, type=Path)
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--only", nargs="+", metavar="SCENARIO", help="those whose names begin so")
    parser.add_argument("--draws", type=int, help="in place of each scenario's own number")
    options = parser.parse_args()
    options.out.mkdir(exist_ok=True)
    os.environ |= {"OMP_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for scenario in [*hard_cases.scenarios(options.cases, options.out), *recipes.scenarios()]:
            if options.only and not scenario.name.startswith(tuple(options.only)):
                continue
            if not (file := options.out / f"{scenario.name}.csv").exists():
                summary(scenario, pool, options.draws).write_csv(file)
            with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
                print(pl.read_csv(file).filter(_IS_SHOWN).select(SHOWN), flush=True)


if __name__ == "__main__":
    main()
