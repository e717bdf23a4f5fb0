"""What a cluster has, what it could grow to, and what its machines can see."""

from collections.abc import Sequence
from typing import Any

from textpci_dist.errors import InputError
from textpci_dist.store.location import Location

# How many machines of one kind to plan for, where the autoscaler sets no limit.
_UNBOUNDED_NODES = 100
Node = dict[str, float]


def running_nodes(ray: Any) -> list[Node]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def possible_nodes(ray: Any) -> list[Node]:
    """The machines that the autoscaler may start; with no autoscaler, none."""
    config = ray._private.state.state.get_cluster_config()
    groups = config.node_group_configs if config else []
    return [
        dict(group.resources)
        for group in groups
        for _ in range(group.max_count if group.max_count >= 0 else _UNBOUNDED_NODES)
    ]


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
