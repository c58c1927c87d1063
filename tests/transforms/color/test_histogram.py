import albumentations
import numpy as np
import pytest

import augpipe as ap
from tests.images import as_dtype, difference, noise, read_photo

PHOTO = read_photo(size=(60, 80))


@pytest.mark.parametrize("image", [PHOTO, PHOTO[..., 0]], ids=["rgb", "gray"])
def test_clahe_agrees_with_albumentations(image):
    expected = albumentations.CLAHE((3, 3), (4, 2), p=1)(image=image)["image"]
    np.testing.assert_array_equal(ap.CLAHE(3, grid=(2, 4))(image), expected)


def test_clahe_per_channel_treats_each_as_gray():
    expected = np.dstack([ap.CLAHE(3, 2)(PHOTO[..., channel]) for channel in range(3)])
    np.testing.assert_array_equal(ap.CLAHE(3, 2, per_channel=True)(PHOTO), expected)


def test_clahe_keeps_what_is_finer_than_8_bits():
    deep = as_dtype(PHOTO[..., 1] // 2 + 9, "uint16") + noise(60, 80) // 4
    assert len(np.unique(ap.CLAHE(2, 2)(deep))) > 1000


def test_fancy_pca_shifts_along_each_axis_by_its_variance():
    image = as_dtype(PHOTO // 2 + 64, "float32")
    variances, axes = np.linalg.eigh(np.cov(image.reshape(-1, 3).T))
    changes = np.array([ap.FancyPCA(0.5)(image, seed=seed) - image for seed in range(200)])
    assert np.ptp(changes, axis=(1, 2)).max() < 1e-6
    np.testing.assert_allclose((changes[:, 0, 0] @ axes).std(axis=0), 0.5 * variances, rtol=0.15)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_standardize_agrees_with_numpy(dtype, per_channel):
    image = PHOTO // 2 + 30
    x, axes = image / 255, (0, 1) if per_channel else None
    for method, expected in {
        "mean_std": (x - x.mean(axes)) / x.std(axes),
        "mean": x - x.mean(axes),
        "std": x / x.std(axes),
        "min_max": (x - x.min(axes)) / np.ptp(x, axes),
    }.items():
        result = ap.Standardize(method, per_channel=per_channel)(as_dtype(image, dtype))
        assert result.dtype == np.float32
        assert difference(result, expected).max() < 1e-4


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_a_flat_image_standardizes_to_zero(dtype):
    flat = as_dtype(np.full((375, 500, 3), 77), dtype)
    assert np.abs(ap.Standardize()(flat)).max() < 1e-6


def test_standardize_only_scales_alpha():
    alpha = noise(60, 80)
    result = ap.Standardize()(np.dstack([PHOTO, alpha]))
    assert difference(result, np.dstack([ap.Standardize()(PHOTO), alpha / 255])).max() < 1e-5


def test_color_is_refused_after_standardize():
    with pytest.raises(ValueError, match=r"Gamma.*needs the value range"):
        ap.Compose([ap.Standardize(), ap.Gamma(0.2)])(PHOTO)


def test_equalize_keeps_the_order_of_values_between_the_levels():
    ramp = np.linspace(0.2, 0.4, 4096, dtype=np.float32).reshape(64, 64)
    steps = np.diff(ap.Equalize()(ramp).ravel())
    assert steps.min() >= 0
    assert steps.max() < 0.002
