"""A process that outlives a killed driver just long enough to end its private Ray and delete that Ray's folders.

It is run as a script, so that it imports nothing of the package.
"""

import os
import select
import shutil
import sys
from contextlib import suppress

import psutil

_LOOK_EVERY_SECONDS = 1


def _with_descendants(processes: list[psutil.Process], home: str) -> set[psutil.Process]:
    """Those that have this home, as only Ray's do, and all that they have started."""
    found: set[psutil.Process] = set()
    for process in processes:
        with suppress(psutil.Error, OSError):
            if process.environ().get("HOME") == home:
                found |= {process, *process.children(recursive=True)}
    return found


def clean_up_after(folders: list[str]) -> None:
    # Ray's agents overwrite their environment, so they can be known only while their parent lives.
    driver = psutil.Process(os.getppid())
    ray: set[psutil.Process] = set()
    # The driver holds the other end, which closes once it has gone, however it went.
    while not select.select([sys.stdin], [], [], _LOOK_EVERY_SECONDS)[0]:
        with suppress(psutil.Error):
            ray = {process for process in ray if process.is_running()}
            ray |= _with_descendants([child for child in driver.children() if child.name() == "raylet"], folders[0])
    ray |= _with_descendants(list(psutil.process_iter()), folders[0])
    for process in ray:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(ray, timeout=2)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    clean_up_after(sys.argv[1:])
