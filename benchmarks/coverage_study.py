"""The coverage study: bias and coverage of both analyses, with each paper's own recipe beside ours.

It runs as a sweep, so it resumes: python benchmarks/coverage_study.py --out DIR [--analysis proximal|confounders]
"""

import argparse
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import sklearn
from simulations import DiscoveryScenario, ProximalScenario
from sklearn.linear_model import LinearRegression, LogisticRegression
from textpci_dist.workflows.analyses import Analysis
from textpci_dist.workflows.context import open_context

from textpci_dist import schemas
from textpci_dist.analyses.confounders import analysis as discovery
from textpci_dist.analyses.confounders import design as discovery_design
from textpci_dist.analyses.confounders.effects import effects
from textpci_dist.analyses.confounders.propensity import fit_propensity
from textpci_dist.analyses.confounders.selection import select
from textpci_dist.analyses.confounders.settings import Confounders
from textpci_dist.analyses.confounders.term_matrix import column_matrix
from textpci_dist.analyses.proximal.design import ProximalDesign
from textpci_dist.analyses.proximal.doubly_robust import doubly_robust
from textpci_dist.analyses.proximal.estimation import analyse
from textpci_dist.analyses.proximal.settings import Estimation
from textpci_dist.api.sweep import run_cells
from textpci_dist.results import Estimate, Results
from textpci_dist.stats.coverage import summarise_draws
from textpci_dist.stats.mapping import Mapper, in_this_process
from textpci_dist.store.location import code_fingerprint, fingerprint

OUTCOMES = ("continuous", "binary", "survival")
PROXIMAL = [
    *(
        ProximalScenario(proxies, outcome, n=15_000 if proxies == "rare" else 4000)
        for outcome in OUTCOMES
        for proxies in ("accurate", "rare", "lopsided", "soft")
    ),
    *(ProximalScenario("accurate", outcome, "varying effect", 4000) for outcome in OUTCOMES),
    ProximalScenario("accurate", "continuous", "curved in age", 4000),
    ProximalScenario("dependent"),
    *(ProximalScenario(proxies, n=4000) for proxies in ("noise in W", "noise in Z")),
]
DISCOVERY = [DiscoveryScenario(events=90), DiscoveryScenario(events=450)]


def authors_recipe(frame: pl.DataFrame) -> float:
    """Chen et al.: a logistic first stage on half the rows, with class weights where W is lopsided."""
    frame = frame.with_columns(pl.col("w", "z1") > 0.5).cast(pl.Float64)
    first, second = frame[: len(frame) // 2], frame[len(frame) // 2 :]
    weights = None if 0.2 <= first["w"].to_numpy().mean() <= 0.8 else "balanced"
    model = LogisticRegression(C=np.inf, class_weight=weights, solver="newton-cholesky")
    model.fit(first["a", "z1", "age"].to_numpy(), first["w"].to_numpy())
    fitted = model.predict_proba(second["a", "z1", "age"].to_numpy())[:, 1]
    return (
        LinearRegression().fit(np.column_stack([second["a"], fitted, second["age"]]), second["y"].to_numpy()).coef_[0]
    )


def proximal_draw(scenario: ProximalScenario, rng: np.random.Generator) -> pl.DataFrame:
    frame = scenario.draw(rng)
    columns = frame.cast(pl.Float64)
    event = frame.get_column("event", default=None)
    design = ProximalDesign.of(frame["a"], columns["y"], event, columns[["w"]], columns["z1", "z2"], columns[["age"]])
    results = analyse(design, Estimation(bootstraps=0), 0)
    verdict, interval = results.estimates["verdict"][0], results.diagnostics.filter(name="anderson_rubin")
    row = partial(Estimate, adjustment="", estimand=design.estimand, n=design.n, verdict=verdict)
    others = [row("anderson_rubin", ci_low=interval["low"][0], ci_high=interval["high"][0])]
    if scenario.outcome == "continuous" and scenario.proxies in ("accurate", "rare"):
        robust = doubly_robust(design, "splines", 0)[0].coefficient
        others.append(
            row("doubly_robust", estimate=robust.value, ci_low=robust.interval[0], ci_high=robust.interval[1])
        )
    if scenario.outcome == "continuous" and scenario.proxies in ("accurate", "rare", "lopsided"):
        others.append(row("authors", estimate=authors_recipe(frame)))
    return pl.concat([results.estimates, Results.of("proximal", others).estimates])


def discovery_draw(scenario: DiscoveryScenario, rng: np.random.Generator) -> pl.DataFrame:
    """The default's primary estimate, and the paper's three: one set of folds, lambda.1se, the intersection."""
    frame = scenario.draw(rng)
    structured, terms = (column_matrix(frame.select(names), scenario.n) for names in ("age", "^x.*$"))
    outcome = (frame[name].to_numpy() for name in ("a", "y", "event"))
    design = discovery_design.DiscoveryDesign.of(*outcome, structured, [terms], min_patients=5, seed=0)
    paper = Confounders(repeats=1, intersection_lambda="lambda.1se")
    rows = []
    for recipe, settings, adjustment, methods in (
        ("default", Confounders(), discovery.PRIMARY[1], [discovery.PRIMARY[0]]),
        ("paper", paper, "struct+intersect", ["matching", "iptw", "multi_cox"]),
    ):
        columns = discovery.adjustment_sets(design, select(design, settings, [], 0, in_this_process))[adjustment]
        score = fit_propensity("logistic", design.dense(columns), design.treated, "att", 0)
        fits = effects(design, columns, score, caliper=1e9 if recipe == "paper" else settings.caliper)
        rows += [
            fits[method].estimate(f"{recipe} {method}", adjustment, primary=recipe == "default") for method in methods
        ]
    return Results.of("confounders", rows).estimates


@dataclass(frozen=True)
class Draws:
    """A block of draws of one scenario: the work of one cell."""

    draw: Callable[..., pl.DataFrame]
    scenario: ProximalScenario | DiscoveryScenario
    numbers: range

    def __call__(self, mapper: Mapper) -> Results:
        name = int(fingerprint(self.scenario), 16)
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            tables = [self.draw(self.scenario, np.random.default_rng([name, number])) for number in self.numbers]
        return Results({"estimates": pl.concat(tables)})

    def cell(self) -> list[Analysis]:
        code = code_fingerprint("stats", "proximal", "confounders", "simulate"), Path(__file__).read_text()
        return [Analysis(fingerprint(self.scenario, list(self.numbers), code), self, Results({}), "")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--analysis", choices=["proximal", "confounders"], action="append")
    parser.add_argument("--draws", type=int, help="default: 1,000 for proximal and 300 for confounders")
    options = parser.parse_args()
    studies = {"proximal": (proximal_draw, PROXIMAL, 1000), "confounders": (discovery_draw, DISCOVERY, 300)}
    with open_context(options.out) as context:
        for analysis in options.analysis or studies:
            draw, scenarios, draws = studies[analysis]
            numbers, summaries = range(options.draws or draws), []
            for scenario in scenarios:
                blocks = [Draws(draw, scenario, numbers[first::10]).cell for first in range(10)]
                outcomes = run_cells(blocks, context)
                if faults := [outcome for outcome in outcomes if isinstance(outcome, str)]:
                    raise SystemExit(faults[0])
                estimates = Results.combine(outcomes).estimates.select(schemas.ESTIMATES.names())
                labels = {key: pl.lit(value) for key, value in asdict(scenario).items()}
                summaries.append(summarise_draws(estimates, scenario.truth).with_columns(**labels))
                pl.concat(summaries).write_csv(options.out / f"{analysis}.csv")
            print(f"Wrote {options.out / analysis}.csv")


if __name__ == "__main__":
    main()
