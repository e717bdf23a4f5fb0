"""A two-node Ray cluster that prints its address and its worker's process id, and then waits to be killed.

Its GPU is only a number that Ray schedules by.
"""

import signal

from ray.cluster_utils import Cluster

if __name__ == "__main__":
    small = {"object_store_memory": 200 << 20, "include_dashboard": False}
    quick_to_notice = {
        "health_check_initial_delay_ms": 0,
        "health_check_period_ms": 500,
        "health_check_failure_threshold": 3,
    }
    head = {"num_cpus": 1, "num_gpus": 1, "_system_config": quick_to_notice}
    cluster = Cluster(initialize_head=True, head_node_args=small | head, enable_token_auth=True)
    worker = cluster.add_node(num_cpus=1, **small)
    print(cluster.address, worker.all_processes["raylet"][0].process.pid, flush=True)
    signal.pause()
