"""A process writes checkpoints and snapshots, and is killed. The test's own process goes on."""

import hashlib
import json
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.tfdata.draws import SEEDINGS, blanks, draws_of
from tests.tfdata.processes import python

SIZE, STEPS, KILLED_AT = 10, 16, 13
"""Batches of 3 straddle the epochs, and the last checkpoint lies in the fourth of five."""


def images(count=SIZE):
    pixels = np.random.default_rng(0).integers(0, 256, (count, 12, 12, 3), np.uint8)
    return tf.data.Dataset.from_tensor_slices((pixels, np.arange(count)))


def recipe(*more):
    return ap.Compose([ap.RandomCrop(8), ap.HorizontalFlip(), ap.GaussianNoise(0.1), *more])


def shuffled():
    return images().shuffle(6, seed=1).repeat()


STREAMS = {
    "elements": lambda: shuffled().apply(recipe().seeded(3)).batch(3).prefetch(2),
    "batches": lambda: shuffled().batch(3).apply(recipe(ap.MixUp(SIZE)).seeded(3)).prefetch(-1),
    "lambda": lambda: shuffled().apply(recipe(ap.Lambda(lambda x, _: ~x)).seeded(3)).batch(3),
    "one epoch": lambda: images().apply(recipe().seeded(3, epoch=2)).repeat().batch(3),
}

SNAPSHOTS = {
    "fixed": lambda size: images().map(ap.Resize(size)),
    "seed": lambda seed: images().apply(recipe().seeded(seed, epoch=0)),
    "epoch": lambda epoch: images().apply(recipe().seeded(3, epoch=epoch)),
    "random": lambda size: images().map(ap.RandomCrop(size)),
    "lambda": lambda value: images().map(ap.Lambda(lambda image, _: image // value)),
}


def digests(elements):
    return [
        hashlib.sha1(b"".join(each.numpy().tobytes() for each in element)).hexdigest()
        for element in elements
    ]


def two_epochs(seeding):
    data = SEEDINGS[seeding](blanks(4))
    return draws_of(data) + draws_of(data)


def three_passes():
    return images(60).apply(recipe().seeded(3, num_parallel_calls=2)).batch(3).prefetch(1)


def first_run(folder):
    report = {"reruns": {seeding: two_epochs(seeding) for seeding in SEEDINGS}}
    for name, build in SNAPSHOTS.items():
        report[f"snapshot {name}"] = digests(build(4).snapshot(str(folder / f"snapshot {name}")))

    data = three_passes()
    list(data)
    next(iterator := iter(data))
    tf.train.Checkpoint(iterator=iterator).write(folder / "second pass")

    iterators = {name: iter(build()) for name, build in STREAMS.items()}
    for name, iterator in iterators.items():
        report[name] = []
        for step in range(KILLED_AT):
            tf.train.Checkpoint(iterator=iterator).write(folder / f"{name} {step}")
            report[name] += digests([next(iterator)])
    print(json.dumps(report), flush=True)
    time.sleep(60)


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """The folder that the first run wrote to, and what it saw."""
    folder = tmp_path_factory.mktemp("run")
    with python("-m", "tests.tfdata.test_resume", folder) as process:
        report = json.loads(process.stdout.readline())
    assert process.returncode == -9
    return folder, report


@pytest.mark.parametrize("name", STREAMS)
def test_a_checkpoint_at_any_step_resumes_bit_for_bit(name, killed):
    folder, report = killed
    unbroken = digests(islice(STREAMS[name](), STEPS))
    assert report[name] == unbroken[:KILLED_AT]
    assert len(set(unbroken)) == (SIZE if name == "one epoch" else STEPS)
    data = STREAMS[name]()
    for step in range(KILLED_AT):
        iterator = iter(data)
        tf.train.Checkpoint(iterator=iterator).read(folder / f"{name} {step}").assert_consumed()
        assert digests(islice(iterator, STEPS - step)) == unbroken[step:], step


def test_passes_after_a_restored_one_follow_on(killed):
    data = three_passes()
    _, second, third = (digests(data) for _ in range(3))
    data = three_passes()
    iterator = iter(data)
    tf.train.Checkpoint(iterator=iterator).read(killed[0] / "second pass").assert_consumed()
    assert digests(iterator) == second[1:]
    assert digests(data) == third


def test_an_unseeded_map_refuses_a_checkpoint_and_a_fixed_one_takes_it(tmp_path):
    with pytest.raises(tf.errors.FailedPreconditionError, match="stateful"):
        tf.train.Checkpoint(iterator=iter(images().map(recipe()))).write(tmp_path / "random")
    data = images().map(ap.Resize(4))
    next(iterator := iter(data))
    path = tf.train.Checkpoint(iterator=iterator).write(tmp_path / "fixed")
    tf.train.Checkpoint(iterator=(restored := iter(data))).read(path)
    assert digests(restored) == digests(data)[1:]


@pytest.mark.parametrize("seeding", SEEDINGS)
def test_a_rerun_repeats_the_stream_only_if_it_has_a_seed(seeding, killed):
    assert (two_epochs(seeding) == killed[1]["reruns"][seeding]) == (seeding != "map")


@pytest.mark.parametrize("name", SNAPSHOTS)
def test_a_snapshot_is_reused_until_the_pipeline_changes(name, killed):
    folder, saved = killed[0] / f"snapshot {name}", killed[1][f"snapshot {name}"]
    assert digests(SNAPSHOTS[name](4).snapshot(str(folder))) == saved
    # Nothing says that a Lambda's function is still the same, so its snapshot is made again.
    copies = 2 if name == "lambda" else 1
    assert len(list(folder.iterdir())) == copies
    assert not set(digests(SNAPSHOTS[name](5).snapshot(str(folder)))) & set(saved)
    assert len(list(folder.iterdir())) == copies + 1


if __name__ == "__main__":
    first_run(Path(sys.argv[1]))
