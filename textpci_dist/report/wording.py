"""Results in plain words, for the page and the terminal alike."""

import math
from collections.abc import Mapping
from typing import Any

import polars as pl

from textpci_dist.results import Results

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
DIAGNOSTICS = {
    "odds_ratio": "Odds ratio of W and Z",
    "proxy_strength": "Proxy strength",
    "arm_strength": "Proxy strength in each arm",
    "anderson_rubin": "Anderson–Rubin interval",
    "sensitivity": "Sensitivity",
    "copied_text": "Copied text",
    "discovered_condition": "Discovered condition",
    "overidentification": "Agreement of proxies",
    "distinct_models": "Distinct models",
    "redundant_covariates": "Redundant covariates",
    "bootstrap": "Bootstrap",
    "sample_size": "Sample size",
    "unused_bans": "Unused bans",
    "balance": "Balance",
    "overlap": "Overlap",
    "effective_sample_size": "Effective sample size",
    "events_per_variable": "Events per variable",
    "separation": "Separation",
    "proportional_hazards": "Proportional hazards",
    "treatment_giveaway": "Terms that reveal the treatment",
    "discharge_codes": "Discharge codes",
    "e_value": "E-value",
    "intersection": "Intersection",
}
_ADVISORY = {"distinct_models", "discovered_condition"}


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


def failures(checks: pl.DataFrame) -> str:
    failed = checks.filter(verdict="fail")["name"].unique(maintain_order=True)
    titles = [DIAGNOSTICS[name] for name in failed if name not in _ADVISORY]
    return ", ".join(title[0].lower() + title[1:] for title in titles)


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
