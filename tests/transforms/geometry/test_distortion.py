import cv2
import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator, RegularGridInterpolator

import augpipe as ap
from augpipe.transforms.geometry.kernels import fields
from tests.images import difference, noise

HEIGHT, WIDTH = 60, 80
CENTERS = np.stack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT)), axis=-1) + 0.5
SIDES = np.array([WIDTH, HEIGHT])


def reads(transform, seed=0):
    """The (x, y) that each output pixel shows, or NaN where it reads outside."""
    moved = ap.Compose([transform], ap.Image(fill=-1e6))(CENTERS.astype(np.float32), seed=seed)
    return np.where(moved < 0, np.nan, moved)


def test_a_fixed_grid_distortion_is_a_scaling_that_keep_frame_undoes():
    squeeze = (-0.25, -0.25)
    free = reads(ap.GridDistortion(distortion=squeeze, keep_frame=False))
    assert difference(free, CENTERS * 0.75)[1:, 1:].max() < 0.03
    assert difference(reads(ap.GridDistortion(distortion=squeeze)), CENTERS).max() < 0.03


def test_each_cell_of_a_grid_has_one_slope_of_its_own():
    shown = reads(ap.GridDistortion(distortion=0.4, grid=(3, 4), border="replicate"))
    for line, cells in ((shown[30, :, 0], 4), (shown[:, 40, 1], 3)):
        slopes = np.diff(line.reshape(cells, -1))[:, 1:-1]
        assert np.ptp(slopes, axis=1).max() < 0.07
        assert np.ptp(slopes.mean(axis=1)) > 0.15
        assert slopes.mean() == pytest.approx(1, abs=0.01)


def test_meshes_agree_with_scipy():
    moves = np.random.default_rng(0).normal(0, 3, (3, 5, 2))
    ys, xs = np.linspace(0, 1, 3), np.linspace(0, 1, 5)
    places = (CENTERS / SIDES)[..., ::-1].reshape(-1, 2)
    linear = RegularGridInterpolator((ys, xs), moves)(places)
    assert difference(fields.mesh(moves, (HEIGHT, WIDTH)).reshape(-1, 2), linear).max() < 1e-4
    points = np.stack(np.meshgrid(ys, xs, indexing="ij"), axis=-1).reshape(-1, 2)
    spline = RBFInterpolator(points, moves.reshape(-1, 2), kernel="thin_plate_spline")(places)
    assert difference(fields.thin_plate(moves, (HEIGHT, WIDTH)).reshape(-1, 2), spline).max() < 0.1


@pytest.mark.parametrize("smooth", [False, True])
def test_a_mesh_point_moves_by_its_fraction_of_each_side(smooth):
    transform = ap.MeshDistortion(0.02, 3, smooth=smooth, keep_frame=True, border="replicate")
    moves = np.array([reads(transform, seed) - CENTERS for seed in range(200)])
    np.testing.assert_allclose(moves[:, 30, 40].std(axis=0), 0.02 * SIDES, rtol=0.15)
    assert np.abs(moves[:, 0, 0]).max() < 0.05


@pytest.mark.parametrize("strength", [-0.3, 0.4])
def test_the_camera_model_is_opencvs(strength):
    camera = np.array([[WIDTH, 0, (WIDTH - 1) / 2], [0, HEIGHT, (HEIGHT - 1) / 2], [0, 0, 1]])
    lens = np.array([strength, strength, 0, 0])
    expected, _ = cv2.initUndistortRectifyMap(camera, lens, None, camera, (80, 60), cv2.CV_32FC2)
    shown = reads(ap.OpticalDistortion((strength, strength)))
    assert difference(shown, expected + 0.5)[8:-8, 10:-10].max() < 0.03


def test_the_fisheye_model_on_paper():
    # (29.5, 19.5) from the middle, with the corners 50 away.
    factor = 1 - 0.5 * (29.5**2 + 19.5**2) / 50**2
    shown = reads(ap.OpticalDistortion((-0.5, -0.5), model="fisheye"))
    np.testing.assert_allclose(shown[49, 69], (40 + 29.5 * factor, 30 + 19.5 * factor), atol=0.03)


def test_grid_shuffle_moves_whole_tiles_and_leaves_the_remainder():
    image = noise(13, 22, 3)
    result = ap.GridShuffle((2, 3))(image, seed=1)

    def tiles(x):
        return [
            x[top : top + 6, left : left + 7].tobytes() for top in (0, 6) for left in (0, 7, 14)
        ]

    assert tiles(result) != tiles(image)
    assert sorted(tiles(result)) == sorted(tiles(image))
    assert (result[12] == image[12]).all()
    assert (result[:, 21] == image[:, 21]).all()


@pytest.mark.parametrize(
    "transform",
    [
        ap.GridDistortion(distortion=0.5),
        ap.MeshDistortion(0.03),
        ap.MeshDistortion(0.03, smooth=True),
        ap.OpticalDistortion(0.5),
        ap.GridShuffle(3),
    ],
    ids=repr,
)
def test_labels_stay_on_their_pixels(transform):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[14:33, 20:45] = 1
    points = np.float32([[15.5, 12.5], [40.5, 30.5], [60.5, 47.5], [26.5, 20.5], [25.5, 19.5]])
    sample = (CENTERS.astype(np.float32), mask, np.float32([[20, 14, 45, 33]]), points)
    aug = ap.Compose([transform], (ap.Image(), ap.Mask(fill=0), ap.Boxes("xyxy"), ap.Keypoints()))
    for seed in range(6):
        shown, moved, (box,), places = aug(sample, seed=seed)
        rows, columns = moved.nonzero()
        tight = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        assert difference(box, tight).max() < 1.5
        x, y = places.astype(int).T
        assert difference(shown[y, x], points).max() < 1.1


def test_refusals():
    with pytest.raises(ValueError, match="keep_frame leaves none"):
        ap.MeshDistortion(points=2, keep_frame=True)
    with pytest.raises(ValueError, match="at most 16 points"):
        ap.MeshDistortion(points=40, smooth=True)
    with pytest.raises(ValueError, match=r"GridShuffle.*fewer tiles"):
        ap.GridShuffle(5)(noise(4, 9, 3))


def test_keypoints_beside_the_seams_of_a_shuffle_stay_on_their_pixels():
    points = np.float32(np.random.default_rng(0).random((300, 2)) * SIDES)
    aug = ap.Compose([ap.GridShuffle(3)], (ap.Image(), ap.Keypoints()))
    for seed in range(3):
        shown, places = aug((CENTERS.astype(np.float32), points), seed=seed)
        x, y = places.astype(int).T
        assert difference(shown[y, x], points).max() < 0.51


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize(("size", "grid"), [((60, 60), 3), ((23, 31), (4, 3)), ((7, 11), (4, 6))])
def test_points_and_boxes_go_exactly_where_their_pixels_go(size, grid, fuse):
    ids, far = np.arange(size[0] * size[1]).reshape(size), np.array(size[::-1])
    # The corner of every pixel, so that many lie on seams.
    points = np.float32(np.indices(size)[::-1].reshape(2, -1).T)
    targets = ap.Mask(), ap.Keypoints(), ap.Boxes("xyxy")
    for seed in range(8):
        rng = np.random.default_rng(seed)
        starts = rng.integers(0, far, (20, 2))
        boxes = np.hstack([starts, rng.integers(starts, far) + 1])
        boxes[0] = np.concatenate([far // 3, far // 3 * 2])
        aug = ap.Compose([ap.GridShuffle(grid)], targets, fuse=fuse)
        shuffled, places, moved = aug(ids, points, np.float32(boxes), seed=seed)
        assert not (places % 1).any()
        np.testing.assert_array_equal(shuffled[*places.astype(int).T[::-1]], ids.ravel())
        for (left, top, right, bottom), box in zip(boxes, moved, strict=True):
            down, across = np.nonzero(np.isin(shuffled, ids[top:bottom, left:right]))
            assert box.tolist() == [across.min(), down.min(), across.max() + 1, down.max() + 1]
