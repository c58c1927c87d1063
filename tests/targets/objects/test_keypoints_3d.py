"""`Keypoints(format="xyz")`, and mapping predictions back onto a scan."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import augpipe as ap
from tests.scans import distances, tissue

SHAPE, POINT = (28, 32, 36), np.float32([[20.2, 14.7, 12.4]])
BLOB = np.exp(-((distances(SHAPE, POINT[0, ::-1]) / 2.5) ** 2)).astype(np.float32)
XYZ = ap.Keypoints((), format="xyz")
UNDOABLE = [
    [ap.RandomCrop3D((24, 28, 30))],
    [ap.Pad3D((1, 2, 3, 4, 5, 6)), ap.Flip3D()],
    [ap.CubeSymmetry()],
    [ap.Resize3D((40, 20, 30))],
    [ap.Resize3D((13, 40, 40))],
    [ap.RandomResizedCrop3D(30, (0.8, 1))],
    [ap.Affine3D(180, (0.8, 1.2), 0.05, spacing=(1.5, 1, 1))],
    [ap.Rotate(40), ap.Flip3D(), ap.Affine3D(30, size=34), ap.CenterCrop3D(30)],
]
OTHERS = [
    [ap.Elastic3D(4, 20), ap.Affine3D(30)],
    [ap.Elastic(2, 10)],
    [ap.Perspective(0.1)],
    [ap.TemporalReverse(), ap.TemporalCrop(12, stride=2)],
]


@pytest.mark.parametrize("transforms", UNDOABLE + OTHERS, ids=repr)
def test_a_landmark_stays_in_its_blob(transforms):
    aug = ap.Compose(transforms, (ap.Volume(), ap.Heatmap(0), ap.Mask(fill=0), XYZ))
    for seed in range(4):
        scan, heat, mask, (point,) = aug(BLOB, BLOB, BLOB > 0.4, POINT, seed=seed)
        assert_array_equal(heat, scan)
        assert_allclose(np.add(ndimage.center_of_mass(scan), 0.5), point[::-1], atol=0.15)
        assert mask[tuple(point[::-1].astype(int))]


def test_a_distortion_is_followed_exactly_even_where_it_folds():
    places = np.indices(SHAPE, np.float32)[::-1].transpose(1, 2, 3, 0) + 0.5
    points = np.random.default_rng(0).uniform(9, 19, (40, 3))
    for alpha, tolerance in ((3, 0.05), (8, 0.4)):
        aug = ap.Compose([ap.Elastic3D(alpha, 4)], (ap.Volume(), XYZ))
        shown, moved = aug(places, points, seed=0)
        found = (moved > 0).all(axis=1)
        at = moved[found, ::-1].T - 0.5
        back = [ndimage.map_coordinates(shown[..., axis], at, order=1) for axis in range(3)]
        assert found.mean() > 0.95
        assert_allclose(np.transpose(back), points[found], atol=tolerance)


def test_visibility_missing_points_and_mirrored_pairs():
    points = np.float32([[3, 4, 5, 2], [3, 4, 25, 1], [-1, -1, -1, 0], [np.nan] * 3 + [0]])
    targets = (ap.Volume(), ap.Keypoints([(0, 1)], format="xyz"))
    transforms = [ap.Flip3D(0, p_axis=1), ap.CenterCrop3D((20, 32, 36)), ap.Pad3D((4, 0, 0))]
    _, moved = ap.Compose(transforms, targets)(BLOB, points)
    assert_array_equal(moved, [[3, 4, 3, 0], [3, 4, 23, 2], *points[2:]])
    for rotation in (ap.Flip3D((0, 1), p_axis=1), ap.CubeSymmetry(mirror=False), ap.Affine3D(5)):
        for seed in range(6):
            assert ap.Compose([rotation], targets)(BLOB, points, seed=seed)[1][0, 3] == 2


def test_landmarks_in_dense_and_ragged_batches():
    aug = ap.Compose(
        [ap.HorizontalFlip(), ap.Rotate(20), ap.Affine3D(30, size=24)], (ap.Volume(), XYZ)
    )
    scans = np.stack([BLOB[..., None]] * 3)
    counts = [1, 3, 2]
    ragged = tf.RaggedTensor.from_row_lengths(POINT.repeat(6, axis=0), counts)
    for points in (np.stack([POINT] * 3), ragged):
        ((result, moved),) = tf.data.Dataset.from_tensors((scans, points)).apply(aug.seeded(0))
        assert [len(row) for row in moved] == [len(row) for row in points]
        for scan, row in zip(result.numpy(), moved, strict=True):
            center = np.add(ndimage.center_of_mass(scan[..., 0]), 0.5)
            assert_allclose(center, row[-1].numpy()[::-1], atol=0.1)


@pytest.mark.parametrize("transforms", UNDOABLE, ids=repr)
def test_predictions_go_back_onto_the_scan(transforms):
    aug = ap.Compose(transforms, (ap.Volume(), ap.Mask(fill=0), XYZ))
    for seed in range(3):
        (scan, mask, point), trace = aug.record(BLOB, BLOB > 0.1, POINT, seed=seed)
        assert_allclose(trace.invert(point, XYZ), POINT, atol=1e-4)
        heat, ids = trace.invert(scan, ap.Heatmap(0)), trace.invert(mask, ap.Mask(fill=0))
        assert_allclose(ndimage.center_of_mass(heat), POINT[0, ::-1] - 0.5, atol=0.05)
        assert np.abs(heat - BLOB).max() < 0.3
        assert ids[BLOB > 0.35].all() and not ids[BLOB < 0.01].any()


def test_what_a_crop_did_not_show_gets_the_fill():
    scan = tissue(SHAPE)
    transforms = [ap.CenterCrop3D(20), ap.PadTo3D(25, border="reflect"), ap.Flip3D(p_axis=1)]
    shown, trace = ap.Compose(transforms, ap.Volume()).record(scan)
    expected = np.pad(scan[4:24, 6:26, 8:28], ((4, 4), (6, 6), (8, 8)), constant_values=-1)
    assert_array_equal(trace.invert(shown, ap.Heatmap(fill=-1)), expected)


def test_tta_merges_3d_views():
    scan = tissue(SHAPE, sigma=4)[..., None]
    views = [ap.CenterCrop3D(20), ap.Flip3D(p_axis=1), ap.Resize3D(40), ap.Affine3D(20)]
    views = [ap.Compose([view], ap.Volume()) for view in views]
    assert np.abs(ap.tta(lambda batch: batch, scan, views) - scan).mean() < 0.004
    votes = ap.tta(lambda batch: (batch > 0.5).astype(np.uint8), scan, views, ap.Mask(fill=0))
    assert (votes == (scan > 0.5)).mean() > 0.99


def test_mistakes_are_refused():
    with pytest.raises(ValueError, match="lie in a volume"):
        ap.Compose([], (ap.Image(), XYZ))(BLOB[0], POINT)
    with pytest.raises(ValueError, match=r"\[K,3\], or \[K,4\]"):
        ap.Compose([], (ap.Volume(), XYZ))(BLOB, POINT[:, :2])
    with pytest.raises(ValueError, match="unevenly spaced"):
        ap.Compose([ap.TemporalSubsample(5)], (ap.Volume(), XYZ))(BLOB, POINT)
    _, trace = ap.Compose([ap.Affine3D(10)], ap.Volume()).record(BLOB)
    with pytest.raises(ValueError, match="have no depth"):
        trace.invert(np.float32([[1, 1, 5, 5]]), ap.Boxes("xyxy"))
    _, trace = ap.Compose([ap.Elastic3D(1, 4)], ap.Volume()).record(BLOB)
    with pytest.raises(ValueError, match="Elastic3D drew cannot be undone"):
        trace.invert(BLOB, ap.Heatmap())
