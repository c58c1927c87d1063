"""Crops, padding, resizes and warps, against NumPy, Pillow, SciPy and TensorFlow."""

import numpy as np
import PIL.Image
import pytest
import tensorflow as tf
from scipy import ndimage

import augpipe as ap
from tests.images import difference, noise

IMAGE = noise(20, 30, 3)
NUMPY_MODES = {
    "constant": "constant",
    "reflect": "symmetric",
    "mirror": "reflect",
    "replicate": "edge",
    "wrap": "wrap",
}


def corners_after(transform, seed, size=(60, 80)):
    """Where the image's corners go, clockwise from top left."""
    corners = np.float64([[0, 0], [1, 0], [1, 1], [0, 1]]) * size[::-1]
    aug = ap.Compose([transform], (ap.Image(), ap.Keypoints()))
    return aug(np.zeros(size, np.uint8), corners, seed=seed)[1]


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (ap.Crop(1, 2, 3, 4), IMAGE[1:4, 2:6]),
        (ap.CenterCrop((9, 10)), IMAGE[5:14, 10:20]),
        (ap.CenterCrop(4, position="bottom_left"), IMAGE[-4:, :4]),
        (ap.CropBorders(0.1, 0.2, 0, 0.5), IMAGE[2:16, :15]),
        (ap.HorizontalFlip(p=1), IMAGE[:, ::-1]),
        (ap.VerticalFlip(p=1), IMAGE[::-1]),
        (ap.Transpose(), IMAGE.swapaxes(0, 1)),
        *((ap.RandomRotate90(turns=(k, k)), np.rot90(IMAGE, k)) for k in range(-1, 4)),
        (ap.Rotate((-90, -90), expand=True), np.rot90(IMAGE, -1)),
        (ap.PadTo((25, 10)), np.pad(IMAGE, ((2, 3), (0, 0), (0, 0)))),
        (ap.PadTo(multiple=8, position="top_left"), np.pad(IMAGE, ((0, 4), (0, 2), (0, 0)))),
        (ap.Pad((1, 2)), np.pad(IMAGE, ((1, 1), (2, 2), (0, 0)))),
        (ap.Affine(translate=(0.1, 0.1)), np.pad(IMAGE, ((2, 0), (3, 0), (0, 0)))[:20, :30]),
        *(
            (ap.Pad((1, 25, 3, 4), border=name), np.pad(IMAGE, ((1, 25), (3, 4), (0, 0)), mode))
            for name, mode in NUMPY_MODES.items()
        ),
    ],
    ids=lambda value: repr(value) if isinstance(value, ap.Transform) else "",
)
def test_lossless_transforms(transform, expected):
    np.testing.assert_array_equal(transform(IMAGE), expected)


@pytest.mark.parametrize("channels", [1, 3, 6])
@pytest.mark.parametrize("transform", [ap.Pad(9), ap.Rotate((45, 45))])
def test_the_fill_reaches_every_channel(transform, channels):
    color = list(range(10, 10 + channels))
    assert (
        ap.Compose([transform], ap.Image(114))(noise(20, 20, channels))[0, 0].tolist()
        == [114] * channels
    )
    assert ap.Compose([transform], ap.Image(color))(noise(20, 20, channels))[0, 0].tolist() == color


def test_a_fill_keeps_its_color_through_conversions():
    for convert in (ap.ToFloat(), ap.Normalize()):
        first, second = (
            ap.Compose(t, ap.Image(114)) for t in ([convert, ap.Pad(1)], [ap.Pad(1), convert])
        )
        np.testing.assert_allclose(first(IMAGE), second(IMAGE), atol=1e-6)
    assert not ap.Compose([ap.Normalize(), ap.Pad(1)])(IMAGE)[0].any()


def test_random_crop_reaches_every_place():
    places = {
        tuple(-corners_after(ap.RandomCrop((3, 5), padding=1), seed, (3, 4))[0])
        for seed in range(80)
    }
    assert places == {(x, y) for x in (-1, 0) for y in (-1, 0, 1)}


def test_zoom_out_keeps_the_whole_image():
    out = ap.ZoomOut((2, 2))(IMAGE | 1, seed=0)
    assert out.shape == (40, 60, 3)
    np.testing.assert_array_equal(out[out > 0], (IMAGE | 1).ravel())


@pytest.mark.parametrize("size", [(13, 17), (41, 50), (20, 77)])
def test_resize_is_tensorflows_bilinear(size):
    plain = ap.Resize(size, antialias=False)(IMAGE)
    assert difference(plain, tf.image.resize(IMAGE, size).numpy()).max() <= 1


def test_a_shrink_by_four_is_tensorflows_antialiased_one():
    image = noise(40, 80, 3).astype(np.float32)
    np.testing.assert_allclose(
        ap.Resize((10, 20))(image), tf.image.resize(image, (10, 20), antialias=True), atol=1e-3
    )


@pytest.mark.parametrize("size", [(7, 11), (33, 47), (4, 10)])
def test_masks_are_resized_as_pillow_does(size):
    expected = PIL.Image.fromarray(IMAGE).resize(size[::-1], PIL.Image.NEAREST)
    result = ap.Compose([ap.Resize(size)], ap.Mask())(IMAGE)
    # A center exactly between two pixels may go to either, and OpenCV 4 and 5 differ there.
    clear = [
        np.arange(1, 2 * new, 2) * old % (2 * new) > 0
        for new, old in zip(size, (20, 30), strict=True)
    ]
    np.testing.assert_array_equal(result[np.ix_(*clear)], np.array(expected)[np.ix_(*clear)])


@pytest.mark.parametrize(
    ("transform", "size"),
    [
        (ap.ResizeShortSide(25), (25, 38)),
        (ap.ResizeShortSide(40, max_length=45), (30, 45)),
        (ap.ResizeLongSide(10), (7, 10)),
        (ap.Rescale(1.5), (30, 45)),
    ],
)
def test_proportional_resizes(transform, size):
    np.testing.assert_array_equal(transform(IMAGE), ap.Resize(size)(IMAGE))


def test_letterbox_is_resize_with_pad():
    expected = tf.image.resize_with_pad(IMAGE, 60, 60).numpy()
    assert difference(ap.LetterBox(60)(IMAGE), expected).max() <= 1


def test_scale_jitter_pads_below_and_right_or_crops():
    small = ap.ScaleJitter(60, scale=0.5)(IMAGE)
    np.testing.assert_array_equal(small, np.pad(IMAGE, ((0, 40), (0, 30), (0, 0))))
    corners = corners_after(ap.ScaleJitter(40, scale=3), 0)
    np.testing.assert_allclose(corners[2] - corners[0], (120, 90))


def test_random_resized_crop_stays_within_its_ranges():
    crop = ap.RandomResizedCrop(10, (0.2, 0.5), (0.5, 2))
    spans = np.array([np.ptp(corners_after(crop, seed, (600, 600)), axis=0) for seed in range(200)])
    fractions, ratios = 100 / spans.prod(axis=1), spans[:, 1] / spans[:, 0]
    np.testing.assert_allclose([fractions.min(), fractions.max()], [0.2, 0.5], atol=0.01)
    np.testing.assert_allclose(np.quantile(np.log2(ratios), [0, 0.5, 1]), [-1, 0, 1], atol=0.15)
    strip = noise(3, 300)
    np.testing.assert_array_equal(ap.RandomResizedCrop((3, 4), (0.9, 1))(strip), strip[:, 148:152])


@pytest.mark.parametrize(
    ("border", "mode"),
    [
        ("constant", "grid-constant"),
        ("reflect", "reflect"),
        ("replicate", "nearest"),
        ("wrap", "grid-wrap"),
    ],
)
def test_rotation_is_scipys(photo, border, mode):
    expected = ndimage.rotate(photo.astype(float), 25, reshape=False, order=1, mode=mode)
    gap = difference(ap.Rotate((25, 25), border=border)(photo), expected)
    assert gap.mean() < 0.5
    assert gap.max() < 8


def test_affine_on_paper():
    scaled = corners_after(ap.Affine(scale=(0.5, 0.5), scale_y=(2, 2), translate=(0.1, 0.1)), 0)
    np.testing.assert_allclose(scaled[[0, 2]], [[28, -24], [68, 96]])
    np.testing.assert_allclose(corners_after(ap.Affine(shear=(45, 45)), 0)[0], [30, 0], atol=1e-9)
    np.testing.assert_allclose(corners_after(ap.Affine(shear_y=(45, 45)), 0)[1], [80, -40])


def test_perspective_moves_corners_inwards_within_the_distortion():
    start = corners_after(ap.Compose([]), 0)
    moves = np.array([corners_after(ap.Perspective(0.5), seed) - start for seed in range(100)])
    inward = moves * np.sign((40, 30) - start) / (20, 15)
    assert 0 <= inward.min() < 0.02
    assert 0.98 < inward.max() <= 1
    assert all(ap.Perspective(1, zoom=True)(IMAGE | 1, seed=s)[1:-1, 1:-1].all() for s in range(30))


def test_elastic_shifts_by_at_most_alpha_and_sigma_smooths():
    grid = np.dstack(np.indices((150, 200), np.float32))
    slopes = []
    for sigma in (5, 20):
        shift = ap.Elastic(6, sigma, border="replicate")(grid, seed=0) - grid
        assert 4 < np.linalg.norm(shift, axis=2).max() < 6.05
        slopes.append(np.diff(shift[9:-9, 9:-9], axis=0).std() / shift.std())
    # White noise blurred by sigma has a slope of 1 / (sigma * sqrt(2)) times its size.
    np.testing.assert_allclose(slopes, 1 / (np.array([5, 20]) * np.sqrt(2)), rtol=0.35)


def test_a_side_too_long_to_warp_is_refused_but_can_be_cropped():
    strip = noise(2, 40_000)
    with pytest.raises(ValueError, match="Rotate on sample: a side of 40000"):
        ap.Rotate((1, 1))(strip)
    assert ap.Compose([ap.CenterCrop(2), ap.Rotate((1, 1))])(strip).shape == (2, 2)


@pytest.mark.parametrize("border", ["reflect", "mirror", "wrap"])
def test_a_cubic_warp_repeats_the_image_however_far_it_reads(border):
    shifted = ap.Affine(translate=(2.025, 2.025), interpolation="cubic", border=border)(IMAGE)
    padded = np.pad(IMAGE, ((60, 60), (90, 90), (0, 0)), NUMPY_MODES[border])
    near = ap.Affine(
        translate=(0.75 / 210,) * 2,
        translate_y=(0.5 / 140,) * 2,
        interpolation="cubic",
        antialias=False,
    )
    assert difference(shifted, near(padded)[20:40, 30:60]).max() <= 1


def test_area_interpolation_averages_what_each_pixel_covers():
    image = IMAGE.astype(np.float32)
    expected = tf.image.resize(image, (7, 11), "area").numpy()[1:6, 1:10]
    aug = ap.Compose([ap.Resize((7, 11), interpolation="area"), ap.CenterCrop((5, 9))])
    np.testing.assert_allclose(aug(image), expected, atol=1e-3)
