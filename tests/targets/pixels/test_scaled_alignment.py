"""A field with a scale shows the same places as the image, or the pipeline is refused."""

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from tests.images import noise


def enlarged(pixels, times):
    return pixels.repeat(times, 0).repeat(times, 1)


@pytest.mark.parametrize("grid", [3, (5, 2), 7])
@pytest.mark.parametrize("kind", [ap.Mask, ap.Heatmap, ap.Image])
def test_shuffled_tiles_hold_whole_pixels_of_every_field(kind, grid):
    small = noise(16, 22).astype(np.float32)
    targets = ap.Image(), kind(scale=0.25), ap.Mask(scale=1.5), ap.Keypoints(flip_pairs=())
    sample = enlarged(small, 4), small, enlarged(small, 6), np.float32([[30.5, 21.5, 2]])
    aug = ap.Compose([ap.GridShuffle(grid)], targets)
    for out in tf.data.Dataset.from_tensors(sample).repeat(3).apply(aug.seeded(0)):
        image, quarter, larger, ((x, y, _),) = (each.numpy() for each in out)
        assert not np.array_equal(quarter, small)
        np.testing.assert_array_equal(image, enlarged(quarter, 4))
        np.testing.assert_array_equal(larger, enlarged(quarter, 6))
        assert image[int(y), int(x)] == sample[0][21, 30]


def test_tiles_that_were_drawn_without_the_field_are_not_replayed_on_it():
    _, trace = ap.GridShuffle(3).record(noise(64, 64), seed=0)
    with pytest.raises(ValueError, match="tiles of 21x21 would cut through"):
        trace.replay(noise(64, 64), noise(16, 16), targets=(ap.Image(), ap.Mask(scale=0.25)))


@pytest.mark.parametrize("scale", [0.25, 4])
def test_a_mirror_at_pixel_centers_is_refused(scale):
    aug = ap.Compose([ap.Pad(8, border="mirror", p=0.001)], (ap.Image(), ap.Image(scale=scale)))
    with pytest.raises(ValueError, match="Use border='reflect'"):
        aug(noise(16, 16), noise(int(16 * scale), int(16 * scale)))


@pytest.mark.parametrize("border", ["reflect", "wrap"])
def test_a_repeating_border_lines_up_or_is_refused(border):
    small, targets = noise(8, 8), (ap.Image(), ap.Image(scale=0.25))
    image, quarter = ap.Compose([ap.Pad(8, border=border)], targets)(enlarged(small, 4), small)
    np.testing.assert_array_equal(image, enlarged(quarter, 4))
    for repeat in (ap.Pad(9, border=border), ap.Elastic(2, 7, border=border)):
        aug = ap.Compose([ap.CenterCrop(30), repeat, ap.Resize(32)], targets)
        with pytest.raises(ValueError, match=r"30x30 by then.*would not line up"):
            aug(enlarged(small, 4), small)
    inside = ap.Compose([ap.Crop(0, 0, 30, 30), ap.RandomCrop(16, border=border)], targets)
    image, quarter = inside(enlarged(small, 4), small)
    np.testing.assert_array_equal(image, enlarged(quarter, 4))
