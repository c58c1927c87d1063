import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

import augpipe as ap
from augpipe.render.compiled import filters, hsv
from augpipe.render.opencv.color import adjust_hsv
from tests.images import ROOT, noise


def images(count):
    """Down to the smallest that the kernels serve, with a reach that fits."""
    rng = np.random.default_rng(0)
    for seed in range(count):
        channels = rng.integers(1, 8)
        height, width = rng.integers(2, 30), -(-64 // channels) + rng.integers(40) * (seed % 2)
        reach = int(rng.integers(1, min(height, width, 25)))
        yield noise(height, width, channels, seed=seed), reach, rng.uniform(0.1, 8)


def test_a_gaussian_blur_is_scipys_rounded():
    for pixels, reach, sigma in images(100):
        exact = ndimage.gaussian_filter(
            pixels * 1.0, sigma, mode="mirror", radius=reach, axes=(0, 1)
        )
        assert np.abs(filters.gaussian(pixels, sigma, reach) - exact).max() < 0.6
        for level in (0, 1, 128, 255):
            assert (filters.gaussian(np.full_like(pixels, level), sigma, reach) == level).all()


def test_a_box_blur_is_scipys_rounded():
    for pixels, reach, _ in images(100):
        size = 2 * min(reach, 5) + 1
        for each in (pixels, pixels | 248):
            exact = ndimage.uniform_filter(each * 1.0, size, mode="mirror", axes=(0, 1))
            np.testing.assert_array_equal(filters.box(each, size), np.rint(exact))


def test_hsv_is_opencvs_within_a_level():
    """Apart from ties, such as a shift by 25.5 levels, which may round either way."""
    for seed, amounts in enumerate(
        [(0, 1, 1), (0.01, 1.7, 0.6), (-0.4, 0.3123, 1.4123, 0.1123, -0.1123)]
    ):
        for pixels in (noise(1, 1 + seed, 3), noise(301, 333, 3, seed=seed)):
            expected = adjust_hsv(pixels, *amounts).astype(int)
            assert np.abs(hsv.adjust_hsv(pixels, *amounts) - expected).max() <= 1


def test_pipelines_give_what_opencv_gives_whether_or_not_the_kernel_serves_them():
    effects = {
        ap.GaussianBlur(sigma=(0, 12)): 1,
        ap.GaussianBlur(sigma=(0, 3), size=5): 1,
        ap.BoxBlur((1, 15)): 0,
        ap.HueSaturationValue(hue=0.2, saturation=0.5, value=0.5): 1,
    }
    for effect, tolerance in effects.items():
        for seed, shape in enumerate([(40, 52, 3), (3, 90, 4), (70, 70, 1), (9, 9, 3)] * 4):
            image = noise(*shape)[:, ::-1]
            fast, plain = (
                ap.Compose([effect], fuse=fuse)(image, seed=seed) for fuse in (True, False)
            )
            assert np.abs(fast.astype(int) - plain).max() <= tolerance


@pytest.mark.slow
def test_no_access_is_out_of_bounds():
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "scipys or hsv"]
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=environment)
    assert "3 passed" in done.stdout, done.stdout
