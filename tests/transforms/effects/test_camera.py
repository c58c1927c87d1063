import io

import numpy as np
import PIL.Image
import pytest
from scipy import ndimage

import augpipe as ap
from tests.images import difference, encode, noise


@pytest.mark.parametrize("format", ["jpeg", "webp"])
def test_compression_agrees_with_pillow(photo, format):
    expected = np.array(PIL.Image.open(io.BytesIO(encode(photo, format, quality=20))))
    assert difference(ap.Compression(20, format)(photo), expected).mean() < 0.5
    assert difference(photo, expected).mean() > 3


def test_compression_of_other_channel_counts_is_that_of_each_gray_plane(photo):
    expected = np.array(PIL.Image.open(io.BytesIO(encode(photo[..., 1], "jpeg", quality=20))))
    assert difference(ap.Compression(20)(photo[..., :2])[..., 1], expected).mean() < 0.5


def test_compression_refuses_a_side_that_the_format_cannot_hold():
    with pytest.raises(ValueError, match="Compression.*16383"):
        ap.Compression(format="webp")(noise(1, 16384, 3))


def test_downscale_pixelates_about_centers_and_leaves_masks_sharp():
    image, mask = noise(12, 18, 3), noise(12, 18, seed=1)
    result = ap.Downscale(1 / 3)(image=image, mask=mask)
    np.testing.assert_array_equal(result["image"], image[1::3, 1::3].repeat(3, 0).repeat(3, 1))
    np.testing.assert_array_equal(result["mask"], mask)


def test_downscale_by_area_averages_and_enlarges_as_scipy_does():
    image = noise(12, 18, 3)
    means = image.reshape(4, 3, 6, 3, 3).mean(axis=(1, 3))
    expected = ndimage.zoom(means, (3, 3, 1), order=1, mode="nearest", grid_mode=True)
    assert difference(ap.Downscale(1 / 3, down="area", up="linear")(image), expected).max() < 1.5


def test_chromatic_aberration_magnifies_red_and_blue_about_the_center(photo):
    result = ap.ChromaticAberration((0.05, 0.05), (-0.1, -0.1))(photo)
    center = (np.array(photo.shape[:2]) - 1) / 2
    for channel, factor in enumerate((1.05, 1, 0.9)):
        plane, offset = photo[..., channel].astype(float), center * (1 - 1 / factor)
        expected = ndimage.affine_transform(
            plane, np.eye(2) / factor, offset, order=1, mode="nearest"
        )
        assert difference(result[..., channel], expected).mean() < 0.5
