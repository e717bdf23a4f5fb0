"""A study's answer in plain words: its size, whom it is for, how far to trust it, and what to do next."""

import shlex
from collections.abc import Mapping
from typing import Any

import polars as pl

from textpci_dist.checks import CALIBRATION, HORIZON, IMMORTAL_TIME, POPULATION, REVIEWED, SENSITIVITY_BAND
from textpci_dist.report import digits, wording
from textpci_dist.report.wording import failures, finding, primary
from textpci_dist.results import Results
from textpci_dist.study.tables import Outcome

TRUST = {
    "pass": "A chart review corrected it. It is adjusted for what the reviewers found, and not for what nobody "
    "recorded.",
    "unverified": "No chart review has confirmed what was adjusted for, so treat it as provisional.",
    "fail": "The number stays in the tables, marked as failed. Do not report it as the effect.",
}


def trust(results: Results) -> str:
    row = primary(results)
    if row["method"] == REVIEWED and row["verdict"] == "unverified":
        return "A chart review corrected it, but a check withholds the pass, so treat it as provisional."
    return TRUST[row["verdict"]]


def summary(results: Results, outcome: Outcome | None = None) -> str:
    """The primary estimate in one statement. A failed one is never quoted."""
    row = primary(results)
    if row["verdict"] == "fail":
        return f"No estimate can be offered, because it failed its checks: {failures(results.checks_on(row))}."
    judgement = "Corrected by a chart review, it passed its checks" if row["verdict"] == "pass" else "It is unverified"
    if warnings := sum(check["status"] == "warning" for check in wording.judged_checks(results)):
        judgement += f", with {wording.some(warnings, 'warning')}"
    value, interval = digits.of_estimate(row)
    return (
        f"Treated against control, the {wording.estimand(results, row, outcome)} is {value} "
        f"(95% interval {interval}) in {patients(results)}. {judgement}."
    )


def patients(results: Results) -> str:
    population = finding(results, row := primary(results), POPULATION)
    return f"{digits.count(row['n'])} patients" + (
        f"{'' if population['of_proxies'] else ','} {population['subject']}" if population else ""
    )


def in_absolute_terms(results: Results, outcome: Outcome, treated: str = "the treatment") -> str:
    """The effect in the outcome's own unit. Where the primary estimate is a rate, that is its risk difference."""
    row = primary(results)
    if row["verdict"] == "fail":
        return summary(results)
    if row["estimand"] not in ("hazard_ratio", "hazard_difference"):
        return _difference(results, row, outcome, treated)
    value, interval = digits.of_estimate(row)
    scale, name = wording.ESTIMANDS[row["estimand"]], wording.outcome_name(outcome)
    rate = f"The {scale} of {name} is {value} (95% interval {interval})."
    risk = next(results.estimates.filter(estimand="risk_difference").iter_rows(named=True), None)
    if risk is None:
        return rate
    if risk["verdict"] == "fail":
        why = failures(results.checks_on(risk))
        return f"{rate} No difference in risk can be offered" + (
            f", because it failed its checks: {why}." if why else "."
        )
    uncalibrated = " Only the latter is calibrated by the controls." if finding(results, row, CALIBRATION) else ""
    return f"{_difference(results, risk, outcome, treated)} {rate}{uncalibrated}"


def _difference(results: Results, row: Mapping[str, Any], outcome: Outcome, treated: str) -> str:
    is_risk, name = row["estimand"] == "risk_difference", wording.outcome_name(outcome)
    value, low, high = (row[key] * (100 if is_risk else 1) for key in ("estimate", "ci_low", "ci_high"))
    way = "lower" if value < 0 else "higher"
    size, interval = (text.replace("−", "") for text in digits.rounded(value, low, high))
    first, _, last = interval.partition(" to ")
    if fits_no_effect := low <= 0 <= high:
        interval = f"{first} lower to {last} higher"
    elif high < 0:
        interval = f"{last} to {first}"
    # A bootstrap's interval need not hold the estimate.
    if not fits_no_effect and (high < 0) != (value < 0):
        interval += " the other way"
    if is_risk:
        horizon = finding(results, row, HORIZON)
        until = f" by {wording.follow_up(horizon['value'], outcome)}" if horizon else ""
        change = f"the risk of {name}{until} is {size} percentage points {way}"
    else:
        change = f"{name} is {size} {way} on average"
    doubt = " That also fits no effect." if fits_no_effect else ""
    return f"With {treated}, {change} (95% interval {interval}).{doubt}{_each_risk(results, row) if is_risk else ''}"


def _each_risk(results: Results, difference: Mapping[str, Any]) -> str:
    """Return a sentence on the two risks behind a difference, unless it was calibrated and they were not."""
    rows = results.estimates.filter(
        pl.col("verdict") != "fail", method=difference["method"], adjustment=difference["adjustment"]
    )
    risks = dict(rows.select("estimand", 100 * pl.col("estimate")).rows())
    if not risks.keys() >= {"risk_treated", "risk_control"} or (
        difference["primary"] and finding(results, difference, CALIBRATION)
    ):
        return ""
    low, high = 100 * difference["ci_low"], 100 * difference["ci_high"]
    treated, control = (digits.rounded(risks[name], low, high).value for name in ("risk_treated", "risk_control"))
    return f" The risks are {treated}% and {control}%."


def band(results: Results) -> str:
    """Return how far off the answer could be, for what the notes do not show. Empty if it failed."""
    row = primary(results)
    if row["verdict"] == "fail" or not (found := finding(results, row, SENSITIVITY_BAND)):
        return ""
    low, high = min(found["low"], row["ci_low"]), max(found["high"], row["ci_high"])
    null = 1 if row["estimand"] == "hazard_ratio" else 0
    doubt = (
        "If three cases in ten were never written down"
        if row["method"] == REVIEWED
        else "If the notes measure the confounder as badly as real notes can"
    )
    return (
        f"{doubt}, the {wording.ESTIMANDS[row['estimand']]} "
        f"could be anywhere from {digits.rounded(None, low, high, is_ratio=bool(null)).interval}, which "
        f"{'includes' if low <= null <= high else 'still rules out'} a null effect."
    )


def immortal_time(results: Results) -> str:
    found = finding(results, primary(results), IMMORTAL_TIME)
    return found["message"] if found else ""


def way_to_verify(results: Results, study: str = "STUDY", out: str = "DIR") -> str:
    """The command, where a chart review could give an answer that passes. Empty elsewhere."""
    row = primary(results)
    failed = results.checks_on(row).filter(verdict="fail", role="deciding")
    if row["method"] == REVIEWED or not failed["of_proxies"].all():
        return ""
    purpose = "To verify it" if row["verdict"] == "unverified" else "For an answer that does not trust the proxies"
    command = shlex.join(["textpci", "review", study, "--out", out, "--patients", "200"])
    return f"{purpose}, have a clinician review a sample of the charts: `{command}`"


def next_step(results: Results) -> str:
    row = primary(results)
    if row["verdict"] == "pass":
        return "Write it up, with any warnings, from methods.txt, tables/ and figures/."
    failed = results.checks_on(row).filter(pl.col("role").is_in(["deciding", "verifying"]), verdict="fail")
    advice = failed.sort("role", maintain_order=True)["advice"].drop_nulls().head(1)
    return " ".join(filter(None, [*advice, way_to_verify(results)])) or "Read the checks below."
