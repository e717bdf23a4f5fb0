"""The report: one page with nothing to fetch."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import jinja2
import polars as pl
from matplotlib.figure import Figure

from textpci_dist.report import discovery_figures, drawing, wording
from textpci_dist.report.forest import forest
from textpci_dist.report.sensitivity import sensitivity
from textpci_dist.results import Results


@dataclass(frozen=True)
class Part:
    """One analysis of one comparison, as the templates see it."""

    results: Results
    benchmark: Mapping[str, Any] | None

    @property
    def primary(self) -> Mapping[str, Any]:
        return wording.primary(self.results)

    def of_primary(self, table: str) -> pl.DataFrame:
        return self.results.tables[table].filter(adjustment=self.primary["adjustment"])

    @property
    def figures(self) -> dict[str, Callable[[], Figure]]:
        if self.primary["analysis"] == "proximal":
            curve = self.results.tables.get("sensitivity")
            doubt = {"sensitivity": partial(sensitivity, curve)} if curve is not None and len(curve) else {}
            return {"forest": partial(forest, self.results.estimates), **doubt}
        return {
            "forest": partial(forest, self.results.estimates, self.benchmark),
            "coefficients": partial(discovery_figures.coefficients, self.results.terms),
            "balance": partial(discovery_figures.balance, self.of_primary("balance")),
            "scores": partial(discovery_figures.scores, self.of_primary("scores")),
            "survival": partial(discovery_figures.survival, self.of_primary("curves")),
        }

    def image(self, name: str) -> str:
        return data_address(drawing.render(self.figures[name]))

    @property
    def hazard_ratio_rows(self) -> list[dict[str, Any]]:
        """Each estimate with its change from the same method's `structured` one, and the checks that it failed."""
        start = pl.col("estimate").filter(pl.col("adjustment") == "structured").first().over("method")
        rows = self.results.estimates.with_columns(shift=pl.col("estimate") - start)
        checks = self.results.diagnostics
        return [
            row | {"failed": wording.failures(checks.filter(subject=f"{row['method']}, {row['adjustment']}"))}
            for row in rows.sort(pl.col("method") != "cox", "method", maintain_order=True).rows(named=True)
        ]

    @property
    def chosen_terms(self) -> list[dict[str, Any]]:
        return self.results.terms.filter(pl.col("in_intersection") | pl.col("structured")).rows(named=True)


def data_address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("textpci_dist.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["words"] = wording
    return environment


def render_report(results: Results, manifest: Mapping[str, Any]) -> str:
    treatment = manifest["study"]["treatment"]
    benchmarks = {
        f"{pair['treated']} vs {pair['control']}": pair["benchmark"] for pair in treatment["pairs"] or [treatment]
    }
    parts = [Part(part, benchmarks[wording.primary(part)["comparison"]]) for part in results.parts()]
    return templates().get_template("report.html").render(parts=parts, study=manifest["study"])
