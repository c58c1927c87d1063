"""The detection formats that people have, with one `targets=` line each."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import noise

Dataset = tf.data.Dataset
IMAGE = noise(40, 80, 3)
LEFT_HALF = ap.Crop(0, 0, 40, 40)
RELATIVE = np.float32([[0.25, 0.75, 0.5, 1.001], [0.25, 0.125, 0.75, 0.375]])
BOXES = np.float32([[50, 10, 70, 20], [10, 10, 30, 30], [0, 0, 5, 5]])


def through(aug, sample, **options):
    """The output of a dataset whose sizes and row counts are unknown, as those of TFDS are."""

    def vague(value):
        value = tf.constant(value)
        shape = [
            side if side in (1, 3, 4) and axis else None for axis, side in enumerate(value.shape)
        ]
        return tf.TensorSpec([4] if value.shape == [4] else shape, value.dtype)

    signature = tf.nest.map_structure(vague, sample)
    dataset = Dataset.from_generator(lambda: [sample], output_signature=signature).map(aug)
    dtypes = [
        tf.nest.map_structure(lambda s: s.dtype, x) for x in (signature, dataset.element_spec)
    ]
    assert dtypes[0] == dtypes[1]
    return next(dataset.as_numpy_iterator())


def test_tfds_coco():
    objects = {
        "bbox": RELATIVE,
        "area": np.int64([5, 6]),
        "id": np.int64([900100000001, 900100000002]),
        "is_crowd": np.array([False, True]),
        "label": np.int64([1, 2]),
    }
    sample = {
        "image": IMAGE,
        "image/filename": "a.jpg",
        "image/id": np.int64(9),
        "objects": objects,
    }
    targets = {"image": ap.Image(), "objects": {"bbox": ap.Boxes("rel_yxyx")}}
    out = through(ap.Compose([LEFT_HALF], targets), sample)["objects"]
    assert out.pop("bbox").tolist() == [[0.25, 0.25, 0.75, 0.75]]
    assert {key: value.tolist() for key, value in out.items()} == {
        "area": [6], "id": [900100000002], "is_crowd": [True], "label": [2],
    }  # fmt: skip


def test_tfds_voc():
    objects = {
        "bbox": RELATIVE,
        "pose": np.int64([0, 4]),
        "name": np.array([b"cat", b"dog\0"], object),
    }
    sample = {"image": IMAGE, "labels": np.int64([3, 8]), "objects": objects}
    targets = {"image": ap.Image(), "objects": {"bbox": ap.Boxes("rel_yxyx")}}
    out = through(ap.Compose([LEFT_HALF], targets), sample)
    assert out["labels"].tolist() == [3, 8]
    assert out["objects"]["name"].tolist() == [b"dog\0"]


@pytest.mark.parametrize(
    ("head", "expected"),
    [(RELATIVE[1], [0.25, 0.25, 0.75, 0.75]), (RELATIVE[0], [0] * 4), (np.zeros(4, "f4"), [0] * 4)],
)
def test_tfds_oxford_iiit_pet(head, expected):
    sample = {"image": IMAGE, "segmentation_mask": IMAGE[..., :1], "head_bbox": head, "label": 2}
    targets = {
        "image": ap.Image(),
        "segmentation_mask": ap.Mask(),
        "head_bbox": ap.Boxes("rel_yxyx"),
    }
    aug = ap.Compose([LEFT_HALF, ap.HorizontalFlip(p=1)], targets)
    out = through(aug, sample)
    assert out["head_bbox"].tolist() == expected
    assert out["segmentation_mask"].shape == (40, 40, 1)
    assert next(iter(Dataset.from_tensors(sample).batch(1).map(aug)))["head_bbox"].shape == (1, 4)


def test_keras_dicts_dense_with_padding():
    boxes = np.float32([BOXES, [BOXES[0], [-1] * 4, [-1] * 4]])
    labels = np.int32([[1, 2, 3], [4, -1, -1]])
    sample = {"images": np.stack([IMAGE] * 2), "bounding_boxes": {"boxes": boxes, "labels": labels}}
    targets = {"images": ap.Image(), "bounding_boxes": {"boxes": ap.Boxes("xyxy")}}
    dataset = Dataset.from_tensors(sample).map(ap.Compose([LEFT_HALF, ap.Pad(2)], targets))
    assert dataset.element_spec["bounding_boxes"]["boxes"].shape == (2, 3, 4)
    out = next(dataset.as_numpy_iterator())["bounding_boxes"]
    assert out["boxes"].tolist() == [[[12, 12, 32, 32], [2, 2, 7, 7], [-1] * 4], [[-1] * 4] * 3]
    assert out["labels"].tolist() == [[2, 3, -1], [-1] * 3]


def detections():
    def samples():
        for rows in ([0, 1, 2], [], [0], [1]):
            masks = np.ones((len(rows), 40, 80), bool)
            joints = np.tile(np.float32([15, 15, 2]), (len(rows), 2, 1))
            yield IMAGE, {"boxes": BOXES[rows], "labels": rows, "masks": masks, "joints": joints}

    objects = {
        "boxes": tf.TensorSpec([None, 4]),
        "labels": tf.TensorSpec([None], tf.int64),
        "masks": tf.TensorSpec([None, 40, 80], tf.bool),
        "joints": tf.TensorSpec([None, 2, 3]),
    }
    signature = tf.TensorSpec([40, 80, 3], tf.uint8), objects
    return Dataset.from_generator(samples, output_signature=signature)


TARGETS = (
    ap.Image(),
    {"boxes": ap.Boxes("xyxy"), "masks": ap.InstanceMasks(), "joints": ap.Keypoints()},
)


def test_ragged_batches_stay_ragged():
    aug, batches = ap.Compose([LEFT_HALF], TARGETS), detections().ragged_batch(4)
    for _, out in (next(iter(batches.map(aug))), aug(*next(iter(batches)))):
        assert out["labels"].to_list() == [[1, 2], [], [], [1]]
        assert out["boxes"].to_list() == [BOXES[1:].tolist(), [], [], BOXES[1:2].tolist()]
        assert out["masks"].flat_values.shape == (3, 40, 40)
        assert out["joints"].flat_values.shape == (3, 2, 3)


def test_ragged_constants_and_lists():
    aug = ap.Compose([LEFT_HALF], (ap.Image(), ap.Boxes("xyxy"), ap.PerBox()))
    images, boxes, labels = np.stack([IMAGE] * 2), [BOXES.tolist(), []], [[1, 2, 3], []]
    sample = images, tf.ragged.constant(boxes), tf.ragged.constant(labels)
    dataset = Dataset.from_tensors(sample)
    assert dataset.map(aug).element_spec[1] == dataset.element_spec[1]
    assert next(iter(dataset.map(aug)))[1].to_list() == [BOXES[1:].tolist(), []]
    assert [rows.tolist() for rows in aug(images, boxes, labels)[2]] == [[2, 3], []]


@pytest.mark.parametrize("order", ["map, batch", "ragged batch, map", "padded batch, map"])
def test_a_fixed_shape_batch_that_model_fit_takes(order):
    aug = ap.Compose(
        [LEFT_HALF, ap.ConvertBoxes("rel_yxyx"), ap.PadBoxes(5), ap.ToFloat()], TARGETS
    )
    padding = np.uint8(0), {"boxes": -1.0, "labels": np.int64(-1), "masks": False, "joints": -1.0}
    dataset = {
        "map, batch": lambda: detections().map(aug).batch(4),
        "ragged batch, map": lambda: detections().ragged_batch(4).map(aug),
        "padded batch, map": lambda: detections().padded_batch(4, padding_values=padding).map(aug),
    }[order]()
    shapes = {key: tuple(spec.shape)[1:] for key, spec in dataset.element_spec[1].items()}
    assert shapes == {"boxes": (5, 4), "labels": (5,), "masks": (5, 40, 40), "joints": (5, 2, 3)}
    _, out = next(dataset.as_numpy_iterator())
    assert out["boxes"][3].tolist() == [[0.25, 0.25, 0.75, 0.75], *[[-1] * 4] * 4]
    assert out["labels"][0].tolist() == [1, 2, -1, -1, -1]
    assert out["masks"].any(axis=(2, 3)).sum() == 3
    assert out["joints"][3, 1].tolist() == [[-1, -1, 0]] * 2

    layers = (
        keras.layers.GlobalAveragePooling2D(),
        keras.layers.Dense(20),
        keras.layers.Reshape((5, 4)),
    )
    model = keras.Sequential(list(layers))
    model.compile("sgd", "mse")
    history = model.fit(dataset.map(lambda images, out: (images, out["boxes"])), verbose=0)
    assert np.isfinite(history.history["loss"]).all()


def test_two_sets_of_boxes_keep_their_own_rows():
    sample = {
        "image": IMAGE,
        "cars": {"box": BOXES, "id": [1, 2, 3]},
        "signs": {"box": BOXES[:1], "id": [9]},
    }
    targets = {
        "image": ap.Image(),
        "cars": {"box": ap.Boxes("xyxy")},
        "signs": {"box": ap.Boxes("xyxy")},
    }
    out = ap.Compose([LEFT_HALF], targets)(sample)
    assert (out["cars"]["id"].tolist(), out["signs"]["id"].tolist()) == ([2, 3], [])


def test_the_whole_records_of_tfds_raise_no_warning_in_batches_that_are_mixed():
    objects = {"bbox": RELATIVE, "area": np.int64([5, 6]), "is_crowd": np.array([False, True])}
    sample = {
        "image": IMAGE,
        "image/filename": "a.jpg",
        "image/id": np.int64(9),
        "objects": objects,
    }
    targets = {"image": ap.Image(), "objects": {"bbox": ap.Boxes("rel_yxyx")}}
    aug = ap.Compose([ap.HorizontalFlip(), ap.MixUp(), ap.PadBoxes(6)], targets)
    out = Dataset.from_tensors(sample).repeat(2).ragged_batch(2).map(aug).get_single_element()
    assert out["objects"]["area"].numpy().tolist() == [[5, 6, 5, 6, -1, -1]] * 2
