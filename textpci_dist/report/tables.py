"""The report's tables, formatted once for the page, for CSV and for LaTeX."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from textpci_dist.report import wording
from textpci_dist.report.digits import count, of_estimate, p_value, rounded
from textpci_dist.results import Results
from textpci_dist.study.tables import Outcome

ACCURACY_CHECKS = ("proxy_auc", "proxy_sensitivity", "proxy_predictive_value", "dependence_given_label")


class Judgement(NamedTuple):
    """A cell that the page colours by its `status`."""

    status: str
    why: str = ""

    def __str__(self) -> str:
        return self.status.replace("_", " ") + (f": {self.why}" if self.why else "")


@dataclass(frozen=True)
class FormattedTable:
    """`align` has a letter a column: l for text and r for numbers. `stressed` holds the places of bold rows."""

    caption: str
    columns: list[str]
    align: str
    cells: Sequence[Sequence[str | Judgement]]
    stressed: tuple[int, ...] = ()

    @property
    def rows(self) -> list[list[str]]:
        return [list(map(str, row)) for row in self.cells]


def estimates(rows: Sequence[Mapping[str, Any]], results: Results) -> FormattedTable:
    """From a section's rows. The shift from each one's `origin` has a column, where there are any."""
    shifts, cells = any(row["origin"] is not None for row in rows), []
    for row in rows:
        shift = None if None in (row["estimate"], row["origin"]) else row["estimate"] - row["origin"]
        numbers = *of_estimate(row), *[rounded(shift, row["ci_low"], row["ci_high"]).value] * shifts
        cells.append([row["label"], *numbers, _judgement(row, results)])
    columns = ["Method", wording.ESTIMANDS[rows[0]["estimand"]].capitalize(), "95% interval", *["Shift"] * shifts]
    stressed = tuple(place for place, row in enumerate(rows) if row["primary"] and row["verdict"] != "fail")
    return FormattedTable("Estimates", [*columns, "Verdict"], f"lrr{'r' * shifts}l", cells, stressed)


def other_scales(rows: Sequence[Mapping[str, Any]], results: Results) -> FormattedTable:
    cells: list[list[str | Judgement]] = [[row["label"], *of_estimate(row), _judgement(row, results)] for row in rows]
    return FormattedTable("Other scales", ["Scale", "Estimate", "95% interval", "Verdict"], "lrrl", cells)


def _judgement(row: Mapping[str, Any], results: Results) -> Judgement:
    why = wording.failures(results.checks_on(row)) if row["verdict"] == "fail" else ""
    return Judgement(row["verdict"], why)


def negative_controls(part: Results) -> FormattedTable:
    cells = [
        [row["control"], *of_estimate(row), p_value(row["p_value"])]
        for row in part.tables.get("negative_controls", pl.DataFrame()).rows(named=True)
    ]
    return FormattedTable("Negative controls", ["Outcome", "Estimate", "95% interval", "p"], "lrrr", cells)


def accuracy(part: Results) -> FormattedTable:
    rows = part.tables["diagnostics"].filter(pl.col("name").is_in(ACCURACY_CHECKS)).rows(named=True)
    cells = [[row["subject"], row["title"], *rounded(row["value"], row["low"], row["high"])] for row in rows]
    return FormattedTable("The notes against the review", ["Reader", "Measure", "Value", "95% interval"], "llrr", cells)


def diagnostics(part: Results) -> FormattedTable:
    cells = [[row["heading"], *row["figures"], Judgement(row["status"])] for row in wording.judged_checks(part)]
    return FormattedTable("Checks on the primary estimate", ["Check", "Value", "Interval", "Verdict"], "lrrl", cells)


def flow(part: Results) -> FormattedTable:
    steps = part.attrition.select("step", "patients", "notes").rows()
    cells = [[step, count(patients), count(notes)] for step, patients, notes in steps]
    width = 3 if part.attrition["notes"].count() else 2
    return FormattedTable(
        "Cohort flow", ["Step", "Patients left", "Notes left"][:width], "lrr"[:width], [c[:width] for c in cells]
    )


def by_group(
    part: Results,
    name: str,
    caption: str,
    heading: str = "Characteristic",
    groups: tuple[str, str] = ("treated", "control"),
) -> FormattedTable:
    rows = part.tables[name].select("characteristic", *groups).rows() if name in part.tables else []
    return FormattedTable(caption, [heading, *map(str.capitalize, groups)], "lrr", rows)


def subgroups(parts: Mapping[str, Results], outcome: Outcome | None) -> FormattedTable:
    cells: list[list[str | Judgement]] = []
    for name, part in parts.items():
        row = wording.primary(part)
        # Each has its own horizon, unless the study sets one.
        scale = wording.estimand(part, row, outcome).capitalize()
        cells.append([name, count(row["n"]), scale, *of_estimate(row), _judgement(row, part)])
    columns = ["Subgroup", "Patients", "Scale", "Estimate", "95% interval", "Verdict"]
    return FormattedTable("Subgroups", columns, "lrlrrl", cells)
