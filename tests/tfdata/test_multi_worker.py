"""Two processes under MultiWorkerMirroredStrategy, reading TFRecord files."""

import contextlib
import json
import sys

import pytest
import tensorflow as tf

from tests.tfdata.draws import BLANK, SEEDINGS, Stamp, blanks, draw_of
from tests.tfdata.processes import free_ports, python

FILES, EACH = 4, 6
PIPELINES = SEEDINGS | {
    "epoch": lambda data: data.apply(Stamp().seeded(5, epoch=1)),
    "given": lambda data: data.map(lambda image, index: (Stamp()(image, seed=index), index)),
}
SHARDINGS = ["automatic", "function"]


def read(files):
    # Each worker shuffles in its own way, so only sharding by file sees every example once.
    records = tf.data.TFRecordDataset(files).shuffle(EACH * FILES)
    return records.map(lambda text: (tf.constant(BLANK), tf.strings.to_number(text, tf.int64)))


def work(task, ports, files):
    # A resolver of one's own leaves no trace in TF_CONFIG.
    cluster = tf.train.ClusterSpec({"worker": [f"localhost:{port}" for port in ports]})
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        cluster, task_type="worker", task_id=task, rpc_layer="grpc"
    )
    strategy = tf.distribute.MultiWorkerMirroredStrategy(resolver)
    report = {"cardinality": int(SEEDINGS["seeded"](blanks(5)).cardinality())}
    for name, augment in PIPELINES.items():

        def shard(context, augment=augment):
            mine = files[context.input_pipeline_id :: context.num_input_pipelines]
            return augment(read(mine)).batch(2)

        datasets = (
            strategy.experimental_distribute_dataset(augment(read(files)).batch(4)),
            strategy.distribute_datasets_from_function(shard),
        )
        for sharding, data in zip(SHARDINGS, datasets, strict=True):
            report[f"{name} {sharding}"] = [
                [
                    (draw_of(image), int(index))
                    for batch in data
                    for image, index in zip(
                        *strategy.experimental_local_results(batch)[0], strict=True
                    )
                ]
                for _ in range(2)
            ]
    print(json.dumps(report), flush=True)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    files = [str(folder / f"{number}.tfrecord") for number in range(FILES)]
    for number, file in enumerate(files):
        with tf.io.TFRecordWriter(file) as writer:
            for index in range(EACH):
                writer.write(str(number * EACH + index))
    ports = free_ports(2)
    with contextlib.ExitStack() as stack:
        processes = [
            stack.enter_context(
                python("-m", "tests.tfdata.test_multi_worker", json.dumps([task, ports, files]))
            )
            for task in (0, 1)
        ]
        return [json.loads(process.stdout.readline()) for process in processes]


@pytest.mark.parametrize("sharding", SHARDINGS)
@pytest.mark.parametrize("name", PIPELINES)
def test_every_example_is_seen_once_in_each_epoch(name, sharding, reports):
    for first, second in zip(*(report[f"{name} {sharding}"] for report in reports), strict=True):
        assert len(first) == len(second)
        assert sorted(index for _, index in first + second) == list(range(FILES * EACH))


@pytest.mark.parametrize("sharding", SHARDINGS)
@pytest.mark.parametrize("name", [*SEEDINGS, "epoch"])
def test_draws_differ_between_workers_and_epochs(name, sharding, reports):
    epochs = [epoch for report in reports for epoch in report[f"{name} {sharding}"]]
    draws = {draw for epoch in epochs for draw, _ in epoch}
    assert len(draws) == FILES * EACH * (1 if name == "epoch" else 2)


@pytest.mark.parametrize("sharding", SHARDINGS)
def test_a_given_seed_gives_the_same_bits_as_outside_the_cluster(sharding, reports):
    for report in reports:
        for draw, index in report[f"given {sharding}"][0]:
            assert draw == draw_of(Stamp()(BLANK, seed=index))


def test_seeded_keeps_cardinality(reports):
    assert [report["cardinality"] for report in reports] == [5, 5]


if __name__ == "__main__":
    work(*json.loads(sys.argv[1]))
