"""The short table at the end of a run."""

from rich import box
from rich.console import Console
from rich.table import Table

from textpci_dist.report import wording
from textpci_dist.results import Results


def print_summary(results: Results, truth: float | None = None) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    table = Table("Method", "Estimate", "95% interval", "Verdict", box=box.SIMPLE_HEAD)
    if truth is not None:
        table.add_row("Truth", wording.number(truth), style="bold")
    for row in results.estimates.rows(named=True):
        shown = row["verdict"] != "fail"
        table.add_row(
            wording.METHODS[row["method"]],
            wording.number(row["estimate"]) if shown else "withheld",
            wording.interval(row["ci_low"], row["ci_high"]) if shown else "",
            row["verdict"],
            style="bold" if row["primary"] else None,
        )
    console.print(table)
    for row in results.diagnostics.filter(verdict="fail").rows(named=True):
        subject = f", {row['subject']}" if row["subject"] else ""
        console.print(f"{wording.DIAGNOSTICS[row['name']]}{subject}: {row['message']}", style="dim", soft_wrap=True)
    console.print(wording.answer(results), style="bold", soft_wrap=True)
