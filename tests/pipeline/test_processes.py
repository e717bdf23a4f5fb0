"""The command as a process of its own, which starts and ends its own Ray."""

import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest

from tests.cluster.rig import background, kill, titled, wait_until
from tests.support import TEXTPCI, proxy_frame, write_study

COLUMN_STUDY = {
    "patients": {"path": "patients.parquet", "covariates": ["age"]},
    "treatment": {"column": "a"},
    "outcome": {"column": "y"},
    "proximal": {"w": [{"column": "w"}], "z": [{"column": "z"}], "bootstraps": 100_000, "estimator": "two_stage"},
}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_ray_behind(tmp_path, stop):
    proxy_frame(50_000).with_row_index("patient_id").write_parquet(tmp_path / "patients.parquet")
    command = [TEXTPCI, "run", write_study(tmp_path, COLUMN_STUDY), "--out", tmp_path / "out", "--cpus", "1"]
    # A shell makes its background jobs, which these tests may be, deaf to Ctrl-C.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    (temp := tmp_path / "too_long_a_path_for_sockets").mkdir()
    environment = os.environ | {"TMPDIR": str(temp)}
    with background(command, stderr=subprocess.PIPE, text=True, preexec_fn=listen, env=environment) as driver:
        wait_until(lambda: titled(driver.children(recursive=True), "ray::attempt"), driver)
        children = driver.children(recursive=True)
        (raylet,) = titled(children, "raylet")
        assert {os.getpgid(child.pid) for child in titled(children, "ray")} == {os.getpgid(raylet.pid)} - {os.getpgrp()}
        flags = dict(part.split("=", 1) for part in raylet.cmdline() if "=" in part)
        folders = [Path(flags["--temp_dir"]).parent, Path(flags["--fallback_directory"])]
        modes = [folder.stat().st_mode & 0o777 for folder in folders]
        driver.send_signal(stop)
        assert "Traceback" not in driver.communicate(timeout=60)[1]
    assert driver.returncode == 130
    alive = psutil.wait_procs(children, timeout=10)[1]
    # This leaves out only zombies, whose command line cannot be read.
    assert titled(alive, "") == []
    assert modes == [0o700, 0o700]
    assert folders[1].parent == temp
    assert not any(folder.exists() for folder in folders)


def test_ray_and_its_folders_go_when_the_driver_is_killed_with_its_children(tmp_path):
    """The raylet dies with the driver, and its agents do not: they are then nobody's children."""
    script = (
        "from textpci_dist.engine.session import ray_session\nwith ray_session(None, 1): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with background([sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as driver:
        driver.stdout.readline()
        wait_until(lambda: titled(driver.children(recursive=True), "ray::DashboardAgent"), driver)
        everything = driver.children(recursive=True)
        assert list(tmp_path.glob("tp*"))
        kill([*driver.children(), driver])
    left = titled(psutil.wait_procs(everything, timeout=10)[1], "")
    kill(left)
    assert left == []
    wait_until(lambda: not list(tmp_path.glob("tp*")), seconds=10)


def test_sigterm_before_ray_starts_exits_130_too(tmp_path):
    os.mkfifo(study := tmp_path / "study.toml")
    with background([TEXTPCI, "run", study, "--out", tmp_path / "out"]) as driver, study.open("w"):
        driver.terminate()
        assert driver.wait(60) == 130


def test_the_poster_job_fails_the_pipelines_that_read_one_text():
    job = Path(__file__).parents[2] / "jobs" / "reproduce_poster.py"
    lines = subprocess.check_output([sys.executable, job, "--bootstraps", "50"], text=True).splitlines()[2:]
    assert [line[:10].strip() for line in lines] == ["P1M", "P1M, same", "P2M", "P2M, same"]
    assert [lines[row].split()[-1] for row in (0, 1, 3)] == ["unverified", "fail", "fail"]
