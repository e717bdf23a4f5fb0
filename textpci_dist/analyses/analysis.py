"""What an analysis supplies. It is its own section of the study, so its fields are its settings."""

from abc import abstractmethod
from functools import partial
from typing import TYPE_CHECKING

from textpci_dist.checks import Diagnostic
from textpci_dist.features.feature import Feature
from textpci_dist.results import Results
from textpci_dist.sample import Sample
from textpci_dist.study.analyses import AnalysisSettings
from textpci_dist.study.study import Study

if TYPE_CHECKING:
    from textpci_dist.estimation.findings import Findings
    from textpci_dist.report.section import ReportSection


class Analysis(AnalysisSettings):
    """Subclasses import their estimators and figures within these methods: `textpci check` needs neither."""

    def features(self, study: Study) -> list[Feature]:
        return []

    @abstractmethod
    def estimation(self, sample: Sample, study: Study) -> "partial[Findings] | partial[Results]":
        """Return a function with all its arguments but `mapper`, of which the first is the sample.

        Its code and those arguments are the key of its stored results.
        """

    def remarks(self, study: Study, results: Results) -> list[Diagnostic]:
        """Findings that need the `results` of all analyses of the same comparison and subgroup."""
        return []

    def report(self) -> type["ReportSection"]:
        from textpci_dist.report.section import ReportSection

        return ReportSection
