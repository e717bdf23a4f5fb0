"""The words that the page, the methods and the terminal share."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from textpci_dist.checks import HORIZON, Check
from textpci_dist.report.digits import number, rounded
from textpci_dist.results import Results
from textpci_dist.study.tables import Outcome

ESTIMANDS = {
    "mean_difference": "difference in mean outcome",
    "risk_difference": "risk difference",
    "hazard_difference": "hazard difference",
    "hazard_ratio": "hazard ratio",
    "rmst_difference": "difference in restricted mean survival",
    "risk_treated": "risk with the treatment",
    "risk_control": "risk without it",
    "risk_ratio": "risk ratio",
    "mean_treated": "mean outcome with the treatment",
    "mean_control": "mean outcome without it",
    "mean_ratio": "ratio of mean outcomes",
    "effect": "effect",
}
_LONGEST_UNBROKEN_WORD = 16


def primary(results: Results) -> Mapping[str, Any]:
    return results.estimates.filter("primary").row(0, named=True)


def series(items: Iterable[str], last: str = "and") -> str:
    *others, final = items
    return f"{', '.join(others)} {last} {final}" if others else final


def some(number: float, noun: str) -> str:
    return f"{number:,g} {noun}{'' if number == 1 else 's'}"


def model(record: Mapping[str, Any]) -> str:
    return f"{record['name']} (revision {record['revision'][:10]})"


def finding(results: Results, estimate: Mapping[str, Any], check: Check) -> Mapping[str, Any] | None:
    return next(results.checks_on(estimate).filter(name=check.name).iter_rows(named=True), None)


def estimand(results: Results, estimate: Mapping[str, Any], outcome: Outcome | None) -> str:
    horizon = finding(results, estimate, HORIZON)
    return ESTIMANDS[estimate["estimand"]] + (f" at {follow_up(horizon['value'], outcome)}" if horizon else "")


def time_unit(outcome: Outcome | None) -> str | None:
    """As the name of the follow-up's column gives it."""
    words = re.findall("[a-z]+", ((outcome and outcome.time) or "").lower())
    return next((word for word in reversed(words) if word in ("hours", "days", "weeks", "months", "years")), None)


def follow_up(time: float, outcome: Outcome | None) -> str:
    """A time on the analysis's clock, which starts at any landmark."""
    unit, since = time_unit(outcome), " after the landmark" if outcome and outcome.landmark else ""
    return (f"{number(time)} {unit}" if unit else f"a follow-up of {number(time)}") + since


def outcome_name(outcome: Outcome) -> str:
    name = outcome.column or event(outcome)
    return "death" if not outcome.column and name.lower() in ("died", "death", "dead") else f"“{name}”"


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
    checks = results.checks_on(primary(results)).sort(pl.col("verdict") != "fail", maintain_order=True).rows(named=True)
    for check in checks:
        is_warning = check["verdict"] == "fail" and check["role"] in ("advisory", "verifying")
        check["status"] = (
            "information" if check["role"] == "informing" else "warning" if is_warning else check["verdict"]
        )
        check["figures"] = rounded(check["value"], check["low"], check["high"])
        check["heading"] = check["title"] + (
            f" ({check['subject']})" if check["subject"] and not check["method"] else ""
        )
    return checks


def event(outcome: Outcome) -> str:
    return f"{outcome.event} = {outcome.shown(outcome.event_value)}" if outcome.event_value else str(outcome.event)


def in_a_sentence(title: str) -> str:
    return title[0].lower() + title[1:]


def has_long_word(text: str) -> bool:
    return any(len(word) > _LONGEST_UNBROKEN_WORD for word in text.split())


def failures(checks: pl.DataFrame) -> str:
    return ", ".join(
        map(in_a_sentence, checks.filter(verdict="fail", role="deciding")["title"].unique(maintain_order=True))
    )
