"""The tf.data service, with workers in processes of their own."""

import os
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from augpipe.cli import main
from augpipe.tfdata import jobs
from tests.tfdata.draws import BLANK, SEEDINGS, Stamp, blanks, draw_of, pid_of
from tests.tfdata.processes import PATIENCE, free_ports, in_time, python

SERVICE = tf.data.experimental.service
COUNT = 24
PIPELINES = SEEDINGS | {
    "epoch": lambda data: data.apply(Stamp().seeded(5, epoch=1)),
    "given": lambda data: data.map(lambda image, index: (Stamp()(image, seed=index), index)),
}


class NotImported(ap.Transform):
    def draw(self, rng, view):
        return None


class FromTheScript(NotImported):
    __module__ = "__main__"


def elements(dataset):
    return in_time(lambda: list(dataset.as_numpy_iterator()))


def exists(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.fixture(scope="module")
def service():
    """Workers take long to start, so these also show what leaving the block by an error does."""
    with pytest.raises(KeyError), ap.local_service(2, imports=["tests.tfdata.draws"]) as service:
        yield service
        data = blanks(2).repeat().apply(service.distribute())
        assert data.cardinality() == tf.data.INFINITE_CARDINALITY
        raise KeyError
    assert not any(map(exists, service.pids))
    with pytest.raises(tf.errors.InvalidArgumentError, match="inside the with block"):
        elements(data.take(1))
    with pytest.raises(ValueError, match="inside the with block"):
        blanks(2).apply(service.distribute())


@pytest.fixture(scope="module")
def epochs(service):
    """Two epochs of each pipeline, shared out and whole. Most of an epoch's time is waiting."""
    datasets = {
        (name, policy): augment(blanks(COUNT)).apply(service.distribute(processing_mode=policy))
        for name, augment in PIPELINES.items()
        for policy in (SERVICE.ShardingPolicy.DYNAMIC, SERVICE.ShardingPolicy.OFF)
    }
    with ThreadPoolExecutor(len(datasets)) as pool:
        results = pool.map(lambda data: [elements(data), elements(data)], datasets.values())
        return dict(zip(datasets, results, strict=True))


@pytest.mark.parametrize("name", PIPELINES)
def test_each_element_arrives_once_under_dynamic_sharding(name, epochs):
    for epoch in epochs[name, SERVICE.ShardingPolicy.DYNAMIC]:
        assert sorted(index for _, index in epoch) == list(range(COUNT))


@pytest.mark.parametrize("name", SEEDINGS)
def test_draws_differ_between_workers_and_epochs(name, epochs, service):
    # Without sharding, each worker surely takes part, and with the same elements.
    first, second = epochs[name, SERVICE.ShardingPolicy.OFF]
    assert {pid_of(image) for image, _ in first} == set(service.pids)
    assert len({draw_of(image) for image, _ in first + second}) == 4 * COUNT
    first, second = epochs[name, SERVICE.ShardingPolicy.DYNAMIC]
    assert len({draw_of(image) for image, _ in first + second}) == 2 * COUNT


def test_a_fixed_epoch_differs_between_workers_only(epochs):
    first, second = epochs["epoch", SERVICE.ShardingPolicy.OFF]
    draws = {draw_of(image) for image, _ in first}
    assert len(draws) == 2 * COUNT
    assert draws == {draw_of(image) for image, _ in second}


def test_a_given_seed_gives_the_same_bits_as_here(epochs):
    for image, index in epochs["given", SERVICE.ShardingPolicy.OFF][1]:
        assert draw_of(image) == draw_of(Stamp()(BLANK, seed=index))


def test_a_whole_detection_pipeline_runs_as_it_does_here(service, photo):
    aug = ap.Compose(
        [ap.Decode(), ap.Rotate(30), ap.RandomCrop(48), ap.ColorJitter(0.3), ap.Normalize()],
        targets={"image": ap.Image(fill=9), "boxes": ap.Boxes("xyxy"), "names": ap.PerBox()},
    )
    batch = {
        "image": tf.stack([tf.io.encode_png(photo)] * 2),
        "boxes": tf.RaggedTensor.from_row_lengths([[10.0, 10, 110, 90]] * 3, [1, 2]),
        "names": tf.ragged.constant([["cup"], ["spoon", "saucer"]]),
    }
    data = tf.data.Dataset.from_tensors(batch).map(lambda batch: aug(batch, seed=1))
    remote = data.apply(service.distribute())
    assert remote.element_spec == data.element_spec
    (there,), (here,) = in_time(lambda: list(remote)), data
    np.testing.assert_array_equal(there["image"], here["image"])
    for key in ("boxes", "names"):
        assert there[key].to_list() == here[key].to_list()


def refusal(service, function):
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        elements(blanks(2).map(function).apply(service.distribute()))
    return caught.value.message


def test_code_that_workers_lack_is_refused_by_name(service):
    class Nested(NotImported):
        pass

    identity = ap.py_func(out=(tf.uint8, tf.int64))(lambda image, index: (image, index))
    assert "holds a Lambda" in refusal(service, ap.Compose([Stamp(), ap.Lambda(lambda x, _: x)]))
    assert "holds the py_func" in refusal(service, identity)
    assert "Nested, a class defined inside a function" in refusal(service, Nested())
    assert f"--import {__name__}" in refusal(service, NotImported())
    assert "Move it to a module" in refusal(service, FromTheScript())


@pytest.mark.parametrize("aug", [NotImported(), ap.Lambda(lambda image, _: image)])
def test_ignore_errors_does_not_swallow_a_refusal(aug, service):
    with pytest.raises(tf.errors.InvalidArgumentError, match="--import|holds a Lambda"):
        blanks(2).map(aug).ignore_errors().apply(service.distribute())


def test_another_version_is_refused(service, monkeypatch):
    monkeypatch.setattr(jobs, "VERSION", "0.0.0")
    assert "built with version 0.0.0" in refusal(service, ap.Resize(3))


def test_edited_code_is_refused(service, monkeypatch):
    monkeypatch.setattr(Stamp, "extra", draw_of, raising=False)
    assert "the code of tests.tfdata.draws.Stamp differs" in refusal(service, Stamp())


def test_an_epoch_that_lost_a_worker_ends_in_an_error_and_the_next_is_whole(service):
    victim = service.pids[0]

    def epoch():
        for image, index in blanks(200).map(Stamp()).apply(service.distribute()):
            indices.append(int(index))
            if pid_of(image) == victim == service.pids[0] and not killed:
                killed.append(os.kill(victim, signal.SIGKILL))

    killed, indices = [], []
    with pytest.raises(tf.errors.InvalidArgumentError, match="a worker died during this pass"):
        in_time(epoch)
    assert killed and victim not in service.pids
    assert len(set(indices)) == len(indices) > 100
    after = elements(blanks(COUNT).map(Stamp()).apply(service.distribute()))
    assert sorted(index for _, index in after) == list(range(COUNT))


@pytest.mark.parametrize(
    ("processes", "imports", "message"),
    [
        (0, [], "processes"),
        (1.5, [], "processes"),
        (1, "module", "list of module names"),
        (2, ["no_such_module"], "could not start.*No module named 'no_such_module'"),
    ],
)
def test_bad_settings_are_refused(processes, imports, message):
    with (
        pytest.raises((TypeError, ValueError), match=message),
        ap.local_service(processes, imports=imports),
    ):
        pass


def test_the_command_serves_and_takes_its_workers_with_it():
    dispatcher = SERVICE.DispatchServer()
    (port,) = free_ports(1)
    options = ["--dispatcher", dispatcher.target, "--import", "tests.tfdata.draws", "--port", port]
    with python("-m", "augpipe", "worker", *options) as command:
        line = command.stdout.readline()
        data = (
            blanks(4).map(Stamp()).apply(SERVICE.distribute("distributed_epoch", dispatcher.target))
        )
        (pid,) = {pid_of(image) for image, _ in elements(data)}
        assert line == f"worker {pid} serves at localhost:{port}\n"
    assert command.returncode == -signal.SIGKILL

    def wait_for_the_port_to_close():
        for _ in range(PATIENCE * 10):
            with socket.socket() as probe:
                if probe.connect_ex(("localhost", port)):
                    return True
            time.sleep(0.1)

    assert wait_for_the_port_to_close()
    dispatcher.stop()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--dispatcher", "localhost"], "expected HOST:PORT"),
        (["--dispatcher", "localhost:99999"], "expected HOST:PORT"),
        (["--processes", "0"], "--processes must be at least 1"),
        (["--port", "65535", "--processes", "2"], "--port must be from 0 to 65534"),
        (["--import", "no_such_module"], "No module named 'no_such_module'"),
        (["--port", "TAKEN"], "in use"),
        (["--dispatcher", "trainer.invalid:5050"], "pass --trusted-network"),
        (["--host", "worker.invalid"], "pass --trusted-network"),
    ],
)
def test_the_command_refuses_bad_options(options, message, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    with socket.create_server(("localhost", 0)) as server, pytest.raises(SystemExit) as caught:
        port = str(server.getsockname()[1])
        options = [port if option == "TAKEN" else option for option in options]
        main(["worker", "--dispatcher", f"localhost:{port}", *options])
    assert caught.value.code
    assert message in capsys.readouterr().err
