"""`show`, `show_steps` and `check` on every kind of label."""

import numpy as np
import pytest

import augpipe as ap
from augpipe.viz import previews
from tests.images import difference, read_photo
from tests.shapes import box_points, disagreement, painted

SIDE = 64
BLACK = np.zeros((SIDE, SIDE, 3), np.uint8)
PHOTO = read_photo("coffee.png", (SIDE, SIDE))
L_SHAPE = np.float32([[[8, 8], [56, 8], [56, 56], [44, 56], [44, 18], [8, 18]]])
FLIP = ap.HorizontalFlip(p=1)


@pytest.fixture
def panels(monkeypatch):
    """Gives the panels of the first draw of `show`, which `show_steps` must end with too."""
    laid, lay = [], previews.sheet
    monkeypatch.setattr(previews, "sheet", lambda *args: laid.append(args[0]) or lay(*args))

    def call(transforms, targets, *sample, size=SIDE):
        aug = ap.Compose(transforms, targets)
        ap.show(aug, sample, 1, size=size)
        ap.show_steps(aug, sample, size=size)
        shown, last = ([np.array(p) for p in groups[0][-1].panels] for groups in laid[-2:])
        assert len(shown) == len(last)
        assert all(difference(*pair).max() <= 2 for pair in zip(shown, last, strict=True))
        return shown

    return call


def marked(panel):
    return panel.any(axis=2)


def bounds(panel):
    y, x = np.nonzero(marked(panel))
    return x.min(), y.min(), x.max() + 1, y.max() + 1


def check(transforms, targets, *sample):
    return ap.check(ap.Compose(transforms, targets), sample, progress=False)


def test_a_rotated_box_is_drawn_along_its_sides(panels):
    targets = (ap.Image(), ap.OrientedBoxes("center_xywha", "cw_degrees"))
    (panel,) = panels([FLIP], targets, BLACK, np.float32([[26, 30, 40, 16, 30]]))
    outer, inner = (
        painted(box_points((38, 30, 40 + d, 16 + d, -30)), (SIDE, SIDE)) for d in (2, -2)
    )
    assert disagreement(marked(panel), outer & ~inner) == 0


def test_a_polygon_is_tinted_without_the_lines_that_join_its_pieces(panels):
    horseshoe = [[10, 5], [50, 5], [50, 40], [40, 40], [40, 15], [20, 15], [20, 40], [10, 40]]
    (panel,) = panels([ap.Crop(20, 0, 44, 64)], (ap.Image(), ap.Polygons()), BLACK, [horseshoe])
    expected = np.zeros((44, 64), bool)
    expected[:20, 10:20] = expected[:20, 40:50] = True
    np.testing.assert_array_equal(marked(panel), expected)


@pytest.mark.parametrize("kind", [ap.Polygons(), ap.InstanceMasks()], ids=repr)
def test_boxes_are_shown_and_counted_as_their_shapes_leave_them(panels, kind):
    shape = L_SHAPE if kind == ap.Polygons() else painted(L_SHAPE, (SIDE, SIDE))[None]
    sample = BLACK, np.float32([[8, 8, 56, 56]]), shape
    fitted = (ap.Image(), ap.Boxes("xyxy", rule="mask"), kind)
    assert bounds(*panels([ap.Crop(20, 0, 44, 64)], fitted, *sample)) == (44, 0, 56, 36)
    plain, missing = (ap.Image(), ap.Boxes("xyxy"), kind), [ap.Crop(20, 0, 40, 40)]
    assert not panels(missing, plain, *sample)[0].any()
    assert check(missing, plain, *sample).boxes_lost == {"Crop": 1}


def test_check_counts_each_object_once():
    left, right = L_SHAPE / 4, L_SHAPE / 4 + 40
    crop, rings = [ap.Crop(0, 0, 32, 32)], np.concatenate([left, left, left, right])
    assert check(crop, (ap.Image(), ap.Polygons()), BLACK, rings).boxes_lost == {"Crop": 0.25}
    corners = (ap.Image(), ap.OrientedBoxes("corners"), ap.Polygons())
    report = check([*crop, ap.Rasterize()], corners, BLACK, rings[:, [0, 1, 2, 5]], rings)
    assert report.boxes_lost == {"Crop": 0.25}


def test_each_frame_shows_its_own_boxes_and_keypoints(panels):
    targets = (ap.Video(), ap.Boxes("xyxy", per_frame=True), ap.Keypoints(per_frame=True))
    boxes = np.float32([[[4, 4, 20, 20]], [[-1] * 4], [[30, 30, 60, 60]]])
    points = np.float32([[[12, 12, 2]], [[40, 10, 2]], [[45, 45, 2]]])
    sample = np.stack([BLACK] * 3), boxes, points
    first, middle, last = panels([ap.TemporalReverse(p=1)], targets, *sample)
    assert [bounds(first), bounds(last)] == [(30, 30, 60, 60), (4, 4, 20, 20)]
    assert bounds(middle) == (37, 7, 43, 13)
    report = check([ap.Crop(0, 0, 32, 64)], targets, *sample)
    assert (report.boxes_lost, report.keypoints_lost) == ({}, {"Crop": pytest.approx(1 / 3)})


def test_flow_disparity_and_cameras_are_drawn(panels):
    flow = np.broadcast_to(np.float32([3, 0]), (SIDE, SIDE, 2))
    _, mirrored = panels([FLIP], (ap.Image(), ap.Flow()), BLACK, flow)
    assert (mirrored == (0, 255, 255)).all()
    ramp = np.tile(np.arange(SIDE, dtype=np.float32), (SIDE, 1))
    camera = np.float32([[50, 0, 40], [0, 50, 20], [0, 0, 1]])
    sample = (ap.Image(), ap.Disparity(), ap.Intrinsics()), BLACK, ramp, camera
    image, disparity = panels([ap.VerticalFlip(p=1)], *sample)
    assert image[44, 40].any() and not image[20, 40].any()
    assert disparity[0, [0, 1, -1], 0].tolist() == [0, 0, 255]
    assert not check([ap.RandomCrop(32)], *sample).failures


def test_fields_with_a_scale_are_shown_at_one_size(panels):
    mask = np.zeros((16, 16), np.uint8)
    mask[2:6, 4:8] = 1
    targets = (ap.Image(scale=2), ap.Image(), ap.Mask(fill=0, scale=0.5), ap.Boxes("xyxy"))
    sample = BLACK, BLACK[::2, ::2], mask, np.float32([[8, 4, 16, 12]])
    assert [bounds(panel) for panel in panels([FLIP], targets, *sample)] == [(32, 8, 48, 24)] * 2
    report = check([ap.Pad((0, 0, 0, 32))], targets, *sample)
    assert (report.output, report.fill) == (("uint8[64, 128, 3]",), {"Pad": 0.5})


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_outputs_for_a_model_are_shown_as_images_and_reported_as_they_are(panels, dtype):
    steps = [ap.Normalize(dtype=dtype), ap.ChannelsFirst()]
    assert difference(*panels(steps, (ap.Image(),), PHOTO), PHOTO).max() <= 1
    report = check(steps, (ap.Image(),), PHOTO)
    assert report.output == (f"{dtype}[3, 64, 64]",)
    assert report.high == float(ap.Compose(steps)(PHOTO).max())


def test_each_images_own_normalization_is_undone(panels):
    steps = [ap.Only(0, [ap.Normalize()]), ap.Only(1, [ap.Normalize(0.1, 2)]), ap.Each([])]
    for panel in panels(steps, (ap.Image(), ap.Image()), PHOTO, PHOTO):
        assert difference(panel, PHOTO).max() <= 1
    assert not check(steps, (ap.Image(), ap.Image()), PHOTO, PHOTO).warnings


def test_explore_writes_the_new_kinds_as_code():
    pytest.importorskip("ipywidgets")
    targets = (ap.Image(), ap.OrientedBoxes("corners"), ap.Polygons())
    aug = ap.Compose([ap.CropToBox(32), ap.Rasterize(), ap.PadBoxes(2)], targets)
    explorer = ap.explore(aug, (BLACK, L_SHAPE[:, [0, 1, 2, 5]], L_SHAPE), 1)
    assert eval(explorer.code, {"ap": ap}) == aug
