"""What the tests of whole processes and clusters share."""

import os
import shutil
import socket
import time
from contextlib import contextmanager, suppress

import polars as pl
import psutil

from tests.support import text_tables, write_text_study

MARKER = "zq7marker"
SMALL_SHARDS = ["--shard-megabytes", "0.01"]
# Above the ports of Ray's workers, and below those that the system may hand to anyone before ours is bound.
_PORTS = iter(range(21_000 + os.getpid() % 500 * 20, 32_000))


def write_both_analyses(folder, **sections):
    """Every id holds MARKER, and so does a word of each note. The model has a few jobs' worth of prompts."""
    patients, notes = (table.with_columns(id=pl.format(MARKER + "{}", "id")) for table in text_tables())
    patients = patients.with_columns(days=(-pl.col("y") / 2).exp() * 100, died=pl.int_range(pl.len()) % 4 > 0)
    filler = " ".join(["The visit was short and plain."] * 8)
    notes = notes.with_columns(
        text=pl.format("{} Bed {}. {} {}.", "text", pl.int_range(pl.len()) % 70, pl.lit(filler), "id")
    )
    discovery = {"repeats": 1, "propensity": "logistic"}
    both = {"outcome": {"time": "days", "event": "died"}, "confounders": discovery, "proximal": {"passage_words": 9}}
    return write_text_study(folder, (patients, notes), **both | sections)


def assert_same_results(out, expected):
    for name in ("estimates.csv", "attrition.csv", "diagnostics.csv", "terms.csv", "private/proxy_scores.csv"):
        assert (out / name).read_text() == (expected / name).read_text(), name


def lend_scores(source, out):
    """Spare a test that is not about the model the time that loading it takes."""
    shutil.copytree(source / "private/scores", out / "private/scores", dirs_exist_ok=True)


def finished_work(out, *stages):
    """Each stored piece of these stages, with the identity of its file, which a second write would change."""
    files = (file for stage in stages for file in (out / "private" / stage).rglob("[!.]*.parquet"))
    return {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in files}


def wait_until(condition, process=None, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert process is None or process.poll() is None, "the process ended first"
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def free_port():
    for port in _PORTS:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("no port is free")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def titled(processes, start):
    """Those whose command line starts so. Any may end while we look."""
    found = []
    for process in processes:
        with suppress(psutil.Error):
            found += [process] if "".join(process.cmdline()[:1]).rsplit("/")[-1].startswith(start) else []
    return found


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def background(command, **options):
    """A process that ends, with all that it started, when the block does."""
    process = psutil.Popen(list(map(str, command)), **options)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            kill([*process.children(recursive=True), process])
        process.wait()
