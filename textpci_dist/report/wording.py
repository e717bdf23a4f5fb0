"""Results in plain words, for the page and the terminal alike."""

import math
from collections.abc import Mapping
from typing import Any

import polars as pl

from textpci_dist.report.checks import GUIDES
from textpci_dist.results import Results
from textpci_dist.study.tables import Outcome

METHODS = {
    "bridge": "Proximal, bridge in each arm",
    "doubly_robust": "Proximal, doubly robust",
    "two_stage": "Proximal two-stage",
    "backdoor": "Backdoor: covariates only",
    "backdoor_proxy": "Backdoor: covariates and W",
    "naive": "Naive: no adjustment",
    "matching": "Matching",
    "iptw": "Weighting",
    "multi_cox": "Weighted Cox",
    "cox": "Cox",
}
ANALYSES = {"proximal": "Proximal inference", "confounders": "Confounder discovery"}
ESTIMANDS = {
    "mean_difference": "difference in mean outcome",
    "risk_difference": "risk difference",
    "hazard_difference": "hazard difference",
    "hazard_ratio": "hazard ratio",
}
TRUST = {
    "pass": "The checks found nothing wrong. They cannot rule out a confounder that neither tables nor notes record.",
    "unverified": "Nothing failed, but a check that it needs could not be made. Treat it as provisional.",
    "fail": "The number stays in the tables, marked as failed. Do not report it as the effect.",
}
_LONGEST_UNBROKEN_WORD = 16


def number(value: float | None) -> str:
    """Three decimals for everyday sizes, and never a real value rounded to zero."""
    if value is None:
        return "–"
    if math.isinf(value):
        return "infinite" if value > 0 else "−infinite"
    size = abs(value)
    if size == round(size):
        return f"{value:,.0f}".replace("-", "−")
    text = f"{value:,.0f}" if size >= 1000 else f"{value:.3f}" if size >= 0.1 else f"{value:.3g}"
    return text.replace("-", "−")


def interval(low: float | None, high: float | None) -> str:
    if low is None:
        return "–"
    return f"from {number(low)}" if high is None else f"{number(low)} to {number(high)}"


def count(value: int | None) -> str:
    return "–" if value is None else f"{value:,}"


def primary(results: Results) -> Mapping[str, Any]:
    return results.estimates.filter("primary").row(0, named=True)


def p_value(value: float | None) -> str:
    return "–" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def method(row: Mapping[str, Any]) -> str:
    name = METHODS[row["method"]]
    return f"{name}, {row['adjustment']}" if row["analysis"] == "confounders" else name


def title(results: Results) -> str:
    row = primary(results)
    return f"{ANALYSES[row['analysis']]}: {row['comparison']}"


def primary_checks(results: Results) -> pl.DataFrame:
    """The diagnostics, less those that bear only on secondary estimates."""
    row = primary(results)
    if row["analysis"] == "proximal":
        return results.diagnostics
    subject = pl.col("subject")
    return results.diagnostics.filter(subject.is_null() | (subject == f"{row['method']}, {row['adjustment']}"))


def headline_rows(sweep: pl.DataFrame) -> pl.DataFrame:
    """Each cell's primary estimates, or its error."""
    return sweep.filter(pl.col("primary").fill_null(True))


def in_reading_order(estimates: pl.DataFrame) -> pl.DataFrame:
    """The rows of the primary method first."""
    return estimates.sort(~pl.col("primary").any().over("method"), maintain_order=True)


def failures_first(checks: pl.DataFrame) -> pl.DataFrame:
    return checks.sort(pl.col("verdict") != "fail", maintain_order=True)


def check_title(row: Mapping[str, Any]) -> str:
    has_subject = row["subject"] and row["analysis"] == "proximal"
    return GUIDES[row["name"]].title + (f": {row['subject']}" if has_subject else "")


def in_a_sentence(title: str) -> str:
    return title[0].lower() + title[1:]


def has_long_word(text: str) -> bool:
    return any(len(word) > _LONGEST_UNBROKEN_WORD for word in text.split())


def failures(checks: pl.DataFrame) -> str:
    failed = (GUIDES[name] for name in checks.filter(verdict="fail")["name"].unique(maintain_order=True))
    return ", ".join(in_a_sentence(guide.title) for guide in failed if not guide.advises)


def answer(results: Results) -> str:
    """One analysis's answer in a sentence. A failed estimate is never quoted."""
    row = primary(results)
    if row["verdict"] == "fail":
        return f"No estimate can be offered, because it failed its checks: {failures(primary_checks(results))}."
    trust = "it passed its checks" if row["verdict"] == "pass" else "the checks could not verify it"
    return (
        f"Treated against control, the {ESTIMANDS[row['estimand']]} is {number(row['estimate'])} "
        f"(95% interval {interval(row['ci_low'], row['ci_high'])}) in {count(row['n'])} patients, and {trust}."
    )


def reading(results: Results, outcome: Outcome) -> str:
    """What the answer says, without a statistician's terms."""
    row = primary(results)
    if row["verdict"] == "fail":
        return "The diagnostics below say why, and what to do."
    null = 1 if row["estimand"] == "hazard_ratio" else 0
    if row["ci_low"] <= null <= row["ci_high"]:
        return f"The interval includes {null}, so these data fit no effect, and also an effect in either direction."
    size, way = abs(row["estimate"] - null), "lower" if row["estimate"] < null else "higher"
    change = {
        "mean_difference": f"{outcome.column} is {number(size)} {way} on average",
        "risk_difference": f"the chance of {outcome.column} is {100 * size:.3g} percentage points {way}",
        "hazard_difference": f"the rate of {outcome.event} is {way} by {number(size)} for each unit of {outcome.time}",
        "hazard_ratio": f"the rate of {outcome.event} at any one time is {size:.0%} {way}",
    }
    return f"That is, with the treatment {change[row['estimand']]}."
