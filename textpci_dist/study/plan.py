"""A study as a list of tasks. Every row of every result belongs to one."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Generic, TypeVar

from textpci_dist.study.analyses import AnalysisSettings
from textpci_dist.study.study import Study
from textpci_dist.study.tables import Comparison, Condition, Outcome

Settings = TypeVar("Settings", bound=AnalysisSettings, covariant=True)


@dataclass(frozen=True)
class Task(Generic[Settings]):
    """`stem` begins the names of its files. It has numbers, since the user's own names may not suit a file.

    If the outcome is a negative control, `control_for` is the outcome that it tests, whose patients it takes.
    """

    analysis: Settings
    comparison: Comparison
    outcome: Outcome | None
    subgroup: Condition | None = None
    stem: str = ""
    control_for: Outcome | None = None

    @property
    def labels(self) -> dict[str, str | None]:
        return {
            "analysis": self.analysis.name,
            "comparison": self.comparison.name,
            "outcome": self.outcome.name if self.outcome else None,
            "subgroup": self.subgroup.label if self.subgroup else None,
        }

    @property
    def title(self) -> str:
        where = f", subgroup {self.subgroup.label}" if self.subgroup else ""
        return f"{self.analysis.title}: {self.comparison.name}{where}"


def plan(study: Study) -> list[Task[Any]]:
    """Each analysis of each comparison and outcome: in the whole cohort, and then in each subgroup."""
    pairs, tasks = study.treatment.comparisons, []
    subgroups = {"": None, **{f"_subgroup{n}": group for n, group in enumerate(study.subgroup_conditions, 1)}}
    for analysis, (number, pair) in product(study.analyses.values(), enumerate(pairs, 1)):
        stem = analysis.name if len(pairs) == 1 else f"{analysis.name}_{number}"
        outcome, *controls = (analysis.outcome(one, study) for one in (study.outcome, *study.outcome.controls))
        for suffix, subgroup in subgroups.items():
            tasks.append(Task(analysis, pair, outcome, subgroup, stem + suffix))
            tasks += [Task(analysis, pair, control, subgroup, control_for=outcome) for control in controls]
    return tasks
