"""A process that outlives a killed driver just long enough to end its private Ray and delete that Ray's folders.

It is run as a script, so that it imports nothing of the package.
"""

import shutil
import sys
from contextlib import suppress

import psutil


def _belongs(process: psutil.Process, home: str) -> bool:
    """One that has given itself a title has overwritten its environment, and is known by its log files."""
    if process.name().startswith("ray::"):
        return any(file.path.startswith(f"{home}/") for file in process.open_files())
    return process.environ().get("HOME") == home


def clean_up_after(folders: list[str]) -> None:
    # The driver holds the other end, so this returns once it has gone, however it went.
    sys.stdin.read()
    ray = []
    for process in psutil.process_iter():
        # Reading a process as it dies can fail in many ways, and none may spare the rest.
        with suppress(Exception):
            if _belongs(process, folders[0]):
                process.kill()
                ray.append(process)
    psutil.wait_procs(ray, timeout=2)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    clean_up_after(sys.argv[1:])
