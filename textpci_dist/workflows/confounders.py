"""The discovery analysis of a cohort."""

from functools import partial
from typing import Any

from textpci_dist.cohort.baseline import baseline_table
from textpci_dist.cohort.cohort import Cohort
from textpci_dist.confounders.design import DiscoveryDesign
from textpci_dist.confounders.terms import column_matrix, term_matrix
from textpci_dist.errors import InputError, did_you_mean
from textpci_dist.results import Diagnostic, Results
from textpci_dist.store import code_fingerprint, fingerprint
from textpci_dist.study.confounders import TERM_PREFIX, Confounders
from textpci_dist.study.study import Study
from textpci_dist.values.covariates import dummy_coded
from textpci_dist.workflows.analyses import Analysis
from textpci_dist.workflows.terms import TermCounts


def discovery_analysis(cohort: Cohort, text: TermCounts | None, study: Study, comparison: str) -> Analysis:
    assert study.confounders
    settings = study.confounders
    forced = _candidate_names(settings.force, settings, text)
    design = design_of(cohort, text, settings, forced, study.seed)
    arrays = [design.treated, design.time, design.event, design.x.data, design.x.indices, design.x.indptr]
    key = fingerprint(
        arrays, design.names, design.left_out, settings, study.seed, code_fingerprint("stats", "confounders")
    )
    about = Results.of(
        "confounders",
        diagnostics=_unused_bans(settings, text),
        attrition=cohort.attrition,
        baseline=baseline_table(cohort),
    )
    return Analysis(key, partial(_analyse, design, settings, forced, study.seed), about, comparison)


def _unused_bans(settings: Confounders, text: TermCounts | None) -> list[Diagnostic]:
    unused = set(_terms(_candidate_names(settings.ban, settings, text)))
    for counts in text.shards() if text else ():
        if unused:
            unused -= set(counts["term"].unique())
    message = f"`ban` names what is no term of any note, so check the spelling: {', '.join(sorted(unused))}."
    return [Diagnostic("unused_bans", "not_evaluated", message, len(unused))] if unused else []


def _analyse(*arguments: Any) -> Results:
    # Imported late: numba takes a second to load, which a finished study need not spend.
    from textpci_dist.confounders.analysis import analyse

    return analyse(*arguments)


def design_of(
    cohort: Cohort, text: TermCounts | None, settings: Confounders, forced: list[str], seed: int
) -> DiscoveryDesign:
    people = cohort.patients
    banned = _candidate_names(settings.ban, settings, text)
    structured = column_matrix(dummy_coded(cohort.values("covariate")), len(people))
    candidates = [column_matrix(dummy_coded(cohort.values("candidate")).drop(banned, strict=False), len(people))]
    if text:
        candidates.append(term_matrix(text.shards, people["patient"], settings, _terms(forced), _terms(banned)))
    treated, time, event = (people[name].to_numpy() for name in ("treated", "time", "event"))
    return DiscoveryDesign.of(treated, time, event, structured, candidates, settings.min_patients, seed)


def _candidate_names(names: tuple[str, ...], settings: Confounders, text: TermCounts | None) -> list[str]:
    """What the study means by each name: one of its columns, or else a term of the notes."""
    columns = {name.lower(): name for name in settings.columns}

    def resolve(name: str) -> str:
        column, is_level, level = name.lower().partition("=")
        if column in columns:
            return columns[column] + is_level + level
        if text is None:
            raise InputError(
                f"`force` or `ban` names '{name}', which is no candidate.{did_you_mean(name, settings.columns)}"
            )
        return TERM_PREFIX + text.spelled(name)

    return [resolve(name) for name in names]


def _terms(names: list[str]) -> list[str]:
    return [name.removeprefix(TERM_PREFIX) for name in names if name.startswith(TERM_PREFIX)]
