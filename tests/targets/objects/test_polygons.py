import cv2
import numpy as np
import pytest

import augpipe as ap
from tests import chains
from tests.shapes import SIZE, disagreement, padded, painted, stacked_layers, star, vertices

IMAGE = np.zeros((*SIZE, 3), np.uint8)
ALONE = (ap.Image(), ap.Polygons(), ap.PerBox())
L_SHAPE = np.float32([[[8, 8], [56, 8], [56, 56], [44, 56], [44, 18], [8, 18]]])
SQUARE = np.float32([[[10, 10], [30, 10], [30, 30], [10, 30]]])


def run(transforms, polygons, target=ALONE[1], **how):
    return ap.Compose(transforms, (ap.Image(), target))(IMAGE, polygons, **how)[1]


def area(row):
    return cv2.contourArea(vertices(row).astype(np.float32))


def scene(rng):
    rings = [star(rng, count) for count in (5, 9, 14)]
    return padded(rings), [painted(ring) for ring in rings]


@pytest.mark.parametrize("seed", range(40))
def test_a_painted_polygon_still_fills_its_label(seed):
    rng = np.random.default_rng(seed)
    polygons, masks = scene(rng)
    steps = chains.chain(rng, chains.lossless, chains.resampling, chains.distorting, most=4)
    steps[:0] = [chains.annotated(rng)] * (seed % 3 == 0)
    aug = ap.Compose(steps, (ap.Heatmap(flip_pairs=()), *ALONE[1:]))
    layers, moved, ids = aug(stacked_layers(masks), polygons, np.arange(3), seed=seed)
    for number in ids if isinstance(steps[0], ap.IoUCrop) else range(3):
        label = moved[ids == number]
        shown, labeled = layers[..., number], painted(label, layers.shape[:2])
        assert disagreement(shown > 0.5, labeled, 2) <= 6
        assert abs(int(labeled.sum()) - shown.sum()) <= 20 + 0.05 * shown.sum()
        assert (vertices(label) >= 0).all() and (vertices(label) <= layers.shape[1::-1]).all()


@pytest.mark.parametrize(
    "tearing", [ap.GridShuffle(3), ap.GridShuffle((5, 7)), ap.MeshDistortion(0.2)], ids=repr
)
def test_a_field_that_tears_or_folds_leaves_every_piece_in_the_label(tearing):
    for seed in range(4):
        polygons, masks = scene(np.random.default_rng(seed))
        targets = (ap.Image(), ap.Polygons(), ap.InstanceMasks())
        _, moved, pieces = ap.Compose([tearing], targets)(
            IMAGE, polygons, np.stack(masks), seed=seed
        )
        assert len(moved) >= 2
        for label, mask in zip(moved, pieces, strict=True):
            assert disagreement(painted(label), mask, 2) <= 0.03 * mask.sum()


def test_a_polygon_within_one_tile_moves_with_it_exactly():
    small = SQUARE / 2 + np.float32([0.25, 0.5])
    shifts = {tuple((run([ap.GridShuffle(3)], small, seed=s) - small).ravel()) for s in range(9)}
    assert len(shifts) > 2
    assert shifts <= {(32.0 * x, 24.0 * y) * 4 for x in range(3) for y in range(3)}


def test_vertices_that_no_edge_cuts_keep_their_order_and_their_padding():
    polygons = padded([L_SHAPE[0], SQUARE[0], SQUARE[0, [0, 1, 2, 0]]])
    np.testing.assert_array_equal(run([ap.Invert()], polygons), polygons, strict=True)
    mirrored = np.where(polygons == -1, -1, polygons * (-1, 1) + (96, 0))
    np.testing.assert_array_equal(run([ap.HorizontalFlip(p=1)], polygons), mirrored)
    frame = np.float32([[[0, 0], [96, 0], [96, 72], [0, 72]]])
    resized = run([ap.Resize((101, 77)), ap.Rescale((0.7, 0.7))], frame)
    np.testing.assert_allclose(resized, frame / (96, 72) * (54, 71), atol=1e-4)


def test_what_a_crop_cut_off_does_not_come_back():
    (row,) = run([ap.Crop(0, 0, 72, 20), ap.Pad((0, 0, 0, 40))], SQUARE)
    assert area(row) == 200


def test_a_cut_leaves_no_vertex_where_there_is_no_area():
    # The hook passes around the crop's corner, and only its lower end is inside.
    hook = np.float32(
        [[[5, 5], [60, 5], [60, 12], [12, 12], [12, 40], [30, 40], [30, 50], [5, 50]]]
    )
    (row,) = run([ap.Crop(20, 20, 50, 50)], hook)
    assert sorted(vertices(row).tolist()) == [[0, 20], [0, 30], [10, 20], [10, 30]]


def test_an_object_cut_in_two_stays_one_row():
    horseshoe = [[10, 5], [50, 5], [50, 40], [40, 40], [40, 15], [20, 15], [20, 40], [10, 40]]
    (row,) = run([ap.Crop(20, 0, 50, 96)], [horseshoe])
    assert area(row) == 2 * 10 * 20
    (row,) = run([ap.Crop(20, 0, 50, 96), ap.Pad(9), ap.Crop(0, 0, 60, 39)], [horseshoe])
    assert vertices(row).max(axis=0).tolist() == [29, 29]


def test_a_row_goes_with_its_box_when_nothing_is_left_of_its_polygon():
    targets = {"image": ap.Image(), "objects": {"bbox": ap.Boxes("xyxy"), "ring": ap.Polygons()}}
    objects = {
        "bbox": np.float32([[8, 8, 56, 56], [10, 10, 30, 30], [5, 25, 20, 40]]),
        "ring": padded([L_SHAPE[0], SQUARE[0], np.zeros((0, 2))]),
        "label": np.arange(3),
    }
    out = ap.Compose([ap.Crop(20, 0, 40, 40)], targets)(image=IMAGE, objects=objects)["objects"]
    assert out["label"].tolist() == [1, 2]
    assert area(out["ring"][0]) == 200
    assert (out["ring"][1] == -1).all()


def test_the_mask_rule_fits_a_box_to_what_is_left_of_its_polygon():
    targets = (ap.Image(), ap.Boxes("xyxy", rule="mask"), ap.Polygons())
    _, boxes, _ = ap.Compose([ap.Crop(20, 0, 40, 60)], targets)(IMAGE, [[8, 8, 56, 56]], L_SHAPE)
    assert boxes.tolist() == [[44, 0, 56, 36]]


def test_limits_on_the_fraction_and_the_area_drop_rows():
    crop = [ap.Crop(0, 0, 72, 15)]
    for limit, rows in [({"min_visibility": 0.25}, 1), ({"min_visibility": 0.26}, 0)]:
        assert len(run(crop, SQUARE, ap.Polygons(**limit))) == rows
    assert [len(run(crop, SQUARE, ap.Polygons(min_area=a))) for a in (100, 101)] == [1, 0]


def test_formats_and_integers():
    relative = (SQUARE / (96, 72))[..., ::-1].astype(np.float32)
    rotated = run([ap.Transpose(), ap.ConvertBoxes("xy")], relative, ap.Polygons("rel_yx"))
    np.testing.assert_allclose(rotated, SQUARE[..., ::-1], atol=1e-5)
    whole = run([ap.Rescale((0.5, 0.5))], SQUARE.astype(np.int32))
    np.testing.assert_array_equal(whole, (SQUARE / 2).astype(np.int32), strict=True)
    assert not len(run([ap.Resize((72, 1))], SQUARE.astype(np.int32)))
    assert run([ap.ConvertBoxes("xywh")], L_SHAPE).tolist() == [[8, 8, 48, 48]]


def test_lists_and_contours_of_any_length():
    rings = [L_SHAPE[0].tolist(), SQUARE[0].tolist()]
    np.testing.assert_array_equal(run([], rings), padded(rings), strict=True)
    contours = cv2.findContours(painted(L_SHAPE).view(np.uint8), cv2.RETR_LIST, 2)[0]
    np.testing.assert_array_equal(run([], contours)[0], contours[0][:, 0], strict=True)
    for nothing in ([], np.zeros((0, 5, 2), np.float32), np.zeros((2, 0, 2), np.float32)):
        assert len(run([ap.Rotate(30), ap.Elastic(3, 9)], nothing)) == 0


def test_dense_and_ragged_batches_agree_with_single_samples():
    rows = [scene(np.random.default_rng(0))[0], SQUARE, np.zeros((0, 0, 2), np.float32)]
    aug = ap.Compose([ap.Rotate((30, 30)), ap.Crop(10, 30, 50, 60)], ALONE[:2])
    dense = np.full((3, 3, 14, 2), -1, np.float32)
    dense[0], dense[1, :1, :4] = rows[:2]
    for batch in (rows, dense):
        for given, moved in zip(rows, aug(np.stack([IMAGE] * 3), batch)[1], strict=True):
            np.testing.assert_allclose(vertices(moved), vertices(aug(IMAGE, given)[1]), atol=1e-4)


@pytest.mark.parametrize(
    "mixing", [ap.Mosaic(), ap.CutMix(alpha=5), ap.CopyPaste(1), ap.MixUp()], ids=repr
)
def test_mixing_keeps_polygons_on_their_instance_masks(mixing):
    polygons, masks = zip(*(scene(np.random.default_rng(s)) for s in range(4)), strict=True)
    targets = (ap.Image(), ap.Polygons(), ap.InstanceMasks())
    for seed in range(3):
        aug = ap.Compose([ap.HorizontalFlip(), mixing], targets)
        _, moved, planes = aug(
            np.stack([IMAGE] * 4), np.stack(polygons), np.array(masks), seed=seed
        )
        assert np.count_nonzero(planes.any(axis=(2, 3))) > 12
        for row in np.ndindex(moved.shape[:2]):
            assert disagreement(painted(moved[row]), planes[row], 2) <= 3


def test_erasing_hides_a_fraction_or_with_erase_masks_cuts_it_out():
    class EraseRegion(ap.Transform):
        masks: bool
        geometric = False

        def draw(self, rng, view):
            return ap.Erase([(15, 15, 25, 25)], masks=self.masks)

    np.testing.assert_array_equal(
        run([EraseRegion(False)], SQUARE, ap.Polygons(min_visibility=0.75)), SQUARE
    )
    assert not len(run([EraseRegion(False)], SQUARE, ap.Polygons(min_visibility=0.76)))
    assert area(run([EraseRegion(True)], SQUARE)) == 300


def test_pad_boxes_fixes_the_rows_and_the_vertices():
    assert run([ap.Rotate(40), ap.PadBoxes(5)], SQUARE).shape == (5, 12, 2)
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    circle = np.float32([36 + 30 * np.stack([np.cos(angles), np.sin(angles)], axis=1)])
    (row,) = run([ap.PadBoxes(1, max_vertices=32)], circle)
    assert row.shape == (32, 2)
    assert area(row) > 0.99 * area(circle)
    with pytest.raises(ValueError, match="200 vertices does not fit max_vertices=6"):
        run([ap.PadBoxes(1, max_vertices=6)], circle)
    assert run([ap.PadBoxes(1, max_vertices=6, truncate=True)], circle).shape == (1, 6, 2)


def test_invert_gives_the_polygons_back_and_keeps_every_row():
    aug = ap.Compose([ap.HorizontalFlip(p=1), ap.Rotate(40, expand=True), ap.LetterBox(200)], ALONE)
    polygons = scene(np.random.default_rng(1))[0]
    (_, moved, _), trace = aug.record(IMAGE, polygons, np.arange(3), seed=1)
    np.testing.assert_allclose(trace.invert(moved, ap.Polygons()), polygons, atol=1e-3)
    outside = trace.invert([(SQUARE[0] / 30).tolist(), vertices(moved[0])], ap.Polygons())
    assert [len(vertices(row)) for row in outside] == [0, 5]
    assert ap.from_json(aug.to_json()) == aug


def test_the_compiled_cut_equals_the_plain_one():
    polygons, steps = scene(np.random.default_rng(2))[0], [ap.Rotate(90), ap.RandomCrop(40)]
    fused, plain = (ap.Compose(steps, ALONE[:2], fuse=f)(IMAGE, polygons, seed=3) for f in (1, 0))
    np.testing.assert_array_equal(fused[1], plain[1])


@pytest.mark.parametrize(
    ("polygons", "target", "message"),
    [
        (SQUARE[0], ap.Polygons(), r"must be \[N,V,2\]"),
        ([[10, 10, 30, 10, 30, 30]], ap.Polygons(), r"each polygon must be \[V,2\]"),
        (SQUARE * np.nan, ap.Polygons(), "is NaN"),
        (np.insert(L_SHAPE, 3, -1, axis=1), ap.Polygons(), "Put the padding last"),
        (SQUARE, ap.Polygons("rel_xy"), "looks like pixels"),
        (SQUARE.astype(np.uint8), ap.Polygons(), "cannot be uint8"),
    ],
)
def test_bad_polygons_are_refused(polygons, target, message):
    with pytest.raises(ValueError, match=message):
        run([ap.HorizontalFlip()], polygons, target)


@pytest.mark.parametrize(
    ("polygons", "message"),
    [(SQUARE / 64, "'rel_xy'"), (np.pad(SQUARE, ((0, 0), (0, 2), (0, 0))), "Pad with -1")],
)
def test_doubtful_polygons_are_refused(polygons, message):
    with pytest.raises(ValueError, match=message):
        run([ap.HorizontalFlip()], polygons)


@pytest.mark.parametrize("with_boxes", [False, True])
def test_no_row_outlives_its_painted_mask(with_boxes):
    sliver = [[5, 5.6], [50, 5.6], [50, 6.4], [5, 6.4]]
    sample = (IMAGE, np.float32([sliver, *SQUARE]), np.arange(2), np.float32([[5, 5, 50, 30]] * 2))
    aug = ap.Compose([ap.Rasterize()], (*ALONE, ap.Boxes("xyxy") if with_boxes else ap.Keep()))
    _, masks, ids, _ = aug(sample)
    assert ids.tolist() == [1] and masks.sum(axis=(1, 2)).tolist() == [400]


def test_a_box_goes_when_its_polygon_is_covered_whole():
    triangle, box = np.float32([[[0, 0], [20, 0], [0, 20]]]), np.float32([[0, 0, 50, 50]])
    outcomes = set()
    for seed in range(30):
        aug = ap.Compose([ap.Cutout(70, occlude=True)], (*ALONE[:2], ap.Boxes("xyxy")))
        image, _, boxes = aug(IMAGE + 255, triangle, box, seed=seed)
        outcomes.add(shows := bool(image[painted(triangle[0])].any()))
        assert len(boxes) == shows
    assert outcomes == {False, True}


def test_what_a_crop_leaves_in_the_first_pixel_is_not_taken_for_relative():
    tiny = run([ap.Crop(30, 30, 20, 20)], SQUARE + 0.7)
    assert tiny.max() < 1 and len(run([ap.HorizontalFlip()], tiny)) == 1
