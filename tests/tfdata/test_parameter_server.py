"""ParameterServerStrategy, whose workers all build the dataset from one graph."""

import json
import os

import tensorflow as tf

from tests.tfdata.draws import SEEDINGS, blanks, draw_of
from tests.tfdata.processes import free_ports, python


def coordinate():
    first, second, third = (f"localhost:{port}" for port in free_ports(3))
    cluster = tf.train.ClusterSpec({"worker": [first, second], "ps": [third]})
    tasks = [("worker", 0), ("worker", 1), ("ps", 0)]
    servers = [tf.distribute.Server(cluster, job, index, "grpc") for job, index in tasks]
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(cluster, rpc_layer="grpc")
    strategy = tf.distribute.ParameterServerStrategy(resolver)
    coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
    step = tf.function(lambda iterator: next(iterator)[0])

    def run(build):
        try:
            iterator = iter(coordinator.create_per_worker_dataset(build))
        except ValueError as error:
            return str(error)
        return [draw_of(coordinator.schedule(step, (iterator,)).fetch()) for _ in range(6)]

    # These servers share one process, and so a count of calls, which real ones would not.
    from augpipe.tfdata import jobs

    report = {
        name: run(lambda augment=augment: augment(blanks(4).repeat()))
        for name, augment in SEEDINGS.items()
    }
    print(json.dumps(report | {"counted": len(jobs._counters), "tasks": len(servers)}), flush=True)
    os._exit(0)


def test_workers_share_no_seed_and_seeded_is_refused():
    with python("-m", __name__) as process:
        report = json.loads(process.stdout.readline())
    assert len({draw for name in ("map", "compose", "global") for draw in report[name]}) == 18
    assert report["counted"] == 0
    assert "under ParameterServerStrategy" in report["seeded"]


if __name__ == "__main__":
    coordinate()
