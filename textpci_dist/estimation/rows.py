"""From an analysis's findings to the rows of `estimates.csv`, each with its verdict."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from textpci_dist.checks import REVIEWED, Diagnostic, Verdict, bears_on, verdict
from textpci_dist.estimation import support
from textpci_dist.estimation.findings import Answer, Findings, bearing_on
from textpci_dist.estimation.reviewed import reviewed
from textpci_dist.results import RATIOS, Estimate, Results, from_log
from textpci_dist.sample import Sample

ARM_RISKS = ("risk_treated", "risk_control")


def judge(findings: Findings, sample: Sample) -> Results:
    """Return the tables of one task: its estimates, corrected by the chart review if it has one, and its checks."""
    answers = list(findings.answers)
    diagnostics = [*findings.diagnostics, *support.of_the_sample(sample), *sample.checks]
    if findings.has_proxies:
        with_proxies = answers[0].adjustment
        diagnostics = [replace(one, adjustment=with_proxies) if one.check.of_proxies else one for one in diagnostics]
    if sample.reviewed.width:
        corrected, on_the_review = reviewed(findings, sample)
        answers, diagnostics = [*corrected, *answers], [*on_the_review, *diagnostics]
    if sample.event is not None or (sample.outcome >= 0).all():
        answers += _ratios_of_arms(answers)
    scales = list(dict.fromkeys(answer.estimand for answer in answers))
    estimates = [_row(answer) for answer in sorted(answers, key=lambda answer: scales.index(answer.estimand))]
    for row in estimates:
        diagnostics += bearing_on(row.method, row.adjustment, support.possible_range(row))
    primary, *others = (
        row if row.estimate is None else replace(row, verdict=_verdict_on(vars(row), diagnostics)) for row in estimates
    )
    tables = {
        name: _judged_table(table, findings.judged.get(name), diagnostics) for name, table in findings.tables.items()
    }
    results = Results.of([replace(primary, primary=True), *others], diagnostics, (), **tables)
    given = (*findings.scores, *findings.adjusted)
    columns = [
        *(one.alias(f"column:{one.name}") if one.name in findings.private else one for one in given),
        *findings.private,
    ]
    return replace(results, private={"patients": pl.DataFrame(columns)} if columns else {})


def _ratios_of_arms(answers: Sequence[Answer]) -> list[Answer]:
    """Return the ratio of each pair of risks, or of means, that one method gave for the two arms."""
    effects = {(answer.method, answer.adjustment, answer.estimand): answer.effect for answer in answers}
    ratios = []
    for answer in answers:
        if (kind := answer.estimand.removesuffix("_treated")) != answer.estimand:
            treated, control = answer.effect, effects[answer.method, answer.adjustment, f"{kind}_control"]
            exists = treated and control and min(treated.value, control.value) > 0
            ratio = treated.log() - control.log() if treated and control and exists else None
            ratios.append(Answer(answer.method, answer.adjustment, f"{kind}_ratio", answer.n, ratio))
    return ratios


def _row(answer: Answer) -> Estimate:
    """Return the answer's numbers, on their own scale. The row fails until its checks have been seen."""
    row = Estimate(answer.method, answer.adjustment, answer.estimand, answer.n, "fail")
    # A standard error of 0 comes only from data that cannot give one.
    if answer.effect is None or not 0 < (wald := answer.effect.coefficient).se < math.inf:
        return row
    value, low, high = map(
        from_log if answer.estimand in RATIOS else float, (wald.value, *(answer.interval or wald.interval))
    )
    p_value = wald.p_value if answer.p_value is None else answer.p_value
    if answer.estimand in ARM_RISKS and 0 <= value <= 1:
        low, high = max(low, 0), min(high, 1)
    if answer.estimand.endswith(("_treated", "_control")):
        p_value = None
    return replace(row, estimate=value, se=wald.se, ci_low=low, ci_high=high, p_value=p_value)


def _verdict_on(estimate: Mapping[str, Any], diagnostics: Sequence[Diagnostic]) -> Verdict:
    checks = (check for check in diagnostics if bears_on(vars(check.check) | vars(check), estimate))
    return verdict(checks, reviewed=estimate["method"] == REVIEWED)


def _judged_table(
    table: pl.DataFrame, scope: Mapping[str, str] | None, diagnostics: Sequence[Diagnostic]
) -> pl.DataFrame:
    if scope is None:
        return table
    verdicts = [_verdict_on({**scope, "adjustment": name}, diagnostics) for name in table["adjustment"]]
    return table.with_columns(verdict=pl.Series(verdicts))
