"""Sizing a pool of actors to the cluster."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from textpci_dist.errors import InputError

# Few wide copies of a model, not one a core: each copy costs gigabytes.
MAX_THREADS_A_MODEL = 4
Node = Mapping[str, float]


@dataclass(frozen=True)
class Needs:
    """What one actor needs. `gpus=None` takes one GPU where the cluster has any."""

    gpus: int | None = 0
    max_threads: int = 1
    memory_bytes: int = 0


@dataclass(frozen=True)
class Pool:
    size: int
    threads: int
    gpus: int
    memory_bytes: int = 0


def size_pool(needs: Needs, nodes: Sequence[Node], jobs: int) -> Pool:
    """The largest pool that these nodes can run, and so never one that waits for ever. Unstated memory is ample."""
    most_gpus = int(max(node.get("GPU", 0) for node in nodes))
    gpus = min(1, most_gpus) if needs.gpus is None else needs.gpus
    if gpus > most_gpus:
        raise InputError(
            f"A model needs {gpus} GPU(s) on one machine, but the most that any has is {most_gpus}. "
            "Lower --gpus, or use a machine with GPUs; on CPUs, use the transformers back end."
        )
    usable = [node for node in nodes if can_host(node, gpus)]
    if not usable:
        raise InputError("No machine in the cluster offers a CPU to work on.")
    # A model on a GPU is not in the machine's memory. One that no machine could hold is tried all the same.
    roomiest = max(usable, key=lambda node: (min(node["CPU"], needs.max_threads), node.get("memory", math.inf)))
    memory = 0 if gpus else int(min(needs.memory_bytes, roomiest.get("memory", math.inf)))
    pool = Pool(1, 1 if gpus else int(min(needs.max_threads, roomiest["CPU"])), gpus, memory)
    return replace(pool, size=max(1, min(jobs, sum(_actors_on(node, pool, needs) for node in usable))))


def can_host(node: Node, gpus: int) -> bool:
    return node.get("CPU", 0) >= 1 and node.get("GPU", 0) >= gpus


def _actors_on(node: Node, pool: Pool, needs: Needs) -> int:
    if pool.gpus:
        return int(min(node.get("CPU", 0), node.get("GPU", 0) // pool.gpus))
    return int(min(node.get("CPU", 0) // pool.threads, node.get("memory", math.inf) / max(needs.memory_bytes, 1)))
