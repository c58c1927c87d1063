"""The kernel for float32 and uint16, against SciPy, formulas and the OpenCV path."""

import numpy as np
import pytest
import tensorflow as tf

import augpipe as ap
from augpipe.render.raster import Raster
from tests.images import difference, noise
from tests.render.compiled.test_fused import FILL, LUMA, MODES, given, indices, sampled, slanted

KERAS = ap.Image(value_range=(0, 255))
RECIPE = [
    ap.RandomResizedCrop(30, interpolation="cubic"),
    ap.HorizontalFlip(),
    ap.Brightness(0.3, shift=0.1),
    ap.Contrast(0.4),
    ap.Cutout(7),
]


@pytest.mark.parametrize("dtype", ["float32", "uint16"])
@pytest.mark.parametrize("border", MODES)
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_warp_of_noise_is_scipys(dtype, border, channels, monkeypatch):
    monkeypatch.delattr(Raster, "_run")
    for seed in range(4):
        rng = np.random.default_rng(seed)
        source, size = (tuple(rng.integers(30, 70, 2).tolist()) for _ in range(2))
        image = noise(*source, channels, seed=seed).astype(dtype) * 200
        matrix = slanted(rng, source, size, seed % 2)
        step = ap.Warp(matrix, size, border=border, antialias=False)
        result = ap.Compose([given(step)], ap.Image(FILL))(image)
        assert difference(result, sampled(image, indices(matrix, size), 1, border)).max() < 0.52


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("dtype", "scale", "black"),
    [("float32", 1, 0), ("float32", 0.01, -1), ("uint16", 257, 0), ("uint16", 16, 50)],
)
def test_a_recipe_is_what_opencv_gives(dtype, scale, black, channels, monkeypatch):
    images = (noise(5, 41, 47, channels) * float(scale) + black).astype(dtype)
    target = ap.Image(value_range=(black, black + 255 * scale))
    color = [ap.ColorJitter(0.4, 0.4, 0.4, 0.1)] * (channels != 2) + [ap.Sepia()] * (channels > 2)
    transforms = [*RECIPE, *color, ap.Normalize(0.5, 0.25), ap.Erasing()]
    expected = ap.Compose(transforms, target, fuse=False)(images, seed=1)
    monkeypatch.delattr(Raster, "_run")
    result = ap.Compose(transforms, target)(images, seed=1)
    assert difference(result, expected).max() < (1e-4 if dtype == "float32" else 0.08 / scale)


def test_keras_batches_are_normalized_by_the_formula():
    images = np.float32(noise(4, 9, 11, 3))
    aug = ap.Compose(
        [ap.HorizontalFlip(p=1), ap.Saturation((0.5, 0.5)), ap.Normalize(0.4, 0.2)], KERAS
    )
    result = tf.data.Dataset.from_tensors(images).map(aug).get_single_element()
    pale = (images + (images @ LUMA)[..., None])[:, :, ::-1] / 2
    assert difference(result.numpy(), (pale / 255 - 0.4) / 0.2).max() < 1e-5


@pytest.mark.parametrize("gaps", [np.s_[3:9, 4:8], np.s_[..., 1], np.s_[::2, :, 0]])
@pytest.mark.parametrize("transform", [ap.Contrast((0.5, 0.5)), ap.Saturation((1, 1)), ap.Hue(0.3)])
def test_nan_is_no_data(gaps, transform):
    image = np.float32(noise(20, 20, 3))
    image[gaps] = np.nan
    fused, plain = (ap.Compose([transform], KERAS, fuse=on)(image, seed=1) for on in (True, False))
    np.testing.assert_allclose(fused, plain, atol=1e-3)


@pytest.mark.parametrize("value", [400, -100, np.inf])
def test_a_row_outside_its_range_is_refused(value):
    images = np.float32(noise(4, 9, 11, 3))
    images[2, 5, 5] = value
    with pytest.raises(ValueError, match=r"values run from|infinite"):
        ap.Compose([ap.Brightness(0.2)], KERAS)(images)


def test_an_overshoot_is_clipped_only_within_the_images_own_range():
    spot = np.ones((9, 9), np.float32)
    spot[3:5, 3:5] = -0.2
    resize = ap.Resize(40, interpolation="lanczos")
    assert resize(spot).min() == pytest.approx(-0.29)
    assert resize(spot * 100).min() < -30
