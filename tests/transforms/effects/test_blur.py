import albumentations
import numpy as np
import pytest
from scipy import ndimage

import augpipe as ap
from tests.images import as_dtype, difference, noise, read_photo

# Large enough to be filtered in several strips.
PHOTO = read_photo(size=(180, 260))
every_dtype = pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])


def assert_filters_by(transform, weights, dtype, levels=0.51):
    expected = ndimage.correlate(PHOTO / 1.0, weights[..., None] / weights.sum(), mode="mirror")
    image = as_dtype(PHOTO, dtype)
    scale = 255 / as_dtype(np.array(255), dtype)
    assert difference(transform(image) * scale, expected).max() < levels


@every_dtype
@pytest.mark.parametrize("size", [3, 7])
def test_box(size, dtype):
    assert_filters_by(ap.BoxBlur(size), np.ones((size, size)), dtype, levels=1)


@every_dtype
@pytest.mark.parametrize(("size", "channels"), [(3, 2), (5, 3), (7, 1), (7, 5), (9, 2)])
def test_median(size, channels, dtype):
    image = as_dtype(noise(70, 110, channels), dtype)
    expected = ndimage.median_filter(image, (size, size, 1), mode="nearest")
    np.testing.assert_array_equal(ap.MedianBlur(size)(image), expected)


@every_dtype
def test_motion_runs_counter_clockwise(dtype):
    assert_filters_by(ap.MotionBlur(5, (0, 0)), np.ones((1, 5)), dtype)
    assert_filters_by(ap.MotionBlur(15, (45, 45)), np.eye(11)[::-1], dtype)


@pytest.mark.parametrize("size", [7, 13])
def test_motion_agrees_with_albumentations(size):
    theirs = albumentations.MotionBlur((size, size), False, (340, 340), (0, 0), p=1)
    assert difference(ap.MotionBlur(size, (20, 20))(PHOTO), theirs(image=PHOTO)["image"]).max() <= 1


@every_dtype
@pytest.mark.parametrize("radius", [0, 3, 10])
def test_defocus(radius, dtype):
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    assert_filters_by(ap.Defocus(radius), 1.0 * (x * x + y * y <= radius * radius), dtype)


def test_a_soft_defocus_agrees_with_albumentations():
    expected = albumentations.Defocus((4, 4), (0.45, 0.45), p=1)(image=PHOTO)["image"]
    assert difference(ap.Defocus(4, softness=0.45)(PHOTO), expected).max() <= 1


@every_dtype
def test_anisotropic_is_gaussian_along_each_axis(dtype):
    weights = ndimage.gaussian_filter(np.pad([[1.0]], 9), (3, 1), mode="constant", radius=9)
    assert_filters_by(ap.AnisotropicBlur(3, 1, (90, 90)), weights, dtype, levels=0.8)


@pytest.mark.parametrize(("sigma", "size"), [(1, 7), (3, 15)])
def test_anisotropic_agrees_with_albumentations(sigma, size):
    theirs = albumentations.AdvancedBlur(
        (size, size), (sigma, sigma), (2, 2), (-30, -30), (0.9999, 1.0001), (1, 1), p=1
    )
    ours = ap.AnisotropicBlur(sigma, 2, (30, 30), size=size)
    assert difference(ours(PHOTO), theirs(image=PHOTO)["image"]).max() <= 1


def test_a_high_beta_makes_a_flat_top():
    spot = np.pad(np.float32([[1]]), 10)
    assert (ap.AnisotropicBlur(4, 4, beta=16)(spot)[10, 7:14] > 0.02).all()


def test_zoom_is_the_mean_of_many_zooms():
    image, middle = as_dtype(PHOTO[..., 1], "float32"), np.array([179, 259]) / 2
    zooms = [
        ndimage.affine_transform(image, np.eye(2) * s, middle * (1 - s), order=1, mode="nearest")
        for s in 1.2 ** np.linspace(-0.5, 0.5, 41)
    ]
    expected = np.mean(zooms, axis=0)
    assert difference(ap.ZoomBlur(1.2)(image), expected).mean() < 0.006
    assert difference(image, expected).mean() > 0.03


def test_glass_takes_each_neighbor_equally_often():
    places = np.float32(np.dstack(np.mgrid[:100, :120]))
    moves = (ap.GlassBlur(0, reach=2)(places, seed=0) - places)[2:-2, 2:-2].reshape(-1, 2)
    found, counts = np.unique(moves, axis=0, return_counts=True)
    assert found.tolist() == [[y, x] for y in range(-2, 3) for x in range(-2, 3)]
    np.testing.assert_allclose(counts / len(moves), 1 / 25, rtol=0.2)


@pytest.mark.parametrize(
    "transform",
    [ap.BoxBlur(), ap.MotionBlur((3, 15)), ap.Defocus(), ap.AnisotropicBlur((1, 3), (0.2, 1))],
    ids=repr,
)
def test_a_point_stays_where_it_is(transform):
    spot = np.pad(np.float32([[1]]), 15)
    for seed in range(10):
        np.testing.assert_allclose(
            ndimage.center_of_mass(transform(spot, seed=seed)), 15, atol=1e-3
        )


def test_only_odd_sizes_are_taken_and_drawn():
    with pytest.raises(ValueError, match="size must be odd"):
        ap.BoxBlur((3, 6))
    spot = np.pad(np.float32([[1]]), 6)
    assert {(ap.BoxBlur()(spot, seed=seed) > 1e-4).sum() for seed in range(30)} == {9, 25, 49}


def test_a_zoom_blur_is_centered():
    image, blur = noise(21, 30, 3).astype(np.float32) / 255, ap.ZoomBlur((1.3, 1.3))
    np.testing.assert_allclose(blur(image[::-1, ::-1]), blur(image)[::-1, ::-1], atol=0.015)
