"""`make bench`: each stage beside its peer, as rows of a table."""

import argparse
import os
import subprocess
import sys
from importlib import import_module

from pairs import race

# Each stage's module, and whether it is held to one core.
STAGES = {
    "bootstrap": ("statistics", True),
    "wide_bootstrap": ("statistics", True),
    "survival_bootstrap": ("statistics", True),
    "lasso": ("statistics", True),
    "lasso_same_lambdas": ("statistics", True),
    "cox": ("statistics", True),
    "scoring": ("models", True),
    "labelling": ("models", True),
    "words": ("text", True),
    "scispacy": ("text", True),
    "ray_cost": ("ray_cost", True),
    "gpu": ("models", False),
}
ONE_CORE = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"default: all of {', '.join(STAGES)}")
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        (stage,) = options.stages
        measured = False
        for contest in getattr(import_module(f"peers.{STAGES[stage][0]}"), stage)():
            print(f"| {stage} | {race(contest, options.pairs)} |", flush=True)
            measured = True
        if not measured:
            print(f"| {stage} | not measured | | | | |")
        return
    print("| Stage | Size | Ours, s | Peer, s | Ratio | Agreement |\n|---|---|---|---|---|---|", flush=True)
    for stage in options.stages or STAGES:
        # A process of its own, since libraries read their thread counts once.
        environment = os.environ | (ONE_CORE if STAGES[stage][1] else {})
        subprocess.run(
            [sys.executable, __file__, stage, "--here", f"--pairs={options.pairs}"], env=environment, check=True
        )


if __name__ == "__main__":
    main()
