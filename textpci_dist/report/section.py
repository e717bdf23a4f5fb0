"""One task's part of the report. Each analysis extends it with its own figures, tables and methods."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Generic

import polars as pl
from matplotlib.figure import Figure

from textpci_dist.checks import DISCHARGE_CODES, REVIEWED, Check
from textpci_dist.report import tables, wording
from textpci_dist.report.figures.drawing import render
from textpci_dist.report.figures.flow import flow_chart
from textpci_dist.report.figures.forest import forest
from textpci_dist.results import NOT_ESTIMATED, Results
from textpci_dist.study.plan import Settings, Task
from textpci_dist.study.study import Study
from textpci_dist.study.tables import Benchmark


@dataclass(frozen=True)
class ReportSection(Generic[Settings]):
    task: Task[Settings]
    results: Results
    subgroups: Sequence["ReportSection"] = ()

    # The body of the section, by its path in the package.
    template: ClassVar[str] = "report/templates/section.html"
    # Each method in a reader's words; the adjustment from which the shift of the others is shown; the methods that
    # the terminal leaves out; and those that a sweep draws beside the primary one, with their legends.
    method_names: ClassVar[Mapping[str, str]] = {}
    reference: ClassVar[str | None] = None
    secondary: ClassVar[tuple[str, ...]] = ()
    contrasts: ClassVar[Mapping[str, str]] = {}
    # What the analysis assumes of the notes, for the target trial's table.
    assumption: ClassVar[str] = ""
    censoring: ClassVar[str] = "Censoring is unrelated to prognosis, given the same. "
    # The columns of a semi-synthetic sweep that its page shows, with their headings.
    simulation_measures: ClassVar[Mapping[str, str]] = {"bias": "Bias", "coverage": "Coverage"}

    @cached_property
    def primary(self) -> Mapping[str, Any]:
        return wording.primary(self.results)

    @property
    def benchmark(self) -> Benchmark | None:
        return self.task.comparison.benchmark if self.primary["estimand"] == "hazard_ratio" else None

    def label(self, row: Mapping[str, Any]) -> str:
        names = {REVIEWED: "Corrected by review", **self.method_names}
        name = names.get(row["method"], row["method"].replace("_", " ").capitalize())
        if row["adjustment"] == "none" and row["method"] != NOT_ESTIMATED:
            return "Crude: no adjustment"
        return f"{name}, {row['adjustment']}" if self.reference else name

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The estimates on the primary scale, each with its `label`, and as `origin` that of the `reference`."""
        estimates = self.results.estimates.filter(estimand=self.primary["estimand"])
        rows = wording.in_reading_order(estimates).rows(named=True)
        origins = {row["method"]: row["estimate"] for row in rows if row["adjustment"] == self.reference}
        for row in rows:
            row["label"] = self.label(row)
            row["origin"] = None if row["adjustment"] == self.reference else origins.get(row["method"])
        return rows

    @cached_property
    def other_scales(self) -> list[dict[str, Any]]:
        """The first estimate on each other scale, which is its best. Its `label` names the scale."""
        others = self.results.estimates.filter(pl.col("estimand") != self.primary["estimand"])
        rows = others.unique("estimand", keep="first", maintain_order=True).rows(named=True)
        labels = (wording.estimand(self.results, row, self.task.outcome).capitalize() for row in rows)
        return [row | {"label": label, "origin": None} for row, label in zip(rows, labels, strict=True)]

    @property
    def crude(self) -> Mapping[str, Any] | None:
        return next((row for row in self.rows if row["adjustment"] == "none" and row["estimate"] is not None), None)

    @property
    def before_review(self) -> Mapping[str, Any] | None:
        return self.results.before_review

    def of_primary(self, table: str) -> pl.DataFrame:
        return self.results.tables[table].filter(adjustment=self.primary["adjustment"])

    def messages(self, check: Check) -> list[str]:
        return self.results.diagnostics.filter(name=check.name)["message"].to_list()

    def tables(self) -> dict[str, tables.FormattedTable]:
        groups = {part.task.subgroup.label: part.results for part in self.subgroups if part.task.subgroup}
        optional = {
            "other_scales": tables.other_scales(self.other_scales, self.results),
            "negative_controls": tables.negative_controls(self.results),
            "left": tables.by_group(self.results, "left", "Who left", groups=("stayed", "left")),
            "outcomes": tables.by_group(self.results, "outcomes", "Outcomes", "Unadjusted"),
            "review": tables.by_group(self.results, "labels", "Chart review", "In the reviewed sample"),
            "accuracy": tables.accuracy(self.results),
            "subgroups": tables.subgroups(groups, self.task.outcome),
        }
        return {name: table for name, table in optional.items() if table.cells} | {
            "estimates": tables.estimates(self.rows, self.results),
            "diagnostics": tables.diagnostics(self.results),
            "flow": tables.flow(self.results),
            "patients": tables.by_group(self.results, "baseline", "Patients"),
        }

    def figures(self) -> dict[str, Callable[[], Figure]]:
        drawn: dict[str, Callable[[], Figure]] = {"forest": partial(forest, self.rows, self.benchmark)}
        return drawn if self.task.subgroup else drawn | {"flow": self._flow_chart}

    def _flow_chart(self) -> Figure:
        steps = [*self.results.attrition.select("step", "patients").rows(), ("Analysed", self.primary["n"])]
        return flow_chart(steps, *self.results.tables["baseline"].select("treated", "control").row(0))

    def adjusted_for(self) -> list[str]:
        """What the primary estimate takes from the notes, or from candidates, beside the covariates."""
        return []

    def note_windows(self) -> dict[str, tuple[float, float]]:
        """For each stream, the least and the most days before time zero at which its notes were written."""
        return {"": (0, math.inf)}

    def svg(self, name: str) -> bytes:
        return render(self.figures()[name], "svg")["svg"]

    def methods(self, study: Study, models: Mapping[str, Any]) -> Iterator[str]:
        """The analysis's own sentences of the methods, between those on the cohort and those on the checks."""
        return iter(())

    def terminal_remarks(self) -> list[dict[str, Any]]:
        return [check for check in wording.judged_checks(self.results) if check["verdict"] == "fail"]

    def sweep_columns(self) -> dict[str, float | str | None]:
        """The value of each check on the primary estimate. Of several with one name, the largest."""
        columns: dict[str, float | str | None] = {}
        for row in self.results.checks_on(self.primary).sort("value", maintain_order=True).rows(named=True):
            ends = {f"{row['name']}_{end}": row[end] for end in ("low", "high") if row[end] is not None}
            columns |= {row["name"]: row["value"], **ends}
        caveats = self.messages(DISCHARGE_CODES)
        return columns | ({"caveats": " ".join(caveats)} if caveats else {})
