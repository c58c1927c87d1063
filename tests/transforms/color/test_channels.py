import itertools

import numpy as np
import pytest

import augpipe as ap
from tests.images import as_dtype, noise

IMAGE = noise(6, 8, 3)


@pytest.mark.parametrize("gray", [IMAGE[..., 0], IMAGE[..., :1]], ids=["flat", "one channel"])
def test_to_rgb_repeats_gray(gray):
    np.testing.assert_array_equal(ap.ToRGB()(gray), IMAGE[..., [0, 0, 0]], strict=True)
    tinted = ap.Compose([ap.ToRGB(), ap.ChannelDropout(), ap.Normalize()])(gray)
    assert tinted.shape == (6, 8, 3)


def test_to_rgb_on_a_batch_and_on_mixed_fields():
    batch = noise(2, 6, 8, 1)
    np.testing.assert_array_equal(ap.ToRGB()(batch), batch.repeat(3, axis=3))
    color, gray = ap.Compose([ap.ToRGB()], (ap.Image(), ap.Image()))(IMAGE, IMAGE[..., 0])
    np.testing.assert_array_equal(color, IMAGE)
    np.testing.assert_array_equal(gray, IMAGE[..., [0, 0, 0]])


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_channel_shuffle_gives_every_order_exactly(dtype):
    image = as_dtype(IMAGE, dtype)
    orders = {image[..., order].tobytes() for order in itertools.permutations(range(3))}
    assert {ap.ChannelShuffle()(image, seed=seed).tobytes() for seed in range(60)} == orders


def test_channel_dropout_fills_some_and_leaves_the_rest():
    image, counts = noise(6, 8, 5), set()
    for seed in range(30):
        result = ap.ChannelDropout((1, 3), fill=0.2)(image, seed=seed)
        dropped = (result == 51).all(axis=(0, 1))
        np.testing.assert_array_equal(result[..., ~dropped], image[..., ~dropped])
        counts.add(dropped.sum())
    assert counts == {1, 2, 3}
    with pytest.raises(ValueError, match="would leave nothing"):
        ap.ChannelDropout(3)(IMAGE)


def test_on_channels_hands_over_those_channels_in_that_order():
    image = noise(6, 8, 6)
    expected = image.copy()
    expected[..., [4, 2, 0]] = ap.Sepia()(image[..., [4, 2, 0]])
    np.testing.assert_array_equal(ap.OnChannels([ap.Sepia()], [4, 2, 0])(image), expected)


def test_on_channels_takes_no_fourth_channel_for_alpha_and_knows_the_range():
    image = noise(6, 8, 5).astype(np.float32)
    aug = ap.Compose([ap.OnChannels([ap.Invert()], [0, 1, 2, 3])], ap.Image(value_range=(0, 255)))
    expected = np.dstack([255 - image[..., :4], image[..., 4]])
    np.testing.assert_allclose(aug(image), expected, atol=1e-3)


def test_on_channels_follows_the_seed():
    aug = ap.OnChannels([ap.GaussianNoise(0.1)], 1)
    assert (aug(IMAGE, seed=1) == aug(IMAGE, seed=1)).all()
    assert (aug(IMAGE, seed=1) != aug(IMAGE, seed=2)).any()


@pytest.mark.parametrize(
    ("inner", "channels", "message"),
    [
        (ap.HorizontalFlip(), [0], "HorizontalFlip changes the geometry"),
        (ap.ToFloat(), [0], "Move it outside"),
        (ap.ToRGB(), [0], "Move it outside"),
        (ap.Sepia(), [0, 1], "needs RGB"),
        (ap.Invert(), [3], "no channel 3"),
        (ap.Invert(), [1, 1], "each only once"),
    ],
)
def test_on_channels_refusals(inner, channels, message):
    with pytest.raises(ValueError, match=message):
        ap.OnChannels([inner], channels)(IMAGE)
