"""How often a study passes with an interval that misses, when its reviewers err as real ones do.

python benchmarks/review_study.py --cases DIR --out DIR [--only SCENARIO ...] [--draws N]

The first DIR holds the generators `scenarios.py` and `review_scenarios.py`. Each study has 200 charts read at random,
by one reviewer and then with 60 of them read again. A scenario that has its table in the second DIR is not redone.
"""

import argparse
import importlib
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import polars as pl
import real_terms
from hard_cases import COVARIATES

from textpci_dist import proximal_effect
from textpci_dist.results import Results

CHARTS, REREAD = 200, 60
PROXIMAL_DRAWS, DISCOVERY_DRAWS = 300, 150
# Each scenario's generator, its options, and the analysis's own settings. Unless a scenario is "marked", a chart of
# which the reviewer was unsure looks unread.
PROXIMAL: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    **{
        f"perfect_{name}": ("perfect", {"generator": name}, {})
        for name in ("valid", "undiagnosed", "severity", "doctor_reads", "shared_author", "real_captions")
    },
    "perfect_hospitals": ("perfect", {"generator": "hospitals"}, {"cluster": "hospital"}),
    "erring_kappa_77": ("erring_reviewer", {"sensitivity": 0.9, "false_rate": 0.03}, {}),
    "erring_kappa_59": ("erring_reviewer", {}, {}),
    "unsure_of_silent_cases": ("unsure_reviewer", {"of_silent_cases": 0.6}, {}),
    **{
        name: (name, {}, {})
        for name in (
            *("same_notes_reviewer", "unsure_reviewer", "wrong_label", "notes_only_reviewer", "captions_reviewer"),
            *("rare_confounder", "rare_treatment", "many_labels", "rare_events"),
        )
    },
    "unsure_of_silent_cases_marked": ("unsure_reviewer", {"of_silent_cases": 0.6}, {}),
    "rare_events_competing": ("rare_events", {"competing": 0.1, "lost": 0.1}, {"competing": "competed"}),
    "rare_negative_control": ("rare_negative_control", {}, {"negative_controls": ["nail"]}),
}


def _module(cases: Path, name: str) -> ModuleType:
    if str(cases) not in sys.path:
        sys.path.append(str(cases))
    return importlib.import_module(name)


def _reviews(frame: pl.DataFrame, seed: int) -> list[tuple[pl.DataFrame, dict[str, Any]]]:
    """Return the frame and settings for one reviewer, and for two. With no `second`, both see the same."""
    place = pl.Series(np.random.default_rng([seed, 7]).permutation(len(frame)))
    labels = [name for name in frame.columns if name.startswith("label")]
    seconds = {name: "second" if "second" in frame else name for name in labels}
    frame = frame.with_columns(
        *(pl.when(place < CHARTS).then(name).alias(name) for name in labels),
        *(pl.when(place < REREAD).then(second).alias(f"again_{name}") for name, second in seconds.items()),
    )
    twice = {"second_review": {name: f"again_{name}" for name in labels}}
    return [(frame, {"reviewed": labels}), (frame, {"reviewed": labels, **twice})]


def _outcome(results: Results, truth: float, reviewers: int) -> dict[str, Any]:
    row = results.estimates.filter("primary").row(0, named=True)
    checks = results.checks_on(row)
    band = next(checks.filter(name="sensitivity_band").iter_rows(named=True), {})
    failed = checks.filter(pl.col("verdict") == "fail", pl.col("role").is_in(["deciding", "verifying"]))["name"]
    numbers = {name: row[name] for name in ("estimate", "ci_low", "ci_high", "verdict")}
    of_the_band = {"band_low": band.get("low"), "band_high": band.get("high")}
    return {"reviewers": reviewers, "truth": truth, **numbers, **of_the_band, "failed": " ".join(failed)}


def _proximal(cases: Path, name: str, seed: int) -> list[dict[str, Any]]:
    generator, options, settings = PROXIMAL[name]
    if "generator" in options:
        options = {"generator": getattr(_module(cases, "scenarios"), options["generator"])}
    frame, truth = getattr(_module(cases, "review_scenarios"), generator)(seed=seed, **options)
    if name.endswith("_marked"):
        frame = frame.with_columns(pl.col("label").cast(pl.String).fill_null("unsure"))
    settings = settings | ({"time": "y", "event": "event", "horizon": 365} if "event" in frame else {"outcome": "y"})
    covariates = [name for name in COVARIATES if name in frame]
    analyse = partial(proximal_effect, treatment="a", w="w", z=["z1", "z2"], covariates=covariates, bootstraps=0)
    return [
        _outcome(analyse(own, seed=seed, **settings, **review), truth, reviewers)
        for reviewers, (own, review) in enumerate(_reviews(frame, seed), 1)
    ]


def _real_reports(cases: Path, out: Path, seed: int) -> list[dict[str, Any]]:
    """Each reviewer is a stage off in a fifth of the charts."""
    scenarios, rng = _module(cases, "scenarios"), np.random.default_rng([seed, 11])
    terms = real_terms.patients_with_terms(scenarios.DATA, out, real_terms.LUNG_AND_BOWEL)
    frame, truth = scenarios.real_reports(seed)
    frame = frame.join(terms.drop("y", "event", "age"), "patient_id", maintain_order="left")
    stage = frame["truth"].to_numpy()
    readings = stage + rng.choice([-1, 0, 1], (2, len(frame)), p=[0.1, 0.8, 0.1])
    # Past either end of the scale, the slip goes the other way.
    label, second = np.where((readings < stage.min()) | (readings > stage.max()), 2 * stage - readings, readings)
    analyse = partial(real_terms.discovered, seed=seed, covariates=["age", "cancer_type"])
    return [
        _outcome(analyse(own, **review), truth, reviewers)
        for reviewers, (own, review) in enumerate(_reviews(frame.with_columns(label=label, second=second), seed), 1)
    ]


def _rare_both(cases: Path, seed: int) -> list[dict[str, Any]]:
    """Its truth is a hazard ratio, so it goes to discovery, with the three streams as the candidates."""
    frame, truth = _module(cases, "review_scenarios").rare_both(seed)
    analyse = partial(real_terms.discovered, seed=seed, covariates=["age", "sex"], candidates=["w", "z1", "z2"])
    return [
        _outcome(analyse(own, repeats=1, **review), truth, reviewers)
        for reviewers, (own, review) in enumerate(_reviews(frame, seed), 1)
    ]


def summary(draws: pl.DataFrame) -> pl.DataFrame:
    covers, passes = pl.col("truth").is_between("ci_low", "ci_high"), pl.col("verdict") == "pass"
    return draws.group_by("scenario", "reviewers", maintain_order=True).agg(
        bias=(pl.col("estimate") - pl.col("truth")).mean(),
        width=(pl.col("ci_high") - pl.col("ci_low")).mean(),
        covers=covers.mean(),
        passes=passes.mean(),
        wrong=(passes & ~covers).mean(),
        band_covers=pl.col("truth").is_between("band_low", "band_high").mean(),
        band_width=(pl.col("band_high") - pl.col("band_low")).mean(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", required=True, type=Path)
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--only", nargs="+", metavar="SCENARIO", help="those whose names begin so")
    parser.add_argument("--draws", type=int, help="in place of each scenario's own number")
    options = parser.parse_args()
    options.out.mkdir(exist_ok=True)
    os.environ |= {"OMP_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    studies: dict[str, tuple[Callable[[int], list[dict[str, Any]]], int]] = {
        **{name: (partial(_proximal, options.cases, name), PROXIMAL_DRAWS) for name in PROXIMAL},
        "rare_both": (partial(_rare_both, options.cases), DISCOVERY_DRAWS),
        "real_reports": (partial(_real_reports, options.cases, options.out), DISCOVERY_DRAWS),
    }
    tables = []
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for name, (draw, draws) in studies.items():
            if options.only and not name.startswith(tuple(options.only)):
                continue
            if not (file := options.out / f"review_{name}.csv").exists():
                # The first draw is made here, so that any notes are read once.
                drawn = [draw(0), *pool.map(draw, range(1, options.draws or draws), chunksize=5)]
                rows = [{"scenario": name, **row} for pair in drawn for row in pair]
                pl.DataFrame(rows, infer_schema_length=None).write_csv(file)
            tables.append(summary(pl.read_csv(file, infer_schema_length=None)))
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        print(pl.concat(tables, how="vertical_relaxed"))


if __name__ == "__main__":
    main()
