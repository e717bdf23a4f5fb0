"""The three kinds of parallel work. Ray starts with the first, so a finished study never starts it.

No task is cancelled after an error. Ray aborts the whole process if a task finishes just as it is cancelled.
"""

import logging
import pickle
import sys
import time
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

from textpci_dist.engine.cluster import pinned_to, running_nodes, wait_for_a_machine
from textpci_dist.engine.pools import Needs, Pool, size_pool
from textpci_dist.engine.session import ray_session
from textpci_dist.engine.workers import RETRIES, WORKERS_DIED, Attempts, Reply, ShardWorker, attempt, thread_limits
from textpci_dist.errors import RunError
from textpci_dist.store.location import Location

Item = TypeVar("Item")
Result = TypeVar("Result")

_TASKS_AHEAD_A_CPU = 4
_RECOUNT_SECONDS = 2
_FEWEST_TO_SPREAD = 4
# The peak of cleaning and counting, as a multiple of the text.
_MEMORY_A_SHARD = 8


@dataclass(frozen=True)
class Resources:
    """Where a run works. None of this changes a result."""

    address: str | None = None
    cpus: int | None = None
    gpus: int | None = None
    shard_megabytes: float = 64
    wait_minutes: float = 20

    @property
    def may_grow(self) -> bool:
        return self.address not in (None, "local") and self.wait_minutes > 0


class Engine:
    def __init__(self, resources: Resources, *, progress: bool = True) -> None:
        self.resources = resources
        self._show_progress = progress
        self._open = ExitStack()
        self._visible: list[Location] = []
        self._later_needs: list[Needs] = []
        self._answers: dict[Callable[[], Any], Reply] = {}

    def workers_must_see(self, locations: Iterable[Location]) -> None:
        """Have each worker refuse work unless it sees these. Every machine is asked before the first work."""
        self._visible += locations

    def will_need(self, needs: Needs) -> None:
        """Where no machine can be added, refuse a pool that none can run as soon as Ray starts."""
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

    def map_if_started(self, title: str, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterable[Result]:
        """As `map_seeds`, for work that is worth spreading, but not worth starting Ray for."""
        is_worth_it = "_ray" in vars(self) and len(items) >= _FEWEST_TO_SPREAD
        return self.map_seeds(title, work, items) if is_worth_it else map(work, items)

    def map_shards(self, title: str, work: Callable[[Item], None], jobs: Sequence[Item]) -> None:
        """Run `work`, which writes its own output and may be run twice, on each job with Ray Data."""
        if jobs:
            # Tasks, not actors: they reuse the workers that earlier stages have started.
            worker = ShardWorker(lambda: work, self._attempts, self._visible)
            needs = Needs(memory_bytes=int(_MEMORY_A_SHARD * self.resources.shard_megabytes * 1e6))
            self._map_rows(title, jobs, lambda row: worker(row), self.pool_for(needs))

    def map_pool(
        self, title: str, build: Callable[[int], Callable[[Item], None]], jobs: Sequence[Item], needs: Needs
    ) -> None:
        """As `map_shards`, with a tool such as a model that each actor builds once, given its GPU count."""
        if not jobs:
            return
        pool = self.pool_for(needs, len(jobs))
        if self.resources.may_grow and needs.gpus is None and not pool.gpus:
            print(f"{title} on CPUs, since no machine has a GPU now. To ask for one, give --gpus 1.", file=sys.stderr)
        # It starts on the machines that are running, and asks for more while jobs are waiting.
        most = len(jobs) if self.resources.may_grow else pool.size
        self._map_rows(
            title,
            jobs,
            ShardWorker,
            pool,
            fn_constructor_args=(partial(build, pool.gpus), self._attempts, self._visible),
            compute=self._data.ActorPoolStrategy(min_size=1, max_size=most, initial_size=pool.size),
        )

    def pool_for(self, needs: Needs, jobs: int = 1) -> Pool:
        """What the machines can run, once there is one that can run anything of the kind."""
        if self.resources.may_grow:
            wait_for_a_machine(self._ray, needs.gpus or 0, self.resources.wait_minutes)
        return size_pool(needs, running_nodes(self._ray), jobs)

    def ask_a_worker(self, question: Callable[[], Result]) -> Result:
        """For facts about the workers' hardware, which the driver's need not share. Each is asked once a run."""
        if question not in self._answers:
            self.pool_for(Needs())
            self._answers[question] = self._ray.get(self._ray.remote(attempt).remote(lambda _: question(), None))
        return self._answers[question].unwrap()

    def _few_ahead(self, tasks: Iterator[Any]) -> Iterator[Reply]:
        """The replies in order. Just enough tasks are submitted to keep every CPU busy: an error waits for those.

        Those that wait are what an autoscaler sees as demand, so the CPUs are counted again as machines arrive.
        """
        ray, failed, ahead, recount_at = self._ray, False, 0, 0.0
        running: list[Any] = []
        order: deque[Any] = deque()
        ended: dict[Any, Reply] = {}
        while True:
            if time.monotonic() >= recount_at:
                ahead = _TASKS_AHEAD_A_CPU * max(1, int(ray.cluster_resources().get("CPU", 0)))
                recount_at = time.monotonic() + _RECOUNT_SECONDS
            if not failed:
                following = list(islice(tasks, max(0, ahead - len(running))))
                running += following
                order += following
                while order and order[0] in ended:
                    yield ended.pop(order.popleft())
            if not running:
                break
            done, running = ray.wait(running, timeout=_RECOUNT_SECONDS)
            for task in done:
                ended[task] = ray.get(task)
                failed = failed or ended[task].error is not None
        yield from (ended[task] for task in order)

    def _map_rows(self, title: str, jobs: Sequence[Any], worker: Any, pool: Pool, **options: Any) -> None:
        options |= {"num_cpus": pool.threads, "num_gpus": pool.gpus, "memory": pool.memory_bytes or None}
        options["runtime_env"] = {"env_vars": thread_limits(pool.threads)}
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

        if self.resources.wait_minutes:
            wait_for_a_machine(ray, 0, self.resources.wait_minutes)
        for needs in () if self.resources.may_grow else (Needs(), *self._later_needs):
            size_pool(needs, running_nodes(ray), 1)
        if len(nodes := [node["NodeID"] for node in ray.nodes() if node["Alive"]]) > 1:
            look = ray.remote(attempt).options
            for answer in [
                look(num_cpus=0, scheduling_strategy=pinned_to(node)).remote(str, "", self._visible) for node in nodes
            ]:
                # A machine that has just died can mislead nobody.
                with suppress(ray.exceptions.RayError):
                    ray.get(answer).unwrap()
        return ray
