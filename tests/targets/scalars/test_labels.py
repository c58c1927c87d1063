"""Labels cannot drift: seeded properties over random chains of all geometric transforms."""

import numpy as np
import pytest
from scipy import ndimage

import augpipe as ap
from augpipe.targets.objects.boxes import BOX_FORMATS
from tests import chains
from tests.images import noise

HEIGHT, WIDTH = 67, 90

fused_and_not = pytest.mark.parametrize("fuse", [True, False], ids=["fused", "stepwise"])


def random_boxes(rng, count=6):
    starts = rng.integers(0, (WIDTH - 30, HEIGHT - 30), (count, 2))
    return np.hstack([starts, starts + rng.integers(10, 31, (count, 2))]).astype(np.float32)


def masks_of(boxes):
    masks = np.zeros((len(boxes), HEIGHT, WIDTH), np.uint8)
    for mask, (left, top, right, bottom) in zip(masks, boxes.astype(int), strict=True):
        mask[top:bottom, left:right] = 1
    return masks


def extent(mask):
    rows, columns = np.nonzero(mask)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def written_as(format, corners, height, width):
    x0, y0, x1, y1 = (corners / ([width, height] * 2 if "rel" in format else 1)).T
    columns = {
        "xyxy": (x0, y0, x1, y1),
        "yxyx": (y0, x0, y1, x1),
        "xywh": (x0, y0, x1 - x0, y1 - y0),
        "center_xywh": ((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0),
    }
    return np.stack(columns[format.removeprefix("rel_")], axis=1)


def any_geometry(rng):
    return chains.chain(
        rng, chains.lossless, chains.resampling, chains.resampling, chains.distorting, most=4
    )


def objects(boxes):
    sample = {"image": noise(HEIGHT, WIDTH, 3), "boxes": boxes, "masks": masks_of(boxes)}
    sample["ids"] = np.arange(len(boxes))
    targets = {"image": ap.Image(), "boxes": ap.Boxes("xyxy"), "masks": ap.InstanceMasks()}
    return sample, targets | {"ids": ap.PerBox()}


@fused_and_not
def test_a_keypoint_stays_on_what_it_marked(fuse):
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    ramp = np.dstack([x, y]).astype(np.float32)
    targets = {
        "ramp": ap.Heatmap(np.nan, flip_pairs=()),
        "points": ap.Keypoints(()),
        "boxes": ap.Boxes("xyxy"),
    }
    checked = 0
    for seed in range(250):
        rng = np.random.default_rng(seed)
        points = np.hstack([rng.uniform(2, (WIDTH - 2, HEIGHT - 2), (30, 2)), np.ones((30, 1))])
        aug = ap.Compose(
            [*[chains.annotated(rng)] * (seed % 2), *any_geometry(rng)], targets, fuse=fuse
        )
        out = aug(ramp=ramp, points=points, boxes=random_boxes(rng), seed=seed)
        places = out["points"][:, 1::-1].T - 0.5
        seen = np.stack(
            [ndimage.map_coordinates(out["ramp"][..., i], places, order=1) for i in (0, 1)], 1
        )
        # Next to an edge or a seam the ramp is no ramp, so it cannot tell where a point is.
        planes = np.nan_to_num(out["ramp"], nan=-99)
        curvature = sum(np.abs(ndimage.laplace(planes[..., i], mode="constant")) for i in (0, 1))
        rough = ndimage.map_coordinates(
            ndimage.maximum_filter(curvature, 7), places, order=0, cval=9
        )
        usable = (out["points"][:, 2] > 0) & (rough < 0.5) & np.isfinite(seen).all(axis=1)
        assert np.hypot(*(seen - points[:, :2])[usable].T).max(initial=0) < 0.25, aug
        checked += usable.sum()
    assert checked > 2000


@fused_and_not
def test_a_keypoint_is_visible_exactly_when_its_pixel_survives(fuse):
    ids = np.arange(1, HEIGHT * WIDTH + 1).reshape(HEIGHT, WIDTH)
    for seed in range(60):
        rng = np.random.default_rng(seed)
        pixels = rng.integers(0, (WIDTH, HEIGHT), (40, 2))
        points = np.hstack([pixels + 0.5, np.full((40, 1), 2)])
        aug = ap.Compose(
            chains.chain(rng, chains.lossless), (ap.Mask(0), ap.Keypoints(())), fuse=fuse
        )
        mask, moved = aug(ids, points, seed=seed)
        marked = ids[pixels[:, 1], pixels[:, 0]]
        np.testing.assert_array_equal(moved[:, 2], 2 * np.isin(marked, mask))
        x, y = moved[moved[:, 2] > 0, :2].astype(int).T
        np.testing.assert_array_equal(mask[y, x], marked[moved[:, 2] > 0])


@fused_and_not
def test_a_box_is_its_masks_extent_under_lossless_steps(fuse):
    for seed in range(150):
        rng = np.random.default_rng(seed)
        sample, targets = objects(random_boxes(rng))
        aug = ap.Compose(chains.chain(rng, chains.lossless), targets, fuse=fuse)
        out, trace = aug.record(sample, seed=seed)
        np.testing.assert_array_equal(
            out["boxes"], np.reshape([extent(m) for m in out["masks"]], (-1, 4))
        )
        survivors = [trace.replay(m, targets=ap.Mask(0)).any() for m in sample["masks"]]
        np.testing.assert_array_equal(out["ids"], np.flatnonzero(survivors))


@fused_and_not
@pytest.mark.slow
def test_a_box_holds_its_mask_to_a_pixel_and_rows_stay_aligned(fuse):
    slack = []
    for seed in range(250):
        rng = np.random.default_rng(seed)
        sample, targets = objects(random_boxes(rng))
        sample["masks"] *= np.arange(1, 7, dtype=np.uint8)[:, None, None]
        aug = ap.Compose(any_geometry(rng), targets, fuse=fuse)
        out = aug(sample, seed=seed)
        for box, mask, row in zip(out["boxes"], out["masks"], out["ids"], strict=True):
            assert set(np.unique(mask)) <= {0, row + 1}
            if mask.any():
                inward = (extent(mask) - box) * (1, 1, -1, -1)
                assert inward.min() >= -1, aug
                slack.append(inward.max())
    assert np.median(slack) < 1


@fused_and_not
def test_all_eight_formats_agree(fuse):
    image = noise(HEIGHT, WIDTH)
    for seed in range(25):
        rng = np.random.default_rng(seed)
        corners, transforms = random_boxes(rng).astype(float), any_geometry(rng)
        results = {
            format: ap.Compose(transforms, (ap.Image(), ap.Boxes(format)), fuse=fuse)(
                image, written_as(format, corners, HEIGHT, WIDTH), seed=seed
            )
            for format in BOX_FORMATS
        }
        moved, expected = results["xyxy"]
        for format, (_, boxes) in results.items():
            np.testing.assert_allclose(boxes, written_as(format, expected, *moved.shape), atol=2e-3)


def moved_box(transforms, box, size=(100, 100), **options):
    aug = ap.Compose(transforms, (ap.Image(), ap.Boxes("xyxy", **options)))
    return aug(np.zeros(size, np.uint8), np.float64([box]), seed=0)[1]


def test_rotating_there_and_back_does_not_grow_a_box():
    back = moved_box([ap.Rotate((30, 30)), ap.Rotate((-30, -30))], [30, 40, 70, 55])
    np.testing.assert_allclose(back, [[30, 40, 70, 55]])


def test_the_ellipse_rule_is_tighter_under_rotation_and_the_same_otherwise():
    rotation, square = [ap.Rotate((45, 45))], [30, 30, 70, 70]
    reach = 20 * np.sqrt(2)
    np.testing.assert_allclose(moved_box(rotation, square), [[50 - reach] * 2 + [50 + reach] * 2])
    np.testing.assert_allclose(moved_box(rotation, square, rule="ellipse"), [square], atol=0.05)
    assert moved_box([ap.Crop(0, 0, 35, 35)], square, rule="ellipse").tolist() == [[30, 30, 35, 35]]


def test_visibility_and_size_limits():
    crop, box = [ap.Crop(0, 0, 50, 14)], [10, 10, 20, 20]
    assert len(moved_box(crop, box, min_visibility=0.4)) == 1
    assert len(moved_box(crop, box, min_visibility=0.41)) == 0
    assert len(moved_box(crop, box, min_size=4)) == 1
    assert len(moved_box(crop, box, min_size=4.1)) == 0
    assert len(moved_box([*crop, ap.Rescale(2)], box, min_size=8)) == 1
    assert len(moved_box([*crop, ap.Crop(0, 0, 15, 14)], box, min_visibility=0.21)) == 0


def test_a_cropped_box_stays_cropped_after_padding():
    assert moved_box([ap.Crop(0, 0, 15, 15), ap.Pad(10)], [10, 10, 30, 30]).tolist() == [
        [20, 20, 25, 25]
    ]


def test_erasing_lowers_the_visible_fraction_and_hides_keypoints():
    image = np.full((40, 40), 255, np.uint8)
    boxes = np.float32([[0, 0, 20, 20], [20, 0, 40, 20], [0, 20, 20, 40], [20, 20, 40, 40]])
    points = np.float32([[x + 0.5, y + 0.5, 1] for x in range(0, 40, 3) for y in range(0, 40, 3)])
    targets = ap.Image(), ap.Boxes("xyxy", min_visibility=0.7), ap.Keypoints()
    for seed in range(20):
        out, kept, seen = ap.Compose([ap.Cutout(22)], targets)(image, boxes, points, seed=seed)
        fractions = [(out[t:b, l:r] > 0).mean() for l, t, r, b in boxes.astype(int)]  # noqa: E741
        np.testing.assert_array_equal(kept, boxes[np.array(fractions) >= 0.7])
        x, y = points[:, :2].astype(int).T
        np.testing.assert_array_equal(seen[:, 2], out[y, x] > 0)
    _, kept, seen = ap.Compose([ap.Cutout(99, occlude=False)], targets)(image, boxes, points)
    assert len(kept) == 4
    assert seen[:, 2].all()


@pytest.mark.parametrize(
    ("transforms", "swapped"),
    [
        ([ap.HorizontalFlip(p=1)], True),
        ([ap.VerticalFlip(p=1), ap.Rotate((10, 10))], True),
        ([ap.Transpose()], True),
        ([ap.HorizontalFlip(p=1), ap.VerticalFlip(p=1)], False),
        ([ap.RandomRotate90(turns=(1, 1))], False),
    ],
)
def test_pairs_swap_when_the_net_transform_mirrors(transforms, swapped):
    joints = np.float32([[20 + row, 25, row + 1] for row in range(17)])
    aug = ap.Compose(transforms, (ap.Image(), ap.Keypoints(ap.COCO_FLIP_PAIRS)))
    order = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15] if swapped else range(17)
    assert (aug(noise(60, 60), joints)[1][:, 2] - 1).tolist() == list(order)


def test_keypoint_formats():
    aug = ap.Compose([ap.Crop(2, 4, 10, 20)], (ap.Image(), ap.Keypoints(format="rel_yx")))
    np.testing.assert_allclose(
        aug(noise(20, 40), np.float32([[0.35, 0.35]]))[1], [[0.5, 0.5]], rtol=1e-6
    )


def test_a_smeared_edge_of_an_object_is_not_in_its_instance_mask():
    sample, targets = objects(np.float32([[0, 0, 10, 10]]))
    out = ap.Compose([ap.Pad(8, border="replicate")], targets)(sample)
    assert extent(out["masks"][0]).tolist() == out["boxes"][0].tolist() == [8, 8, 18, 18]


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "int32", "uint32", "int64", "uint64", "float16", "float64"]
)
def test_masks_keep_their_dtype_and_values(dtype):
    top = True if dtype == "bool" else (np.iinfo if "int" in dtype else np.finfo)(dtype).max
    mask = np.where(noise(HEIGHT, WIDTH, 5) > 128, np.array(top, dtype), np.array(0, dtype))
    transforms = [ap.Rotate(30), ap.Resize(40), ap.Elastic(3, 5), ap.Transpose(), ap.Pad(2)]
    aug = ap.Compose(transforms, ap.Mask(0))
    out = aug(mask, seed=0)
    np.testing.assert_array_equal(
        out, np.where(aug((mask > 0).astype(np.uint8), seed=0), mask.max(), mask.min()), strict=True
    )


def test_an_erased_object_takes_its_box_with_it():
    sample, targets = objects(np.float32([[5, 5, 25, 25], [50, 30, 80, 60]]))
    sample["masks"][:, 10:20, 10:20] = sample["masks"][:, 40:50, 60:70] = 0
    out = ap.Compose([ap.ObjectDropout(1)], targets)(sample, seed=0)
    (row,) = out["ids"]
    np.testing.assert_array_equal(out["boxes"], sample["boxes"][[row]])
    np.testing.assert_array_equal(out["masks"], sample["masks"][[row]])
