"""The time to filter a large labevents.csv.gz, against that of pyarrow.csv.open_csv on the same file.

python benchmarks/lab_events.py MIMIC4_DEMO [--copies 25]
"""

import argparse
import gzip
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
from pyarrow import compute, csv

from textpci_dist.sources.databases.layouts import open_database
from textpci_dist.sources.databases.records import Wanted, events_in
from textpci_dist.study.events import EventSet
from textpci_dist.study.source import Source
from textpci_dist.study.tables import TableFile

LACTATE, PAIRS = 50813, 5
COLUMNS = ["subject_id", "hadm_id", "itemid", "charttime", "storetime", "valuenum"]


def write_copies(demo: Path, folder: Path, copies: int) -> int:
    """The demo's own rows, over and over. Returns how many."""
    header, rows = gzip.decompress((demo / "labevents.csv.gz").read_bytes()).split(b"\n", 1)
    with gzip.open(folder / "labevents.csv.gz", "wb", compresslevel=6) as file:
        file.writelines([header + b"\n", *[rows] * copies])
    return rows.count(b"\n") * copies


def by_us(folder: Path) -> int:
    saved, wanted = TableFile(path=str(folder)), Wanted({"lactate": EventSet(items=(LACTATE,))})
    database = open_database(Source(kind="mimic4", path=str(folder)), saved, saved)
    return sum(len(events_in(table, wanted)) for table in database.record_tables(wanted))


def by_arrow(folder: Path) -> int:
    batches = csv.open_csv(
        folder / "labevents.csv.gz",
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(column_types=dict.fromkeys(COLUMNS, pa.string()), include_columns=COLUMNS),
    )
    return sum(len(batch.filter(compute.equal(batch["itemid"], str(LACTATE)))) for batch in batches)


def cpu_seconds(read: Callable[[Path], int], folder: Path) -> float:
    start = time.process_time()
    read(folder)
    return time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("demo", type=Path)
    parser.add_argument("--copies", type=int, default=25)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        rows = write_copies(arguments.demo, folder := Path(name), arguments.copies)
        if by_us(folder) != by_arrow(folder):
            raise SystemExit("The two readers kept different numbers of rows.")
        pairs = [(cpu_seconds(by_us, folder), cpu_seconds(by_arrow, folder)) for _ in range(PAIRS)]
    ours, arrows = map(statistics.median, zip(*pairs, strict=True))
    ratio = statistics.median(one / other for one, other in pairs)
    print(f"{rows:,} rows: {ours:.2f} CPU-seconds, against {arrows:.2f} for open_csv; {ratio:.2f} times as long")
