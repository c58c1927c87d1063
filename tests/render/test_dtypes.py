"""int16, float16 and float64 images, NaN, overshoot and far windows, against SciPy and NumPy."""

from collections import UserList

import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

import augpipe as ap
from tests.images import noise

IMAGE = noise(24, 32, 3)
BOARD = ((np.indices((64, 64)) // 2).sum(axis=0) % 2).astype(np.float32)[..., None]


@pytest.mark.parametrize("dtype", ["int16", "float16", "float64"])
@pytest.mark.parametrize("batch", [False, True])
def test_map_keeps_the_dtype_and_agrees_with_arrays(dtype, batch):
    image = (IMAGE / 255 if dtype != "int16" else IMAGE * 9.0 - 1000).astype(dtype)
    image = np.stack([image, image[::-1]]) if batch else image
    aug = ap.Compose([ap.Rotate(20), ap.Contrast(0.3), ap.GaussianBlur(sigma=1), ap.RandomCrop(16)])
    aug = ap.Compose([aug], ap.Image(value_range=(-1000, 3000) if dtype == "int16" else None))
    dataset = tf.data.Dataset.from_tensors(image).map(lambda image: aug(image, seed=4))
    assert dataset.element_spec.dtype == dtype
    np.testing.assert_array_equal(next(iter(dataset)), aug(image, seed=4), strict=True)


def test_float64_keeps_what_float32_would_lose():
    image = 0.5 + IMAGE * 1e-11
    np.testing.assert_allclose(ap.Invert()(image), 1 - image, rtol=0, atol=1e-15)
    np.testing.assert_allclose(ap.Gamma((2, 2))(image), image**2, rtol=0, atol=1e-15)
    np.testing.assert_array_equal(ap.HorizontalFlip(p=1)(image), image[:, ::-1])


def test_int16_is_warped_between_its_own_numbers():
    scan = (noise(24, 32).astype(np.int16) - 128) * 20
    shift = ap.Affine(translate=(0.375, 0.375), pixels=True, border="replicate")
    expected = ndimage.shift(scan.astype(float), 0.375, order=1, mode="nearest")
    assert np.abs(shift(scan) - expected).max() < 0.55


def test_int16_has_the_declared_black_and_white():
    aug = ap.Compose([ap.Invert(), ap.Pad(1)], ap.Image(fill=-1000, value_range=(-1000, 3000)))
    assert aug(np.int16([[-1000, 0, 3000]]))[1].tolist() == [-1000, 3000, 2000, -1000, -1000]


def test_no_data_is_left_out_of_what_is_measured():
    image = (IMAGE / 255).astype(np.float32)
    image[:8] = np.nan
    np.testing.assert_allclose(
        ap.Normalize(0.5, 0.25)(image), (image - 0.5) / 0.25, atol=1e-5, equal_nan=True
    )
    expected = (image - np.nanmean(image)) / np.nanstd(image)
    np.testing.assert_allclose(ap.Standardize()(image), expected, atol=1e-4, equal_nan=True)
    for aug in (ap.Contrast((0.5, 0.5)), ap.Equalize(), ap.AutoContrast()):
        np.testing.assert_allclose(aug(image)[8:], aug(image[8:]), atol=1e-6)


@pytest.mark.parametrize("channel", range(3))
def test_a_gap_in_one_channel_spares_the_channels_that_are_not_made_of_it(channel):
    image = (IMAGE / 255).astype(np.float32)
    image[3, 4, channel] = np.nan
    for aug in (
        ap.Normalize(),
        ap.ToFloat(),
        ap.ChannelShift(0.1),
        ap.Standardize(per_channel=True),
    ):
        np.testing.assert_array_equal(np.isnan(aug(image)), np.isnan(image))
    assert np.isnan(ap.Grayscale()(image)).sum() == 3


def test_a_blur_neither_spreads_a_gap_nor_darkens_its_rim():
    image = np.full((16, 16), 0.7, np.float32)
    image[5:9, 5:9] = np.nan
    np.testing.assert_allclose(ap.GaussianBlur(sigma=2)(image), image, atol=1e-6, equal_nan=True)


@pytest.mark.parametrize("interpolation", ["cubic", "lanczos"])
def test_overshoot_is_never_refused_however_often_it_adds_up(interpolation):
    image = BOARD
    for side in (50, 77, 61, 130):
        resize = ap.Resize(side, interpolation=interpolation)
        assert ap.Compose([resize, ap.ToRGB(), ap.Brightness(0.1)])(image).shape == (side, side, 3)
        image = resize(image)
    assert image.max() > 1


def test_geometry_does_not_clip_numbers_that_lie_outside_the_range():
    resize = ap.Resize(50, interpolation="cubic")
    assert resize(BOARD * 255).max() > 255


@pytest.mark.parametrize(
    ("border", "mode"),
    [("reflect", "symmetric"), ("mirror", "reflect"), ("replicate", "edge"), ("wrap", "wrap")],
)
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_a_window_far_outside_shows_what_padding_would(border, mode, dtype):
    class Far(ap.Transform):
        def draw(self, rng, view):
            return ap.Warp([[1, 0, 199_000], [0, 1, -150_000]], border=border)

    rows = np.pad(np.arange(24), (0, 150_000), mode)[-24:]
    columns = np.pad(np.arange(32), (199_000, 0), mode)[:32]
    image = IMAGE.astype(dtype)
    np.testing.assert_array_equal(Far()(image), image[rows][:, columns])


@pytest.mark.parametrize("kind", ["ISONoise", "StainJitter", "ChromaticAberration", "SunFlare"])
def test_an_image_that_the_draw_made_gray_gets_the_gray_of_the_result(kind):
    effect = getattr(ap, kind)()
    maybe = ap.Compose([ap.Grayscale(keep_channels=False, p=0.999), effect])
    rgb = ap.Compose([ap.Grayscale(p=0.999), effect])(IMAGE, seed=0)
    assert np.abs(maybe(IMAGE, seed=0)[..., 0] - rgb @ (0.299, 0.587, 0.114)).max() <= 1


def test_any_sequence_serves_as_a_size_or_a_range():
    def built(of):
        transforms = [
            ap.RandomResizedCrop(of([8, 9]), of([0.5, 1])),
            ap.Pad(of([of([1, 2]), 3])),
            ap.OneOf(of([ap.Invert(), ap.ChannelShift(of([of([0, 0.1])] * 3))]), of([1, 2])),
            ap.Text(of(["a", "b"]), color=of([0, 1, 0])),
            ap.Normalize(of([0.1, 0.2, 0.3]), of([1, 1, 1])),
        ]
        points = ap.Keypoints(of([of([0, 1])]))
        return ap.Compose(of(transforms), {"image": ap.Image(of([1, 2, 3])), "points": points})

    assert built(UserList) == built(list)
    assert ap.Resize(range(8, 10)) == ap.Resize((8, 9))


def test_a_pixel_that_lacks_one_channel_is_not_measured():
    image = np.full((4, 4, 3), 0.5, np.float32)
    image[0, :, 0] = np.nan
    np.testing.assert_allclose(ap.Contrast((0, 0))(image)[1:], 0.5, atol=1e-6)
