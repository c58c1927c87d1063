import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import noise

COUNT = 6
# Image i is white in channel i alone, so a mixed image's mean is its true label.
IMAGES = np.broadcast_to(np.eye(COUNT, dtype=np.float32)[:, None, None], (COUNT, 24, 32, COUNT))
LABELS = np.arange(COUNT)
MIXERS = [
    ap.MixUp(COUNT, 2),
    ap.CutMix(COUNT),
    ap.Mosaic(num_classes=COUNT),
    ap.Mosaic(20, num_classes=COUNT),
]


@pytest.mark.parametrize("mixer", MIXERS, ids=repr)
@pytest.mark.parametrize("one_hot", [False, True])
def test_label_weights_are_the_true_pixel_fractions(mixer, one_hot):
    for seed in range(10):
        images, labels = mixer(IMAGES, np.eye(COUNT) if one_hot else LABELS, seed=seed)
        assert labels.dtype == np.float32
        np.testing.assert_allclose(labels, images.mean(axis=(1, 2), dtype=float), atol=1e-6)
        assert (labels.diagonal() > 0).all()
        assert (labels.diagonal() < 1).all()


def test_in_one_of_after_normalize_with_a_short_last_batch():
    choice = ap.OneOf([*MIXERS[:3], ap.VerticalFlip()], p=0.8)
    aug = ap.Compose([ap.HorizontalFlip(), ap.Normalize(0.5, 0.5), choice, ap.Transpose()])
    samples = tf.data.Dataset.from_tensor_slices({"image": IMAGES, "label": LABELS})
    dataset = samples.batch(5).repeat(15).map(aug)
    assert dataset.element_spec["label"] == tf.TensorSpec([None, COUNT], tf.float32)
    for out in dataset.as_numpy_iterator():
        np.testing.assert_allclose(
            out["label"], out["image"].mean(axis=(1, 2), dtype=float) / 2 + 0.5, atol=1e-6
        )


@pytest.mark.parametrize("mixer", [ap.CutMix(), ap.Mosaic()])
def test_masks_are_cut_with_the_image(mixer):
    out = mixer(image=IMAGES, mask=IMAGES.argmax(axis=3), seed=0)
    np.testing.assert_array_equal(out["mask"], out["image"].argmax(axis=3))
    assert all(len(np.unique(mask)) > 1 for mask in out["mask"])


def test_what_cannot_be_mixed_is_refused():
    with pytest.raises(ValueError, match="ids cannot be blended"):
        ap.MixUp()(image=IMAGES, mask=IMAGES.argmax(axis=3))
    with pytest.raises(ValueError, match="Mosaic on sample.1.*num_classes"):
        ap.Mosaic()(IMAGES, LABELS)
    with pytest.raises(ValueError, match="the sample has no label"):
        ap.MixUp(COUNT)(image=IMAGES, target=LABELS)
    declared = ap.Compose([ap.MixUp(COUNT)], {"image": ap.Image(), "target": ap.Label()})
    assert declared(image=IMAGES, target=LABELS)["target"].shape == (COUNT, COUNT)


def scenes(count):
    """Images of two rectangles each, painted with their ids."""
    rng = np.random.default_rng(0)
    starts = rng.integers(0, 10, (count, 2, 2)) + np.array([[0, 5], [30, 10]])
    boxes = np.concatenate([starts, starts + rng.integers(12, 20, (count, 2, 2))], axis=2)
    ids, masks = np.arange(1, 2 * count + 1).reshape(count, 2), np.zeros((count, 2, 40, 60), bool)
    for index in np.ndindex(count, 2):
        left, top, right, bottom = boxes[index]
        masks[index][top:bottom, left:right] = True
    centers = (boxes[..., None, :2] + boxes[..., None, 2:]) / 2 + 0.25
    points = np.concatenate([centers, np.ones((count, 2, 1, 1))], axis=3)
    objects = {"boxes": boxes.astype(np.float32), "ids": ids, "masks": masks, "points": points}
    return (masks * ids[..., None, None]).sum(axis=1).astype(np.uint8)[..., None], objects


TARGETS = (
    ap.Image(),
    {"boxes": ap.Boxes("xyxy"), "masks": ap.InstanceMasks(), "points": ap.Keypoints()},
)


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize(
    ("mixer", "rows"),
    [(ap.CutMix(), 4), (ap.CopyPaste(0.7), 4), (ap.Mosaic(interpolation="nearest"), 8)],
)
def test_objects_follow_their_pixels(mixer, rows, count):
    aug = ap.Compose([ap.HorizontalFlip(), mixer], TARGETS)
    dataset = tf.data.Dataset.from_tensors(scenes(count)).repeat(12).apply(aug.seeded(0))
    assert dataset.element_spec[1]["ids"].shape == (count, rows)
    grew = False
    for images, out in dataset.as_numpy_iterator():
        for row, image in enumerate(images[..., 0]):
            real = out["ids"][row] >= 0
            boxes, ids, masks, points = (
                out[key][row][real] for key in ("boxes", "ids", "masks", "points")
            )
            grew |= len(ids) > 2
            painted = (masks * ids[:, None, None]).sum(axis=0)
            np.testing.assert_array_equal(painted, image)
            for box, mask, ((x, y, visible),) in zip(boxes, masks, points, strict=True):
                if mask.any():
                    down, across = np.nonzero(mask)
                    extent = [across.min(), down.min(), across.max() + 1, down.max() + 1]
                    np.testing.assert_allclose(box, extent, atol=0.6)
                    assert (
                        not visible
                        or mask[
                            max(int(y) - 1, 0) : int(y) + 2, max(int(x) - 1, 0) : int(x) + 2
                        ].any()
                    )
    assert grew or count == 1


def test_mixup_keeps_the_boxes_of_both_in_a_ragged_batch():
    images, objects = scenes(2)
    sample = (
        images,
        {key: tf.ragged.stack([value[0], value[1, :1]]) for key, value in objects.items()},
    )
    ids = ap.Compose([ap.MixUp()], TARGETS)(sample)[1]["ids"]
    assert ids.to_list() == [[1, 2, 3], [3, 1, 2]]


@pytest.mark.parametrize("mixer", MIXERS, ids=repr)
@pytest.mark.parametrize("weights", [LABELS + 1, LABELS[:, None] / 4, np.eye(COUNT, 2, dtype="f")])
def test_weights_are_mixed_as_the_labels_are(mixer, weights):
    aug = ap.Compose([mixer], (ap.Image(), ap.Label(), ap.Weight()))
    dataset = tf.data.Dataset.from_tensors((IMAGES, LABELS, weights)).apply(aug.seeded(0))
    dtype = weights.dtype if weights.dtype.kind == "f" else np.float32
    assert dataset.element_spec[2] == tf.TensorSpec(weights.shape, dtype)
    for _, labels, mixed in (dataset.get_single_element(), aug(IMAGES, LABELS, weights.tolist())):
        np.testing.assert_allclose(mixed, np.asarray(labels) @ weights, atol=1e-5)


def test_a_weight_passes_a_pipeline_that_does_not_mix():
    aug = ap.Compose([ap.Resize(8)], (ap.Image(), ap.Weight()))
    assert ap.from_json(aug.to_json())(IMAGES[0], 3)[1] == 3
    assert aug.to_tf()(tf.constant(IMAGES[0]), tf.constant(3))[1] == 3


@pytest.mark.parametrize("mixer", [ap.MixUp(), ap.CutMix(), ap.Mosaic()], ids=repr)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "bool"])
def test_one_hot_labels_need_no_num_classes(mixer, dtype):
    dataset = tf.data.Dataset.from_tensors((IMAGES, np.eye(COUNT, dtype=dtype))).map(mixer)
    assert dataset.element_spec[1] == tf.TensorSpec([COUNT, COUNT], tf.float32)
    images, labels = dataset.get_single_element()
    np.testing.assert_allclose(labels, np.mean(images, axis=(1, 2), dtype=float), atol=1e-6)


@pytest.mark.parametrize("values", [LABELS * 2.5 - 4, LABELS % 2.0, LABELS * 0.0])
def test_with_one_class_a_float_label_is_blended_as_it_is(values):
    images, labels = ap.MixUp(1, alpha=2)(IMAGES, values)
    assert labels.shape == values.shape
    np.testing.assert_allclose(labels, images[:, 0, 0] @ values, atol=1e-5)


@pytest.mark.parametrize("tail", [(), (1,)])
def test_a_float_label_keeps_its_static_shape(tail):
    dataset = tf.data.Dataset.from_tensors((IMAGES, np.ones((COUNT, *tail), np.float32)))
    mixed = dataset.map(ap.CutMix(1))
    assert mixed.element_spec == dataset.element_spec
    assert mixed.get_single_element()[1].shape == (COUNT, *tail)


def test_beside_boxes_a_declared_one_hot_label_needs_no_num_classes():
    aug = ap.Compose([ap.MixUp(alpha=4)], (ap.Image(), ap.Label(), ap.Boxes("xyxy")))
    sample = (IMAGES, np.eye(COUNT), np.float32([[[1, 1, 3, 3]]] * COUNT))
    images, labels, _ = tf.data.Dataset.from_tensors(sample).map(aug).get_single_element()
    np.testing.assert_allclose(labels, images[:, 0, 0], atol=1e-6)


def test_what_only_resembles_one_hot_labels_is_refused():
    with pytest.raises(ValueError, match=r"0\.\.1 weights, got \[2, 3\]"):
        ap.MixUp()(IMAGES, np.arange(2 * COUNT).reshape(COUNT, 2))
    aug = ap.Compose([ap.Mosaic()], {"image": ap.Image(), "boxes": ap.Boxes("xyxy")})
    with pytest.raises(ValueError, match=r"labels.*the boxes' classes"):
        aug(image=IMAGES, boxes=np.ones((COUNT, 2, 4)), labels=np.ones((COUNT, 2), int))


@pytest.mark.parametrize("mixer", [ap.MixUp(), ap.CutMix(), ap.CopyPaste(1)], ids=repr)
def test_a_sample_that_is_its_own_partner_keeps_its_labels(mixer):
    images, objects = scenes(1)
    for seed in range(20):
        mixed, out = ap.Compose([mixer], TARGETS)(images, objects, seed=seed)
        np.testing.assert_array_equal(mixed, images)
        assert out["ids"].tolist() == [[1, 2, -1, -1]]
        for key, value in objects.items():
            np.testing.assert_array_equal(out[key][:, :2], value)


def mixed_rows(aug, seeds=100):
    results = [aug(IMAGES, LABELS, seed=seed) for seed in range(seeds)]
    for images, weights in results:
        np.testing.assert_allclose(images.mean(axis=(1, 2)), weights, atol=1e-5)
    return np.array([np.count_nonzero(weights, axis=1) for _, weights in results])


@pytest.mark.parametrize(
    "aug",
    [
        ap.MixUp(COUNT, 9, p=0.3),
        ap.CutMix(COUNT, 9, p=0.3),
        ap.Mosaic(num_classes=COUNT, p=0.3),
        ap.Compose([ap.HorizontalFlip(), ap.MixUp(COUNT, 9)], p=0.3),
        ap.OneOf([ap.CutMix(COUNT, 9), ap.VerticalFlip()], [3, 7]),
        ap.SomeOf([ap.MixUp(COUNT, 9, p=0.6), ap.VerticalFlip()], 1),
    ],
    ids=repr,
)
def test_p_is_for_each_sample_unless_it_is_per_batch(aug):
    mixed = mixed_rows(aug) > 1
    assert mixed.mean() == pytest.approx(0.3, abs=0.06) and mixed.all(axis=1).sum() < 3
    mixed = mixed_rows(ap.PerBatch(aug)) > 1
    assert mixed.mean() == pytest.approx(0.3, abs=0.14) and (mixed == mixed[:, :1]).all()


def test_a_partner_is_not_mixed_by_another_choice_already():
    assert (mixed_rows(ap.OneOf([ap.MixUp(COUNT, 9), ap.CutMix(COUNT, 9)]), 20) == 2).all()


def test_a_partner_has_been_through_the_same_transforms():
    mixing = ap.Compose([ap.Resize(8), ap.MixUp(COUNT, 9)])
    assert set(mixed_rows(ap.OneOf([mixing, ap.Resize(8)]), 10).ravel()) == {1, 2}


@pytest.mark.parametrize(
    "mixer",
    [
        ap.CutMix(p=0.5),
        ap.CopyPaste(1, p=0.5),
        ap.Mosaic(interpolation="nearest", p=0.5),
        ap.Mosaic(scenes(1)[0].shape[1:3], style="yolo", p=0.5),
    ],
    ids=repr,
)
def test_a_row_that_is_left_alone_keeps_its_objects(mixer):
    (images, objects), alone = scenes(4), 0
    for seed in range(10):
        mixed, out = ap.Compose([mixer], TARGETS)(images, objects, seed=seed)
        for row in np.flatnonzero((mixed == images).all(axis=(1, 2, 3))):
            alone += 1
            assert (out["ids"][row, 2:] == -1).all()
            for key, value in objects.items():
                np.testing.assert_array_equal(out[key][row, :2], value[row])
    assert 10 < alone < 30


def test_a_yolo_mosaic_lays_the_images_unscaled_around_the_center():
    images = [np.full((4 + i, 9 - i, 1), i + 1, np.uint8) for i in range(4)]
    boxes = [np.float32([[0, 0, 9 - i, 4 + i]]) for i in range(4)]
    aug = ap.Compose(
        [ap.Mosaic((20, 24), center=(0.5, 0.5), style="yolo")], (ap.Image(99), ap.Boxes("xyxy"))
    )
    for row, (image, own) in enumerate(zip(*aug(images, boxes, seed=0), strict=True)):
        expected = np.full((20, 24, 1), 99, np.uint8)
        for left, top, right, bottom in own.astype(int):
            assert 12 in (left, right) and 10 in (top, bottom)
            assert right - left + bottom - top == 13
            expected[top:bottom, left:right] = bottom - top - 3
        np.testing.assert_array_equal(image, expected)
        assert image[9, 11] == row + 1 and len(np.unique(image)) == 5
    assert ap.Mosaic(style="yolo")(noise(2, 5, 7, 3)).shape == (2, 10, 14, 3)
    with pytest.raises(ValueError, match="may pad"):
        ap.Mosaic(style="yolo")(image=noise(2, 5, 7, 3), mask=noise(2, 5, 7))
