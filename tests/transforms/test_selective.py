"""`Only`, `Each` and `Switch`."""

import pickle

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import noise

IMAGE = noise(24, 32, 3)
PAIR = {"low": IMAGE, "high": IMAGE}
IMAGES = {"low": ap.Image(), "high": ap.Image()}


def test_only_changes_the_named_image_and_geometry_moves_both():
    aug = ap.Compose([ap.HorizontalFlip(p=1), ap.Only("low", [ap.Invert()])], IMAGES)
    for out in (aug(PAIR), next(tf.data.Dataset.from_tensors(PAIR).map(aug).as_numpy_iterator())):
        np.testing.assert_array_equal(out["low"], 255 - IMAGE[:, ::-1])
        np.testing.assert_array_equal(out["high"], IMAGE[:, ::-1])


def test_only_takes_indices_and_gives_each_image_its_own_static_type():
    chain = [ap.Only([0, 2], [ap.Grayscale(keep_channels=False), ap.ToFloat()])]
    aug = ap.Compose(chain, (ap.Image(),) * 3)
    data = tf.data.Dataset.from_tensors((IMAGE,) * 3).repeat(4).batch(2, True).map(aug)
    gray, color = tf.TensorSpec((2, 24, 32, 1)), tf.TensorSpec((2, 24, 32, 3), tf.uint8)
    assert data.element_spec == (gray, color, gray)
    np.testing.assert_array_equal(next(iter(data))[1][1], IMAGE)


def test_the_other_images_need_not_lie_in_a_value_range():
    sample = {"low": IMAGE, "high": IMAGE.astype(np.float32) - 900}
    out = ap.Compose([ap.Only("low", [ap.Brightness(0.2)])], IMAGES)(sample)
    np.testing.assert_array_equal(out["high"], sample["high"])


def test_erasing_one_image_of_two_leaves_the_labels_alone():
    sample = {**PAIR, "points": np.float32([[16, 12, 2]])}
    targets = {**IMAGES, "points": ap.Keypoints()}
    for fields, visibility in (("low", 2), (["low", "high"], 0)):
        out = ap.Compose([ap.Only(fields, [ap.Cutout(100)])], targets)(sample)
        assert not out["low"].any()
        assert out["high"].any() == bool(visibility)
        assert (out["points"][0, 2] == 2) == bool(visibility)


@pytest.mark.parametrize("make", [ap.Each, lambda chain: ap.Only("low", chain)])
def test_geometry_is_refused(make):
    class Slide(ap.Transform):
        def draw(self, rng, view):
            return ap.Warp([[1, 0, 3], [0, 1, 0]])

    with pytest.raises(ValueError, match="Rotate moves pixels"):
        make([ap.OneOf([ap.Invert(), ap.Rotate(5)])])
    with pytest.raises(ValueError, match="Slide on sample\\['low'\\]: it moves pixels"):
        ap.Compose([make([Slide()])], IMAGES)(PAIR)


def test_a_key_that_names_no_image_is_refused():
    with pytest.raises(ValueError, match="'lo' names no image"):
        ap.Compose([ap.Only("lo", [ap.Invert()])], IMAGES)(PAIR)


@pytest.mark.parametrize("batch", [False, True])
def test_each_draws_for_each_image_and_its_trace_replays(batch):
    sample = {key: np.stack([IMAGE] * 3) if batch else IMAGE for key in PAIR}
    shared = ap.Compose([ap.ColorJitter(0.4, 0.4)], IMAGES)(sample, seed=1)
    np.testing.assert_array_equal(shared["low"], shared["high"])
    out, trace = ap.Compose([ap.Each([ap.ColorJitter(0.4, 0.4)])], IMAGES).record(sample, seed=1)
    np.testing.assert_array_equal(out["low"], shared["low"])
    assert (out["low"] != out["high"]).mean() > 0.5
    for key, value in trace.replay(sample).items():
        np.testing.assert_array_equal(value, out[key])


@pytest.mark.parametrize("fuse", [False, True])
@pytest.mark.parametrize(
    "transform", [ap.Contrast((0.5, 0.5)), ap.ColorJitter(0, 0.5), ap.Equalize(), ap.AutoContrast()]
)
def test_one_draw_is_one_mapping_for_all_images(transform, fuse):
    first = IMAGE // 2 + 40
    second = first.copy()
    second[:, :16] = 0
    aug = ap.Compose([transform], IMAGES, fuse=fuse)
    for stack in (lambda x: x, lambda x: np.stack([x, x[::-1]])):
        out = aug(low=stack(first), high=stack(second), seed=0)
        np.testing.assert_array_equal(out["low"][..., 16:, :], out["high"][..., 16:, :])
        alone = transform(stack(first), seed=0)
        assert np.abs(out["low"].astype(int) - alone).max() <= 1


LABELS = np.array([0, 3, 1, 3, 7, 0])
BATCH = np.stack([np.roll(IMAGE, row, 0) for row in range(6)])


@pytest.mark.parametrize(
    ("values", "inverts", "flips"),
    [
        (LABELS, 3, (1, 7)),
        (LABELS, "3", ("1", "7")),
        (LABELS.astype(np.float32) / 10, 0.3, (0.1, 0.7)),
        (np.array([b"a", b"\xc3\xa9", b"b", b"\xc3\xa9", b"c", b"a"], object), "é", ("b", "c")),
    ],
)
def test_each_sample_goes_by_its_own_value(values, inverts, flips):
    aug = ap.Switch("kind", {inverts: ap.Invert(), flips: [ap.VerticalFlip(p=1)]})
    expected = BATCH.copy()
    expected[[1, 3]], expected[[2, 4]] = 255 - BATCH[[1, 3]], BATCH[[2, 4], ::-1]
    data = tf.data.Dataset.from_tensor_slices({"image": BATCH, "kind": values})
    for saved in (aug, ap.from_json(aug.to_json()), pickle.loads(pickle.dumps(aug))):
        assert saved == aug
    for out in (
        aug(image=BATCH, kind=values),
        aug(next(iter(data.batch(6)))),
        next(iter(data.batch(6).map(aug))),
        next(iter(data.map(aug).batch(6))),
    ):
        np.testing.assert_array_equal(out["image"], expected)
        np.testing.assert_array_equal(out["kind"], values)


def test_a_switch_is_exact_under_seeded():
    aug = ap.Switch(1, {range(2): ap.Rotate(30)}, default=ap.Brightness(0.5))
    data = tf.data.Dataset.from_tensor_slices((BATCH, LABELS)).repeat(4).batch(6)
    first, second = ([x for x, _ in data.apply(aug.seeded(5, 0, n))] for n in (None, 3))
    np.testing.assert_array_equal(first, second)
    assert (first[0].numpy() != first[1].numpy()).any()


def test_a_batch_that_straddles_two_stages_mixes_only_the_early_samples():
    images = np.arange(1, 7, dtype=np.uint8).repeat(32 * 32 * 3).reshape(6, 32, 32, 3) * 40
    boxes = np.tile(np.float32([[[0, 0, 32, 32]]]), (6, 1, 1))
    early = np.array([True, False, True, True, False, True])
    sample = {"image": images, "boxes": boxes, "ids": images[:, :1, 0, 0].astype(int), "on": early}
    targets = {"image": ap.Image(), "boxes": ap.Boxes("xyxy"), "ids": ap.PerBox()}
    aug = ap.Compose([ap.Switch("on", {True: ap.Mosaic(32)}, default=ap.Resize(32))], targets)
    out = next(tf.data.Dataset.from_tensors(sample).map(aug).as_numpy_iterator())
    np.testing.assert_array_equal(out["image"][~early], images[~early])
    np.testing.assert_array_equal(out["ids"][~early], [[80, -1, -1, -1], [200, -1, -1, -1]])
    for image, ids in zip(out["image"][early], out["ids"][early], strict=True):
        assert len(set(ids) - {-1}) > 1
        assert set(ids) <= {40, 120, 160, 240, -1}
        assert not np.isin(image, [80, 200]).all(axis=-1).mean() > 0.05


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ({"image": IMAGE, "lable": 3}, "'label' must name one field"),
        ({"image": IMAGE, "label": np.eye(4)[3]}, "one number or text for each sample"),
        (
            {"image": IMAGE, "label": "cat"},
            "holds strings, but the cases are for numbers such as 3",
        ),
        ({"image": BATCH, "label": LABELS[:4]}, "4 values for 6 samples"),
    ],
)
def test_a_field_that_could_never_match_is_refused(sample, message):
    with pytest.raises(ValueError, match=message):
        ap.Switch("label", {3: ap.Invert()})(sample)


def test_samples_are_mixed_only_with_those_that_agree_in_every_switch():
    images = np.broadcast_to(np.eye(8, dtype=np.float32)[:, None, None], (8, 4, 4, 8))
    groups = np.arange(8) % 4
    aug = ap.Compose([ap.Switch(key, {1: ap.MixUp(8, 2)}) for key in "ab"])
    for seed in range(5):
        out = aug(image=images, label=np.arange(8), a=groups % 2, b=groups // 2, seed=seed)
        partners = (groups[:, None] == groups) & (groups > 0) | np.eye(8, dtype=bool)
        np.testing.assert_array_equal(out["label"] > 0, partners)


def test_a_switch_with_too_few_values_is_refused_when_traced():
    sample = {"image": noise(6, 8, 8, 3), "label": np.arange(4)}
    with pytest.raises(ValueError, match="one number or text for each sample"):
        tf.data.Dataset.from_tensors(sample).map(ap.Switch("label", {3: ap.Invert()}))
