"""Results that know their tasks, and so can show themselves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from textpci_dist.analyses.analysis import Analysis
from textpci_dist.results import NOT_ESTIMATED, Results
from textpci_dist.study.plan import Task

if TYPE_CHECKING:
    from textpci_dist.report.section import ReportSection


def sections_of(tasks: Sequence[Task[Analysis]], results: Results) -> list["ReportSection"]:
    """A section of the report for each task that has a primary estimate in these results."""
    # Imported late, since matplotlib takes half a second that a script need not spend.
    from textpci_dist.report.section import ReportSection

    sections = []
    for task in tasks:
        own = results.where(**task.labels)
        if own.estimates["primary"].any():
            kind = ReportSection if NOT_ESTIMATED in own.estimates["method"] else task.analysis.report()
            sections.append(kind(task, own))

    def subgroups_of(whole: ReportSection) -> list[ReportSection]:
        return [
            one for one in sections if one is not whole and one.task.labels | {"subgroup": None} == whole.task.labels
        ]

    return [replace(section, subgroups=subgroups_of(section)) for section in sections]


@dataclass(frozen=True, repr=False)
class DisplayedResults(Results):
    tasks: Sequence[Task[Analysis]] = ()

    def sections(self) -> list["ReportSection"]:
        return sections_of(self.tasks, self)

    def _repr_html_(self) -> str:
        from textpci_dist.report.page import render_page

        return render_page("notebook.html", sections=self.sections())
