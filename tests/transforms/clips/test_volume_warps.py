import cv2
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.spatial.transform import Rotation

import augpipe as ap
from tests.scans import SCIPY_MODES, distances, on_scan, tissue

SCAN = tissue()
IDS = np.random.default_rng(1).integers(1, 200, SCAN.shape, np.uint8)


def fixed(*values):
    return [(value, value) for value in values]


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("border", SCIPY_MODES)
def test_an_affine_map_matches_scipy(border, fuse):
    degrees, scales, fractions, size = (
        (20, -35, 50),
        (1.1, 0.8, 1.3),
        (0.1, -0.2, 0.05),
        (17, 33, 20),
    )
    affine = ap.Affine3D(fixed(*degrees), fixed(*scales), fixed(*fractions), size, border=border)
    aug = ap.Compose([affine], (ap.Volume(fill=0.25), ap.Mask(fill=255)), fuse=fuse)
    scan, ids = aug(SCAN, IDS)

    back = np.linalg.inv(Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * scales)
    middle = np.subtract(size, 1) / 2 + np.multiply(fractions, SCAN.shape)
    how = back, np.subtract(SCAN.shape, 1) / 2 - back @ middle, size
    mode = SCIPY_MODES[border]
    expected = ndimage.affine_transform(SCAN, *how, order=1, mode=mode, cval=0.25)
    assert_allclose(scan, expected, atol=1e-6)
    assert_array_equal(ids, ndimage.affine_transform(IDS, *how, order=0, mode=mode, cval=255))


def test_about_axis_0_it_is_rotate():
    targets = (ap.Volume(fill=0.25), ap.Mask(fill=255))
    ours = ap.Compose([ap.Affine3D(fixed(25, 0, 0))], targets)(SCAN, IDS)
    flat = ap.Compose([ap.Rotate((25, 25))], targets)(SCAN, IDS)
    assert_allclose(ours[0], flat[0], atol=0.03 if cv2.__version__ < "5" else 1e-4)
    assert (ours[1] != flat[1]).mean() < 0.005


@pytest.mark.parametrize(("axis", "plane"), [(0, (1, 2)), (1, (2, 0)), (2, (0, 1))])
def test_a_quarter_turn_is_exact(axis, plane):
    expected = np.rot90(SCAN, 1, plane)
    rotation = ap.Affine3D(fixed(*(90 * (np.arange(3) == axis))), size=expected.shape)
    assert_array_equal(on_scan(rotation, SCAN), expected)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (3, 1, 1), (0.8, 2.5, 1.2)])
def test_a_ball_stays_a_ball(spacing):
    shape = tuple(round(48 / side) for side in spacing)
    radii = distances(shape, np.divide(shape, 2), spacing)
    ball = np.exp(-((radii / 12) ** 2)).astype(np.float32)
    aug = ap.Compose([ap.Affine3D(180, spacing=spacing)], (ap.Volume(), ap.Mask()))
    for seed in range(5):
        scan, mask = aug(ball, radii < 15, seed=seed)
        assert np.abs(scan - ball)[radii < 22].max() < 0.025
        assert mask[radii < 13].all() and not mask[radii > 17].any()
    squashed = on_scan(ap.Affine3D(fixed(0, 45, 45)), ball)
    assert (np.abs(squashed - ball).max() > 0.1) == (len(set(spacing)) > 1)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float16", "float32", "float64"])
def test_every_dtype_stays_and_is_rounded_once(dtype):
    low = 0 if dtype.startswith("u") else -1000
    scan = np.stack([SCAN, 1 - SCAN], axis=-1)
    scan = (scan * (255 if dtype == "uint8" else 2000) + low).astype(dtype)
    rotation = ap.Affine3D(40, (0.7, 0.9))
    result = on_scan(rotation, scan, fill=low)
    exact = on_scan(rotation, scan.astype(np.float64), fuse=False, fill=low)
    assert result.dtype == dtype
    assert (result[0, 0, 0] == low).all()
    assert_allclose(result, exact, atol={"float32": 1e-3, "float64": 1e-6}.get(dtype, 0.501))


@pytest.mark.parametrize("dtype", ["bool", "int16", "int32", "int64"])
def test_ids_are_never_changed(dtype):
    ids = (
        IDS % 2 if dtype == "bool" else -IDS.astype(dtype) * (np.iinfo(dtype).max // 256)
    ).astype(dtype)
    transforms, targets = [ap.Affine3D(40, border="reflect")], (ap.Volume(), ap.Mask())
    fused, plain = (
        ap.Compose(transforms, targets, fuse=fuse)(SCAN, ids, seed=1)[1] for fuse in (True, False)
    )
    assert_array_equal(fused, plain, strict=True)
    assert np.isin(fused, ids).all()


def test_a_nan_reaches_only_the_voxels_that_blend_it():
    scan = SCAN.copy()
    scan[6, 9, 11] = np.nan
    for fuse in (True, False):
        result = on_scan(ap.Affine3D(fixed(30, 0, 0)), scan, fuse=fuse)
        assert set(np.argwhere(np.isnan(result))[:, 0]) == {6}


def shifts_of(transform, shape, seed=0):
    """`[D,H,W,3]`: how far from its own place each voxel of the output looks."""
    places = np.moveaxis(np.indices(shape, np.float32), 0, -1)
    return on_scan(transform, places, seed, fill=np.nan) - places


@pytest.mark.parametrize("spacing", [(1, 1, 1), (3, 1, 0.7)])
def test_an_elastic_distortion_is_smooth_and_reaches_alpha(spacing):
    reached = []
    for seed in range(4):
        shifts = shifts_of(ap.Elastic3D(4, 5, spacing=spacing), (30, 50, 60), seed)
        reached.append(np.nanmax(np.linalg.norm(shifts * spacing, axis=-1)))
        slopes = np.stack(np.gradient(shifts, axis=(0, 1, 2)), axis=-1)
        assert np.nanmin(np.linalg.det(np.nan_to_num(slopes) + np.eye(3))) > 0.2
        assert np.nanstd(shifts * spacing, axis=(0, 1, 2)).min() > 0.4
    assert 3.6 < max(reached) < 4.001


def test_an_elastic_distortion_reads_the_scan_as_scipy_does():
    distort = ap.Elastic3D(3, 4)
    shifts = shifts_of(distort, SCAN.shape)
    inside = ~np.isnan(shifts[..., 0])
    places = (np.moveaxis(np.indices(SCAN.shape), 0, -1) + shifts)[inside].T
    assert inside.mean() > 0.5
    for fuse in (True, False):
        result = on_scan(distort, SCAN, fuse=fuse)[inside]
        assert_allclose(result, ndimage.map_coordinates(SCAN, places, order=1), atol=1e-4)


def test_modalities_of_a_ragged_dataset_become_a_dense_batch_in_map():
    aug = ap.Compose(
        [ap.Elastic3D(2, 4), ap.Affine3D(30, (0.8, 1.2), size=12), ap.Flip3D()],
        {"ct": ap.Volume(fill=-1000), "pet": ap.Volume(fill=-1000), "labels": ap.Mask(fill=0)},
    )

    def cases():
        for shape in [(14, 19, 23), (20, 13, 15)]:
            ct = np.asfortranarray(tissue(shape) * 2000 - 1000, np.int16)
            yield {"ct": ct, "pet": ct.astype(np.float32), "labels": (ct > 0).astype(np.uint8)}

    specs = {key: tf.TensorSpec([None] * 3, value.dtype) for key, value in next(cases()).items()}
    dataset = tf.data.Dataset.from_generator(cases, output_signature=specs)
    dataset = dataset.map(lambda case: aug(case, seed=3)).batch(2, drop_remainder=True)
    assert dataset.element_spec["ct"] == tf.TensorSpec((2, 12, 12, 12), tf.int16)
    (batch,) = dataset.as_numpy_iterator()
    assert_allclose(batch["ct"], batch["pet"], atol=0.501)
    assert ((batch["ct"] > 0) == batch["labels"]).mean() > 0.9
    for row, case in enumerate(cases()):
        assert_array_equal(batch["ct"][row], aug(case, seed=3)["ct"])


@pytest.mark.parametrize(
    "transform",
    [
        ap.Affine3D(size=1000),
        ap.Pad3D((10**9, 0, 0)),
        ap.Resize3D((10**9, 1, 1)),
        ap.PadTo3D((10**12, 10**12, 1)),
        ap.RandomResizedCrop3D(1000),
        ap.RandomCrop3D((10**9, 2, 2), pad_if_needed=True),
    ],
    ids=repr,
)
def test_the_limit_counts_voxels(transform):
    with pytest.raises(ValueError, match="limits.output_pixels"):
        on_scan(transform, SCAN)


def test_mistakes_are_refused():
    with pytest.raises(ValueError, match="one for each of three axes"):
        ap.Affine3D(rotate=(1, 2, 3, 4))
    with pytest.raises(ValueError, match="spacing must be a voxel's sides"):
        ap.Affine3D(spacing=(1, 1))
    for transform in (ap.Affine3D(10), ap.Elastic3D(1, 4)):
        with pytest.raises(ValueError, match="boxes and keypoints have no depth"):
            ap.Compose([transform], (ap.Volume(), ap.Boxes("xyxy")))(SCAN, [[1, 1, 5, 5]])
