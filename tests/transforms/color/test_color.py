"""Tone, color, filters, erasing and output, against Pillow, SciPy and colorsys."""

import colorsys

import numpy as np
import PIL.Image
import pytest
from PIL import ImageEnhance, ImageOps
from scipy import ndimage, stats
from scipy.spatial.transform import Rotation

import augpipe as ap
from tests.images import as_dtype, difference, noise

PILLOW = [
    (ap.Brightness((1.4, 1.4)), lambda x: ImageEnhance.Brightness(x).enhance(1.4), 1),
    (ap.Contrast((1.5, 1.5)), lambda x: ImageEnhance.Contrast(x).enhance(1.5), 1),
    (ap.Contrast((0.3, 0.3)), lambda x: ImageEnhance.Contrast(x).enhance(0.3), 1),
    (ap.Saturation((1.6, 1.6)), lambda x: ImageEnhance.Color(x).enhance(1.6), 1),
    (ap.Gamma((0.7, 0.7)), lambda x: x.point(lambda v: round(255 * (v / 255) ** 0.7)), 0),
    (ap.Invert(), ImageOps.invert, 0),
    (ap.Solarize(100 / 255), lambda x: ImageOps.solarize(x, 100), 0),
    (ap.Posterize(3), lambda x: ImageOps.posterize(x, 3), 0),
    (ap.Equalize(), ImageOps.equalize, 0),
    (ap.AutoContrast(), ImageOps.autocontrast, 1),
    (ap.AutoContrast(0.05), lambda x: ImageOps.autocontrast(x, 5), 1),
    (ap.Grayscale(), lambda x: x.convert("L").convert("RGB"), 1),
]


@pytest.mark.parametrize(
    ("transform", "oracle", "levels"), PILLOW, ids=[repr(row[0]) for row in PILLOW]
)
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_against_pillow(photo, transform, oracle, levels, dtype):
    dull = photo // 4 * 3 + 20
    white = as_dtype(np.uint8(255), dtype)
    result = transform(as_dtype(dull, dtype)).astype(float) * 255 / white
    slack = 0 if dtype == "uint8" else 0.51
    assert difference(result, np.array(oracle(PIL.Image.fromarray(dull)))).max() <= levels + slack


@pytest.mark.parametrize(
    "transform", [ap.Equalize(), ap.AutoContrast(), ap.Contrast(0.5), ap.Hue(0.5)]
)
def test_a_flat_gray_image_stays(transform):
    for shape in ((30, 30), (30, 30, 3)):
        assert (transform(np.full(shape, 77, np.uint8)) == 77).all()


@pytest.mark.parametrize(
    ("dtype", "value_range"), [("uint16", (0, 4095)), ("float32", (-1, 1)), ("uint8", (16, 235))]
)
@pytest.mark.parametrize(
    "transform", [row[0] for row in PILLOW[:6]] + [ap.ColorJitter(0.5, 0.5, 0.5, 0.2)], ids=repr
)
def test_any_value_range_gives_the_same_image(photo, transform, dtype, value_range):
    black, span = value_range[0], np.ptp(value_range)
    image = (photo / 255 * span + black).astype(dtype)
    unit = ((image.astype(float) - black) / span).astype(np.float32)
    result = ap.Compose([transform, ap.ToFloat()], ap.Image(value_range=value_range))(image, seed=0)
    assert difference(result, transform(unit, seed=0)).max() < (0.005 if dtype == "uint8" else 2e-4)


def test_hue_is_a_rotation_about_the_gray_axis(photo):
    rotation = Rotation.from_rotvec(np.ones(3) / np.sqrt(3) * 2 * np.pi * 0.15)
    expected = rotation.apply(photo.reshape(-1, 3).astype(float)).reshape(photo.shape).clip(0, 255)
    assert difference(ap.Hue((0.15, 0.15))(photo), expected).max() <= 1


def test_color_jitter_is_its_four_parts_where_nothing_clips(photo):
    image = as_dtype(photo, "float32") * 0.3 + 0.3
    amounts = [(1.2, 1.2), (0.7, 0.7), (1.3, 1.3), (0.1, 0.1)]
    parts = [
        kind(x)
        for kind, x in zip(
            (ap.Brightness, ap.Contrast, ap.Saturation, ap.Hue), amounts, strict=True
        )
    ]
    np.testing.assert_allclose(ap.ColorJitter(*amounts)(image), ap.Compose(parts)(image), atol=1e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [("uint8", 0.03), ("float32", 1e-4)])
def test_hsv_is_colorsys(dtype, tolerance):
    def oracle(rgb):
        h, s, v = colorsys.rgb_to_hsv(*rgb / 255)
        return colorsys.hsv_to_rgb((h - 0.2) % 1, min(1, s * 1.3), v * 0.8)

    image = noise(12, 12, 3)
    change = ap.Compose(
        [
            ap.HueSaturationValue(hue=(-0.2, -0.2), saturation=(1.3, 1.3), value=(0.8, 0.8)),
            ap.ToFloat(),
        ]
    )
    np.testing.assert_allclose(
        change(as_dtype(image, dtype)), np.apply_along_axis(oracle, 2, image), atol=tolerance
    )


def test_a_fourth_channel_can_be_a_color():
    assert ap.Compose([ap.Invert()], ap.Image(alpha=False))(
        np.uint8([[[1, 2, 3, 4]]])
    ).tolist() == [[[254, 253, 252, 251]]]


def test_gaussian_blur_is_scipys(photo):
    expected = ndimage.gaussian_filter(photo.astype(float), (2, 2, 0), mode="mirror", truncate=3)
    assert difference(ap.GaussianBlur(sigma=2)(photo), expected).max() <= 1


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_gaussian_noise_is_normal_and_white(dtype):
    gray = as_dtype(np.full((200, 200, 3), 128, np.uint8), dtype)
    added = ap.Compose([ap.GaussianNoise(0.1), ap.ToFloat()])(gray, seed=0) - 128 / 255
    assert stats.kstest(added.ravel(), stats.norm(0, 0.1).cdf).statistic < 0.015
    assert abs(added.std() - 0.1) < 0.001
    for axis in range(3):
        assert abs(np.corrcoef(added.ravel(), np.roll(added, 1, axis).ravel())[0, 1]) < 0.02
    assert not np.ptp(ap.GaussianNoise(0.1, per_channel=False)(gray), axis=2).any()


def test_erasing_covers_one_rectangle_within_its_ranges():
    for seed in range(40):
        region = ap.Erasing((0.1, 0.2), (2, 3))(np.ones((200, 200), np.uint8), seed=seed) == 0
        height, width = region.any(axis=1).sum(), region.any(axis=0).sum()
        assert region.sum() == height * width
        assert 0.098 < region.mean() < 0.203
        assert 1.95 < height / width < 3.05


def test_cutout_and_its_fills():
    image, mask = np.full((9, 9, 4), (10, 20, 30, 40), np.uint8), np.ones((9, 9), np.uint8)
    areas = {int((ap.Cutout(3)(mask, seed=seed) == 0).sum()) for seed in range(99)}
    assert areas == {4, 6, 9}
    assert ap.Cutout(99, fill=(1, 0, 0.2))(image)[0, 0].tolist() == [255, 0, 51, 40]
    assert ap.Cutout(99, fill="mean")(image)[0, 0].tolist() == [10, 20, 30, 40]
    assert (
        0.8
        < ap.Compose([ap.Normalize(), ap.Cutout(99, fill="noise")])(image, seed=0)[..., :3].std()
        < 1.2
    )
    for erase, expected in ((False, 1), (True, 255)):
        aug = ap.Compose([ap.Cutout(99, erase_masks=erase)], (ap.Image(), ap.Mask(255)))
        assert (aug(image, mask)[1] == expected).all()


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_normalize_and_conversions(dtype):
    image = noise(9, 9, 4)
    expected = (image / 255 - (*ap.IMAGENET_MEAN, 0)) / (*ap.IMAGENET_STD, 1)
    np.testing.assert_allclose(ap.Normalize()(as_dtype(image, dtype)), expected, atol=1e-6)
    np.testing.assert_allclose(ap.ToFloat()(as_dtype(image, dtype)), image / 255, atol=1e-7)
    np.testing.assert_array_equal(ap.ToDtype("uint8")(as_dtype(image, dtype)), image, strict=True)


def test_convert_boxes_and_truncation():
    aug = ap.Compose(
        [ap.ConvertBoxes("rel_center_xywh"), ap.PadBoxes(1, truncate=True)],
        (ap.Image(), ap.Boxes("yxyx")),
    )
    boxes = aug(noise(8, 16), np.int32([[0, 4, 4, 12], [1, 1, 2, 2]]))[1]
    np.testing.assert_array_equal(boxes, np.float32([[0.5, 0.25, 0.5, 0.5]]), strict=True)


@pytest.mark.parametrize("shape", [(300, 400, 3), (301, 401, 3), (700, 600)])
def test_large_images_take_the_same_tables(shape):
    image = noise(*shape)
    np.testing.assert_array_equal(ap.Posterize(3)(image), image & 0b11100000)
    mean = (0.1, 0.2, 0.3)[: image[0, 0].size]
    result = ap.Compose([ap.Posterize(3), ap.Normalize(mean, 0.5)])(image)
    np.testing.assert_allclose(result, ((image & 0b11100000) / 255 - mean) * 2, atol=1e-6)
