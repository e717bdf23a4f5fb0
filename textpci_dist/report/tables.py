"""The report's tables, formatted once for the page, for CSV and for LaTeX."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from textpci_dist.report import wording
from textpci_dist.report.wording import count, interval, number, p_value
from textpci_dist.results import Results


@dataclass(frozen=True)
class FormattedTable:
    """`align` has a letter a column: l for text and r for numbers. `stressed` holds the places of bold rows."""

    caption: str
    columns: list[str]
    align: str
    rows: list[list[str]]
    stressed: tuple[int, ...] = ()


def tables_of(part: Results) -> dict[str, FormattedTable]:
    tables = {"estimates": _estimates(part), "diagnostics": _diagnostics(part), "flow": _flow(part)}
    tables |= {"patients": _patients(part)}
    return tables | ({"terms": _terms(part)} if wording.primary(part)["analysis"] == "confounders" else {})


def _estimates(part: Results) -> FormattedTable:
    rows = wording.in_reading_order(part.estimates).rows(named=True)
    estimand = wording.ESTIMANDS[rows[0]["estimand"]].capitalize()
    cells = [
        [wording.method(row), number(row["estimate"]), interval(row["ci_low"], row["ci_high"]), _verdict(part, row)]
        for row in rows
    ]
    stressed = tuple(place for place, row in enumerate(rows) if row["primary"] and row["verdict"] != "fail")
    table = FormattedTable("Estimates", ["Method", estimand, "95% interval", "Verdict"], "lrrl", cells, stressed)
    start = {row["method"]: row["estimate"] for row in rows if row["adjustment"] == "structured"}
    if not start:
        return table
    for row, own in zip(rows, cells, strict=True):
        has_shift = row["adjustment"] != "structured" and None not in (row["estimate"], start[row["method"]])
        own.insert(3, number(row["estimate"] - start[row["method"]] if has_shift else None))
    return FormattedTable(
        "Estimates", ["Method", estimand, "95% interval", "Shift", "Verdict"], "lrrrl", cells, stressed
    )


def _verdict(part: Results, row: Mapping[str, Any]) -> str:
    failed = wording.failures(part.diagnostics.filter(subject=f"{row['method']}, {row['adjustment']}"))
    return f"{row['verdict']}: {failed}" if failed else row["verdict"]


def _diagnostics(part: Results) -> FormattedTable:
    cells = [
        [row["title"], number(row["value"]), interval(row["low"], row["high"]), row["outcome"].replace("_", " ")]
        for row in wording.judged_checks(part)
    ]
    return FormattedTable("Checks on the primary estimate", ["Check", "Value", "Interval", "Verdict"], "lrrl", cells)


def _flow(part: Results) -> FormattedTable:
    steps = part.attrition.select("step", "patients", "notes").rows()
    cells = [[step, count(patients), count(notes)] for step, patients, notes in steps]
    width = 3 if part.attrition["notes"].count() else 2
    return FormattedTable(
        "Cohort flow", ["Step", "Patients left", "Notes left"][:width], "lrr"[:width], [c[:width] for c in cells]
    )


def _patients(part: Results) -> FormattedTable:
    rows = part.tables["baseline"].select("characteristic", "treated", "control").rows()
    return FormattedTable("Patients", ["Characteristic", "Treated", "Control"], "lrr", list(map(list, rows)))


def _terms(part: Results) -> FormattedTable:
    def ratio(row: Mapping[str, Any], model: str) -> list[str]:
        value, ends = row[f"{model}_hr"], interval(row[f"{model}_low"], row[f"{model}_high"])
        return [number(value) + ("" if value is None else f" ({ends})"), p_value(row[f"{model}_p"])]

    rows = part.terms.filter(pl.col("in_intersection") | pl.col("structured")).rows(named=True)
    cells = [
        [
            row["term"] + (" (forced)" if row["forced"] else ""),
            *(f"{row[f'{model}_frequency']:.0%}" for model in ("treatment", "outcome")),
            *ratio(row, "univariate"),
            *ratio(row, "multivariate"),
        ]
        for row in rows
    ]
    columns = [
        "Term",
        "Chosen for treatment",
        "Chosen for survival",
        "Univariate HR",
        "Univariate p",
        "Multivariate HR",
        "Multivariate p",
    ]
    stressed = tuple(place for place, row in enumerate(rows) if row["in_intersection"])
    return FormattedTable("Terms", columns, "lrrrrrr", cells, stressed)
