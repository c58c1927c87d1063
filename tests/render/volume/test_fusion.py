"""Chains of 3D moves as one resample, against the same moves one at a time."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import augpipe as ap
from tests.scans import SCIPY_MODES, on_scan, tissue

SCAN = tissue((22, 26, 30), sigma=3)
TARGETS = (ap.Volume(fill=0.5), ap.Mask(fill=9))


def lossless(rng):
    border = rng.choice([*SCIPY_MODES, "constant", "constant", "constant"]).item()
    size = rng.integers(8, 30, 3).tolist()
    return [
        ap.RandomCrop3D(size, pad_if_needed=True, border=border),
        ap.RandomCrop3D(size, pad_if_needed=True),
        ap.Pad3D(rng.integers(0, 5, 6).tolist(), border=border),
        ap.Flip3D(),
        ap.CubeSymmetry(),
        ap.HorizontalFlip(),
    ][rng.integers(6)]


def interpolating(rng):
    border = rng.choice([*SCIPY_MODES, "constant", "constant"]).item()
    return [
        ap.Affine3D(40, (0.8, 1.2), 0.1, border=border),
        ap.Affine3D(0, (0.8, 1.2), 0.1, border=border),
        ap.Elastic3D(2, 5, border=border),
        ap.Rotate(40, border=border),
        ap.Resize3D(rng.integers(14, 30, 3).tolist()),
    ][rng.integers(5)]


def both(transforms, seed, scan=SCAN):
    ids = (scan * 4).astype(np.uint8)
    augs = (ap.Compose(transforms, TARGETS, fuse=fuse) for fuse in (True, False))
    return [aug(scan, ids, seed=seed) for aug in augs]


def test_lossless_chains_are_exact():
    rng = np.random.default_rng(0)
    for seed in range(150):
        transforms = [lossless(rng) for _ in range(rng.integers(1, 6))]
        scan = (SCAN, np.stack([SCAN, 1 - SCAN, SCAN], axis=-1))[seed % 2]
        fused, plain = both(transforms, seed, np.asfortranarray(scan) if seed % 3 else scan)
        assert_array_equal(fused[0], plain[0], repr(transforms))
        assert_array_equal(fused[1], plain[1], repr(transforms))


def test_fusion_saves_blur_and_changes_nothing_else():
    rng = np.random.default_rng(1)
    for seed in range(60):
        kinds = rng.permutation([interpolating, lossless, lossless, interpolating][: 3 + seed % 2])
        transforms = [kind(rng) for kind in kinds]
        fused, plain = both(transforms, seed)
        gaps = np.abs(fused[0] - plain[0])
        assert gaps.mean() < 0.02 and (gaps > 0.2).mean() < 0.01, transforms
        assert (fused[1] != plain[1]).mean() < (0.15 if seed % 2 else 0.002), transforms


def test_what_a_crop_removed_does_not_come_back():
    scan = np.ones((30, 30, 30), np.float32)
    scan[8:22, 8:22, 8:22] = 0
    for middle in ([], [ap.Affine3D(scale=(1.1, 1.1))], [ap.Pad3D(3)]):
        for last in (ap.Affine3D(45), ap.Affine3D(45, (0.3, 0.3)), ap.Elastic3D(4, 4)):
            assert not on_scan([ap.CenterCrop3D(14), *middle, last], scan).any()


@pytest.mark.parametrize(("shrink", "merges"), [(1.45, True), (1.55, False), (2.5, False)])
def test_a_warp_may_shrink_by_one_and_a_half_on_the_way(shrink, merges):
    scan = np.random.default_rng(0).random((20, 20, 20), np.float32)
    down, up = (
        ap.Compose([ap.Affine3D(scale=(scale, scale))], ap.Volume())
        for scale in (1 / shrink, shrink)
    )
    inner, expected = (slice(4, -4),) * 3, scan if merges else up(down(scan))
    assert_allclose(ap.Compose([down, up])(scan)[inner], expected[inner], atol=1e-3)


def test_down_and_up_again_loses_detail():
    stripes = np.indices((24, 24, 24))[0].astype(np.float32) % 2
    down, up = ap.Affine3D(scale=(0.5, 0.5), size=12), ap.Affine3D(scale=(2, 2), size=24)
    assert_allclose(on_scan([down, up], stripes), 0.5)
    assert on_scan([ap.Resize3D(18), ap.Resize3D(24)], stripes).std() < 0.3
    there, back = (ap.Affine3D([(0, 0), (a, a), (0, 0)]) for a in (20, -20))
    assert_allclose(
        on_scan([there, back], stripes)[8:16, :, 8:16], stripes[8:16, :, 8:16], atol=1e-5
    )


@pytest.mark.parametrize("fuse", [True, False])
def test_a_strong_shrink_does_not_alias_or_shift(fuse):
    places = np.indices((61, 62, 63), np.float32)
    shrink = [ap.Affine3D(20, (0.22, 0.22), size=6)]
    assert_allclose(on_scan(shrink, places.sum(axis=0) % 2, fuse=fuse), 0.5, atol=1e-5)
    assert on_scan(shrink, places[0], fuse=fuse).mean() == pytest.approx(30, abs=1e-3)


def layouts(array):
    wide = np.zeros((len(array), array.shape[1] * 2, *array.shape[2:]), array.dtype)
    wide[:, ::2] = array
    backwards = np.flip(np.flip(array).copy())
    return (
        np.asfortranarray(array),
        wide[:, ::2],
        backwards,
        array.swapaxes(1, 2).copy().swapaxes(1, 2),
    )


@pytest.mark.parametrize("channels", [(), (2,)])
@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_the_bits_do_not_depend_on_the_memory_layout(dtype, channels):
    scan = (tissue((40, 45, 50, *channels)) * 1000).astype(dtype)
    chains = [
        [ap.Elastic3D(2, 5), ap.Affine3D(180, (0.8, 1.2)), ap.RandomCrop3D(21)],
        [ap.Affine3D(30, (0.3, 0.4))],
        [ap.RandomCrop3D((39, 44, 47)), ap.Pad3D(1), ap.Contrast(0.3)],
        [ap.Rotate(30), ap.GaussianBlur(sigma=1, depth=True)],
    ]
    for transforms in chains:
        expected = on_scan(transforms, scan, value_range=(0, 1000))
        for other in layouts(scan):
            assert_array_equal(on_scan(transforms, other, value_range=(0, 1000)), expected)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "moves",
    [
        [ap.Affine3D(30, (0.8, 1.2))],
        [ap.Elastic3D(5, 20), ap.Flip3D(p_axis=1), ap.Affine3D(30)],
        [ap.Pad3D(9), ap.QuarterTurn3D((0, 2), 1), ap.Rotate(30)],
        [ap.Resize3D((250, 400, 400))],
        [ap.PadTo3D(400, border="reflect")],
    ],
    ids=repr,
)
def test_a_patch_needs_no_copy_of_the_scan(moves, order):
    scan, mask = (np.zeros((200, 300, 300), dtype, order) for dtype in (np.float32, np.uint8))
    aug = ap.Compose([*moves, ap.RandomCrop3D(48), ap.Gamma(0.2)], TARGETS)
    aug(scan, mask, seed=0)
    tracemalloc.start()
    patch, labels = aug(scan, mask, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * (patch.nbytes + labels.nbytes)


def test_a_wrong_range_of_a_large_scan_is_refused():
    with pytest.raises(ValueError, match="Declare the true one"):
        on_scan([ap.CenterCrop3D(8), ap.Gamma(0.2, p=0.01)], np.full((130,) * 3, 900, np.float32))


@pytest.mark.parametrize(
    "first", [ap.RandomRotate90(turns=(1, 1)), ap.HorizontalFlip(p=1)], ids=repr
)
@pytest.mark.parametrize("second", [ap.Resize(10), ap.Resize3D(10), ap.Rotate(20)], ids=repr)
def test_a_rotation_and_a_resample_give_the_same_bits_in_fortran_order(first, second):
    scan = np.random.default_rng(0).integers(-999, 999, (21, 30, 26), np.int16)
    aug = ap.Compose([first, second], (ap.Volume(), ap.Mask(fill=0)))
    ours = aug(np.asfortranarray(scan), np.asfortranarray(scan), seed=0)
    np.testing.assert_array_equal(ours, aug(scan, scan, seed=0))
