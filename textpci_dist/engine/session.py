"""Starting a private Ray that reaches nothing outside the machine, or joining a cluster."""

import logging
import os
import secrets
import shutil
import signal
import site
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from textpci_dist.errors import InputError

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # Ray Data's own actors trip a harmless error message in Ray's core on every run.
    "RAY_BACKEND_LOG_LEVEL": "fatal",
}
# Ray otherwise finds its own address by way of a public DNS server, and listens on it.
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# Or each worker leaves the watchdog's group for one of its own.
_ONE_PROCESS_GROUP = {"RAY_process_group_cleanup_enabled": "0"}
# Ray's sockets lie some 70 characters below its folder, and a socket's path has at most 103.
_LONGEST_TEMP_FOLDER = 16


def private_environment(folder: Path) -> dict[str, str]:
    """The settings under which Ray's processes, with `folder` as their home, call nothing outside."""
    # Without this file in its home, Ray probes the cloud providers' metadata addresses.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    cache = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    aws = Path.home() / ".aws"
    found_in_the_real_home = {
        "XDG_CACHE_HOME": cache,
        "HF_HOME": f"{cache}/huggingface",
        # Or a GPU's kernels are compiled again on every run.
        "TRITON_CACHE_DIR": str(Path.home() / ".triton/cache"),
        "FLASHINFER_WORKSPACE_BASE": str(Path.home()),
        "PYTHONUSERBASE": site.getuserbase(),
        "AWS_CONFIG_FILE": str(aws / "config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(aws / "credentials"),
    }
    return {
        **{name: os.environ.get(name, value) for name, value in found_in_the_real_home.items()},
        **QUIET,
        **LOOPBACK,
        "HOME": str(folder),
        "RAY_worker_niceness": "0",
        # A new worker spends seconds on imports, so let the old ones outlast a short stage that does not use them.
        "RAY_idle_worker_killing_time_threshold_ms": "60000",
    }


@contextmanager
def ray_session(address: str | None, cpus: int | None) -> Iterator[None]:
    """A connection to Ray. One that the caller has already made is used, and left open."""
    with ExitStack() as stack:
        # For the whole session: at each stage Ray Data asks again, in this process, whether to collect usage.
        stack.enter_context(_environment(QUIET))
        if "ray" in sys.modules and sys.modules["ray"].is_initialized():
            yield
            return
        stack.enter_context(_interrupt_on_sigterm())
        with _without_banners():
            if address in (None, "local"):
                _start(stack, cpus)
            else:
                _join(stack, address)
        # Again, since Ray has put a handler of its own in place.
        stack.enter_context(_interrupt_on_sigterm())
        yield


def _start(stack: ExitStack, cpus: int | None) -> None:
    temp = tempfile.gettempdir()
    folder = _private_folder(stack, temp if len(temp) <= _LONGEST_TEMP_FOLDER else "/tmp")
    # Spilled objects can hold notes, so they follow TMPDIR even where the sockets cannot.
    spill = _private_folder(stack, temp)
    # On Windows, Ray's own job object ends its processes.
    grouped = _ray_processes_in(_start_watchdog(stack, [folder, spill])) if os.name == "posix" else nullcontext()
    # The token keeps the machine's other users out. Ray reads it once a process, so it has to stay.
    os.environ.setdefault("RAY_AUTH_MODE", "token")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    with _environment(private_environment(Path(folder)) | _ONE_PROCESS_GROUP), grouped:
        import ray
        from ray._private import ray_constants

        # Ray reads LOOPBACK on import, which the caller may have done already.
        stack.callback(setattr, ray_constants, "ENABLE_RAY_CLUSTER", ray_constants.ENABLE_RAY_CLUSTER)
        ray_constants.ENABLE_RAY_CLUSTER = False
        stack.callback(ray.shutdown)
        ray.init(
            address="local",
            num_cpus=cpus or _allotted_cpus(),
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
            # A folder within, since Ray opens its own to everyone.
            _temp_dir=f"{folder}/r",
            object_spilling_directory=spill,
        )


def _start_watchdog(stack: ExitStack, folders: list[str]) -> int:
    """Start the process that ends Ray and deletes these folders, and return the id of its process group."""
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("watchdog.py")), *folders]
    watchdog = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, process_group=0
    )
    # This wakes it, and waits until it has finished.
    stack.callback(watchdog.communicate, b"\n")
    watchdog.wait()
    return watchdog.pid


@contextmanager
def _ray_processes_in(group: int) -> Iterator[None]:
    """Have Ray start its processes in this process group. It has no setting for that, but starts all in one way."""
    from ray._private import services

    start = services.ConsolePopen
    services.ConsolePopen = partial(start, process_group=group)
    try:
        yield
    finally:
        services.ConsolePopen = start


def _allotted_cpus() -> int | None:
    """The cores to which a scheduler such as Slurm has bound this process. Ray would count the whole machine's."""
    allotted = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return None if allotted == os.cpu_count() else allotted


def _private_folder(stack: ExitStack, parent: str) -> str:
    """Mode 0700, since Ray writes its logs and spilled objects in plain text."""
    folder = tempfile.mkdtemp(prefix="tp", dir=parent)
    stack.callback(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _join(stack: ExitStack, address: str) -> None:
    import ray

    stack.callback(ray.shutdown)
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot join the Ray cluster at '{address}': {error}") from None


@contextmanager
def _environment(settings: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def _without_banners() -> Iterator[None]:
    """Ray's C++ core writes straight to the terminal as it starts. Its failures still arrive as exceptions."""
    terminal = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)


@contextmanager
def _interrupt_on_sigterm() -> Iterator[None]:
    """Let a scheduler's SIGTERM unwind like Ctrl-C, so that Ray and its folder go too."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
