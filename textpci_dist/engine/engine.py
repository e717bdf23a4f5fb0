"""The three kinds of parallel work. Ray starts with the first, so a finished study never starts it.

No task is cancelled after an error. Ray aborts the whole process if a task finishes just as it is cancelled.
"""

import logging
import pickle
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from itertools import islice
from typing import Any, Self, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from textpci_dist.engine.cluster import Node, pinned_to, possible_nodes, running_nodes
from textpci_dist.engine.pools import Needs, actors_on, size_pool
from textpci_dist.engine.session import ray_session
from textpci_dist.engine.workers import RETRIES, WORKERS_DIED, Attempts, Reply, ShardWorker, attempt, thread_limits
from textpci_dist.errors import RunError
from textpci_dist.store.location import Location

Item = TypeVar("Item")
Result = TypeVar("Result")

AUTOSCALER_PATIENCE_SECONDS = 1200
_TASKS_AHEAD_A_CPU = 4


@dataclass(frozen=True)
class Resources:
    """Where a run works. None of this changes a result."""

    address: str | None = None
    cpus: int | None = None
    gpus: int | None = None
    shard_megabytes: float = 64


class Engine:
    def __init__(self, resources: Resources, *, progress: bool = True) -> None:
        self.resources = resources
        self._show_progress = progress
        self._open = ExitStack()
        self._visible: list[Location] = []
        self._later_needs: list[Needs] = []

    def workers_must_see(self, locations: Iterable[Location]) -> None:
        """Have each worker refuse work unless it sees these. Every machine is asked before the first work."""
        self._visible += locations

    def will_need(self, needs: Needs) -> None:
        """Refuse a pool that the cluster cannot supply as soon as Ray starts, and not when its stage does."""
        self._later_needs.append(needs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def map_seeds(self, title: str, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Run `work` on each item as a Ray task. `work`, with the data it holds, is sent once."""
        if not items:
            return []
        ray = self._ray
        task = ray.remote(attempt).options(max_retries=RETRIES, runtime_env={"env_vars": thread_limits(1)})
        shared = ray.put(work)
        tasks = (task.remote(shared, item, self._visible) for item in items)
        return self._collect(title, self._few_ahead(tasks), len(items))

    def map_shards(self, title: str, work: Callable[[Item], None], jobs: Sequence[Item]) -> None:
        """Run `work`, which writes its own output and may be run twice, on each job with Ray Data."""
        if jobs:
            # Tasks, not actors: they reuse the workers that earlier stages have started.
            worker = ShardWorker(lambda: work, self._attempts, self._visible)
            self._map_rows(title, jobs, lambda row: worker(row), num_cpus=1, runtime_env={"env_vars": thread_limits(1)})

    def map_pool(
        self, title: str, build: Callable[[int], Callable[[Item], None]], jobs: Sequence[Item], needs: Needs
    ) -> None:
        """As `map_shards`, with a tool such as a model that each actor builds once, given its GPU count."""
        if not jobs:
            return
        ray = self._ray
        pool = size_pool(needs, self._nodes(ray), len(jobs))
        # Start with what is running; the rest of the pool is what prompts the autoscaler.
        ready = sum(actors_on(node, pool, needs) for node in running_nodes(ray))
        patience = AUTOSCALER_PATIENCE_SECONDS if pool.gpus and not ready else -1
        self._data.DataContext.get_current().wait_for_min_actors_s = patience
        first = max(1, min(ready, pool.size))
        self._map_rows(
            title,
            jobs,
            ShardWorker,
            fn_constructor_args=(partial(build, pool.gpus), self._attempts, self._visible),
            compute=self._data.ActorPoolStrategy(min_size=1, max_size=pool.size, initial_size=first),
            num_cpus=pool.threads,
            num_gpus=pool.gpus,
            runtime_env={"env_vars": thread_limits(pool.threads)},
        )

    def _few_ahead(self, tasks: Iterator[Any]) -> Iterator[Reply]:
        """The replies in order. Just enough tasks are submitted to keep every CPU busy: an error waits for those."""
        ray = self._ray
        cpus = int(sum(node.get("CPU", 0) for node in self._nodes(ray)))
        running = list(islice(tasks, _TASKS_AHEAD_A_CPU * max(1, cpus)))
        order, ended, failed = deque(running), {}, False
        while running:
            (task,), running = ray.wait(running)
            ended[task] = ray.get(task)
            failed = failed or ended[task].error is not None
            if not failed:
                following = list(islice(tasks, 1))
                running += following
                order += following
                while order and order[0] in ended:
                    yield ended.pop(order.popleft())
        yield from (ended[task] for task in order)

    def _map_rows(self, title: str, jobs: Sequence[Any], worker: Any, **options: Any) -> None:
        # The rows are made here and not by a read task, which a pool that holds every CPU would starve.
        rows = [{"name": uuid.uuid4().hex, "job": pickle.dumps(job)} for job in jobs]
        done = self._data.from_items(rows, override_num_blocks=len(rows)).map(worker, **options)
        batches = done.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
        replies = (pickle.loads(cell) for batch in batches for cell in batch["reply"].to_pylist())
        self._collect(title, self._ending_cleanly(replies, [row["name"] for row in rows]), len(jobs))

    def _ending_cleanly(self, replies: Iterator[Reply], names: Sequence[Any]) -> Iterator[Reply]:
        """After an error, let the jobs in hand finish and the rest be skipped: left midway, Ray Data cancels them."""
        for reply in replies:
            if reply.error:
                self._ray.get(self._attempts.abandon.remote(names))
                list(replies)
            yield reply

    def _collect(self, title: str, replies: Iterable[Reply], total: int) -> list[Any]:
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
        )
        with Progress(*columns, console=Console(stderr=True), disable=not self._show_progress) as progress:
            try:
                return [reply.unwrap() for reply in progress.track(replies, total, description=title)]
            except self._ray.exceptions.GetTimeoutError:
                raise RunError(
                    f"{title}: the autoscaler gave no machine to run it on in {AUTOSCALER_PATIENCE_SECONDS} s."
                ) from None
            except self._ray.exceptions.RayError as error:
                raise RunError(f"{title} stopped on Ray's {type(error).__name__}. {WORKERS_DIED}") from None

    @cached_property
    def _attempts(self) -> Any:
        here = pinned_to(self._ray.get_runtime_context().get_node_id())
        return self._ray.remote(Attempts).options(num_cpus=0, scheduling_strategy=here).remote()

    @cached_property
    def _data(self) -> Any:
        """Ray Data, which takes seconds to import and which a study without notes never needs."""
        data = import_module(f"{self._ray.__name__}.data")
        context = data.DataContext.get_current()
        context.enable_progress_bars = False
        context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        return data

    @cached_property
    def _ray(self) -> Any:
        self._open.enter_context(ray_session(self.resources.address, self.resources.cpus))
        import ray

        for needs in (Needs(), *self._later_needs):
            size_pool(needs, self._nodes(ray), 1)
        if len(nodes := [node["NodeID"] for node in ray.nodes() if node["Alive"]]) > 1:
            look = ray.remote(attempt).options
            for answer in [
                look(num_cpus=0, scheduling_strategy=pinned_to(node)).remote(str, "", self._visible) for node in nodes
            ]:
                # A machine that has just died can mislead nobody.
                with suppress(ray.exceptions.RayError):
                    ray.get(answer).unwrap()
        return ray

    @staticmethod
    def _nodes(ray: Any) -> list[Node]:
        return possible_nodes(ray) or running_nodes(ray)
