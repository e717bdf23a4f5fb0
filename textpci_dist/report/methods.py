"""A methods paragraph, written from the settings, models and choices of the run itself."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from textpci_dist.checks import (
    AGREEMENT,
    CALIBRATION,
    DISCHARGE_CODES,
    IMMORTAL_TIME,
    REDUNDANT_COVARIATES,
    REVIEW_SIZE,
    REVIEWER_ERROR,
)
from textpci_dist.report import digits, wording
from textpci_dist.report.design import assignment, defined, eligibility
from textpci_dist.report.section import ReportSection
from textpci_dist.report.wording import series, some
from textpci_dist.study.source import Source, event_sets
from textpci_dist.study.study import Study
from textpci_dist.study.tables import Outcome

_SOURCES = {"mimic3": "MIMIC-III", "mimic4": "MIMIC-IV", "omop": "an OMOP database", "meds": "a MEDS data set"}
_OUTCOMES = {
    "pass": "Checks passed",
    "fail": "Checks failed",
    "warning": "Warnings, which do not set the verdict",
    "not_evaluated": "Not evaluated",
}


def methods(section: ReportSection, study: Study, manifest: Mapping[str, Any]) -> str:
    outcome = section.task.outcome
    assert outcome
    sentences = [
        *_cohort(section, study, outcome),
        *_covariates(section, study),
        f"The outcome was {outcome.column or _survival(outcome)}.",
        *section.methods(study, manifest["models"]),
        *_corrections(section, study),
        *_checks(section),
        f"We used textpci_dist {manifest['packages']['textpci_dist']}, with seed {study.seed}.",
    ]
    return " ".join(sentences)


def _survival(outcome: Outcome) -> str:
    landmark = f", from a landmark at {outcome.landmark:g}" if outcome.landmark else ""
    competing = ", allowing for competing events" if outcome.has_competing_risk else ""
    horizon = f", censored at {outcome.horizon:g}" if outcome.horizon else ""
    return f"the time ({outcome.time}) to the event ({wording.event(outcome)}){landmark}{horizon}{competing}"


def _corrections(section: ReportSection, study: Study) -> Iterator[str]:
    if study.review and (size := wording.finding(section.results, section.primary, REVIEW_SIZE)):
        yield (
            f"A chart review recorded {series(study.review.columns)} for a sample of {digits.number(size['value'])} "
            "patients. The primary estimate adjusts for those labels: they were imputed for the other patients, and "
            "the imputation's error in the sample was added back, with each chart weighted by the inverse of its "
            "chance of being drawn (Robins, Rotnitzky and Zhao, 1994). Its 95% interval is a t interval from each "
            "patient's influence."
        )
        yield _reviewers(section)
    if study.patients.cluster:
        yield f"Standard errors and resamples were clustered by {study.patients.cluster}."
    if controls := study.outcome.controls:
        yield f"The negative control outcomes were {series(str(control.name) for control in controls)}."
        yield from section.messages(CALIBRATION)


def _reviewers(section: ReportSection) -> str:
    checks = section.results.checks_on(section.primary)
    agreements = [
        f"{row['subject']} {(kappa := digits.rounded(row['value'], row['low'], row['high'])).value} ({kappa.interval})"
        for row in checks.filter(name=AGREEMENT.name).rows(named=True)
    ]
    allowance = " ".join(checks.filter(name=REVIEWER_ERROR.name)["message"])
    if not agreements:
        return allowance
    return f"On the charts that were read twice, kappa (95% interval) was: {series(agreements)}. {allowance}"


def _source(section: ReportSection, study: Study, source: Source, outcome: Outcome) -> Iterator[str]:
    yield f"The data were from {_SOURCES[source.kind]}."
    yield from (f"{defined(study, name, events)}." for name, events in event_sets(study).items())
    yield assignment(study)
    for name, measure in study.patients.measures.items():
        window = f"the {measure.window / timedelta(hours=1):g} hours" if measure.window else "all time"
        yield f"{name} was the {measure.take} of {measure.event} known in {window} before time zero."
    if outcome.time and outcome.time.lower() != "stay_days":
        days = source.days_of_death_records
        yield f"Follow-up was censored at {f'{days:g} days' if days else 'the end of the observation period'}."
    yield from section.messages(DISCHARGE_CODES)


def _cohort(section: ReportSection, study: Study, outcome: Outcome) -> Iterator[str]:
    flow, source, notes = section.results.attrition, study.source, study.notes
    treated, control = section.results.tables["baseline"].select("treated", "control").row(0)
    if source:
        yield from _source(section, study, source, outcome)
    else:
        yield f"We compared patients by {study.treatment.column} ({section.primary['comparison']})."
    rules = eligibility(study, section.task)
    reads_notes = section.task.analysis.reads_notes(study)
    yield (
        f"Of {digits.count(flow['patients'][0])} patients, {digits.count(section.primary['n'])} "
        f"({treated} treated, {control} controls) were eligible{f' ({series(rules)})' if rules else ''} and had the "
        "data that the analysis needed."
    )
    if reads_notes and notes and notes.time:
        gap = f"more than {some(notes.gap_days, 'day')} " if notes.gap_days else ""
        column = "" if source else f" ({study.patients.index_time})"
        yield f"Only notes written {gap}before time zero{column} were read."
    elif reads_notes:
        yield "The notes had no dates, and were all taken to precede the treatment."
    yield from section.messages(IMMORTAL_TIME)


def _covariates(section: ReportSection, study: Study) -> Iterator[str]:
    settings = study.patients
    yield f"The covariates were {series(study.covariates)}." if study.covariates else "There were no covariates."
    for name, edges in settings.bands.items():
        yield f"We cut {name} at {series(f'{edge:g}' for edge in edges)}."
    for name, rule in settings.impute.items():
        how = "given their own category, or the median and an indicator"
        if rule != "median":
            how = f"imputed once, by a random forest{f' on {series(rule)}' if rule else ''}"
        yield f"Any missing values of {name} were {how}."
    yield from section.messages(REDUNDANT_COVARIATES)


def _checks(section: ReportSection) -> Iterator[str]:
    checks = wording.judged_checks(section.results)
    for outcome, opening in _OUTCOMES.items():
        if titles := [wording.in_a_sentence(check["heading"]) for check in checks if check["status"] == outcome]:
            yield f"{opening}: {'; '.join(dict.fromkeys(titles))}."
    if section.primary["verdict"] != "pass":
        yield f"The estimate is therefore {'withheld' if section.primary['verdict'] == 'fail' else 'unverified'}."
