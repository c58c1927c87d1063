"""Fusion may save blur and rounding, and must change nothing else. `fuse=False` is the oracle."""

import numpy as np
import PIL.Image
import pytest
from scipy import ndimage

import augpipe as ap
from augpipe.render.opencv import pointwise, resample
from augpipe.render.program import Program
from tests import chains
from tests.images import COARSE_WARPS, as_dtype, difference, encode, noise, read_photo

BORDERS = ["constant", "reflect", "mirror", "replicate", "wrap"]


def both(transforms, sample, seed=0, targets=None):
    return [ap.Compose(transforms, targets, fuse=fuse)(sample, seed=seed) for fuse in (True, False)]


def ramps(height, width):
    """Each pixel holds its own x and y, and 1: interpolation reproduces these exactly."""
    y, x = np.mgrid[:height, :width] + 0.5
    return np.dstack([x, y, np.ones_like(x)]).astype(np.float32)


def count_calls(monkeypatch, module, *names):
    calls = []
    for name in names:
        original = getattr(module, name)

        def counted(*args, name=name, original=original):
            calls.append(name)
            return original(*args)

        monkeypatch.setattr(module, name, counted)
    return calls


@pytest.mark.parametrize("seed", range(150))
def test_lossless_chains_are_exact(seed):
    rng = np.random.default_rng(seed)

    def bordered(rng):
        return ap.RandomCrop(
            (50, 41), padding=9, pad_if_needed=True, border=BORDERS[rng.integers(5)]
        )

    transforms = chains.chain(rng, chains.lossless, chains.lossless, bordered, most=6)
    sample = noise(47, 61, 3), noise(47, 61).astype(np.int64) << 33
    fused, stepwise = both(transforms, sample, seed, (ap.Image((9, 8, 7)), ap.Mask(-1)))
    for a, b in zip(fused, stepwise, strict=True):
        np.testing.assert_array_equal(a, b, strict=True)


@pytest.mark.parametrize("seed", range(300))
def test_geometric_chains_show_the_same_places_and_the_same_fill(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    transforms = chains.chain(rng, chains.lossless, chains.resampling, chains.resampling)
    fused, stepwise = both(transforms, ramps(67, 90), seed, ap.Heatmap(flip_pairs=()))
    shown, empty = (
        ndimage.minimum_filter(m, 5) for m in (stepwise[..., 2] > 1 - 1e-5, stepwise[..., 2] == 0)
    )
    assert not fused[empty].any()
    shown[:3] = shown[-3:] = shown[:, :3] = shown[:, -3:] = False
    assert difference(fused, stepwise)[shown].max(initial=0) < 0.25
    assert difference(fused, stepwise)[..., 2].mean() < 0.03

    # The compiled kernel takes bytes. A quarter of a pixel is half a level, and each pass rounds.
    levels, compiled = (2, 2, 255), count_calls(monkeypatch, Program, "call")
    source = np.uint8(ramps(67, 90) * levels)
    result = ap.Compose(transforms)(source, seed=seed)
    assert compiled or np.array_equal(result, source)
    assert not result[empty].any()
    assert difference(result, stepwise * levels)[shown].max(initial=0) < 2
    assert difference(result, stepwise * levels)[..., 2].mean() < 0.03 * 255


@pytest.mark.parametrize("seed", range(150))
def test_chains_with_every_border_and_color_agree(seed):
    rng = np.random.default_rng(seed)

    def bordered(rng):
        return chains.resampling(rng, BORDERS[rng.integers(5)])

    def color(rng):
        return [ap.Brightness(0.5), ap.Invert(), ap.Hue(0.5), ap.Cutout(9)][rng.integers(4)]

    smooth = ndimage.gaussian_filter(read_photo(size=(67, 90)), (4, 4, 0))
    transforms = chains.chain(rng, chains.lossless, bordered, bordered, color)
    fused, stepwise = both(transforms, smooth, seed, ap.Image(fill=(0, 200, 0)))
    calm = (ndimage.morphological_gradient(stepwise, (5, 5, 1)) < 25).all(axis=2)
    calm[:2] = calm[-2:] = calm[:, :2] = calm[:, -2:] = False
    assert difference(fused, stepwise)[calm].max(initial=0) <= 8
    assert difference(fused, stepwise).mean() < 4


@pytest.mark.parametrize("seed", range(90))
def test_tone_chains_are_exact(seed):
    rng = np.random.default_rng(seed)
    dtype = ["uint8", "uint16", "float32"][seed % 3]
    transforms = [*chains.chain(rng, chains.tone, most=6), *[ap.Normalize()] * (seed % 2)]
    fused, stepwise = both(transforms, as_dtype(read_photo(size=(200, 230)), dtype), seed)
    np.testing.assert_allclose(fused, stepwise, atol=1e-6, rtol=0)


def test_geometry_is_one_resample_and_tone_is_one_lookup(monkeypatch, photo):
    resamples = count_calls(monkeypatch, resample, "warp", "resize", "flip")
    lookups = count_calls(monkeypatch, pointwise, "lookup")
    photo = np.dstack([photo, photo])  # Six channels are OpenCV's to render.
    geometry = [
        ap.Affine(rotate=20),
        ap.Perspective(),
        ap.RandomResizedCrop(80),
        ap.HorizontalFlip(p=1),
    ]
    tone = [ap.Brightness(0.3), ap.OneOf([ap.Gamma(0.3)]), ap.Solarize()]
    ap.Compose([*geometry, ap.Invert(p=0), *tone])(photo, seed=0)
    assert (resamples, lookups) == (["warp"], ["lookup"])


@pytest.mark.parametrize("before", [[], [ap.Resize((150, 150))], [ap.Rotate((3, 3))]])
def test_what_a_crop_cut_away_stays_away(before):
    image = np.full((100, 100), 255, np.uint8)
    image[15:85, 15:85] = 100
    result = ap.Compose([*before, ap.CenterCrop(60), ap.Rotate((30, 30))])(image)
    assert result.max() == 100
    assert 0.12 < (result < 50).mean() < 0.19


def test_a_gain_that_clips_stays_clipped():
    result = ap.Compose([ap.Brightness((2, 2)), ap.Brightness((0.5, 0.5)), ap.Gamma((1, 1))])
    assert result(np.uint8([[250, 100]])).tolist() == [[128, 100]]


def test_color_matrices_merge_only_where_nothing_clips(monkeypatch, photo):
    vivid = [ap.Saturation((3, 3)), ap.Saturation((0.3, 0.3))]
    assert difference(*both(vivid, photo)).max() <= 2
    assert difference(ap.Compose(vivid)(photo), ap.Saturation((0.9, 0.9))(photo)).max() > 20
    pale = [ap.Saturation((0.5, 0.5)), ap.Hue((0.1, 0.1))]
    assert difference(*both(pale, photo)).max() <= 2
    calls = count_calls(monkeypatch, pointwise, "mix_channels")
    ap.Compose(pale)(photo / 255)
    assert len(calls) == 1


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("offset", [-0.4, 0.4])
def test_a_matrix_that_clips_at_one_end_stays_clipped(dtype, offset):
    class ThereAndBack(ap.Transform):
        def draw(self, rng, view):
            return ap.ColorMatrix(np.eye(3), offset), ap.ColorMatrix(np.eye(3), -offset)

    image = noise(16, 16, 3)
    expected = (image / 255 + offset).clip(0, 1) - offset
    result = ap.ToFloat()(ThereAndBack()(as_dtype(image, dtype)))
    assert difference(result, expected).max() < 1.01 / 255


def test_color_keeps_its_place_around_geometry():
    image = np.full((2, 2), 10, np.uint8)
    assert ap.Compose([ap.Invert(), ap.Pad(1)])(image)[0, 0] == 0
    assert ap.Compose([ap.Pad(1), ap.Invert()])(image)[0, 0] == 255


@pytest.mark.parametrize("small", [(12, 16), (86, 115), (96, 30)])
def test_lost_detail_stays_lost(photo, small):
    fused, stepwise = both([ap.Resize(small), ap.Resize((96, 128))], photo)
    assert difference(fused, stepwise).max() <= 2
    assert difference(fused, photo).mean() > 1


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize(("shrink", "merges"), [(1.45, True), (1.55, False), (2.5, False)])
def test_a_warp_may_shrink_by_one_and_a_half_on_the_way(dtype, shrink, merges):
    image = as_dtype(noise(40, 40, 3), dtype)
    down, up = (ap.Affine(scale=(scale, scale)) for scale in (1 / shrink, shrink))
    expected = image if merges else up(down(image))
    gap = difference(ap.Compose([down, up])(image), expected)[4:-4, 4:-4]
    assert gap.max() <= image.max() / 250


def test_different_interpolations_do_not_merge(photo):
    transforms = [ap.Rescale(3, interpolation="nearest"), ap.Rotate((5, 5))]
    assert difference(*both(transforms, photo)).max() <= (4 if COARSE_WARPS else 1)


@pytest.mark.parametrize(
    "shrink",
    [
        ap.Resize(57),
        ap.Resize((130, 23)),
        ap.Affine(rotate=(10, 10), scale=(0.21, 0.21), border="reflect"),
        ap.Compose([ap.Rescale(0.6), ap.Rescale(0.7)]),
    ],
)
def test_a_strong_shrink_does_not_alias(shrink):
    checks = (np.indices((400, 400)).sum(axis=0) % 2 * 255).astype(np.uint8)
    assert difference(shrink(checks), np.full_like(shrink(checks), 128)).max() <= 8


def test_antialiasing_can_be_turned_off():
    checks = (np.indices((300, 300)).sum(axis=0) % 2 * 255).astype(np.uint8)
    assert set(np.unique(ap.Resize(100, antialias=False)(checks))) == {0, 255}


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.slow
def test_a_partial_decode_shows_what_a_full_one_does(seed, capfd):
    rng = np.random.default_rng(seed)
    exif = PIL.Image.Exif()
    exif[0x0112] = int(rng.integers(1, 9))
    height, width = rng.integers(60, 700, 2)
    image = ndimage.gaussian_filter(read_photo(size=(height, width)), (height / 40, width / 40, 0))
    options = {"subsampling": seed % 3, "progressive": seed % 7 == 0, "exif": exif, "quality": 95}
    data = encode(image, "JPEG", restart_marker_rows=int(seed % 5 == 0), **options)

    exact = [ap.Decode(), *chains.chain(rng, chains.lossless)]
    np.testing.assert_array_equal(*both(exact, data, seed))
    shrunk = [ap.Decode(), ap.RandomResizedCrop(48, (0.3, 1)), ap.HorizontalFlip()]
    gap = difference(*both(shrunk, data, seed))
    assert gap.mean() < 1.5
    assert gap[1:-1, 1:-1].max() <= 10
    assert not capfd.readouterr().err


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("size", [(28, 112), (112, 28)])
def test_a_crop_of_a_shrunk_image_is_that_part_of_the_whole(size, dtype):
    image = noise(256, 256, 3).astype(dtype)
    shrink = ap.Resize(size, interpolation="cubic")
    whole = ap.Compose([shrink, ap.Pad(1)])(image)[1:-1, 1:-1]
    for at in range(5, 14):
        part = ap.Compose([shrink, ap.Crop(at, at, 8, 8)])(image)
        np.testing.assert_allclose(part, whole[at : at + 8, at : at + 8].astype(int), atol=1)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("antialias", [False, True])
def test_a_rotation_merges_with_a_resize_whether_or_not_that_antialiases(antialias, order):
    image, half = noise(64, 64, 3), ap.Resize(32, antialias=antialias)
    once = ap.Affine(rotate=(10, 10), scale=(0.5, 0.5), size=32, antialias=antialias)
    merged = ap.Compose([half, ap.Rotate((10, 10))][::order])(image)
    np.testing.assert_allclose(merged[8:24, 8:24], once(image)[8:24, 8:24], atol=1)
