"""An analysis's primary estimates, as a chart review corrects them."""

from dataclasses import replace

import numpy as np

from textpci_dist.checks import REVIEWED, Diagnostic, events_per_variable
from textpci_dist.estimation.findings import Answer, Effects, Findings, answers_of, bearing_on
from textpci_dist.review.accuracy import dependence, of_each_reader
from textpci_dist.review.correction import Review, is_large_enough, survival_predictors
from textpci_dist.sample import Sample
from textpci_dist.values.covariates import dummy_coded


def reviewed(findings: Findings, sample: Sample) -> tuple[list[Answer], list[Diagnostic]]:
    """Return the corrected answers, and the checks that bear on them alone."""
    primary, review, n = findings.answers[0], Review.of(sample.reviewed), len(sample.treated)
    assert review
    adjustment = findings.reviewed_adjustment or primary.adjustment
    treated, y = sample.treated.to_numpy(), sample.outcome.to_numpy()
    cases = None if sample.cases is None else sample.cases.to_numpy()
    known = {series.name: series.to_numpy() for series in (*dummy_coded(sample.covariates), *findings.adjusted)}
    scores = {series.name: series.to_numpy().astype(float) for series in dummy_coded(findings.scores)}
    gaps = {f"having {name}": ~np.isnan(values) for name, values in scores.items() if np.isnan(values).any()}
    events = {} if sample.event is None else {"the event": sample.event.to_numpy()}
    checks = review.checks(treated, cases, {"the outcome": y, **events, **scores, **gaps, **known})
    if cases is not None:
        checks.append(events_per_variable(int(cases.sum()), 1 + review.labels.shape[1]))
    covariates = np.column_stack([np.empty((n, 0)), *known.values()])
    w, z = ({name: scores[name] for name in dummy_coded(proxies).columns} for proxies in (sample.w, sample.z))
    on_readers = [*of_each_reader(scores, review.labels, review.columns), *dependence(w, z, review.labels, covariates)]
    own = (
        answer
        for answer in findings.answers
        if (answer.method, answer.adjustment) == (primary.method, primary.adjustment)
    )
    effects: Effects = dict.fromkeys(answer.estimand for answer in own)
    if is_large_enough(checks):
        outcome = y if sample.event is None else survival_predictors(y, sample.event.to_numpy())
        filled = [np.where(np.isnan(values), np.nanmean(values), values) for values in scores.values()]
        rows = review.two_phase(covariates, np.column_stack([treated, outcome, *filled, *gaps.values()]))
        on_rows = findings.estimator.fit(rows.patient, rows.weight, rows.labels)
        effects = {estimand: effect and rows.corrected(effect, sample.clusters) for estimand, effect in on_rows.items()}
    return answers_of(effects, REVIEWED, adjustment, n), bearing_on(
        REVIEWED, adjustment, [*checks, *_inherited(findings)]
    ) + on_readers


def _inherited(findings: Findings) -> list[Diagnostic]:
    """Return the checks on the primary estimate that still apply once a review has corrected it."""
    primary = findings.answers[0]
    return [
        replace(check, subject=None) if check.subject == f"{primary.method}, {primary.adjustment}" else check
        for check in findings.diagnostics
        if (check.method, check.adjustment) == (primary.method, primary.adjustment) and not check.check.of_proxies
    ]
