"""No row of any kind of object looks valid when it is not."""

import numpy as np
import pytest
import tensorflow as tf
from pycocotools import mask as coco

import augpipe as ap
from augpipe.geometry import rasterizing

IMAGE = np.zeros((64, 64, 3), np.uint8)
SQUARE = np.float32([[10, 10], [30, 10], [30, 30], [10, 30]])
CROP_THEN_PAD = [ap.Crop(16, 16, 32, 32), ap.Pad(16)]


def run(transforms, target, value):
    return ap.Compose(transforms, (ap.Image(), target))(IMAGE, value, seed=0)[1]


def mapped(transforms, targets, *values):
    dataset = tf.data.Dataset.from_tensors(values).map(ap.Compose(transforms, targets))
    return [each.numpy() for each in dataset.get_single_element()[1:]]


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.float16])
def test_a_keypoint_on_padding_is_missing(dtype):
    points = np.array([[5, 6], [20, 24]], dtype)
    (out,) = mapped(CROP_THEN_PAD, (ap.Image(), ap.Keypoints()), IMAGE, points)
    assert out.dtype == dtype and out.tolist() == [[-1, -1], [20, 24]]
    assert run(CROP_THEN_PAD[:1], ap.Keypoints(), points).tolist() == [[-11, -10], [4, 8]]


def test_a_relative_keypoint_on_padding_is_missing():
    out = run(CROP_THEN_PAD, ap.Keypoints(format="rel_yx"), np.float32([[0.125, 0.5], [0.5, 0.5]]))
    assert out.tolist() == [[-1, -1], [0.5, 0.5]]


def test_rounding_brings_no_keypoint_back_into_the_image():
    steps = [ap.Crop(16, 16, 32, 32), ap.Resize(8)]
    out = run(steps, ap.Keypoints(), np.int32([[15, 32], [32, 32]]))
    assert out.tolist() == [[-1, -1], [4, 4]]


def test_an_erased_keypoint_is_missing_unless_erasing_does_not_occlude():
    points = np.indices((64, 64)).reshape(2, -1).T + 0.5
    for occlude in (True, False):
        aug = ap.Compose([ap.Cutout(20, occlude=occlude, p=1)], (ap.Image(), ap.Keypoints()))
        image, out = aug(IMAGE + 9, points, seed=0)
        erased = (image[..., 0].T.ravel() != 9) & occlude
        assert erased.any() == occlude
        np.testing.assert_array_equal(out, np.where(erased[:, None], -1, points))


def test_no_keypoint_lies_on_another_tile_of_a_mosaic():
    images = np.stack([IMAGE + value for value in range(4)])
    boxes = np.float32([[[0, 0, 64, 64]]] * 4)
    points = np.random.default_rng(0).uniform(1, 63, (4, 1, 50, 2))
    targets = (ap.Image(), ap.Boxes("xyxy"), ap.Keypoints(), ap.PerBox())
    aug = ap.Compose([ap.Mosaic()], targets)
    images, _, points, ids = aug(images, boxes, points, np.arange(4)[:, None], seed=0)
    real = (points >= 0).all(axis=-1) & (points < 64).all(axis=-1)
    sample, row, _ = np.nonzero(real)
    x, y = points[real].astype(int).T
    assert 0 < real.mean() < 1
    np.testing.assert_array_equal(images[sample, y, x, 0], ids[sample, row])


def test_a_landmark_on_padding_is_missing():
    aug = ap.Compose(CROP_THEN_PAD, (ap.Volume(), ap.Keypoints(format="xyz")))
    out = aug(np.zeros((4, 64, 64, 1), np.uint8), np.float32([[5, 6, 2], [20, 24, 2]]))[1]
    assert out.tolist() == [[-1, -1, -1], [20, 24, 2]]


def test_a_prediction_on_padding_is_mapped_back():
    _, trace = ap.Compose(CROP_THEN_PAD).record(IMAGE)
    assert trace.invert([[5, 6], [20, 24]], ap.Keypoints()).tolist() == [[5, 6], [20, 24]]


RELATIVE = [
    (ap.Keypoints(), [[0.3, 0.6], [-1, -1], [1.1, 0.2]]),
    (ap.Keypoints(format="yx"), [[0.3, 0.6, 2], [0, 0, 0]]),
    (ap.Polygons(), [[[0, 0.2], [0.6, 0.2], [0.6, 1], [-1, -1]]]),
    (ap.OrientedBoxes("corners"), [SQUARE / 28]),
    (ap.OrientedBoxes("center_xywha", "cw_degrees"), [[0.5, 0.5, 0.4, 0.2, 30]]),
    (ap.Boxes("xyxy"), [[0.2, 0.2, 1.04, 0.9]]),
]


@pytest.mark.parametrize(("target", "value"), RELATIVE, ids=lambda each: repr(each)[:16])
def test_relative_coordinates_declared_as_pixels_are_refused(target, value):
    value = np.float32(value)
    pixels = np.where(value < 0, value, value * 40)
    with pytest.raises(ValueError, match=f"looks relative.*'rel_{target.format}'"):
        ap.Compose([], (ap.Image(), target))(np.stack([IMAGE] * 2), np.stack([pixels, value]))


def test_relative_landmarks_are_refused():
    aug = ap.Compose([], (ap.Volume(), ap.Keypoints(format="xyz")))
    with pytest.raises(ValueError, match="looks relative"):
        aug(np.zeros((4, 64, 64, 1), np.uint8), np.float32([[0.3, 0.6, 0.5]]))


@pytest.mark.parametrize(
    ("target", "value"),
    [
        (ap.Keypoints(), [[16.3, 16.6]]),
        (ap.Polygons(), [[[10, 16.2], [16.8, 16.5], [10, 16.9]]]),
        (ap.Polygons(), [[[20, 24], [30, 30], [24, 20], [16, 16]], SQUARE + 10]),
        (
            ap.OrientedBoxes("corners", clip=True),
            [[[9, 16.2], [16.8, 16.2], [16.8, 16.9], [9, 16.9]]],
        ),
    ],
    ids=lambda each: repr(each)[:16],
)
def test_what_a_crop_leaves_in_the_corner_passes_the_next_pipeline(target, value):
    out = run(CROP_THEN_PAD[:1], target, np.float32(value))
    assert len(out) == len(value)
    np.testing.assert_allclose(run([], target, out), out, atol=1e-5)


@pytest.mark.parametrize("zeros", [1, 3])
def test_polygons_padded_with_zeros_are_refused(zeros):
    longer = np.vstack([SQUARE, SQUARE[-1] - np.arange(1, zeros + 1)[:, None]]).astype(np.float32)
    dataset = tf.data.Dataset.range(2).map(lambda i: (IMAGE, tf.ragged.stack([SQUARE, longer])[i]))
    dataset = dataset.map(lambda image, ring: (image, tf.reshape(ring.flat_values, (1, -1, 2))))
    aug = ap.Compose([ap.HorizontalFlip()], (ap.Image(), ap.Polygons()))
    with pytest.raises(tf.errors.OpError, match="Pad with -1"):
        list(dataset.padded_batch(2).map(aug))


def test_a_polygon_may_end_in_the_corner_of_the_image():
    polygons = np.float32([[[9, 0], [9, 9], [0, 9], [0, 0]], SQUARE])
    np.testing.assert_array_equal(run([], ap.Polygons(), polygons), polygons)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32, np.uint64])
def test_the_padding_of_unsigned_labels_is_no_class(dtype):
    targets = (ap.Image(), ap.Boxes("xyxy"), ap.PerBox())
    sample = IMAGE, np.float32([[2, 2, 9, 9], [20, 20, 30, 30]]), np.array([0, 255], dtype)
    crop = CROP_THEN_PAD[0]
    assert mapped([crop, ap.PadBoxes(3)], targets, *sample)[1].tolist() == [255, -1, -1]
    assert mapped([crop], targets, *(each[None] for each in sample))[1].tolist() == [[255, -1]]
    assert mapped([crop], targets, *sample)[1].dtype == dtype


def test_an_id_that_has_no_signed_dtype_is_refused():
    aug = ap.Compose([ap.PadBoxes(2)], (ap.Image(), ap.Boxes("xyxy"), ap.PerBox()))
    with pytest.raises(ValueError, match="does not fit"):
        aug(IMAGE, np.float32([[2, 2, 9, 9]]), np.uint64([2**63]))


@pytest.mark.parametrize(
    ("width", "named"), [(5, "angle"), (6, "3D boxes"), (7, "3D boxes"), (8, "OrientedBoxes")]
)
def test_the_error_about_wider_rows_names_what_they_may_be(width, named):
    with pytest.raises(ValueError, match=named) as caught:
        run([], ap.Boxes("xyxy"), np.ones((2, width), np.float32))
    assert "extra_columns" not in str(caught.value)


def test_3d_boxes_do_not_pass_as_extra_columns():
    aug = ap.Compose([ap.HorizontalFlip()], (ap.Volume(), ap.Boxes("xyxy", extra_columns=True)))
    with pytest.raises(ValueError, match="3D boxes"):
        aug(np.zeros((8, 8, 8, 1), np.uint8), np.float32([[1, 2, 3, 5, 6, 4]]))


def test_a_rotated_box_stays_within_its_tile_of_a_mosaic():
    images = np.stack([IMAGE + value for value in range(4)])
    whole = np.float32([[[0, 0, 64, 0, 64, 64, 0, 64]]] * 4)
    aug = ap.Compose([ap.Mosaic()], (ap.Image(), ap.OrientedBoxes("corners"), ap.PerBox()))
    images, boxes, ids = aug(images, whole, np.arange(4)[:, None], seed=0)
    for sample, row in np.ndindex(4, 4):
        box = rasterizing.union(boxes[sample, row].reshape(1, 4, 2).astype(float), (64, 64))
        np.testing.assert_array_equal(box, images[sample, ..., 0] == ids[sample, row])


def test_a_pixel_that_is_covered_before_and_after_a_distortion_counts_once():
    class Shift(ap.Transform):
        def draw(self, rng, view):
            region = [(0, 0, 20, 64)]
            yield from (ap.Erase(region), ap.Displace(np.zeros((64, 64, 2))), ap.Erase(region))

    assert len(run([Shift()], ap.Boxes("xyxy", min_visibility=0.4), [[10, 10, 30, 30]])) == 1


def pieces_of(count, vertices):
    angles = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    rings = np.float32([32 + 20 * np.stack([np.cos(angles), np.sin(angles)], axis=1)] * count)
    rings = rings.reshape(count, vertices, 2)
    return {
        "boxes": np.hstack([rings.min(axis=1), rings.max(axis=1)]),
        "polygons": rings,
        "joints": rings[:, :3],
        "masks": np.ones((count, 64, 64), np.uint8),
        "labels": np.arange(count, dtype=np.uint8),
    }


@pytest.mark.parametrize("mixer", [ap.Mosaic(), ap.MixUp(), ap.CutMix(), ap.CopyPaste()], ids=repr)
@pytest.mark.parametrize("form", ["dense", "ragged", "padded"])
def test_switch_mixes_some_samples_beside_every_kind_of_object(mixer, form):
    counts = [2] * 5 if form == "dense" else [2, 0, 1, 0, 3]
    samples = [
        {"image": IMAGE, "src": np.int64(row % 2), "objects": pieces_of(count, 5)}
        for row, count in enumerate(counts)
    ]
    signature = tf.nest.map_structure(
        lambda v: tf.TensorSpec((None, *v.shape[1:]) if v.shape[:1] == (2,) else v.shape, v.dtype),
        samples[0],
    )
    dataset = tf.data.Dataset.from_generator(lambda: samples, output_signature=signature)
    objects = {
        "boxes": ap.Boxes("xyxy"),
        "polygons": ap.Polygons(),
        "joints": ap.Keypoints(),
        "masks": ap.InstanceMasks(),
    }
    steps = [ap.Switch("src", {0: mixer}), *[ap.PadBoxes(12, truncate=True)] * (form == "padded")]
    aug = ap.Compose(steps, {"image": ap.Image(), "objects": objects})
    batches = dataset.batch(5) if form == "dense" else dataset.ragged_batch(5)
    (out,) = batches.apply(aug.seeded(1))
    for row, count in enumerate(counts):
        polygons, labels = (out["objects"][key][row].numpy() for key in ("polygons", "labels"))
        assert len(polygons) == len(labels)
        if row % 2:
            assert np.count_nonzero(labels >= 0) == count
            for polygon in polygons[:count]:
                np.testing.assert_array_equal(polygon[:5], pieces_of(1, 5)["polygons"][0])
                assert (polygon[5:] == -1).all()
        else:
            assert (labels >= 0).any()


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_the_parts_of_an_object_are_united_as_pycocotools_does():
    rng = np.random.default_rng(0)
    for _ in range(40):
        corners = rng.integers(-4, 40, (3, 1, 2)) + np.int64(SQUARE > 10) * rng.integers(2, 24, 2)
        parts = [np.float32(part[:: rng.choice([1, -1])]) for part in corners]
        runs = coco.frPyObjects([part.ravel().tolist() for part in parts], 64, 64)
        masks = run([ap.Rasterize()], ap.Polygons(), [rasterizing.united(parts, (64, 64))])
        np.testing.assert_array_equal(masks[0], coco.decode(coco.merge(runs)))


def test_a_hole_in_a_part_stays_a_hole():
    ring = np.vstack([SQUARE, SQUARE[:1], SQUARE / 2 + 10, SQUARE[:1] / 2 + 10])
    outline = rasterizing.united([ring, SQUARE + np.float32([18, 0])], (64, 64))
    assert run([ap.Rasterize()], ap.Polygons(), [outline]).sum() == 38 * 20 - 10 * 10
