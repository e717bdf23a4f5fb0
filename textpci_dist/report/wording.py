"""Results in plain words, for the page and the terminal alike."""

import math
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from textpci_dist.checks import HORIZON, POPULATION, REVIEWED, SENSITIVITY_BAND, Check
from textpci_dist.results import Results
from textpci_dist.study.tables import Outcome

ESTIMANDS = {
    "mean_difference": "difference in mean outcome",
    "risk_difference": "risk difference",
    "hazard_difference": "hazard difference",
    "hazard_ratio": "hazard ratio",
    "rmst_difference": "difference in restricted mean survival",
    "effect": "effect",
}
TRUST = {
    "pass": "It is adjusted for what the reviewers found in the charts, and not for what nobody recorded.",
    "unverified": "Only the notes vouch for the notes, so treat it as provisional.",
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


def series(items: Iterable[str], last: str = "and") -> str:
    *others, final = items
    return f"{', '.join(others)} {last} {final}" if others else final


def some(number: float, noun: str) -> str:
    return f"{number:,g} {noun}{'' if number == 1 else 's'}"


def model(record: Mapping[str, Any]) -> str:
    return f"{record['name']} (revision {record['revision'][:10]})"


def checks_on(results: Results, estimate: Mapping[str, Any]) -> pl.DataFrame:
    """The diagnostics that bear on this estimate of one task."""
    own = results.tables["diagnostics"].filter(
        (pl.col(key) == estimate[key]).fill_null(True) for key in ("method", "adjustment", "estimand")
    )
    return own.filter(~pl.col("of_proxies")) if estimate["method"] == REVIEWED else own


def finding(results: Results, estimate: Mapping[str, Any], check: Check) -> Mapping[str, Any] | None:
    return next(checks_on(results, estimate).filter(name=check.name).iter_rows(named=True), None)


def estimand(results: Results, estimate: Mapping[str, Any]) -> str:
    horizon = finding(results, estimate, HORIZON)
    return ESTIMANDS[estimate["estimand"]] + (f" at a follow-up of {number(horizon['value'])}" if horizon else "")


def headline_rows(sweep: pl.DataFrame) -> pl.DataFrame:
    """Each cell's primary estimates, or its error."""
    return sweep.filter(pl.col("primary").fill_null(True))


def in_reading_order(estimates: pl.DataFrame) -> pl.DataFrame:
    """Each method's rows together, and the primary method's first."""
    first_row = pl.int_range(pl.len()).alias("row")
    keys = ~pl.col("primary").any().over("method"), pl.col("row").min().over("method")
    return estimates.with_columns(first_row).sort(keys, maintain_order=True).drop("row")


def judged_checks(results: Results) -> list[dict[str, Any]]:
    """The checks on the primary estimate, failures first, each with the `status` that a reader sees."""
    checks = (
        checks_on(results, primary(results)).sort(pl.col("verdict") != "fail", maintain_order=True).rows(named=True)
    )
    for check in checks:
        is_warning = check["verdict"] == "fail" and check["role"] == "advisory"
        check["status"] = (
            "information" if check["role"] == "informing" else "warning" if is_warning else check["verdict"]
        )
        check["heading"] = check["title"] + (
            f" ({check['subject']})" if check["subject"] and not check["method"] else ""
        )
    return checks


def event(outcome: Outcome) -> str:
    return f"{outcome.event} = {outcome.event_value}" if outcome.event_value else str(outcome.event)


def in_a_sentence(title: str) -> str:
    return title[0].lower() + title[1:]


def has_long_word(text: str) -> bool:
    return any(len(word) > _LONGEST_UNBROKEN_WORD for word in text.split())


def failures(checks: pl.DataFrame) -> str:
    return ", ".join(
        map(in_a_sentence, checks.filter(verdict="fail", role="deciding")["title"].unique(maintain_order=True))
    )


def answer(results: Results) -> str:
    """One analysis's answer in brief. A failed estimate is never quoted."""
    row = primary(results)
    if row["verdict"] == "fail":
        return f"No estimate can be offered, because it failed its checks: {failures(checks_on(results, row))}."
    trust = "Corrected by a chart review, it passed its checks" if row["verdict"] == "pass" else "It is unverified"
    if warnings := sum(check["status"] == "warning" for check in judged_checks(results)):
        trust += f", with {some(warnings, 'warning')}"
    who = f" {population['subject']}" if (population := finding(results, row, POPULATION)) else ""
    return (
        f"Treated against control, the {estimand(results, row)} is {number(row['estimate'])} "
        f"(95% interval {interval(row['ci_low'], row['ci_high'])}) in {count(row['n'])} patients{who}. {trust}."
    )


def band(results: Results) -> str:
    """How far off an unverified answer could be. Empty for any other."""
    row = primary(results)
    if row["verdict"] != "unverified" or not (found := finding(results, row, SENSITIVITY_BAND)):
        return ""
    low, high = min(found["low"], row["ci_low"]), max(found["high"], row["ci_high"])
    null = 1 if row["estimand"] == "hazard_ratio" else 0
    return (
        f"If the notes measure the confounder as badly as real notes can, the effect could be anywhere from "
        f"{interval(low, high)}, which {'includes' if low <= null <= high else 'still rules out'} a null effect."
    )


def way_to_verify(results: Results, study: str = "STUDY", out: str = "DIR") -> str:
    """The command, where a chart review could give an answer that passes. Empty elsewhere."""
    row = primary(results)
    failed = checks_on(results, row).filter(verdict="fail", role="deciding")
    if row["method"] == REVIEWED or not failed["of_proxies"].all():
        return ""
    purpose = "To verify it" if row["verdict"] == "unverified" else "For an answer that does not trust the proxies"
    command = shlex.join(["textpci", "review", study, "--out", out, "--patients", "200"])
    return f"{purpose}, have a clinician review a sample of the charts: `{command}`"


def reading(results: Results, outcome: Outcome) -> str:
    """What the answer says, without a statistician's terms."""
    row = primary(results)
    if row["verdict"] == "fail":
        return "The diagnostics below say why, and what to do."
    null = 1 if row["estimand"] == "hazard_ratio" else 0
    if row["ci_low"] <= null <= row["ci_high"]:
        return f"The interval includes {null}, so these data fit no effect, and also an effect in either direction."
    size, way = abs(row["estimate"] - null), "lower" if row["estimate"] < null else "higher"
    risk_of = outcome.column or event(outcome)
    change = {
        "mean_difference": f"“{outcome.column}” is {number(size)} {way} on average",
        "risk_difference": f"the chance of “{risk_of}” is {100 * size:.3g} percentage points {way}",
        "hazard_difference": f"the rate of “{event(outcome)}” is {way} by {number(size)} per unit of {outcome.time}",
        "hazard_ratio": f"the rate of “{event(outcome)}” at any one time is {size:.0%} {way}",
    }
    return f"That is, with the treatment, {change[row['estimand']]}."
