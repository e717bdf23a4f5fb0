"""A process that ends a private Ray and deletes its folders once the driver has gone, however it went.

It is started as the leader of a new process group, which all of Ray's processes then join. One signal to that group
cannot miss any of them. It is run as a script, so that it imports nothing of the package.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path

# A killed process may still finish the call that creates a file.
_DELETION_ATTEMPTS = 5


def clean_up_after_driver(folders: list[str]) -> None:
    ray_group = os.getpgrp()
    # Carry on as an orphan. As the driver's child, it would die with whatever kills the driver and its children.
    if os.fork():
        os._exit(0)
    # This returns when the driver says that it has finished, or when its end of the pipe closes.
    sys.stdin.read(1)
    os.setsid()
    # After an orderly shutdown the group is empty.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(ray_group, signal.SIGKILL)
    for folder in folders * _DELETION_ATTEMPTS:
        if Path(folder).exists():
            shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    clean_up_after_driver(sys.argv[1:])
