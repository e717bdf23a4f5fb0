"""The design diagram: when each thing was measured, around time zero."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

from matplotlib.figure import Figure

from textpci_dist.report import wording
from textpci_dist.report.figures.drawing import ACCENT, CONTRAST, INK, MUTED, canvas, short
from textpci_dist.report.section import ReportSection
from textpci_dist.study.source import design_of
from textpci_dist.study.study import Study

# After time zero the units differ, so only the order is drawn.
_GRACE_ENDS, _LANDMARK, _END = 1, 2, 3
_LINE_CHARACTERS = 66


class Window(NamedTuple):
    """Before time zero, `start` and `end` are in days."""

    label: str
    start: float
    end: float


def windows(section: ReportSection, study: Study) -> Iterator[Window]:
    if days := study.treatment.washout_days:
        yield Window(f"Washout: no dose {_span(days, 0)}", -days, 0)
    for name, measure in study.patients.measures.items():
        days = measure.window / timedelta(days=1) if measure.window else math.inf
        yield Window(f"{short(name)}: {_span(days, 0)}", -days, 0)
    if study.source and (section.task.analysis.takes_history(study) or "charlson" in study.covariates):
        yield Window(f"Coded history: {_span(math.inf, 0)}", -math.inf, 0)
    if study.notes and section.task.analysis.reads_notes(study):
        for name, (latest, earliest) in section.note_windows().items():
            latest = max(latest, study.notes.gap_days)
            when = _span(earliest, latest) if study.notes.time else "undated, and taken to precede the treatment"
            yield Window(f"Notes{f' for {short(name)}' if name else ''}: {when}", -earliest, -latest)
    yield from _after(section, study)


def _after(section: ReportSection, study: Study) -> Iterator[Window]:
    outcome, start = section.task.outcome, 0
    assert outcome
    if study.source and design_of(study) == "grace_period":
        days = wording.some(study.source.grace_days or 0, "day")
        yield Window(f"Grace period, in which treatment may start: {days}", start, start := _GRACE_ENDS)
    elif study.source and design_of(study) == "undated" and outcome.time:
        yield Window("The stay, in which the treatment has no date", start, start := _GRACE_ENDS)
    if outcome.landmark:
        yield Window(f"Until the landmark at {outcome.landmark:g}: not counted", start, start := _LANDMARK)
    horizon = outcome.analysis_horizon
    until = f"to {wording.follow_up(horizon, outcome)}" if horizon else "to the event or censoring"
    yield Window(f"Follow-up: {until}" if outcome.time else f"Outcome: {short(str(outcome.name))}", start, _END)


def _span(earliest: float, latest: float) -> str:
    def length(days: float) -> str:
        return wording.some(days, "day") if days == round(days) and days > 1 else wording.some(24 * days, "hour")

    if math.isinf(earliest):
        return f"any time up to {length(latest)} before" if latest else "any time before"
    return f"from {length(earliest)} to {length(latest)} before" if latest else f"in the {length(earliest)} before"


def design_diagram(shown: Sequence[Window], *, has_time_zero: bool) -> Figure:
    edges = {edge for window in shown for edge in window[1:]}
    before, after = (
        sorted((edge for edge in edges if edge < 0), reverse=True),
        sorted(edge for edge in edges if edge > 0),
    )
    place = {0.0: 0.0} | {
        edge: sign * rank / len(side) for sign, side in ((-1, before), (1, after)) for rank, edge in enumerate(side, 1)
    }
    labels = [textwrap.wrap(window.label, _LINE_CHARACTERS) for window in shown]
    figure, axes = canvas(0.6 + 0.19 * sum(len(lines) + 1.5 for lines in labels))
    depth, backing = 0.0, {"facecolor": "white", "linewidth": 0, "pad": 1}
    for window, lines in zip(shown, labels, strict=True):
        start, end, is_after = place[window.start], place[window.end], window.end > 0
        depth += len(lines) + 0.5
        side = "right" if is_after else "left"
        axes.text(1 if is_after else -1, depth, "\n".join(lines), ha=side, va="bottom", fontsize=9, bbox=backing)
        axes.barh(depth + 0.5, end - start, 0.6, start, color=CONTRAST if is_after else ACCENT)
        depth += 1
    axes.axvline(0, color=INK if has_time_zero else MUTED, linestyle="-" if has_time_zero else ":", zorder=1)
    axes.set_xticks([0], ["Time zero" if has_time_zero else "No time zero was given"])
    axes.set(xlim=(-1.02, 1.02), ylim=(depth + 0.3, 0), yticks=[])
    axes.spines["left"].set_visible(False)
    return figure
