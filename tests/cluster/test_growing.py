"""Jobs on a cluster that starts as a head with no CPUs. The tests share it, and run in order."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.cluster.rig import assert_same_results, background, lend_scores
from tests.support import TEXTPCI

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run(closed_environment, undisturbed):
    script = Path(__file__).with_name("growing.py")
    with background([sys.executable, script], env=closed_environment, stdout=subprocess.PIPE, text=True) as launcher:
        environment = closed_environment | {"RAY_ADDRESS": launcher.stdout.readline().strip()}

        def on_the_cluster(out, *flags):
            command = [TEXTPCI, "run", undisturbed.study, "--out", out, *flags]
            return subprocess.run(command, env=environment, capture_output=True, text=True, check=False, timeout=300)

        yield on_the_cluster


def test_a_job_asks_for_its_machines_and_equals_a_local_run(run, undisturbed, tmp_path):
    ended = run(tmp_path)
    assert ended.returncode == 0, ended.stderr
    assert ("No machine has a CPU yet" in ended.stderr, "on CPUs, since" in ended.stderr) == (True, True)
    assert_same_results(tmp_path, undisturbed.out)


@pytest.mark.skipif(torch.cuda.is_available(), reason="the declared GPU would be real")
def test_a_model_waits_for_its_gpu_and_never_falls_back_to_cpus(run, undisturbed, tmp_path):
    ended = run(tmp_path, "--gpus", "2", "--wait-minutes", "0.05")
    assert (ended.returncode, "No machine with 2 GPU(s) joined" in ended.stderr) == (2, True), ended.stderr
    ended = run(tmp_path, "--gpus", "1")
    assert ("has 1 GPU(s) yet" in ended.stderr, "that torch cannot use" in ended.stderr) == (True, True), ended.stderr
    lend_scores(undisturbed.out, tmp_path)
    assert run(tmp_path, "--gpus", "1").returncode == 0
    assert_same_results(tmp_path, undisturbed.out)
