"""Arguments in, messages out. Each command imports its own work, so that `--help` answers at once."""

import argparse
import atexit
import gc
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Any

from textpci_dist.errors import InputError, TextPCIError, describe_without_data
from textpci_dist.study import STAGES

_RESUME = "Finished work is kept: run the same command again to resume."


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        # Imports make many objects that never die. Scanning them, again and at exit, takes a fifth of a check.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    options = vars(parser().parse_args(arguments))
    try:
        options.pop("command")(**options)
    except InputError as error:
        return _stop(2, str(error))
    except TextPCIError as error:
        return _stop(1, f"{error} {_RESUME}")
    except KeyboardInterrupt:
        return _stop(130, f"Interrupted. {_RESUME}")
    except Exception as error:
        return _stop(1, f"Stopped on {describe_without_data(error)}. {_RESUME}")
    return 0


def _stop(status: int, message: str) -> int:
    print(f"textpci: {message}", file=sys.stderr)
    return status


def _run(study: str, out: str, until: str = "estimation", **resources: Any) -> None:
    from textpci_dist.api.run import run, run_until
    from textpci_dist.report.terminal import print_summary

    if until != "estimation":
        run_until(until, study, out, **resources)
        print(f"Stopped after the stage '{until}'. Run the same study into the same folder to carry on.")
        return
    print_summary(run(study, out, **resources).sections(), study, out)
    print(f"Report: {out.rstrip('/')}/report.html")


def _demo(out: str, **resources: Any) -> None:
    from textpci_dist.api import demo
    from textpci_dist.report.terminal import print_summary
    from textpci_dist.simulate.patients import TRUTH

    for heading, study, results in demo.steps(out, **resources):
        print(f"\n{heading}")
        print_summary(results.sections(), study, out, TRUTH)
    print(f"Report: {out.rstrip('/')}/report.html")


def _init(patients: str, notes: str | None, out: str, encoding: str) -> None:
    from textpci_dist.init.draft import init

    open_choices = init([patients, notes] if notes else [patients], out, encoding)
    print(f'Wrote {out}. Open it, replace each "<choose>" ({open_choices} in all), and run: textpci check {out}')


def _check(study: str, out: str | None) -> None:
    from textpci_dist.api.check import check
    from textpci_dist.report.terminal import print_check, print_events

    checked = check(study, out)
    print_events(checked.events)
    print_check(checked.attrition, checked.arms, checked.streams)
    for label, levels in checked.levels.items():
        print(f"The review's label {label} holds: {', '.join(levels) or 'no answer yet'}.")
    print(f"No fault found, and no model was loaded. Next: textpci run {study} --out results")


def _sweep(study: str, out: str, **resources: Any) -> None:
    from textpci_dist.api.sweep import sweep

    table = sweep(study, out, **resources)
    print(f"Of {table['cell'].n_unique():,} cells, {table['error'].count():,} did not run.")
    print(f"Report: {out.rstrip('/')}/report.html")


def _streams(study: str, out: str, **resources: Any) -> None:
    from textpci_dist.api.streams import rank_streams
    from textpci_dist.report.terminal import print_table

    print_table(rank_streams(study, out, **resources))


def _review(study: str, out: str, patients: int | None, width: float | None, **resources: Any) -> None:
    from textpci_dist.api.chart_review import review
    from textpci_dist.report.terminal import print_table

    sample = review(study, out, patients, width=width, **resources)
    print("How wide the 95% interval will be, by the number of patients reviewed:")
    print_table(sample.widths)
    if width:
        print(f"What a width of {width:g} is likely to take, beyond the {sample.labelled:,} charts that are labelled:")
        print_table(sample.needed)
        if sample.needed["charts"].has_nulls():
            print("Where no number is given, a review of every patient would not reach that width.")
        if patients is None:
            return
    charts = f"Read their notes in {sample.page}, and fill" if sample.page else "Fill"
    print(f"The sample has {sample.patients:,} patients. {charts} in {sample.sheet} from the top.")
    if sample.second_sheet:
        page = f", from {sample.second_page}" if sample.second_page else ""
        print(f"A second reviewer, who must not see those answers, fills in {sample.second_sheet}{page}.")
    if sample.waves == 1 and not sample.labelled:
        print(
            "Charts buy the most in two waves. Draw a third of those that you can afford, and have them read. Then "
            "run this again with all of them in --patients, and the rest are drawn by those labels."
        )
    if sample.questions:
        print(f"The study names no labels. Here are questions to put in it, and to reword:\n\n{sample.questions}")
    print(f"Then run the study again, with this in it:\n\n{sample.section}")


def _simulate(out: str, notes: int, seed: int, patients: int | None) -> None:
    from textpci_dist.simulate.mimic import write_corpus
    from textpci_dist.store.location import Location

    folder = Location.of(out)
    if folder.exists() and (not folder.is_folder() or folder.files()):
        raise InputError(f"{folder} is not an empty folder, and real tables there would be overwritten. Name another.")
    write_corpus(folder, notes, seed, patients)
    print(f"Wrote {notes:,} notes. {folder / 'study.toml'} analyses them, and states the true effects.")


def _at_least(least: float, kind: type = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= (value := kind(text)) < float("inf"):
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return value

    return number


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="textpci", description="From clinical notes to a treatment effect.")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    running = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    running.add_argument("--out", required=True, metavar="DIR", help="the output folder; its finished work is reused")
    running.add_argument("--address", help="a Ray cluster to join (default: RAY_ADDRESS, else a private local Ray)")
    running.add_argument("--cpus", type=_at_least(1), help="cores for the local Ray (default: all)")
    running.add_argument("--gpus", type=_at_least(0), help="GPUs for each copy of a model (default: 1 if any)")
    running.add_argument(
        "--wait-minutes", type=_at_least(0, float), metavar="MINUTES", help="for a cluster's machines (default: 20)"
    )
    running.add_argument(
        "--shard-megabytes", type=_at_least(0.001, float), metavar="MB", help="text in a shard (default: 64)"
    )

    init = commands.add_parser("init", help="draft a study file from your tables")
    init.add_argument("patients", metavar="PATIENTS", help="the patients table; or a folder of both, MIMIC or OMOP")
    init.add_argument("notes", metavar="NOTES", nargs="?", help="the notes table; or the folder of MIMIC-IV-Note")
    init.add_argument("--out", default="study.toml", metavar="STUDY", help="the file to write (default: %(default)s)")
    init.add_argument("--encoding", default="utf-8", help="of text files, such as cp1252 (default: %(default)s)")
    init.set_defaults(command=_init)

    check = commands.add_parser("check", help="validate a study, and show its cohort and cost")
    check.add_argument("study", metavar="STUDY", help="the study file, in TOML")
    check.add_argument("--out", metavar="DIR", help="an output folder whose chart review should be checked too")
    check.set_defaults(command=_check)

    run = commands.add_parser("run", parents=[running], help="run every analysis in a study file")
    run.add_argument("study", metavar="STUDY", help="the study file, in TOML")
    run.add_argument(
        "--until", choices=STAGES, default=STAGES[-1], metavar="STAGE", help="stop after one of: %(choices)s"
    )
    run.set_defaults(command=_run)

    for name, command, purpose in (
        ("sweep", _sweep, "run every cell of a study's [sweep] grid"),
        ("streams", _streams, "rank the pairs of a study's proxies, without looking at the outcome"),
    ):
        other = commands.add_parser(name, parents=[running], help=purpose)
        other.add_argument("study", metavar="STUDY", help="the study file, in TOML")
        other.set_defaults(command=command)

    review = commands.add_parser("review", parents=[running], help="draw or extend a sample of charts to review")
    review.add_argument("study", metavar="STUDY", help="the study file, in TOML")
    review.add_argument("--patients", type=_at_least(1), help="in all (default: 200)")
    review.add_argument(
        "--width",
        type=_at_least(0, float),
        help="say how many more charts and hours an interval this wide would take; alone, it draws nothing",
    )
    review.set_defaults(command=_review)

    demo = commands.add_parser("demo", parents=[running], help="analyse a simulated hospital with a known effect")
    demo.set_defaults(command=_demo)

    simulate = commands.add_parser("simulate", help="write a corpus in MIMIC-III's layout, with a known effect")
    simulate.add_argument("--out", required=True, metavar="DIR", help="an empty folder")
    simulate.add_argument("--notes", type=_at_least(1), default=100_000, help="default: %(default)s")
    simulate.add_argument("--patients", type=_at_least(1), help="default: one for every 45 notes, as in MIMIC-III")
    simulate.add_argument("--seed", type=_at_least(0), default=0)
    simulate.set_defaults(command=_simulate)
    return top


if __name__ == "__main__":
    sys.exit(main())
