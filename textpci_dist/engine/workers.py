"""What runs inside Ray's workers."""

import pickle
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from textpci_dist.engine.cluster import require_visible
from textpci_dist.errors import RunError, TextPCIError, describe_without_data
from textpci_dist.store.location import Location

# Enough to outlive lost nodes, yet a job that kills every worker it meets does not loop for ever.
RETRIES = 5
WORKERS_DIED = "One piece of work killed every worker that took it, most likely for lack of memory."


@dataclass(frozen=True)
class Reply:
    """A result or an error. Errors travel as values: Ray would log a raised one, with the cells it quotes."""

    result: Any = None
    error: TextPCIError | None = None

    def unwrap(self) -> Any:
        if self.error:
            raise self.error
        return self.result


def attempt(work: Callable[[Any], Any], item: Any, visible: Sequence[Location] = ()) -> Reply:
    try:
        require_visible(visible)
        return Reply(work(item))
    except TextPCIError as error:
        return Reply(error=error)
    except Exception as error:
        return Reply(error=RunError(f"A worker stopped on {describe_without_data(error)}."))


def thread_limits(threads: int) -> dict[str, str]:
    """Left alone, each library in each worker starts a thread for every core of the machine."""
    names = (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "POLARS_MAX_THREADS",
        "RAYON_NUM_THREADS",
    )
    return dict.fromkeys(names, str(threads))


class Attempts:
    """An actor that counts how often each job has begun. Ray Data itself would retry one for ever."""

    def __init__(self) -> None:
        self._begun: Counter[str] = Counter()

    def begin(self, job: str) -> int:
        self._begun[job] += 1
        return self._begun[job]

    def abandon(self, jobs: Sequence[str]) -> None:
        self._begun.update(dict.fromkeys(jobs, 1 + RETRIES))


class ShardWorker:
    """Builds its tool once, on its first job, and applies it to one pickled job a row."""

    def __init__(self, build: Callable[[], Callable[[Any], Any]], attempts: Any, visible: Sequence[Location]) -> None:
        self._visible = visible
        self._build = build
        self._attempts = attempts
        self._tool: Callable[[Any], Any] | None = None

    def __call__(self, row: Mapping[str, Any]) -> dict[str, bytes]:
        return {"reply": pickle.dumps(attempt(self._work, row, self._visible))}

    def _work(self, row: Mapping[str, Any]) -> None:
        import ray

        if ray.get(self._attempts.begin.remote(row["name"])) > 1 + RETRIES:
            raise RunError(WORKERS_DIED)
        self._tool = self._tool or self._build()
        self._tool(pickle.loads(row["job"]))
