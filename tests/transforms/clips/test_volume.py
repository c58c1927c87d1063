import itertools

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import augpipe as ap
from tests.images import noise

TARGETS = (ap.Volume(), ap.Mask(fill=0))
VOXELS = np.arange(1, 4 * 5 * 6 + 1, dtype=np.uint8).reshape(4, 5, 6)


def run(transform, seed=0):
    """The transform on `VOXELS`, after checking that a mask has followed."""
    aug = ap.Compose([transform], TARGETS)
    volume, mask = aug(VOXELS[..., None], VOXELS.astype(np.int64), seed=seed)
    assert_array_equal(volume[..., 0], mask)
    return volume[..., 0]


def key(array):
    return array.shape, array.tobytes()


def outcomes(transform, draws):
    return {key(run(transform, seed)) for seed in range(draws)}


def flips(array, axes=(0, 1, 2)):
    subsets = (s for n in range(4) for s in itertools.combinations(axes, n))
    return [np.flip(array, subset) for subset in subsets]


def test_crops_are_slices():
    assert_array_equal(run(ap.CenterCrop3D((2, 2, 3))), VOXELS[1:3, 1:3, 1:4])
    blocks = np.lib.stride_tricks.sliding_window_view(VOXELS, (3, 4, 4)).reshape(-1, 3, 4, 4)
    assert outcomes(ap.RandomCrop3D((3, 4, 4)), 100) == set(map(key, blocks))


def test_a_small_volume_is_placed_anywhere():
    ends = ((0, 1), (1, 0))
    expected = {key(np.pad(VOXELS, (a, (0, 0), b))) for a in ends for b in ends}
    assert outcomes(ap.RandomCrop3D((5, 5, 7), pad_if_needed=True), 30) == expected
    assert outcomes(ap.PadTo3D((5, 2, 7), position="random"), 30) == expected


@pytest.mark.parametrize(
    ("border", "mode"),
    [
        ("constant", "constant"),
        ("reflect", "symmetric"),
        ("mirror", "reflect"),
        ("replicate", "edge"),
        ("wrap", "wrap"),
    ],
)
def test_padding_matches_numpy(border, mode):
    for transform, widths in [
        (ap.Pad3D((1, 6, 0, 2, 3, 1), border=border), ((1, 6), (0, 2), (3, 1))),
        (ap.Pad3D((1, 2, 0), border=border), ((1, 1), (2, 2), (0, 0))),
        (ap.PadTo3D((7, 1, 8), border=border), ((1, 2), (0, 0), (1, 1))),
        (ap.PadTo3D(multiple=3, position="start", border=border), ((0, 2), (0, 1), (0, 0))),
    ]:
        assert_array_equal(run(transform), np.pad(VOXELS, widths, mode))


def test_flips_match_numpy():
    assert_array_equal(run(ap.Flip3D(0, p_axis=1)), VOXELS[::-1])
    assert outcomes(ap.Flip3D(), 60) == set(map(key, flips(VOXELS)))
    assert outcomes(ap.Flip3D((0, 2)), 30) == set(map(key, flips(VOXELS, (0, 2))))


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3), 2)))
def test_quarter_turns_match_numpy(axes):
    for turns in range(-1, 4):
        assert_array_equal(run(ap.QuarterTurn3D(axes, turns)), np.rot90(VOXELS, turns, axes))


def test_the_cube_has_48_symmetries_and_24_rotations():
    orders = itertools.permutations(range(3))
    symmetries = {key(each) for order in orders for each in flips(VOXELS.transpose(order))}
    rotations = {
        key(np.rot90(np.rot90(np.rot90(VOXELS, a, (0, 1)), b, (0, 2)), c, (1, 2)))
        for a, b, c in itertools.product(range(4), repeat=3)
    }
    assert (len(symmetries), len(rotations)) == (48, 24)
    assert outcomes(ap.CubeSymmetry(), 500) == symmetries
    assert outcomes(ap.CubeSymmetry(mirror=False), 250) == rotations


def test_a_symmetry_can_be_undone():
    for seed in range(12):
        result, trace = ap.Compose([ap.CubeSymmetry()], ap.Volume()).record(VOXELS, seed=seed)
        assert_array_equal(trace.invert(result, ap.Mask()), VOXELS)


@pytest.mark.parametrize("size", [(7, 9, 11), (20, 21, 31), (3, 5, 31), (12, 12, 12)])
def test_resizing_matches_scipy(size):
    volume = noise(12, 14, 16).astype(np.float32) / 255
    result = ap.Compose([ap.Resize3D(size, antialias=False)], ap.Volume())(volume)
    factors = np.divide(size, volume.shape)
    expected = ndimage.zoom(volume, factors, order=1, mode="nearest", grid_mode=True)
    assert_allclose(result, expected, atol=1e-4)


@pytest.mark.parametrize("depth", [1, 3, 7, 13, 20, 30, 41, 90])
def test_a_resized_mask_takes_the_central_slice_and_a_ramp_stays_centered(depth):
    ramp = np.arange(60, dtype=np.float32).reshape(-1, 1, 1) * np.ones((2, 2), np.float32)
    aug = ap.Compose([ap.Resize3D((depth, 2, 2))], TARGETS)
    volume, mask = aug(ramp / 60, ramp.astype(np.int32))
    odd = 2 * np.arange(depth) + 1
    assert_array_equal(mask[:, 0, 0], odd * 30 // depth)
    assert_allclose(volume[:, 0, 0] * 60, (odd * 30 / depth - 0.5).clip(0, 59), atol=0.05)


def test_a_strong_shrink_of_the_depth_does_not_alias():
    stripes = np.tile(np.float32([0, 1]), 35).reshape(-1, 1, 1) * np.ones((2, 2), np.float32)
    smooth, aliased = (
        ap.Compose([ap.Resize3D((10, 2, 2), antialias=on)], ap.Volume())(stripes)
        for on in (True, False)
    )
    assert np.ptp(aliased) == 1
    assert_allclose(smooth, 0.5, atol=0.13)


def test_dropout_covers_one_block_anywhere():
    dropout = ap.CoarseDropout3D(1, 0.5, 0.8, 5 / 6, erase_masks=True)
    expected = set()
    for z, y, x in itertools.product(range(3), range(2), range(2)):
        covered = VOXELS.copy()
        covered[z : z + 2, y : y + 4, x : x + 5] = 0
        expected.add(key(covered))
    assert outcomes(dropout, 100) == expected
    volume, mask = ap.Compose([ap.CoarseDropout3D(3, fill=1)], TARGETS)(VOXELS, VOXELS, seed=0)
    assert (volume == 255).sum() == 3
    assert_array_equal(mask, VOXELS)


def test_a_batch_keeps_its_static_shape_through_map():
    aug = ap.Compose([ap.PadTo3D(6), ap.CubeSymmetry(), ap.RandomCrop3D((3, 4, 5))], TARGETS)
    dataset = tf.data.Dataset.from_tensors((VOXELS[..., None], VOXELS)).repeat(4).batch(4, True)
    dataset = dataset.apply(aug.seeded(0))
    assert [spec.shape for spec in dataset.element_spec] == [(4, 3, 4, 5, 1), (4, 3, 4, 5)]
    ((volumes, masks),) = dataset.as_numpy_iterator()
    assert_array_equal(volumes[..., 0], masks)
    assert len(set(map(key, masks))) == 4


def test_boxes_follow_within_the_slices_and_are_refused_across_them():
    targets, boxes = (ap.Volume(), ap.Boxes("xyxy")), np.float32([[1, 0, 3, 2]])
    _, rotated = ap.Compose([ap.QuarterTurn3D((1, 2), 1)], targets)(VOXELS, boxes)
    assert_array_equal(rotated, [[0, 3, 2, 5]])
    for transform in (ap.QuarterTurn3D((0, 1)), ap.CubeSymmetry()):
        with pytest.raises(ValueError, match="boxes and keypoints have no depth"):
            ap.Compose([transform], targets)(VOXELS, boxes)


def test_mistakes_are_refused():
    for transform in (ap.Resize3D(4), ap.CoarseDropout3D(), ap.Flip3D()):
        with pytest.raises(ValueError, match="needs frames or slices"):
            transform(VOXELS)
    with pytest.raises(ValueError, match="needs 5x5x5 voxels, but the volume is 4x5x6"):
        run(ap.RandomCrop3D(5))
    with pytest.raises(ValueError, match="third column is its visibility"):
        ap.Compose([ap.Flip3D()], (ap.Volume(), ap.Keypoints()))(VOXELS, np.ones((2, 3)))
    with pytest.raises(ValueError, match="two of a plane"):
        ap.QuarterTurn3D(0)
