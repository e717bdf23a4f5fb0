import os
import time

import pytest

from textpci_dist import InputError
from textpci_dist.engine.engine import Engine, Resources
from textpci_dist.engine.pools import Needs, Pool, size_pool
from textpci_dist.errors import RunError

GB = 1 << 30


@pytest.fixture
def engine(shared_ray):
    with Engine(Resources(), progress=False) as engine:
        yield engine


def test_tasks_run_elsewhere_and_return_in_order(engine):
    results = engine.map_seeds("", lambda seed: (seed, os.getpid()), range(30))
    assert [seed for seed, _ in results] == list(range(30))
    assert os.getpid() not in {pid for _, pid in results}


def test_a_slow_task_holds_no_other_back(engine, tmp_path):
    def work(job):
        while job == 0 and not (tmp_path / "29").exists():
            time.sleep(0.01)
        (tmp_path / str(job)).touch()
        return job

    assert engine.map_seeds("", work, range(30)) == list(range(30))


def test_an_actor_builds_its_tool_once(engine, tmp_path):
    def build(gpus):
        tool = os.urandom(8).hex()
        return lambda path: path.write_text(tool)

    engine.map_pool("", build, [tmp_path / str(job) for job in range(6)], Needs(max_threads=2))
    assert len({(tmp_path / str(job)).read_text() for job in range(6)}) == 1


@pytest.mark.parametrize("kind", ["map_shards", "map_seeds"])
def test_an_error_skips_the_remaining_jobs_and_leaves_none_running(engine, tmp_path, kind):
    def work(job):
        while job == 0 and not any(tmp_path.iterdir()):
            time.sleep(0.01)
        if job == 0:
            raise InputError("faulty")
        (tmp_path / f"{job}.begun").touch()
        time.sleep(0.3)
        (tmp_path / f"{job}.ended").touch()

    with pytest.raises(InputError, match="faulty"):
        getattr(engine, kind)("", work, range(60))
    assert 0 < len(list(tmp_path.glob("*.begun"))) == len(list(tmp_path.glob("*.ended"))) < 59


def test_the_process_outlives_errors_that_come_just_as_other_tasks_finish(engine):
    for tasks in [1, 2, 3, 4] * 100:
        with pytest.raises(RunError):
            engine.map_seeds("", float, ["no number"] * tasks)
    assert engine.map_seeds("", float, ["1"]) == [1]


def test_a_workers_error_keeps_its_place_and_loses_its_text(engine):
    with pytest.raises(RunError, match=r"ValueError in <lambda>") as error:
        engine.map_seeds("", lambda cell: float(cell), ["secret"])
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("needs", "nodes", "pool"),
    [
        (Needs(None, 4, GB), [{"CPU": 1, "memory": GB / 2}], Pool(1, 1, 0, GB // 2)),
        (Needs(None, 4, 6 * GB), [{"CPU": 32, "memory": 13 * GB}], Pool(2, 4, 0, 6 * GB)),
        (Needs(), [{"memory": GB}, {"CPU": 64, "memory": GB}], Pool(10, 1, 0)),
        (Needs(None), [{"CPU": 8}, {"CPU": 8, "GPU": 3}], Pool(3, 1, 1)),
        (Needs(2), [{"CPU": 8, "GPU": 3}, {"CPU": 8, "GPU": 1}], Pool(1, 1, 2)),
    ],
)
def test_pools_fit_the_cluster(needs, nodes, pool):
    assert size_pool(needs, nodes, jobs=10) == pool


def test_more_gpus_than_one_machine_has_are_refused():
    with pytest.raises(InputError, match="needs 2 GPU"):
        size_pool(Needs(2), [{"CPU": 8, "GPU": 1}] * 2, jobs=10)
