"""The analyses that a study can name, and what the rest of the study needs to know of each."""

import pkgutil
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from textpci_dist.study.section import Section

if TYPE_CHECKING:
    from textpci_dist.study.study import Study
    from textpci_dist.study.tables import Outcome

# One line registers an analysis. Results come in this order.
ANALYSES = [
    "textpci_dist.analyses.proximal.analysis:ProximalAnalysis",
    "textpci_dist.analyses.confounders.analysis:DiscoveryAnalysis",
]

Role = Literal["covariates", "w", "z", "candidates", "reviewed", "reread", "draw", "cluster"]
# For a patient who lacks a value. One who is set aside leaves the flow, but the estimator still learns of them.
WhenMissing = Literal["exclude", "set_aside", "keep"]


class Variable(NamedTuple):
    """A column of the patients table that the study's `key` names. With no `role` it must exist, but is not read."""

    role: Role | None
    name: str
    column: str
    key: str
    when_missing: WhenMissing = "exclude"


class AnalysisSettings(Section):
    """An analysis's section of the study file, which is called `name`. `exports` are the tables that it adds."""

    name: ClassVar[str]
    title: ClassVar[str]
    exports: ClassVar[tuple[str, ...]] = ()
    gives_a_ratio: ClassVar[bool] = False

    def named_confounders(self) -> list[str]:
        """What a chart review should record."""
        return []

    def variables(self) -> list[Variable]:
        return []

    def takes_history(self, study: "Study") -> bool:
        """Whether a database's coded history should be among its candidates."""
        return False

    def outcome(self, given: "Outcome", study: "Study") -> "Outcome":
        """What the analysis takes of the study's outcome, or of a negative control."""
        return given.as_column or given

    def reads_notes(self, study: "Study") -> bool:
        return False

    def note_categories(self) -> list[str]:
        return []

    def faults_in(self, study: "Study") -> Iterator[str]:
        """The rules between this section and the others that the study breaks."""
        return iter(())


def registered() -> list[type[AnalysisSettings]]:
    return [pkgutil.resolve_name(entry) for entry in ANALYSES]
