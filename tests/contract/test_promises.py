"""A subclass's steps are held to what the class says about itself."""

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import noise

IMAGE = noise(12, 16, 3)


class Says(ap.Transform):
    """Claims to move nothing, and draws what `STEPS` has under `name`."""

    name: str
    geometric = False

    def draw(self, rng, view):
        return STEPS[self.name]


STEPS = {
    "Warp": ap.Warp([[1, 0, 3], [0, 1, 0]]),
    "Displace": ap.Displace(np.ones((12, 16, 2))),
    "Rotate": ap.Rotate(10),
    "Compose": [ap.Invert(), ap.Compose([ap.HorizontalFlip(p=0.01)])],
    "to gray": ap.ColorMatrix([[0.3, 0.6, 0.1]]),
    "to four": ap.ColorMatrix(np.ones((4, 3)) / 3),
    "Grayscale": ap.Grayscale(keep_channels=False),
    "ToFloat": ap.ToFloat(),
    "honest": [ap.Invert(), ap.ColorMatrix(np.eye(3)[::-1])],
}


class Grows(ap.Transform):
    def draw(self, rng, view):
        return ap.Warp(np.eye(3), (20, 20))


def on_arrays(aug, sample):
    return aug(sample)


def in_a_batch(aug, sample):
    return aug(tf.nest.map_structure(lambda value: np.stack([value] * 2), sample))


def in_map(aug, sample):
    return list(tf.data.Dataset.from_tensors(sample).map(aug))


every_way = pytest.mark.parametrize("run", [on_arrays, in_a_batch, in_map])
REFUSALS = (ValueError, tf.errors.InvalidArgumentError)


@every_way
@pytest.mark.parametrize("name", ["Warp", "Displace", "Rotate", "Compose"])
def test_what_says_it_moves_nothing_cannot_leave_boxes_behind(run, name):
    with pytest.raises(REFUSALS, match=f"Says on .*geometric = False, but it drew a {name}"):
        run(Says(name), {"image": IMAGE, "boxes": np.float32([[1, 1, 5, 5]])})


@every_way
@pytest.mark.parametrize("name", ["to gray", "to four"])
def test_it_cannot_change_the_channels_unannounced(run, name):
    with pytest.raises(REFUSALS, match="Says on .*channels"):
        run(Says(name), IMAGE)


@pytest.mark.parametrize("run", [in_a_batch, in_map])
@pytest.mark.parametrize("name", ["Grayscale", "ToFloat"])
def test_what_it_draws_is_not_cast_or_broadcast_into_the_planned_output(run, name):
    with pytest.raises(REFUSALS, match=r"but they declare uint8 \(12, 16, 3\)"):
        run(Says(name), IMAGE)


@every_way
def test_it_cannot_change_the_size_unannounced(run):
    with pytest.raises(REFUSALS, match=r"Grows on .*\(20, 20\), but its output_size says"):
        run(Grows(), IMAGE)


def test_a_kept_promise_passes():
    np.testing.assert_array_equal(Says("honest")(IMAGE), 255 - IMAGE[..., ::-1])
