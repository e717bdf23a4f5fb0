"""The command as a process of its own, which starts and ends its own Ray."""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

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
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=listen, env=environment) as driver:
        children = []
        while not any("attempt" in child.name() for child in children if child.is_running()):
            assert driver.poll() is None
            time.sleep(0.2)
            children = driver.children(recursive=True)
        raylet = next(child for child in children if child.name() == "raylet")
        flags = dict(part.split("=", 1) for part in raylet.cmdline() if "=" in part)
        folders = [Path(flags["--temp_dir"]).parent, Path(flags["--fallback_directory"])]
        modes = [folder.stat().st_mode & 0o777 for folder in folders]
        driver.send_signal(stop)
        assert "Traceback" not in driver.communicate(timeout=60)[1]
    assert driver.returncode == 130
    alive = psutil.wait_procs(children, timeout=10)[1]
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
    assert modes == [0o700, 0o700]
    assert folders[1].parent == temp
    assert not any(folder.exists() for folder in folders)


def test_sigterm_before_ray_starts_exits_130_too(tmp_path):
    os.mkfifo(study := tmp_path / "study.toml")
    with psutil.Popen([TEXTPCI, "run", study, "--out", tmp_path / "out"]) as driver, study.open("w"):
        driver.terminate()
        assert driver.wait(60) == 130


def test_the_poster_job_fails_the_pipelines_that_read_one_text():
    job = Path(__file__).parents[2] / "jobs" / "reproduce_poster.py"
    lines = subprocess.check_output([sys.executable, job, "--bootstraps", "50"], text=True).splitlines()[2:]
    assert [line[:10].strip() for line in lines] == ["P1M", "P1M, same", "P2M", "P2M, same"]
    assert [lines[row].split()[-1] for row in (0, 1, 3)] == ["unverified", "fail", "fail"]
