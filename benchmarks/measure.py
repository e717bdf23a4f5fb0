"""Wall time and peak memory of a command's whole process tree."""

import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, and {self.gigabytes:.2f} GB at the peak"


def measure(command: Sequence[object]) -> Cost:
    """Memory is the sum of proportional set sizes, which counts a shared page once, sampled once a second."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(list(map(str, command))) as root:
        while root.poll() is None:
            total = 0
            for process in (root, *root.children(recursive=True)):
                with suppress(psutil.Error):
                    total += process.memory_full_info().pss
            peak = max(peak, total)
            time.sleep(1)
    if root.returncode:
        raise subprocess.CalledProcessError(root.returncode, root.args)
    return Cost(time.perf_counter() - start, peak / 1e9)
