"""Where the time of a full corpus goes on two cores, and from that an estimate for more.

The notes are one Parquet file, whose row groups are spread as several files would be.
"""

import argparse
import math
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from full_corpus import MIMIC_III_NOTES, write_corpus
from pyarrow import csv, parquet

from textpci_dist import run
from textpci_dist.engine.engine import Engine

CORES = 2


class Stage(NamedTuple):
    title: str
    tasks: int
    seconds: float

    @property
    def task_seconds(self) -> float:
        return self.seconds / math.ceil(self.tasks / CORES)

    def on(self, cores: int) -> float:
        """Equal tasks, run in waves."""
        return self.task_seconds * math.ceil(self.tasks / cores)


def as_parquet(file: Path) -> None:
    lines, texts = csv.ParseOptions(newlines_in_values=True), csv.ConvertOptions(column_types={"ISERROR": "string"})
    with (
        csv.open_csv(file, csv.ReadOptions(block_size=16 << 20), lines, texts) as batches,
        parquet.ParquetWriter(file.with_name("NOTEEVENTS.parquet"), batches.schema, compression="zstd") as writer,
    ):
        for batch in batches:
            writer.write(batch)
    file.unlink()


def timed_run(study: Path, out: Path) -> tuple[float, list[Stage]]:
    """The seconds in which only the driver worked, and the stages that it spread."""
    stages, collect = [], Engine._collect

    def timing(engine: Engine, title: str, replies: Any, total: int) -> list[Any]:
        start = time.perf_counter()
        results = collect(engine, title, replies, total)
        stages.append(Stage(title, total, time.perf_counter() - start))
        return results

    start = time.perf_counter()
    with mock.patch.object(Engine, "_collect", timing):
        run(study, out, cpus=CORES, progress=False)
    return time.perf_counter() - start - sum(stage.seconds for stage in stages), stages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, default=MIMIC_III_NOTES)
    with tempfile.TemporaryDirectory() as name:
        study = write_corpus(folder := Path(name) / "corpus", parser.parse_args().notes)
        as_parquet(folder / "NOTEEVENTS.csv.gz")
        driver, stages = timed_run(study, Path(name) / "out")
    print(f"| The driver alone | | {driver:.0f} |")
    for stage in stages:
        print(f"| {stage.title} | {stage.tasks} | {stage.on(1):.0f} |")
    seconds = {cores: driver + sum(stage.on(cores) for stage in stages) for cores in (1, CORES, 16, 64, 256)}
    unspread = driver + sum(stage.seconds for stage in stages if stage.tasks == 1)
    print(f"Work that is not spread: {unspread / seconds[1]:.1%}")
    for cores, own in seconds.items():
        print(f"{cores} cores: {own:.0f} s, {seconds[1] / own:.1f}× one core")


if __name__ == "__main__":
    main()
