import colorsys

import numpy as np
import pytest

import augpipe as ap
from tests.pictures import difference, noise


@pytest.mark.parametrize("turns", [-0.5, -0.07, 0.01, 1 / 3, 0.9])
def test_the_hue_is_rotated_as_by_colorsys(turns):
    image = noise(13, 11, 3)
    image[0], image[1, :, 0] = image[0, :, :1], image[1, :, 1]
    colours = (colorsys.rgb_to_hsv(*pixel) for pixel in image.reshape(-1, 3).tolist())
    expected = [colorsys.hsv_to_rgb((hue + turns) % 1, *rest) for hue, *rest in colours]
    result = ap.ColorJitter(hue=(turns, turns), style="torchvision")(image)
    assert abs(result.reshape(-1, 3) - np.array(expected)).max() < 0.501


@pytest.mark.parametrize("size", [(1, 1), (2, 37), (33, 65)])
def test_a_cubic_warp_of_bytes_is_that_of_floats(size):
    image, fill = noise(*size, 3), (200, 10, 90)
    warp = ap.Affine(rotate=180, scale=(1, 3), shear=10, translate=0.6, interpolation="cubic")
    exact = ap.Compose([warp], ap.Image(fill=fill, value_range=(0, 255)))
    for seed in range(10):
        result = ap.Compose([warp], ap.Image(fill=fill))(image, seed=seed)
        expected = exact(np.float32(image), seed=seed)
        # OpenCV 4 rounds each place to a 32nd of a pixel.
        assert difference(result, expected).mean() < 1.5 and difference(result, expected).max() < 12
