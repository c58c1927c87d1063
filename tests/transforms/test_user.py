"""Users' own transforms get fusion, shapes, every target and JSON for free."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import noise

IMAGE = noise(20, 30, 3)


class Widen(ap.Transform):
    factor: int = 2

    def output_size(self, height, width):
        return height, width and width * self.factor

    def draw(self, rng, view):
        matrix = [[self.factor, 0, 0], [0, 1, 0]]
        return ap.Warp(matrix, self.output_size(*view.size), interpolation="nearest")


@dataclasses.dataclass(frozen=True)
class Tint(ap.Transform):
    color: tuple = (1, 0.5, 0)

    geometric = False

    def draw(self, rng, view):
        return ap.Curve(lambda values: values * self.color)


def test_a_geometric_transform():
    aug = ap.Compose([Widen(3), ap.HorizontalFlip(p=1)], (ap.Image(), ap.Boxes("xywh")))
    dataset = tf.data.Dataset.from_tensors((IMAGE, [[1.0, 2, 3, 4]])).map(
        ap.from_json(aug.to_json())
    )
    assert dataset.element_spec[0].shape == (20, 90, 3)
    image, boxes = next(dataset.as_numpy_iterator())
    np.testing.assert_array_equal(image, IMAGE.repeat(3, axis=1)[:, ::-1])
    assert boxes.tolist() == [[78, 2, 9, 4]]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_color_transform(dtype):
    tint = Tint([0.5, 1, 0])
    assert ap.from_json(tint.to_json()) == tint
    assert tint(np.full((1, 1, 4), 100, dtype)).tolist() == [[[50, 100, 0, 100]]]
    with pytest.raises(ValueError, match="Tint on sample.*before Normalize"):
        ap.Compose([ap.Normalize(), tint])(IMAGE)
    with pytest.raises(ValueError, match="Tint on sample.*value_range"):
        tint(IMAGE.astype(np.float32))


def test_a_generator_sees_each_step_and_may_use_transforms():
    class PadWhite(ap.Transform):
        def output_size(self, height, width):
            return None, None

        def draw(self, rng, view):
            yield ap.Invert()
            yield ap.Pad(int(view.image.max()) // 100)

    assert PadWhite()(np.uint8([[0]])).shape == (5, 5)


def test_a_wrong_output_size_is_refused():
    class Forgetful(ap.Transform):
        def draw(self, rng, view):
            return ap.Warp(np.eye(3), (4, 4))

    with pytest.raises(ValueError, match=r"Forgetful on sample.*\(4, 4\).*output_size"):
        Forgetful()(IMAGE)


def test_a_lambda_is_seeded_and_can_change_shape_and_dtype():
    def speckle(image, rng):
        return rng.random(image.shape[:2])[::2]

    aug = ap.Compose([ap.Lambda(speckle, shape=(10, 30), dtype="float32"), ap.Invert(), ap.Pad(1)])
    out = aug(IMAGE, seed=1)
    assert (out.shape, out.dtype) == ((12, 32), np.float32)
    np.testing.assert_array_equal(aug(tf.constant(IMAGE), seed=1), out)
    assert not np.array_equal(aug(IMAGE, seed=2), out)
    with pytest.raises(ValueError, match="other targets cannot follow"):
        aug(image=IMAGE, mask=IMAGE)


def test_the_range_is_checked_on_what_a_lambda_returns():
    floats = IMAGE.astype(np.float32)
    scaled = ap.Compose([ap.Lambda(lambda image, rng: image / 255), ap.Invert()])
    np.testing.assert_allclose(scaled(floats), 1 - IMAGE / 255, atol=1e-6)
    with pytest.raises(ValueError, match="Invert on sample: the values run from 0 to 255"):
        ap.Compose([ap.Lambda(lambda image, rng: image * 255), ap.Invert()])(floats / 255)


def test_pixels_that_a_draw_has_seen_do_not_change_under_it():
    class Undone(ap.Transform):
        def draw(self, rng, view):
            before = view.image
            return ap.Invert(), ap.Kernel(lambda pixels: before, takes=None)

    aug = ap.Compose([ap.HorizontalFlip(p=1), Undone()])
    np.testing.assert_array_equal(aug(IMAGE), IMAGE[:, ::-1])


class HideJoints(ap.Transform):
    geometric = False

    def draw(self, rng, view):
        return ap.Erase([(y - 1, x - 1, y + 1, x + 1) for x, y in view.keypoints[:1]], fill=1.0)


def test_a_transform_can_erase_where_a_visible_keypoint_is():
    aug = ap.Compose([ap.Pad(2), HideJoints()], (ap.Image(), ap.Keypoints()))
    points = np.float32([[1, 1, 0], [3, 5, 2], [7, 7, 2]])
    image, moved = aug(np.zeros((8, 8, 3), np.uint8), points)
    assert np.argwhere(image[..., 0] == 255).tolist() == [[6, 4], [6, 5], [7, 4], [7, 5]]
    assert (moved[:, 2] == 2).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (ap.Erase((0, 0, 2, 2)), "a list of \\(top, left, bottom, right\\)"),
        (ap.Erase(np.ones((3, 3), bool)), "a bool mask \\(8, 8\\)"),
        (ap.Erase([(0, 0, 2, 2)], fill=255), "0..1 values"),
        (ap.Erase([(0, 0, 2, 2)], fill="noise"), "needs seed="),
    ],
)
def test_a_malformed_erase_is_refused(step, message):
    class Hide(ap.Transform):
        def draw(self, rng, view):
            return step

    with pytest.raises(ValueError, match=message):
        Hide()(np.zeros((8, 8, 3), np.uint8))


@pytest.mark.parametrize("size", [(0, 4), (4, 0)])
def test_a_warp_to_an_empty_size_is_refused(size):
    class Empty(ap.Transform):
        def draw(self, rng, view):
            return ap.Warp(np.eye(3), size)

    with pytest.raises(ValueError, match="the output would be empty"):
        Empty()(noise(8, 8, 3))
