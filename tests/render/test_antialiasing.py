"""An antialiased resize is Pillow's on every path, and no scale of a warp aliases."""

import io

import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import augpipe as ap
from augpipe.render.raster import Raster
from tests.images import difference, encode, noise, read_photo

FILTERS = {"linear": PIL.Image.BILINEAR, "cubic": PIL.Image.BICUBIC, "lanczos": PIL.Image.LANCZOS}
CHOOSES_ORDER = int(PIL.__version__.split(".")[0]) >= 13
each_filter = pytest.mark.parametrize("interpolation", FILTERS)
each_path = pytest.mark.parametrize("fuse", [True, False])


def pillow(image, size, interpolation):
    planes = (PIL.Image.fromarray(plane) for plane in np.moveaxis(image, -1, 0))
    return np.dstack([plane.resize(size[::-1], FILTERS[interpolation]) for plane in planes])


def harsh(*shape, seed=0):
    """Noise. An older Pillow always starts across, which shows where an overshoot is clipped."""
    pixels = noise(*shape, seed=seed)
    return pixels // 128 * 255 if CHOOSES_ORDER else pixels // 2 + 64


@each_filter
@each_path
def test_every_scale_is_pillows(interpolation, fuse, monkeypatch):
    if fuse:
        monkeypatch.delattr(Raster, "_run")
    rng = np.random.default_rng(0)
    for seed in range(60):
        sides = rng.choice([1, 2, 15, 16, 17, *rng.integers(3, 90, 6), 300], 4).tolist()
        image, size = harsh(*sides[:2], (1, 3, 4)[seed % 3], seed=seed), tuple(sides[2:])
        result = ap.Compose([ap.Resize(size, interpolation=interpolation)], fuse=fuse)(image)
        assert difference(result, pillow(image, size, interpolation)).max() <= 2, sides


@each_filter
@pytest.mark.parametrize("level", [0, 1, 130, 255])
def test_a_flat_image_stays_flat_at_any_shrink(interpolation, level):
    for side in (9, 200, 650, 9000):
        image = np.full((side, 40, 3), level, np.uint8)
        for each in (image, image.swapaxes(0, 1)):
            assert (ap.Resize(7, interpolation=interpolation)(each) == level).all()


@each_filter
@each_path
@pytest.mark.parametrize("size", [(23, 31), (40, 90), (100, 47)])
def test_crops_flips_and_padding_keep_it_pillows(interpolation, fuse, size):
    image, resize = harsh(70, 85, 3), ap.Resize(size, interpolation=interpolation)

    def resized(pixels):
        return pillow(np.ascontiguousarray(pixels), size, interpolation)

    def padded(pixels, mode="constant"):
        return np.pad(pixels, ((5, 5), (5, 5), (0, 0)), mode)

    cases = [
        (
            [ap.Crop(7, 11, 50, 60), resize, ap.HorizontalFlip(p=1)],
            resized(image[7:57, 11:71])[:, ::-1],
        ),
        ([ap.VerticalFlip(p=1), resize, ap.Crop(3, 4, 18, 20)], resized(image[::-1])[3:21, 4:24]),
        ([ap.Transpose(), resize], resized(image.swapaxes(0, 1))),
        ([resize, ap.Transpose()], resized(image).swapaxes(0, 1)),
        ([ap.Pad(5), resize], resized(padded(image))),
        ([resize, ap.Pad(5)], padded(resized(image))),
        ([ap.Pad(5, border="reflect"), resize], resized(padded(image, "symmetric"))),
        ([resize, ap.Pad(5, border="replicate")], padded(resized(image), "edge")),
    ]
    for transforms, expected in cases:
        assert difference(ap.Compose(transforms, fuse=fuse)(image), expected).max() <= 2, transforms


@each_filter
@pytest.mark.parametrize(
    ("dtype", "channels"),
    [
        ("uint8", 2),
        ("uint8", 7),
        ("uint16", 3),
        ("int16", 1),
        ("float32", 3),
        ("float32", 5),
        ("float64", 3),
    ],
)
def test_other_dtypes_and_channels_are_pillows(interpolation, dtype, channels):
    image = noise(50, 61, channels) // 2 + 64
    result = ap.Resize((33, 19), interpolation=interpolation)(image.astype(dtype))
    expected = pillow(np.float32(image), (33, 19), interpolation)
    assert result.dtype == dtype
    assert difference(result, expected).max() <= (1e-3 if "float" in dtype else 1.2)


@each_filter
def test_a_video_a_dataset_and_an_export_are_pillows(interpolation):
    frames, resize = harsh(3, 45, 52, 3), ap.Resize((31, 30), interpolation=interpolation)
    expected = np.stack([pillow(frame, (31, 30), interpolation) for frame in frames])
    aug = ap.Compose([resize])
    mapped = tf.data.Dataset.from_tensors(frames).map(aug).get_single_element()
    for result in (ap.Compose([resize], ap.Video())(frames), mapped, aug.to_tf()(frames)):
        assert difference(np.asarray(result), expected).max() <= 2


def test_a_mask_is_not_blended_and_nan_spreads_only_as_far_as_the_filter():
    mask, depth = noise(60, 60) // 128 * 9, np.ones((60, 60, 1), np.float32)
    depth[30, 30] = np.nan
    for fuse in (True, False):
        aug = ap.Compose([ap.Resize(40)], (ap.Image(), ap.Mask()), fuse=fuse)
        image, ids = aug((depth, mask))
        assert set(np.unique(ids)) == {0, 9}
        assert np.argwhere(np.isnan(image[..., 0])).tolist() == [
            [19, 19],
            [19, 20],
            [20, 19],
            [20, 20],
        ]


@pytest.mark.parametrize("tilt", [0, 2e-4])
@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_a_slanted_shrink_aliases_equally_little_at_every_scale(tilt, dtype):
    """Stripes of 0.9 cycles for each output pixel can only show as a false, coarser pattern."""
    left = []
    for shrink in (1.9, 1.99, 2.01, 2.5, 3, 3.5, 3.99, 4.01, 6, 7.99, 8.01):
        side = round(64 * shrink)
        stripes = 128 + 100 * np.sin(np.arange(side) * (2 * np.pi * 0.9 / shrink))
        cos, sin = np.cos(0.4) / shrink, np.sin(0.4) / shrink
        matrix = np.array([[cos, sin, 0], [-sin, cos, 0], [tilt / shrink, 0, 1]])
        matrix = matrix @ [[1, 0, -side / 2], [0, 1, -side / 2], [0, 0, 1]]

        class Slant(ap.Transform):
            def draw(self, rng, view, matrix=matrix):
                return ap.Warp([[1, 0, 16], [0, 1, 16], [0, 0, 1]] @ matrix)

        left.append(
            Slant()(np.tile(stripes, (side, 1)).astype(dtype))[:32, :32].std() / stripes.std()
        )
    assert max(left) < 0.08


@pytest.mark.parametrize(
    ("shrink", "mean", "most"), [(2.1, 0.3, 2), (3.9, 0.3, 2), (4.1, 1, 15), (8.2, 1, 15)]
)
def test_a_jpeg_is_reduced_only_where_it_stays_close_to_pillows(shrink, mean, most):
    data = encode(read_photo(), "JPEG", quality=90)
    full = PIL.Image.open(io.BytesIO(data))
    size = round(full.height / shrink), round(full.width / shrink)
    result = ap.Compose([ap.Decode(), ap.Resize(size)])(data)
    gap = difference(result, pillow(np.array(full), size, "linear"))
    assert gap.mean() < mean
    assert gap.max() <= most
