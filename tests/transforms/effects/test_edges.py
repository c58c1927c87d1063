import albumentations
import numpy as np
import pytest
from scipy import ndimage

import augpipe as ap
from tests.images import as_dtype, difference, noise, read_photo

# Large enough to be filtered in several strips.
PHOTO = read_photo(size=(180, 260))


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (
            ap.Sharpen(0.4, lightness=(0.7, 0.7)),
            albumentations.Sharpen((0.4, 0.4), (0.7, 0.7), p=1),
        ),
        (
            ap.UnsharpMask(amount=0.8, sigma=1.2, threshold=10 / 255, size=5),
            albumentations.UnsharpMask((5, 5), (1.2, 1.2), (0.8, 0.8), 10, p=1),
        ),
        (ap.Emboss(0.4, 0.6), albumentations.Emboss((0.4, 0.4), (0.6, 0.6), p=1)),
        (ap.Ringing(0.5, 7), albumentations.RingingOvershoot((7, 7), (np.pi / 2,) * 2, p=1)),
        (ap.Ringing(0.3, 15), albumentations.RingingOvershoot((15, 15), (0.3 * np.pi,) * 2, p=1)),
        (ap.Morphology("erode", (3, 2)), albumentations.Morphological((2, 3), "erosion", p=1)),
    ],
    ids=lambda each: type(each).__name__,
)
def test_it_agrees_with_albumentations(ours, theirs, dtype):
    image = as_dtype(PHOTO, dtype)
    level = 1 if dtype == "uint8" else 1 / 255
    assert difference(ours(image), theirs(image=image)["image"]).max() <= level


def test_unsharp_mask_agrees_with_scipy():
    blurred = ndimage.gaussian_filter(PHOTO / 1.0, (2, 2, 0), mode="mirror", truncate=3)
    expected = (PHOTO + 0.8 * (PHOTO - blurred)).clip(0, 255)
    assert difference(ap.UnsharpMask(amount=0.8, sigma=2)(PHOTO), expected).max() < 1


@pytest.mark.parametrize(
    ("operation", "oracle"),
    [
        ("dilate", ndimage.grey_dilation),
        ("erode", ndimage.grey_erosion),
        ("open", ndimage.grey_opening),
        ("close", ndimage.grey_closing),
    ],
)
def test_morphology_agrees_with_scipy_and_leaves_masks(operation, oracle):
    image, cross = noise(20, 30), ndimage.generate_binary_structure(2, 1)
    result = ap.Morphology(operation)(image=image, mask=image)
    np.testing.assert_array_equal(result["image"], oracle(image, footprint=cross))
    np.testing.assert_array_equal(result["mask"], image)


def test_superpixels_are_flat_in_their_mean_color():
    image = as_dtype(PHOTO[:90, :120], "float32")
    result = ap.Superpixels(48, share=1)(image)
    colors, labels = np.unique(result.reshape(-1, 3), axis=0, return_inverse=True)
    assert 40 <= len(colors) <= 48
    means = ndimage.mean(image[..., 1].ravel(), labels.ravel(), range(len(colors)))
    assert np.median(difference(colors[:, 1], means)) < 0.01


def test_superpixels_follow_an_edge_that_is_off_the_grid():
    y, x = np.mgrid[:90, :120]
    disc = np.where(np.hypot(y - 41, x - 67) < 31, 200, 40).astype(np.uint8)
    assert (difference(ap.Superpixels(100, share=1)(disc), disc) > 8).mean() < 0.005


def test_share_is_how_much_is_painted():
    image = as_dtype(PHOTO, "float32")
    painted = (ap.Superpixels(400, share=0.3)(image, seed=0) != image).any(axis=2)
    assert painted.mean() == pytest.approx(0.3, abs=0.08)
