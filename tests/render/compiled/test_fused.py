"""The compiled uint8 kernel against SciPy, Pillow and formulas, which share none of its rules."""

import numpy as np
import PIL.Image
import pytest
from PIL import ImageEnhance, ImageOps
from scipy import ndimage

import augpipe as ap
from augpipe.render.raster import Raster
from tests.images import difference, noise, read_photo

MODES = {
    "constant": "grid-constant",
    "replicate": "nearest",
    "reflect": "reflect",
    "mirror": "mirror",
    "wrap": "grid-wrap",
}
FILL = 77
PHOTO = read_photo(size=(67, 90))
LUMA = np.array([0.299, 0.587, 0.114])


@pytest.fixture(autouse=True)
def without_opencv(monkeypatch):
    def refuse(raster, steps, out):
        pytest.fail(f"{steps} did not reach the compiled kernel")

    monkeypatch.setattr(Raster, "_run", refuse)


def given(*steps):
    class Given(ap.Transform):
        def output_size(self, height, width):
            return None, None

        def draw(self, rng, view):
            return steps

    return Given()


def slanted(rng, source, size, perspective):
    """A rotation, a zoom and a shear from the middle of `source` to near that of `size`."""
    angle, (height, width) = rng.uniform(0.1, 1.4) + rng.integers(4) * np.pi / 2, source
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix, before, after = np.eye(3), np.eye(3), np.eye(3)
    matrix[:2, :2] = rotation @ [[rng.uniform(0.7, 1.4), rng.uniform(-0.2, 0.2)], [0, 1]]
    matrix[2, :2] = rng.uniform(-0.002, 0.002, 2) * perspective
    before[:2, 2], after[:2, 2] = (-width / 2, -height / 2), np.divide(size[::-1], 2)
    after[:2, 2] += rng.uniform(-5, 5, 2)
    return after @ matrix @ before


def indices(matrix, size):
    """The row and the column of the source that each output pixel's center shows."""
    y, x = np.indices(size) + 0.5
    u, v, w = np.tensordot(np.linalg.inv(matrix), [x, y, np.ones(size)], 1)
    return np.array([v / w, u / w]) - 0.5


def sampled(image, places, order, border):
    planes = np.moveaxis(image.astype(np.float64), -1, 0)
    options = {"order": order, "mode": MODES[border], "cval": FILL}
    return np.dstack([ndimage.map_coordinates(plane, places, **options) for plane in planes])


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("border", MODES)
@pytest.mark.parametrize("interpolation", ["linear", "nearest"])
def test_a_warp_of_noise_is_scipys(interpolation, border, channels):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        source, size = (tuple(rng.integers(30, 70, 2).tolist()) for _ in range(2))
        image, matrix = noise(*source, channels, seed=seed), slanted(rng, source, size, seed % 2)
        step = ap.Warp(matrix, size, interpolation=interpolation, border=border, antialias=False)
        result, places = ap.Compose([given(step)], ap.Image(FILL))(image), indices(matrix, size)
        if interpolation == "linear":
            assert difference(result, sampled(image, places, 1, border)).max() <= 2
        else:
            no_tie = (abs(places % 1 - 0.5) > 0.01).all(axis=0)
            assert not difference(result, sampled(image, places, 0, border))[no_tie].any()


@pytest.mark.parametrize("seed", range(10))
def test_a_crop_a_warp_and_a_flip_are_one_resample_of_the_crop(seed):
    rng, images = np.random.default_rng(seed), noise(3, 60, 70, 3, seed=seed)
    matrix = slanted(rng, (40, 50), (40, 50), seed % 2)

    class Rotating(ap.Transform):
        def draw(self, rng, view):
            return ap.Warp(matrix, antialias=False)

    aug = ap.Compose([ap.Crop(7, 11, 40, 50), Rotating(), ap.HorizontalFlip(p=1)], ap.Image(FILL))
    for image, result in zip(images, aug(images), strict=True):
        expected = sampled(image[7:47, 11:61], indices(matrix, (40, 50)), 1, "constant")
        assert difference(result, expected[:, ::-1]).max() <= 2


@pytest.mark.parametrize("size", [(48, 64), (61, 97), (200, 65), (30, 41), (25, 130)])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_plain_resize_is_scipys(size, channels):
    image = noise(48, 64, channels)
    matrix = np.diag([size[1] / 64, size[0] / 48, 1])
    expected = sampled(image, indices(matrix, size), 1, "replicate")
    assert difference(ap.Resize(size, antialias=False)(image), expected).max() <= 1


@pytest.mark.parametrize(
    ("transform", "by_pillow", "levels"),
    [
        (ap.Resize((101, 150)), lambda p: p.resize((150, 101), PIL.Image.BILINEAR), 1),
        (ap.Transpose(), lambda p: p.transpose(PIL.Image.TRANSPOSE), 0),
        (ap.Pad(5), lambda p: ImageOps.expand(p, 5), 0),
    ],
)
def test_geometry_is_pillows(transform, by_pillow, levels):
    image = noise(64, 96, 3)
    expected = np.array(by_pillow(PIL.Image.fromarray(image)))
    assert difference(transform(image), expected).max() <= levels


@pytest.mark.parametrize("degrees", [-70, 13, 135])
def test_a_rotation_is_pillows_away_from_the_edge(degrees):
    image = noise(64, 64, 3)
    expected = np.array(PIL.Image.fromarray(image).rotate(degrees, PIL.Image.BILINEAR))
    assert difference(ap.Rotate((degrees, degrees))(image), expected)[11:-11, 11:-11].max() <= 2


@pytest.mark.parametrize(
    ("transform", "by_pillow", "levels"),
    [
        (ap.Brightness((1.3, 1.3)), lambda p: ImageEnhance.Brightness(p).enhance(1.3), 1),
        (ap.Contrast((0.6, 0.6)), lambda p: ImageEnhance.Contrast(p).enhance(0.6), 1),
        (ap.Contrast((1.7, 1.7)), lambda p: ImageEnhance.Contrast(p).enhance(1.7), 1),
        (ap.Saturation((1.8, 1.8)), lambda p: ImageEnhance.Color(p).enhance(1.8), 1),
        (ap.Grayscale(), lambda p: p.convert("L").convert("RGB"), 1),
        (ap.Invert(), ImageOps.invert, 0),
        (ap.Solarize(0.5), ImageOps.solarize, 0),
        (ap.Posterize(3), lambda p: ImageOps.posterize(p, 3), 0),
        (ap.AutoContrast(), ImageOps.autocontrast, 1),
        (ap.Equalize(), ImageOps.equalize, 1),
    ],
    ids=lambda each: type(each).__name__,
)
def test_color_is_pillows_for_each_image_of_a_batch(transform, by_pillow, levels):
    images = np.stack([PHOTO, PHOTO // 2 + 40])
    for image, result in zip(images, transform(images), strict=True):
        assert difference(result, np.array(by_pillow(PIL.Image.fromarray(image)))).max() <= levels


@pytest.mark.parametrize("seed", range(20))
def test_a_chain_of_color_steps_is_its_formula(seed):
    rng, image = np.random.default_rng(seed), noise(33, 47, 3, seed=seed)
    gain, power, vividness = rng.uniform((0.6, 1, 0.3), (1.3, 1.3, 1.2)).tolist()
    mixing, offset = rng.uniform(-0.15, 0.4, (3, 3)), rng.uniform(-0.1, 0.3, 3)
    mean, std = rng.uniform(0.3, 0.6, 3), rng.uniform(0.2, 0.3, 3)
    aug = ap.Compose(
        [
            ap.Brightness((gain, gain)),
            ap.Gamma((power, power)),
            ap.Saturation((vividness, vividness)),
            given(ap.ColorMatrix(mixing, offset)),
            ap.Normalize(mean.tolist(), std.tolist()),
        ]
    )
    values = (image / 255 * gain).clip(0, 1) ** power
    gray = (values @ LUMA)[..., None]
    values = (gray + (values - gray) * vividness).clip(0, 1)
    values = (values @ mixing.T + offset).clip(0, 1)
    assert difference(aug(image) * std + mean, values).max() * 255 <= 2
