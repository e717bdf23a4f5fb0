"""One analysis of one comparison, as the report shows it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import polars as pl
from matplotlib.figure import Figure

from textpci_dist.report import wording
from textpci_dist.report.figures import discovery
from textpci_dist.report.figures.drawing import render
from textpci_dist.report.figures.forest import forest
from textpci_dist.report.figures.sensitivity import sensitivity
from textpci_dist.report.tables import FormattedTable, tables_of
from textpci_dist.results import Results
from textpci_dist.study.tables import Benchmark, Treatment


@dataclass(frozen=True)
class Part:
    """`name` begins the names of its files."""

    results: Results
    name: str = ""
    benchmark: Benchmark | None = None

    @cached_property
    def primary(self) -> Mapping[str, Any]:
        return wording.primary(self.results)

    def of_primary(self, table: str) -> pl.DataFrame:
        return self.results.tables[table].filter(adjustment=self.primary["adjustment"])

    @cached_property
    def tables(self) -> dict[str, FormattedTable]:
        return tables_of(self.results)

    @property
    def figures(self) -> dict[str, Callable[[], Figure]]:
        figures: dict[str, Callable[[], Figure]] = {"forest": partial(forest, self.results.estimates, self.benchmark)}
        if self.primary["analysis"] == "proximal":
            curve = self.results.tables.get("sensitivity", pl.DataFrame())
            is_offered = len(curve) and self.primary["verdict"] != "fail"
            return figures | ({"sensitivity": partial(sensitivity, curve)} if is_offered else {})
        return figures | {
            "coefficients": partial(discovery.coefficients, self.results.terms),
            "scores": partial(discovery.scores, self.of_primary("scores")),
            "balance": partial(discovery.balance, self.of_primary("balance")),
            "survival": partial(discovery.survival, self.of_primary("curves")),
        }

    @cached_property
    def drawings(self) -> dict[str, dict[str, bytes]]:
        return {name: render(draw, "svg", "pdf") for name, draw in self.figures.items()}


def parts_of(results: Results, treatment: Treatment) -> list[Part]:
    """Files are numbered by comparison, whose own name is the user's text and may be no name for a file."""
    pairs, parts = {pair.name: (number, pair) for number, pair in enumerate(treatment.comparisons, 1)}, []
    for part in results.parts():
        analysis, comparison = part.estimates.select("analysis", "comparison").row(0)
        number, pair = pairs[comparison]
        name = analysis if len(pairs) == 1 else f"{analysis}_{number}"
        parts.append(Part(part, name, pair.benchmark if analysis == "confounders" else None))
    return parts
