import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.shapes import SIZE, box_points, disagreement, padded, painted, rectangles, star, vertices

RNG = np.random.default_rng(0)
RINGS = [[star(RNG, count) for count in counts] for counts in ((5, 9), (), (4, 12, 7), (6,))]
MOVES = [
    ap.Affine(rotate=40, scale=(0.9, 1.3), translate=0.2),
    ap.HorizontalFlip(),
    ap.RandomCrop(56),
]
POLYGONS = (ap.Image(), ap.Polygons())


def union(outlines, size=SIZE):
    return np.any([painted(each, size) for each in [*outlines, np.zeros((0, 2))]], axis=0)


IMAGES = np.stack([union(rings)[..., None] * np.uint8(255) for rings in RINGS])


def assert_filled(image, outlines):
    image = np.asarray(image)[..., 0]
    assert disagreement(image > 127, union(outlines, image.shape), 2) <= 3


def test_rotated_boxes_have_static_shapes_and_stay_on_their_objects():
    boxes = rectangles(RNG, 8).reshape(4, 2, 5)
    images = np.stack([union(map(box_points, rows))[..., None] * np.uint8(255) for rows in boxes])
    targets = {
        "image": ap.Image(),
        "objects": {"bbox": ap.OrientedBoxes("center_xywha", "cw_degrees")},
    }
    aug = ap.Compose([*MOVES, ap.ConvertBoxes("corners"), ap.PadBoxes(3)], targets, seed=1)
    samples = tf.data.Dataset.from_tensor_slices(
        {"image": images, "objects": {"bbox": boxes, "label": np.ones((4, 2), np.int64)}}
    )
    for batches in (
        samples.map(aug).batch(2),
        samples.batch(2).map(aug),
        samples.ragged_batch(2).map(aug),
    ):
        assert batches.element_spec["objects"]["bbox"].shape[1:] == (3, 8)
        for sample in batches.unbatch().as_numpy_iterator():
            objects = sample["objects"]
            assert_filled(sample["image"], objects["bbox"][objects["label"] == 1])


def test_corners_that_are_ragged_along_every_axis_become_five_numbers():
    boxes = rectangles(np.random.default_rng(1), 3)
    corners = tf.ragged.constant([[box_points(row).tolist() for row in boxes], []], tf.float32)
    targets = (ap.Image(), ap.OrientedBoxes("corners"))
    aug = ap.Compose([ap.ConvertBoxes("center_xywha", "cw_degrees")], targets)
    (mapped,) = tf.data.Dataset.from_tensors((IMAGES[:2], corners)).map(aug)
    for _, result in (mapped, aug(IMAGES[:2], corners)):
        assert result.row_lengths().numpy().tolist() == [3, 0]
        np.testing.assert_allclose(result[0].to_list(), boxes, atol=1e-3)


@pytest.mark.parametrize("ragged_rank", [2, 3])
def test_ragged_polygons_stay_ragged(ragged_rank):
    lists = [[ring.tolist() for ring in rings] for rings in RINGS]
    ragged = tf.ragged.constant(lists, tf.float32, ragged_rank)
    samples, aug = (
        tf.data.Dataset.from_tensor_slices((IMAGES, ragged)),
        ap.Compose(MOVES, POLYGONS, seed=2),
    )
    eager = zip(*aug(tf.constant(IMAGES), ragged), strict=True)
    for results in (samples.map(aug), samples.batch(2).map(aug).unbatch(), eager):
        for image, polygons in results:
            rings = polygons.to_list()
            assert all(len(vertices(ring)) == len(ring) > 2 for ring in rings)
            assert_filled(image, rings)


def test_padded_polygons_of_any_length_can_be_batched():
    arrays = [padded(rings) if rings else np.zeros((0, 0, 2), np.float32) for rings in RINGS]
    samples = tf.data.Dataset.from_generator(
        lambda: zip(IMAGES, arrays, strict=True),
        output_signature=(tf.TensorSpec((*SIZE, 1), tf.uint8), tf.TensorSpec((None, None, 2))),
    )
    aug = ap.Compose([*MOVES, ap.PadBoxes(4, max_vertices=20)], POLYGONS, seed=3)
    for batches in (
        samples.map(aug).batch(2),
        samples.ragged_batch(2).map(aug),
        samples.padded_batch(2, padding_values=(np.uint8(0), -1.0)).map(aug),
    ):
        assert batches.element_spec[1].shape[1:] == (4, 20, 2)
        for image, polygons in batches.unbatch().as_numpy_iterator():
            assert_filled(image, polygons)


def test_quadrilaterals_get_room_for_their_cuts_and_masks_a_static_size():
    quads = np.stack([box_points(row) for row in rectangles(RNG, 4)])[:, None]
    images = np.stack([union(rows)[..., None] * np.uint8(255) for rows in quads])
    samples = tf.data.Dataset.from_tensor_slices((images, quads))
    outlines = samples.map(ap.Compose([*MOVES, ap.PadBoxes(2)], POLYGONS)).batch(4)
    assert next(iter(outlines))[1].shape[1:] == outlines.element_spec[1].shape[1:] == (2, 12, 2)
    masks = samples.batch(4).map(ap.Compose([*MOVES, ap.Rasterize()], POLYGONS, seed=4))
    assert masks.element_spec[1] == tf.TensorSpec((None, 1, 56, 56), tf.uint8)
    for image, planes in masks.unbatch().as_numpy_iterator():
        assert disagreement(image[..., 0] > 127, planes[0], 2) <= 3
