import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.cluster.rig import SMALL_SHARDS, assert_same_results, background, finished_work, kill, titled, wait_until
from tests.support import TEXTPCI

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(closed_environment):
    script = Path(__file__).with_name("two_nodes.py")
    with background([sys.executable, script], env=closed_environment, stdout=subprocess.PIPE, text=True) as launcher:
        address, worker = launcher.stdout.readline().split()
        environment = closed_environment | {"RAY_ADDRESS": address}
        yield SimpleNamespace(launcher=launcher, worker=psutil.Process(int(worker)), environment=environment)


def test_a_folder_that_the_workers_cannot_see_is_refused(cluster, undisturbed, tmp_path):
    # This path leads somewhere else in each process.
    command = [TEXTPCI, "run", undisturbed.study, "--out", "/proc/self/cwd/out"]
    ended = subprocess.run(command, cwd=tmp_path, env=cluster.environment, capture_output=True, text=True, check=False)
    assert (ended.returncode, "A worker of the cluster cannot see" in ended.stderr) == (2, True)
    assert not finished_work(tmp_path / "out", "notes")


def test_gpus_that_the_cluster_lacks_are_refused_before_any_work(cluster, undisturbed, tmp_path):
    command = [TEXTPCI, "run", undisturbed.study, "--out", tmp_path, "--gpus", "2", "--wait-minutes", "0"]
    ended = subprocess.run(command, env=cluster.environment, capture_output=True, text=True, check=False)
    assert (ended.returncode, "needs 2 GPU(s)" in ended.stderr) == (2, True)
    assert not finished_work(tmp_path, "notes")


def test_two_pools_take_turns_on_one_gpu(cluster):
    program = """
import os
from textpci_dist.engine.engine import Engine, Resources
from textpci_dist.engine.pools import Needs

def build(gpus):
    assert (gpus, os.environ["CUDA_VISIBLE_DEVICES"]) == (1, "0")
    return print

with Engine(Resources(os.environ["RAY_ADDRESS"]), progress=False) as engine:
    for _ in range(2):
        engine.map_pool("", build, range(3), Needs(None))
    print(engine.pool_for(Needs(None)))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], env=cluster.environment, text=True, timeout=200)
    assert "Pool(size=1, threads=1, gpus=1" in printed


def test_a_run_outlives_a_node_in_the_text_stage_and_an_actor_in_labelling(cluster, undisturbed, tmp_path):
    command = [TEXTPCI, "run", undisturbed.study, "--out", tmp_path, "--gpus", "0", *SMALL_SHARDS]
    with background(command, env=cluster.environment) as driver:
        wait_until(lambda: finished_work(tmp_path, "terms") and titled(cluster.worker.children(), "ray::Map("), driver)
        kill([cluster.worker, *cluster.worker.children(recursive=True)])
        terms_at_the_kill = len(finished_work(tmp_path, "terms"))

        (head,) = set(titled(cluster.launcher.children(), "raylet")) - {cluster.worker}
        (labeller,) = wait_until(lambda: titled(head.children(), "ray::MapWorker"), driver)
        scores = wait_until(lambda: finished_work(tmp_path, "scores"), driver)
        labeller.kill()
        before = finished_work(tmp_path, "terms", "passages")
        assert driver.wait(300) == os.EX_OK
    assert terms_at_the_kill < len(finished_work(tmp_path, "terms")) == 64
    assert len(scores) < len(finished_work(tmp_path, "scores"))
    assert (before | scores).items() <= finished_work(tmp_path, "terms", "passages", "scores").items()
    assert_same_results(tmp_path, undisturbed.out)
