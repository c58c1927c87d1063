import colorsys

import numpy as np
import pytest

import augpipe as ap
from augpipe.render.compiled import cubic
from augpipe.render.opencv import resample
from tests.images import difference, noise


@pytest.mark.parametrize("turns", [-0.5, -0.07, 0.01, 1 / 3, 0.9])
def test_the_hue_is_rotated_as_by_colorsys(turns):
    image = noise(13, 11, 3)
    image[0], image[1, :, 0] = image[0, :, :1], image[1, :, 1]
    colors = (colorsys.rgb_to_hsv(*pixel) for pixel in image.reshape(-1, 3).tolist())
    expected = [colorsys.hsv_to_rgb((hue + turns) % 1, *rest) for hue, *rest in colors]
    result = ap.ColorJitter(hue=(turns, turns), style="torchvision")(image)
    assert abs(result.reshape(-1, 3) - np.array(expected)).max() < 0.501


@pytest.mark.parametrize("size", [(1, 1), (2, 37), (33, 65)])
def test_the_cubic_warp_is_opencvs(size):
    image, fill, rng = noise(*size, 3), np.uint8([200, 10, 90]), np.random.default_rng(0)
    for _ in range(20):
        # OpenCV 4 rounds each place to a 32nd of a pixel.
        back = (*np.round(rng.normal(0, (1, 1, 20) * 2) * 8) / 8, 0, 0, 1)
        expected = resample.warp(image, back, (35, 70), "cubic", "constant", fill)
        assert difference(cubic.warp(image, back, (35, 70), fill), expected).max() <= 1


@pytest.mark.parametrize("far", [np.nan, np.inf, -1e30])
def test_the_cubic_warp_shows_the_fill_where_there_is_no_place(far):
    back, fill = (far, 0, 0, 0, far, 0, 0, 0, 1), np.uint8([200, 10, 90])
    assert (cubic.warp(noise(5, 5, 3), back, (3, 3), fill) == fill).all()
