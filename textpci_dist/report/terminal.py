"""The short table at the end of a run."""

from collections.abc import Mapping

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table

from textpci_dist.report import wording
from textpci_dist.report.checks import GUIDES
from textpci_dist.results import Results

# Of discovery's sixteen estimates, the terminal shows those of the primary method.
_SECONDARY = ["matching", "iptw", "multi_cox"]


def print_summary(results: Results, truth: Mapping[str, float] | None = None) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    for part in results.parts():
        table = Table("Method", "Estimate", "95% interval", "Verdict", box=box.SIMPLE_HEAD)
        if truth:
            table.add_row("Truth", wording.number(truth[wording.primary(part)["analysis"]]), style="bold")
        for row in part.estimates.filter(~pl.col("method").is_in(_SECONDARY)).rows(named=True):
            shown = row["verdict"] != "fail"
            table.add_row(
                wording.method(row),
                wording.number(row["estimate"]) if shown else "withheld",
                wording.interval(row["ci_low"], row["ci_high"]) if shown else "",
                row["verdict"],
                style="bold" if row["primary"] else None,
            )
        console.print(f"\n{wording.title(part)}", style="bold")
        console.print(table)
        remarks = [
            f"{'Warning. ' * (check['outcome'] == 'warning')}{GUIDES[check['name']].title}: {check['message']}"
            for check in wording.judged_checks(part)
            if check["verdict"] == "fail" or check["name"] == "intersection"
        ]
        for remark in dict.fromkeys(remarks):
            console.print(remark, style="dim", soft_wrap=True)
        console.print(wording.answer(part), style="bold", soft_wrap=True)


def print_check(attrition: pl.DataFrame, arms: pl.DataFrame, streams: pl.DataFrame) -> None:
    for (analysis, comparison), flow in attrition.group_by("analysis", "comparison", maintain_order=True):
        print(f"{wording.ANALYSES[analysis]}: {comparison}")
        print_table(flow.select("step", "patients", "notes"))
        for row in arms.filter(analysis=analysis, comparison=comparison).rows(named=True):
            print(f"  That leaves {row['treated']:,} treated patients and {row['control']:,} controls.\n")
    if len(streams):
        print("Each stream's patients, the most prompts that its model will score, and roughly their tokens:")
        print_table(streams)


def print_table(frame: pl.DataFrame) -> None:
    table = Table(*frame.columns, box=box.SIMPLE_HEAD)
    for row in frame.rows():
        table.add_row(*(cell if isinstance(cell, str) else wording.number(cell) for cell in row))
    Console(markup=False, highlight=False, emoji=False).print(table)
