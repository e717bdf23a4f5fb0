"""A process that outlives a killed driver just long enough to end its private Ray and delete that Ray's folders.

It is run as a script, so that it imports nothing of the package.
"""

import shutil
import sys
import time
from contextlib import suppress

import psutil

_SEARCHES, _PAUSE_SECONDS = 4, 0.4


def _belongs(process: psutil.Process, home: str) -> bool:
    """One that has given itself a title has overwritten its environment, and is known by its log files."""
    if process.name().startswith("ray::"):
        return any(file.path.startswith(f"{home}/") for file in process.open_files())
    return process.environ().get("HOME") == home


def clean_up_after(folders: list[str]) -> None:
    # The driver holds the other end, so this returns once it has gone, however it went.
    sys.stdin.read()
    for _ in range(_SEARCHES):
        for process in psutil.process_iter():
            # Reading a process whose peers are dying can fail in many ways. The next search then finds it.
            with suppress(Exception):
                if _belongs(process, folders[0]):
                    process.kill()
        time.sleep(_PAUSE_SECONDS)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    clean_up_after(sys.argv[1:])
