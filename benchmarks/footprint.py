"""The bootstrap's memory as replicates and patients grow, the Lasso's compile time, and the quick commands."""

import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from measure import measure
from pairs import timed

from textpci_dist import simulate_hospital

HERE = Path(__file__).parent
BOOTSTRAP = "import sys; sys.path.append({!r}); from peers.statistics import *; our_intervals(bootstrap_frame({}), {})"
WIDE = "import sys; sys.path.append({!r}); from peers.statistics import *; our_wide_interval(wide_frame({}, {}))"
LASSO = """
import numpy, time
from textpci_dist.stats.lasso import Lasso
x, start = numpy.random.default_rng(0).random((60, 3)), time.perf_counter()
for follow_up in (None, x[:, 1]):
    Lasso.of(x, x[:, 0] > 0.5, follow_up).cross_validate(numpy.arange(60) % 3)
print(f"{time.perf_counter() - start:.1f} s")
"""


def memory() -> None:
    for patients, replicates in ((15_000, 5000), (15_000, 50_000), (1_000_000, 400)):
        cost = measure([sys.executable, "-c", BOOTSTRAP.format(str(HERE), patients, replicates)])
        print(f"{patients:,} patients, {replicates:,} replicates: {cost}", flush=True)


def wide_memory() -> None:
    for patients, width in ((6000, 80), (20_000, 100)):
        cost = measure([sys.executable, "-c", WIDE.format(str(HERE), patients, width)])
        print(f"{patients:,} patients, {width} covariates: {cost}", flush=True)


def compile_time() -> None:
    with tempfile.TemporaryDirectory() as cache:
        for process in ("first", "next"):
            took = subprocess.check_output([sys.executable, "-c", LASSO], env=os.environ | {"NUMBA_CACHE_DIR": cache})
            print(f"A tiny Lasso in the {process} process after installing: {took.decode().strip()}", flush=True)


def quick_commands() -> None:
    with tempfile.TemporaryDirectory() as name:
        hospital, folder = simulate_hospital(500, seed=0), Path(name)
        hospital.patients.write_csv(folder / "patients.csv")
        hospital.notes.write_csv(folder / "notes.csv")
        (folder / "study.toml").write_text((HERE.parent / "textpci_dist/simulate/demo.toml").read_text())
        for arguments in (["--help"], ["check", folder / "study.toml"]):
            command = partial(subprocess.check_output, [Path(sys.executable).with_name("textpci"), *arguments])
            print(f"textpci {arguments[0]}: {statistics.median(timed(command).seconds for _ in range(7)):.2f} s")


if __name__ == "__main__":
    memory()
    wide_memory()
    compile_time()
    quick_commands()
