"""Confounder discovery, as the pipeline sees it."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from textpci_dist.analyses.analysis import Analysis
from textpci_dist.analyses.confounders.described import CandidateScores
from textpci_dist.analyses.confounders.note_terms import NoteTerms
from textpci_dist.analyses.confounders.settings import Confounders
from textpci_dist.features.feature import Feature
from textpci_dist.sample import Sample
from textpci_dist.study.analyses import Variable
from textpci_dist.study.study import Study
from textpci_dist.study.tables import Outcome

if TYPE_CHECKING:
    from textpci_dist.estimation.findings import Findings
    from textpci_dist.report.section import ReportSection


class DiscoveryAnalysis(Confounders, Analysis):
    name = "confounders"
    title = "Confounder discovery"
    exports = ("terms", "balance", "rmst", "curves")
    gives_a_ratio = True

    def named_confounders(self) -> list[str]:
        return [condition.name for condition in self.conditions]

    def variables(self) -> list[Variable]:
        banned = {name.lower() for name in self.ban}
        return [
            Variable(None if name.lower() in banned else "candidates", name, name, "confounders.columns")
            for name in self.columns
        ]

    def takes_history(self, study: Study) -> bool:
        return study.source is not None and (bool(study.events) if self.history is None else self.history)

    def outcome(self, given: Outcome, study: Study) -> Outcome:
        return given.as_survival if study.outcome.time else given

    def reads_notes(self, study: Study) -> bool:
        return study.notes is not None

    def note_categories(self) -> list[str]:
        return list(self.categories or ())

    def faults_in(self, study: Study) -> Iterator[str]:
        if self.conditions and not study.notes:
            yield "`confounders.conditions` are read from the notes, so the study needs a [notes] section"
        if len({condition.name for condition in self.conditions}) < len(self.conditions):
            yield "`confounders.conditions` lists one name twice"
        if study.semi_synthetic:
            yield "[semi_synthetic] tests proxies only: leave out [confounders]"
        if self.history and not study.source:
            yield "`confounders.history` needs a [source]"

    def features(self, study: Study) -> list[Feature]:
        described = [CandidateScores.of(condition, self.categories) for condition in self.conditions]
        return [NoteTerms(self, study.released), *described] if self.reads_notes(study) else []

    def estimation(self, sample: Sample, study: Study) -> "partial[Findings]":
        from textpci_dist.analyses.confounders.estimation import estimate

        forced, banned = (self.resolve(names, has_terms=self.reads_notes(study)) for names in (self.force, self.ban))
        return partial(estimate, sample, self, forced.names, banned.columns, study.seed)

    def report(self) -> type["ReportSection"]:
        from textpci_dist.analyses.confounders.section import DiscoverySection

        return DiscoverySection
