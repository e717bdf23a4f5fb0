"""What a cluster has, asking it for more, and what its machines can see."""

import sys
import time
from collections.abc import Sequence
from typing import Any

from textpci_dist.engine.pools import Node, can_host
from textpci_dist.errors import InputError
from textpci_dist.store.location import Location

_POLL_SECONDS = 0.5


def running_nodes(ray: Any) -> list[Node]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def wait_for_a_machine(ray: Any, gpus: int, minutes: float) -> None:
    """Return once some machine has a CPU and this many GPUs. Ray cannot say whether an autoscaler will give one."""
    from ray.autoscaler.sdk import request_resources

    def has_one() -> bool:
        return any(can_host(node, gpus) for node in running_nodes(ray))

    if has_one():
        return
    wanted, deadline = f"{gpus} GPU(s)" if gpus else "a CPU", time.monotonic() + 60 * minutes
    print(f"No machine has {wanted} yet. Asking for one, and waiting up to {minutes:g} minutes.", file=sys.stderr)
    request_resources(bundles=[{"CPU": 1, "GPU": gpus} if gpus else {"CPU": 1}])
    try:
        while not has_one():
            if time.monotonic() > deadline:
                raise InputError(
                    f"No machine with {wanted} joined the cluster in {minutes:g} minutes. Check that it has an "
                    "autoscaler that may start one, or raise --wait-minutes. Finished work is kept."
                )
            time.sleep(_POLL_SECONDS)
    finally:
        # A request outlives its job, and would keep the machine for ever. From here on, the work is the demand.
        request_resources(bundles=[])


def require_visible(locations: Sequence[Location]) -> None:
    """Called on a worker. Without it, one that cannot see the output folder would quietly make its own."""
    for location in locations:
        if not location.exists():
            raise InputError(
                f"A worker of the cluster cannot see {location}. Put the notes, the output folder and any model "
                "folder on storage that every machine mounts at the same path, or on S3."
            )


def pinned_to(node_id: str) -> Any:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    return NodeAffinitySchedulingStrategy(node_id, soft=False)
