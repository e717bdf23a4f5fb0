"""A head with no CPUs. It prints its address, and then adds a machine for each new kind that is asked for.

Demand is read as Ray's autoscaler reads it. A GPU is only a number that Ray schedules by.
"""

import time

import ray
from ray._raylet import GcsClient
from ray.autoscaler.v2.sdk import get_cluster_resource_state
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.cluster_utils import Cluster

if __name__ == "__main__":
    small = {"object_store_memory": 200 << 20, "include_dashboard": False}
    head = {"num_cpus": 0, "_system_config": {"enable_autoscaler_v2": True}, "no_monitor": True}
    cluster = Cluster(initialize_head=True, head_node_args=small | head, enable_token_auth=True)
    ray.init(cluster.address, log_to_driver=False)
    assert is_autoscaler_v2()
    print(cluster.address, flush=True)
    client, added = GcsClient(cluster.address), set()
    while True:
        for constraint in get_cluster_resource_state(client).cluster_resource_constraints:
            for gpus in {int(one.request.resources_bundle.get("GPU", 0)) for one in constraint.resource_requests}:
                if gpus not in added and gpus <= 1:
                    added.add(gpus)
                    cluster.add_node(num_cpus=1, num_gpus=gpus, **small)
        time.sleep(0.2)
