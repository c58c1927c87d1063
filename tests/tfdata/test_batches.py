"""`Samples.batches` and `steps`."""

import itertools
import json
from collections import Counter

import keras
import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from augpipe.codecs.jpeg import Jpeg
from augpipe.datasets.order import UNBALANCED, Order
from tests.datasets.disk import coco_document, write
from tests.images import noise

TRAIN = ap.Compose([ap.Decode(), ap.RandomResizedCrop(8), ap.HorizontalFlip(), ap.Normalize()])
FIXED = ap.Compose([ap.Decode(), ap.Resize(8)])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    for number in range(10):
        write(root / f"{'ab'[number > 7]}/{number}.jpg", noise(20 + number, 30, 3, seed=number))
    return ap.datasets.folders(root)


@pytest.fixture(scope="module")
def data(files, tmp_path_factory):
    return files.cached(tmp_path_factory.mktemp("cache"))


def listed(batches):
    return [tf.nest.map_structure(lambda each: each.numpy().tolist(), batch) for batch in batches]


def test_one_pass_is_in_order_and_equals_the_samples(files):
    batches = listed(files[1:].batches(FIXED, 4, select={"x": "image", "y": ("label",)}))
    samples = [FIXED(sample) for sample in files[1:]]
    assert [x for b in batches for x in b["x"]] == [each["image"].tolist() for each in samples]
    assert [y for b in batches for y in b["y"][0]] == [each["label"] for each in samples]


def test_a_batch_depends_on_the_seed_and_its_number(data):
    batches = data.batches(TRAIN, 4, epochs=3, seed=1)
    assert batches.cardinality() == 3 * data.steps(4) == 9
    run = listed(batches)
    assert [batch["epoch"] for batch in run] == [[e] * n for e in range(3) for n in (4, 4, 2)]
    epochs = [[path for batch in run[at : at + 3] for path in batch["path"]] for at in (0, 3, 6)]
    assert [len(set(paths)) for paths in epochs] == [10] * 3
    assert len(set(map(tuple, epochs))) == 3
    assert listed(data.batches(TRAIN, 4, epochs=5, seed=1, start=4).take(5)) == run[4:]
    assert listed(data.batches(TRAIN, 4, epochs=3, seed=2)) != run


def test_a_checkpoint_is_small_and_exact(data, tmp_path):
    aug = ap.Compose([ap.Decode(), ap.RandomResizedCrop(64)])
    first, second = (iter(data.batches(aug, 5, epochs=4, seed=0)) for _ in range(2))
    next(first)
    path = tf.train.Checkpoint(first).write(tmp_path / "at")
    tf.train.Checkpoint(second).read(path)
    assert listed(second) == listed(first)
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 20_000


def test_shards_have_equally_many_steps_and_share_no_sample():
    for count, size, shards, repeats, drop in itertools.product(
        range(3, 14), (1, 2, 3, 5), (1, 2, 3), (1, 3), (False, True)
    ):
        if drop and count // shards * repeats < size:
            continue
        orders = [Order(count, size, (i, shards), repeats, drop, (0,)) for i in range(shards)]
        assert len({order.steps for order in orders}) == 1
        seen = []
        for order in orders:
            batches = [order.positions(k, *UNBALANCED).tolist() for k in range(order.steps)]
            assert all(len(b) == size if order.is_even else 0 < len(b) <= size for b in batches)
            own = Counter(itertools.chain(*batches))
            assert drop or size <= repeats or set(own.values()) == {repeats}
            seen += own
        assert len(seen) == len(set(seen)) and (drop or len(seen) == count)


def test_balance_and_repeats(files, monkeypatch):
    labels = np.concatenate(listed(files.batches(FIXED, 5, epochs=3, balance=True, select="label")))
    assert np.bincount(labels).tolist() == [15, 15]
    decoded, decode = [], Jpeg._decode
    monkeypatch.setattr(Jpeg, "_decode", lambda *a: decoded.append(1) or decode(*a))
    aug = ap.Compose([ap.Decode(), ap.RandomCrop(8), ap.Brightness(0.5)])
    run = listed(files.batches(aug, 6, epochs=1, seed=0, repeats=3))
    assert len(run) == files.steps(6, repeats=3) == 5 and len(decoded) == 10
    assert len(set(run[0]["path"])) == 2 and len(set(map(str, run[0]["image"]))) == 6


def test_a_schedule_of_sizes_with_mixing(data):
    sizes = ap.Switch("epoch", {0: ap.Resize(8)}, default=ap.Resize(12))
    aug = ap.Compose([ap.Decode(), sizes, ap.CutMix(2)], data.targets)
    batches = data.batches(aug, 4, epochs=2, drop_remainder=True, select=("image", "label"))
    assert batches.element_spec[1].shape == (4, 2)
    assert [images.shape[1] for images, _ in batches] == [8, 8, 12, 12]


@pytest.mark.parametrize("cached", [False, True])
def test_objects_are_ragged_unless_padded(tmp_path, cached):
    for image in (document := coco_document())["images"]:
        write(tmp_path / image["file_name"])
    write(tmp_path / "coco.json", json.dumps(document))
    options = {"masks": True, "polygons": True, "keypoints": True}
    files = ap.datasets.coco(tmp_path / "coco.json", tmp_path, **options)
    data = files.cached(tmp_path / "cache") if cached else files
    aug = ap.Compose([ap.Decode(), ap.Resize(16)], data.targets)
    for size in 1, 3:
        for number, batch in enumerate(data.batches(aug, size, select="objects")):
            for row in range(size):
                for name, expected in aug(files[number + row])["objects"].items():
                    own = batch[name][row]
                    if name == "polygons":
                        own, expected = own.flat_values, expected[expected[..., 0] != -1]
                    own = own.to_list() if hasattr(own, "to_list") else own.numpy().tolist()
                    assert own == expected.tolist()
    padded = data.batches(ap.Compose([aug, ap.PadBoxes(4)]), 3, select="objects/masks")
    assert padded.element_spec.shape == next(iter(padded)).shape == (3, 4, 16, 16)


def test_unreadable_files_are_skipped_or_named(tmp_path):
    write(tmp_path / "1.jpg")
    gone = write(tmp_path / "2.jpg")
    data = ap.datasets.images(tmp_path)
    gone.unlink()
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"2\.jpg"):
        list(data.batches(FIXED, 2))
    with pytest.warns(ap.AugpipeWarning, match=r"2\.jpg"):
        (batch,) = data.batches(ap.Decode(errors="skip"), 2)
    assert [len(each) for each in batch.values()] == [1, 1, 1]


def test_fit_takes_each_batch_once(data):
    seen = []

    class Recorder(keras.Model):
        def train_step(self, batch):
            tf.numpy_function(lambda x: seen.append(x.tolist()), [batch[0]], [])
            return {"loss": tf.constant(0.0)}

    batches = data.batches(TRAIN, 5, epochs=3, seed=0, select=("image", "label"))
    model = Recorder()
    model.compile(jit_compile=False)
    model.fit(batches, epochs=3, steps_per_epoch=data.steps(5), verbose=0)
    assert seen == [images for images, _ in listed(batches)]


def test_a_service_worker_and_a_strategy_give_the_same_batches(data):
    batches = data.batches(TRAIN, 5, epochs=2, seed=0, shard=(1, 2))
    strategy = tf.distribute.MirroredStrategy(["CPU:0"])
    assert listed(strategy.experimental_distribute_dataset(batches)) == listed(batches)
    with ap.local_service(1) as service:
        assert listed(batches.apply(service.distribute())) == listed(batches)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give epochs="),
        ({"epochs": 1, "start": 1}, "seed="),
        ({"epochs": 1, "shard": (0, 2)}, "seed="),
        ({"epochs": 1, "seed": 0, "start": 4}, "start"),
        ({"epochs": 1, "seed": 0, "shard": (2, 2)}, "index"),
        ({"epochs": 1, "select": ("image", "labels")}, "lack 'labels'"),
    ],
)
def test_mistakes_are_refused_at_once(data, options, message):
    with pytest.raises(ValueError, match=message):
        data.batches(TRAIN, 4, **options)
