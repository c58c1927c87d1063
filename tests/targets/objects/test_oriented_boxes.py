import cv2
import numpy as np
import pytest

import augpipe as ap
from tests import chains
from tests.shapes import SIZE, box_points, disagreement, painted, rectangles, stacked_layers

IMAGE = np.zeros((*SIZE, 3), np.uint8)
OPENCV, CORNERS = ap.OrientedBoxes("center_xywha", "cw_degrees"), ap.OrientedBoxes("corners")
BOXES = rectangles(np.random.default_rng(0), 6)
QUADS = np.stack([box_points(row) for row in BOXES])
UNITS = {"cw_degrees": 1, "ccw_degrees": -1, "cw_radians": np.pi / 180, "ccw_radians": -np.pi / 180}


class EraseRegion(ap.Transform):
    region: tuple
    geometric = False

    def draw(self, rng, view):
        return ap.Erase([self.region])


def run(transforms, boxes, target=OPENCV, image=IMAGE, **how):
    return ap.Compose(transforms, (ap.Image(), target))(image, boxes, **how)[1]


@pytest.mark.parametrize("seed", range(30))
def test_a_painted_rectangle_still_fills_its_corners(seed):
    rng = np.random.default_rng(seed)
    quads = np.stack([box_points(row) for row in rectangles(rng, 3)])
    steps = chains.chain(rng, chains.lossless, chains.resampling, most=4)
    steps[:0] = [chains.annotated(rng)] * (seed % 2)
    aug = ap.Compose(steps, (ap.Heatmap(flip_pairs=()), CORNERS, ap.PerBox()))
    layers = stacked_layers([*map(painted, quads), np.ones(SIZE)])
    layers, moved, ids = aug(layers, quads, np.arange(3), seed=seed)
    dropped = set(range(3)) - set(ids.tolist())
    if not any(isinstance(step, ap.IoUCrop) for step in steps):
        assert all(layers[..., number].sum() < 8 for number in dropped)
    for quad, number in zip(moved, ids, strict=True):
        labeled = painted(quad, layers.shape[:2]) & (layers[..., 3] > 0.5)
        assert disagreement(layers[..., number] > 0.5, labeled, 2) <= 3


@pytest.mark.parametrize("angle", UNITS)
def test_each_angle_agrees_with_opencv(angle):
    given = BOXES * np.float32([1, 1, 1, 1, UNITS[angle]])
    target = ap.OrientedBoxes("center_xywha", angle)
    corners = run([ap.ConvertBoxes("corners")], given, target)
    np.testing.assert_allclose(corners, QUADS.reshape(-1, 8), atol=1e-4)
    back = run([ap.ConvertBoxes("center_xywha", angle)], QUADS, CORNERS)
    np.testing.assert_allclose(back, given, atol=1e-3)


def test_counter_clockwise_is_the_way_that_rotate_goes():
    ccw = ap.OrientedBoxes("center_xywha", "ccw_degrees")
    rotated = run([ap.Rotate((30, 30))], np.float32([[48, 36, 40, 10, 15]]), ccw)
    np.testing.assert_allclose(rotated, [[48, 36, 40, 10, 45]], atol=1e-4)


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (ap.HorizontalFlip(p=1), [66, 20, 24, 8, -30]),
        (ap.VerticalFlip(p=1), [30, 52, 24, 8, -30]),
        (ap.Transpose(), [20, 30, 24, 8, 60]),
        (ap.RandomRotate90(turns=(1, 1)), [20, 66, 24, 8, -60]),
        (ap.Rescale((2, 2)), [60, 40, 48, 16, 30]),
        (ap.Crop(15, 25, 40, 40), [5, 5, 24, 8, 30]),
    ],
    ids=repr,
)
def test_similarities_are_exact_and_the_width_stays_the_width(transform, expected):
    moved = run([transform], np.float32([[30, 20, 24, 8, 30]]))
    np.testing.assert_allclose(moved, [expected], atol=1e-4)


def test_an_angle_that_nothing_rotated_is_returned_as_it_came():
    boxes = np.float32([[40, 30, 20, 9, angle] for angle in (90, -90, 135, 350, 0)])
    np.testing.assert_array_equal(run([ap.Invert()], boxes), boxes, strict=True)
    assert run([ap.HorizontalFlip(p=1)], boxes)[:, 4].tolist() == [90, -90, 45, 10, 0]


@pytest.mark.parametrize(
    "transform",
    [ap.Resize((40, 150)), ap.Affine(rotate=30, shear=25), ap.Perspective(0.4), ap.Elastic(4, 12)],
    ids=repr,
)
def test_corners_move_as_points_and_five_numbers_are_the_smallest_rectangle(transform):
    points = run([transform], QUADS.reshape(-1, 2), ap.Keypoints(), seed=1).reshape(-1, 4, 2)
    np.testing.assert_allclose(run([transform], QUADS, CORNERS, seed=1), points, atol=2e-3)
    for row, quad in zip(run([transform], BOXES, seed=1), points, strict=True):
        # Two rectangles can be equally small, so it need not be the one that OpenCV chose.
        assert row[2] * row[3] == pytest.approx(np.prod(cv2.minAreaRect(quad)[1]), rel=1e-3)
        assert all(cv2.pointPolygonTest(box_points(row), p, True) > -0.01 for p in quad.tolist())


def test_a_box_that_tiles_tear_holds_all_its_pieces():
    for seed in range(4):
        targets = (ap.Image(), OPENCV, ap.InstanceMasks())
        boxes = np.vstack([BOXES, np.float32([[16, 12, 14, 6, 20]])])
        masks = np.stack([painted(box_points(row)) for row in boxes])
        _, moved, pieces = ap.Compose([ap.GridShuffle(3)], targets)(IMAGE, boxes, masks, seed=seed)
        np.testing.assert_allclose(moved[-1, 2:], (14, 6, 20), atol=1e-4)
        for row, mask in zip(moved, pieces, strict=True):
            assert disagreement(mask, mask & painted(box_points(row)), 2) <= 1


def test_relative_numbers_are_fractions_of_the_sides_and_the_angle_is_that_on_screen():
    relative = BOXES / np.float32([96, 72, 96, 72, 1])
    target, steps = ap.OrientedBoxes("rel_center_xywha", "cw_degrees"), [ap.Rotate(50, expand=True)]
    pixels = run([*steps, ap.ConvertBoxes("center_xywha")], relative, target, seed=0)
    np.testing.assert_allclose(pixels, run(steps, BOXES, seed=0), atol=1e-3)
    fractions = run([ap.ConvertBoxes("rel_corners")], QUADS, CORNERS)
    np.testing.assert_allclose(fractions, QUADS / (96, 72), atol=1e-6)


def test_a_cut_box_stays_whole_or_shrinks_along_its_axes():
    box, crop = np.float32([[40, 36, 40, 10, 0]]), [ap.Crop(0, 0, 72, 30), ap.Pad(50)]
    steps = [*crop, ap.Rotate((-20, -20))]

    def sides(**options):
        target = ap.OrientedBoxes("center_xywha", "cw_degrees", **options)
        return run(steps, box, target)[:, 2:].round(3).tolist()

    assert sides() == sides(min_visibility=0.25) == sides(min_size=10) == [[40, 10, 20]]
    assert sides(clip=True) == [[10, 10, 20]]
    assert sides(min_visibility=0.26) == sides(min_size=10.1) == []


def test_a_crop_that_meets_only_the_upright_box_around_it_drops_the_row():
    diagonal = np.float32([[36, 36, 80, 4, 45]])
    assert len(run([ap.Crop(0, 45, 25, 25)], diagonal)) == 0
    assert len(run([ap.Crop(0, 0, 25, 25)], diagonal)) == 1


def test_erasing_counts_the_box_itself_and_not_the_upright_one_around_it():
    diagonal = np.float32([[36, 36, 80, 4, 45]])
    target = ap.OrientedBoxes("center_xywha", "cw_degrees", 0.6)
    assert (
        len(run([EraseRegion((0, 40, 32, 96)), EraseRegion((40, 0, 72, 32))], diagonal, target))
        == 1
    )
    assert len(run([EraseRegion((0, 0, 36, 36))], diagonal, target)) == 0


def test_no_part_of_a_box_is_lost_twice():
    box, left, right = (
        np.float32([[48, 36, 40, 20, 20]]),
        EraseRegion((0, 0, 72, 48)),
        EraseRegion((0, 48, 72, 96)),
    )
    half = ap.OrientedBoxes("center_xywha", "cw_degrees", 0.45)
    assert len(run([left, ap.HorizontalFlip(p=1), right], box, half)) == 1
    assert len(run([left, ap.Crop(0, 48, 72, 48)], box, half)) == 1
    assert len(run([left, right], box)) == len(run([left, ap.Crop(0, 0, 72, 48)], box)) == 0
    batch = run([left, ap.HorizontalFlip(), left], [box] * 8, half, np.stack([IMAGE] * 8), seed=0)
    assert {rows[0, 4].round() if len(rows) else None for rows in batch} == {20, None}


def test_box_aware_crops_see_them():
    for seed in range(5):
        image, moved = ap.Compose([ap.BoxCrop()], (ap.Image(), CORNERS))(IMAGE, QUADS, seed=seed)
        assert len(moved) == 6
        assert moved.min() >= 0 and (moved <= image.shape[1::-1]).all()


def test_batches_pad_and_labels_follow():
    aug = ap.Compose([ap.Crop(0, 50, 72, 46), ap.PadBoxes(4)], (ap.Image(), OPENCV, ap.PerBox()))
    left, right, nothing = [20, 30, 20, 9, 10], [70, 30, 20, 9, 10], [-1] * 5
    dense = np.float32([[left, right], [nothing, nothing]]), np.array([[7, 8], [-1, -1]])
    for boxes, labels in (dense, ([[left, right], []], [[7, 8], []])):
        _, moved, kept = aug(np.stack([IMAGE] * 2), boxes, labels)
        np.testing.assert_allclose(moved, [[left, *[nothing] * 3], [nothing] * 4], atol=1e-5)
        assert kept.tolist() == [[8, -1, -1, -1], [-1] * 4]


@pytest.mark.parametrize("mixing", [ap.Mosaic(), ap.CutMix(alpha=5), ap.MixUp()], ids=repr)
def test_mixing_keeps_each_box_on_its_object(mixing):
    quads = QUADS.reshape(3, 2, 4, 2)
    masks = np.array([[painted(quad) for quad in sample] for sample in quads])
    aug = ap.Compose([mixing], (ap.Image(), CORNERS, ap.InstanceMasks()))
    _, moved, planes = aug(np.stack([IMAGE] * 3), quads, masks, seed=2)
    assert np.count_nonzero(planes.any(axis=(2, 3))) > 6
    for row in np.ndindex(moved.shape[:2]):
        assert disagreement(planes[row], planes[row] & painted(moved[row])) == 0


def test_convert_boxes_takes_the_fields_of_its_formats_kind():
    targets = {"image": ap.Image(), "upright": ap.Boxes("xyxy"), "rotated": OPENCV}
    sample = {"image": IMAGE, "upright": np.float32([[1, 2, 9, 8]]), "rotated": BOXES}
    out = ap.Compose([ap.ConvertBoxes("xywh"), ap.ConvertBoxes("corners")], targets)(sample)
    assert (out["upright"].tolist(), out["rotated"].shape) == ([[1, 2, 8, 6]], (6, 8))
    around = np.hstack([QUADS.min(axis=1), QUADS.max(axis=1)])
    np.testing.assert_allclose(run([ap.ConvertBoxes("xyxy")], BOXES), around, atol=1e-4)
    with pytest.raises(ValueError, match="needs angle="):
        run([ap.ConvertBoxes("center_xywha")], QUADS, CORNERS)
    with pytest.raises(ValueError, match=r"ConvertBoxes on sample\[1\]: Boxes: format must be"):
        run([ap.ConvertBoxes("corners")], sample["upright"], ap.Boxes("xyxy"))


def test_invert_and_json():
    steps = [ap.HorizontalFlip(p=1), ap.Rotate(170, expand=True), ap.LetterBox(123)]
    for target, boxes in ((OPENCV, BOXES), (CORNERS, QUADS)):
        aug = ap.Compose(steps, (ap.Image(), target))
        assert ap.from_json(aug.to_json()) == aug
        (_, moved), trace = aug.record(IMAGE, boxes, seed=4)
        back = trace.invert(np.concatenate([moved, np.full_like(moved[:1], -1)]), target)
        np.testing.assert_allclose(back[:-1], boxes, atol=0.3 if target.angle else 1e-3)
        assert (back[-1] == -1).all()


@pytest.mark.parametrize(
    ("boxes", "target", "message"),
    [
        (BOXES[:, :4], OPENCV, r"must be \[N,5\]"),
        (BOXES, CORNERS, r"must be \[N,8\] or \[N,4,2\]"),
        (QUADS[:, :3], CORNERS, r"must be \[N,8\] or \[N,4,2\]"),
        (QUADS[:, [0, 1, 3, 2]], CORNERS, "row 0, .* has sides that cross"),
        (BOXES.astype(np.int32), OPENCV, "cannot be int32"),
        (BOXES * np.float32([1, 1, -1, 1, 1]), OPENCV, "has a negative side"),
        (BOXES * np.inf, OPENCV, "NaN or infinite"),
        (BOXES, ap.OrientedBoxes("center_xywha", "cw_radians"), "declare angle='cw_degrees'"),
        (QUADS, ap.OrientedBoxes("rel_corners"), "looks like pixels"),
    ],
)
def test_bad_boxes_are_refused(boxes, target, message):
    with pytest.raises(ValueError, match=message):
        run([ap.HorizontalFlip()], boxes, target)


def test_the_angle_is_never_guessed():
    with pytest.raises(ValueError, match="needs angle="):
        ap.OrientedBoxes("center_xywha")
    with pytest.raises(ValueError, match="has no angle"):
        ap.OrientedBoxes("corners", "cw_degrees")


def test_the_order_in_memory_does_not_matter():
    corners = np.float32([[[3, 3], [30, 3], [30, 20], [3, 20]]] * 3)
    aug = ap.Compose([ap.Rotate((20, 20))], (ap.Image(), ap.OrientedBoxes("corners")))
    first, second = (aug(IMAGE, each)[1] for each in (corners, np.asfortranarray(corners)))
    assert len(first) == 3 and np.array_equal(first, second)
