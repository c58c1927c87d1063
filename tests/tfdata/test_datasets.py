"""The datasets of `ap.datasets`, through tf.data."""

import pickle

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.datasets.disk import coco_document, plain, write, write_coco, write_voc, write_yolo
from tests.tfdata.processes import in_time


def coco(root, **options):
    return ap.datasets.coco(*write_coco(root), **options)


def without_objects(root):
    arguments = write_coco(root, coco_document() | {"annotations": []})
    return ap.datasets.coco(*arguments, masks=True, keypoints=True, polygons=True)


def folders(root):
    for number in range(12):
        write(root / f"{'ab'[number % 2]}/{number}.png")
    return ap.datasets.folders(root)


def pairs(root):
    write(root / "1.jpg")
    write(root / "1_mask.png", np.ones((20, 30), np.uint8))
    return ap.datasets.pairs(root, root, fill=255)


READERS = {
    "coco": lambda root: coco(root, masks=True, keypoints=True),
    "coco polygons": lambda root: coco(root, polygons=True),
    "coco without objects": without_objects,
    "voc": lambda root: ap.datasets.voc(*write_voc(root)),
    "yolo": lambda root: ap.datasets.yolo(write_yolo(root)),
    "folders": folders,
    "pairs": pairs,
}


def assert_equal(first, second):
    tf.nest.assert_same_structure(first, second)
    for one, other in zip(tf.nest.flatten(first), tf.nest.flatten(second), strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


def augmenter(data):
    padding = []
    if objects := data.targets.get("objects"):
        padding = [ap.PadBoxes(4, max_vertices=16) if "polygons" in objects else ap.PadBoxes(4)]
    return ap.Compose([ap.Decode(), ap.Rotate(20), ap.LetterBox(16), *padding], data.targets)


@pytest.mark.parametrize("name", READERS)
def test_the_dataset_holds_the_samples_and_batches(tmp_path, name):
    data = READERS[name](tmp_path)
    dataset = data.dataset
    assert dataset.cardinality() == len(data)
    assert_equal(list(dataset.as_numpy_iterator()), list(pickle.loads(pickle.dumps(data))))
    aug = augmenter(data)
    batches = dataset.map(lambda sample: aug(sample, seed=1)).batch(len(data))
    assert all(spec.shape[1:].is_fully_defined() for spec in tf.nest.flatten(batches.element_spec))
    batch = next(batches.as_numpy_iterator())
    for row, sample in enumerate(data):
        assert plain(tf.nest.map_structure(lambda x, row=row: x[row], batch)) == plain(
            aug(sample, seed=1)
        )


def test_ragged_batches_mix(tmp_path):
    data = coco(tmp_path, masks=True, keypoints=True)
    aug = ap.Compose([ap.Decode(), ap.Mosaic(32), ap.PadBoxes(16)], data.targets)
    objects = next(iter(data.dataset.ragged_batch(3).apply(aug.seeded(0))))["objects"]
    assert objects["masks"].shape == (3, 16, 32, 32)
    assert np.array_equal(objects["label"] >= 0, objects["masks"].numpy().any(axis=(2, 3)))


def test_shuffles_and_shards_keep_every_sample(tmp_path):
    def paths(dataset):
        return [sample["path"].decode() for sample in dataset.as_numpy_iterator()]

    data = folders(tmp_path)
    shuffled = data.shuffled(3)
    first, second = paths(shuffled), paths(shuffled)
    assert sorted(first) == sorted(second) == data.paths
    assert first != second and first == paths(data.shuffled(3))
    assert shuffled.cardinality() == 12
    assert paths(data[1::3].dataset) == paths(data.dataset.shard(3, 1)) == data.paths[1::3]


def test_a_checkpoint_resumes_with_the_same_masks(tmp_path):
    def iterator():
        data = coco(tmp_path, masks=True)
        return iter(data.shuffled(1).repeat().apply(augmenter(data).seeded(2)))

    first, second = iterator(), iterator()
    for _ in range(4):
        next(first)
    saved = tf.train.Checkpoint(at=first).write(str(tmp_path / "at"))
    tf.train.Checkpoint(at=second).read(saved).assert_consumed()
    assert_equal(*([next(each) for _ in range(6)] for each in (first, second)))


def test_a_worker_in_another_process_decodes_the_masks(tmp_path):
    data = coco(tmp_path, masks=True)
    aug = ap.Compose([ap.Decode(), ap.HorizontalFlip(p=1)], data.targets)
    with ap.local_service(1) as service:
        dataset = data.dataset.map(aug).apply(service.distribute())
        served = in_time(lambda: list(dataset.as_numpy_iterator()))
    assert_equal(sorted(served, key=lambda sample: sample["path"]), list(map(aug, data)))
