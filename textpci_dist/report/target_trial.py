"""The trial that a study emulates, beside how it did so."""

from textpci_dist.checks import POPULATION, REVIEWED
from textpci_dist.report import design, wording
from textpci_dist.report.digits import number
from textpci_dist.report.section import ReportSection
from textpci_dist.report.tables import FormattedTable
from textpci_dist.report.wording import series
from textpci_dist.study.source import arms_of, design_of, event_sets
from textpci_dist.study.study import Study
from textpci_dist.study.tables import Outcome


def target_trial(section: ReportSection, study: Study) -> FormattedTable:
    outcome, row = section.task.outcome, section.primary
    assert outcome
    rules, (treated, control) = design.eligibility(study, section.task), design.arms(study, section.task.comparison)
    adjusted = [*study.covariates, *section.adjusted_for()]
    if study.review and row["method"] == REVIEWED:
        adjusted.append(f"the chart review's {series(study.review.columns)}")
    is_deferred = study.source and design_of(study) == "risk_sets"
    population = wording.finding(section.results, row, POPULATION)
    averaging = f"averaged over the patients {population['subject']}" if population else "averaged over the cohort"
    cells = [
        [
            "Eligibility",
            f"Patients for whom both strategies are open{f', with {series(rules)}' if rules else ''}.",
            "The same, where they had the data that the analysis needs. The flow chart has each step.",
        ],
        [
            "Treatment strategies",
            f"Start {treated} now, or do not start it yet."
            if is_deferred
            else f"Treated: {treated}. Control: {control}.",
            _strategies(section, study),
        ],
        ["Assignment", "At random, at time zero.", design.assignment(study)],
        ["Follow-up", f"From assignment {_until(outcome)}.", _follow_up(study, outcome)],
        ["Outcome", f"The outcome is {wording.outcome_name(outcome)}.", _outcome(study, outcome)],
        [
            "Causal contrast",
            "The effect of assignment (intention to treat).",
            "The effect of the arm at time zero, whatever was given later, as the "
            f"{wording.estimand(section.results, row, outcome)}, {averaging}.",
        ],
        [
            "Identifying assumptions",
            "Randomisation makes the arms comparable.",
            f"The arms are comparable {f'given {series(adjusted)}' if adjusted else 'as they are'}. Every kind of "
            "patient could have had either. "
            + (section.censoring if outcome.time else "")
            + (section.assumption if row["method"] != REVIEWED else "The reviewed charts are a random sample."),
        ],
        ["Analysis", "Compare the arms.", f"{section.label(row)}. The methods give the details."],
    ]
    return FormattedTable("Target trial", ["Component", "Target trial", "Emulation"], "lll", cells)


def _strategies(section: ReportSection, study: Study) -> str:
    pair = section.task.comparison
    if not study.source:
        return f"The values {series(pair.shown_arms)} of the column {study.treatment.column}."
    names = arms_of(study) if study.source.own_treatment else [pair.treated.lower(), pair.control.lower()]
    return " ".join(f"{design.defined(study, name, own)}." for name, own in event_sets(study).items() if name in names)


def _until(outcome: Outcome) -> str:
    if not outcome.time:
        return "until the outcome is measured"
    ends = ["the event", *(["a competing event"] if outcome.has_competing_risk else []), "loss to follow-up"]
    if outcome.analysis_horizon:
        ends.append(wording.follow_up(outcome.analysis_horizon, outcome))
    return f"until {series(ends, 'or')}"


def _follow_up(study: Study, outcome: Outcome) -> str:
    if not study.patients.index_time:
        start = "The study has no time zero, so follow-up may have begun before the treatment did."
    elif study.source and design_of(study) in ("grace_period", "undated"):
        start = "It starts later than time zero, as said under assignment."
    else:
        start = f"As in the column {outcome.time}." if outcome.time and not study.source else "As in the trial."
    if not outcome.landmark:
        return start
    return f"{start} It starts at a landmark of {number(outcome.landmark)}, for those who are still followed then."


def _outcome(study: Study, outcome: Outcome) -> str:
    name = (outcome.name or "").lower()
    if not study.source:
        return f"The column {outcome.column or wording.event(outcome)}."
    events = event_sets(study).get(name)
    return f"{design.defined(study, name, events)}." if events else f"The column {name}, derived from the database."
