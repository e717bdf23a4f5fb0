"""The short table at the end of a run."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table

from textpci_dist.report import answer, digits
from textpci_dist.schemas import TASK
from textpci_dist.study.analyses import registered

if TYPE_CHECKING:
    from textpci_dist.report.section import ReportSection

LISTED_RECORDS = 25


def print_summary(
    sections: Sequence["ReportSection"], study: str, out: str, truth: Mapping[str, float] | None = None
) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    for section in sections:
        console.print(f"\n{section.task.title}", style="bold")
        results, outcome = section.results, section.task.outcome
        console.print(answer.summary(results, outcome), style="bold", soft_wrap=True)
        caveats = [answer.immortal_time(results), answer.band(results), answer.way_to_verify(results, study, out)]
        for line in filter(None, caveats):
            console.print(line, soft_wrap=True)
        table = Table("Method", "Estimate", "95% interval", "Verdict", box=box.SIMPLE_HEAD)
        if truth:
            table.add_row("Truth", digits.number(truth[section.task.analysis.name]), style="bold")
        for row in [row for row in section.rows if row["method"] not in section.secondary] + section.other_scales:
            shown = ("withheld", "") if row["verdict"] == "fail" else digits.of_estimate(row)
            table.add_row(row["label"], *shown, row["verdict"], style="bold" if row["primary"] else None)
        console.print(table)
        remarks = [
            f"{'Warning. ' * (check['status'] == 'warning')}{check['title']}: {check['message']}"
            for check in section.terminal_remarks()
        ]
        for remark in dict.fromkeys(remarks):
            console.print(remark, style="dim", soft_wrap=True)


def print_events(matches: pl.DataFrame) -> None:
    if len(matches):
        print("The commonest records that each event matched. Flushes, base fluids and cancelled orders do not count:")
        counts = pl.col("counts").replace_strict({True: "yes", False: "no"})
        print_table(matches.group_by("event", maintain_order=True).head(LISTED_RECORDS).with_columns(counts))


def print_check(attrition: pl.DataFrame, arms: pl.DataFrame, streams: pl.DataFrame) -> None:
    titles, sizes = {kind.name: kind.title for kind in registered()}, arms.rows_by_key(TASK, named=True)
    seen = set()
    for task, flow in attrition.group_by(TASK, maintain_order=True):
        analysis, comparison, outcome, subgroup = task
        # A task's negative controls follow it.
        if (analysis, comparison, subgroup) in seen:
            print(f"  Negative control {outcome}: {flow['patients'][-1]:,} patients.")
            continue
        seen.add((analysis, comparison, subgroup))
        print(f"{titles[analysis]}: {comparison}" + (f", subgroup {subgroup}" if subgroup else ""))
        print_table(flow.select("step", "patients", "notes"))
        for row in sizes.get(task, []):
            print(f"  That leaves {row['treated']:,} treated patients and {row['control']:,} controls.\n")
    if len(streams):
        print("Each stream's patients, the share with a matching passage, and its distinct prompts and rough tokens:")
        print_table(streams.drop("sampled"))
        if (share := min(streams["sampled"])) < 1:
            print(f"The last three are estimated from {share:.1%} of the patients.")


def print_table(frame: pl.DataFrame) -> None:
    table = Table(*frame.columns, box=box.SIMPLE_HEAD)
    for row in frame.rows():
        table.add_row(*(cell if isinstance(cell, str) else digits.number(cell) for cell in row))
    Console(markup=False, highlight=False, emoji=False).print(table)
