"""Results in plain words, for the page and the terminal alike."""

import math
from collections.abc import Mapping
from typing import Any

from textpci_dist.results import Results

METHODS = {
    "two_stage": "Proximal two-stage",
    "backdoor": "Backdoor: covariates only",
    "backdoor_proxy": "Backdoor: covariates and W",
    "naive": "Naive: no adjustment",
}
ESTIMANDS = {"mean_difference": "difference in mean outcome", "risk_difference": "risk difference"}
DIAGNOSTICS = {
    "odds_ratio": "Odds ratio of W and Z",
    "proxy_strength": "Proxy strength",
    "overidentification": "Agreement of proxies",
    "distinct_models": "Distinct models",
    "redundant_covariates": "Redundant covariates",
    "bootstrap": "Bootstrap",
}
_ADVISORY = {"distinct_models"}


def number(value: float | None) -> str:
    """Three decimals for everyday sizes, and never a real value rounded to zero."""
    if value is None:
        return "–"
    if math.isinf(value):
        return "infinite" if value > 0 else "−infinite"
    size = abs(value)
    text = f"{value:,.0f}" if size >= 1000 else f"{value:.3f}" if size >= 0.1 or size == 0 else f"{value:.3g}"
    return text.replace("-", "−")


def interval(low: float | None, high: float | None) -> str:
    return "–" if low is None else f"{number(low)} to {number(high)}"


def primary(results: Results) -> Mapping[str, Any]:
    return results.estimates.filter("primary").row(0, named=True)


def answer(results: Results) -> str:
    """One analysis's answer in a sentence. A failed estimate is never quoted."""
    row = primary(results)
    if row["verdict"] == "fail":
        return f"No estimate can be offered, because it failed its checks: {', '.join(_failures(results))}."
    trust = "it passed its checks" if row["verdict"] == "pass" else "the checks could not verify it"
    return (
        f"Treated against control, the {ESTIMANDS[row['estimand']]} is {number(row['estimate'])} "
        f"(95% interval {interval(row['ci_low'], row['ci_high'])}) in {row['n']:,} patients, and {trust}."
    )


def _failures(results: Results) -> list[str]:
    failed = results.diagnostics.filter(verdict="fail")["name"].unique(maintain_order=True)
    titles = [DIAGNOSTICS[name] for name in failed if name not in _ADVISORY]
    return [title[0].lower() + title[1:] for title in titles]
