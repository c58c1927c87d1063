import albumentations as A
import numpy as np
import pytest
from scipy import ndimage

import augpipe as ap

MASKED = {"image": ap.Image(), "mask": ap.Mask(fill=0)}
WHITE = np.full((40, 60, 3), 255, np.uint8)


def regions(image):
    """The (top, left, height, width) of each black area."""
    found = ndimage.find_objects(ndimage.label(image[..., 0] == 0)[0])
    return [(y.start, x.start, y.stop - y.start, x.stop - x.start) for y, x in found]


def objects():
    mask = np.zeros((40, 60), np.int64)
    mask[2:12, 2:22], mask[20:30, 2:22], mask[20:30, 22:42], mask[35:] = 1, 1, 2**40, 255
    return mask


@pytest.mark.parametrize(
    "transform", [ap.CoarseDropout(1, 0.25, 0.5), ap.CoarseDropout(1, 10, 30, pixels=True)]
)
def test_coarse_erased_regions_have_their_size_and_reach_every_edge(transform):
    found = np.array([regions(transform(WHITE, seed=seed))[0] for seed in range(150)])
    assert found.min(axis=0).tolist() == [0, 0, 10, 30]
    assert found.max(axis=0).tolist() == [30, 30, 10, 30]


def test_erased_regions_within_boxes_hide_a_fraction_of_each():
    boxes = np.float32([[2, 2, 22, 12], [30, 20, 50, 40]])
    for least, kept in ((0.7, 2), (0.8, 0)):
        targets = (ap.Image(), ap.Boxes("xyxy", min_visibility=least))
        aug = ap.Compose([ap.CoarseDropout(1, 0.5, 0.5, within="boxes")], targets)
        image, left = aug(WHITE, boxes, seed=0)
        assert (image[2:12, 2:22, 0] == 0).mean() == (image[20:, 30:50, 0] == 0).mean() == 0.25
        assert len(left) == kept


def test_erased_regions_within_a_mask_are_in_each_object():
    transform = ap.CoarseDropout(1, 0.5, 0.5, within="mask", ignore=(0, 255))
    black = transform(image=WHITE, mask=objects(), seed=0)["image"][..., 0] == 0
    assert black[2:12, 2:22].sum() == black[20:30, 2:22].sum() == black[20:30, 22:42].sum() == 50
    assert black.sum() == 150


def test_the_padding_of_a_mask_is_no_object_to_erase_in():
    steps = [ap.Pad(10), ap.CoarseDropout(1, 0.5, 0.5, within="mask", fill=0)]
    aug = ap.Compose(steps, (ap.Image(fill=255), ap.Mask(fill=255)))
    mask = np.zeros(WHITE.shape[:2], np.uint8)
    mask[2:12, 2:22] = 1
    black = aug(WHITE, mask, seed=0)[0][..., 0] == 0
    assert black.sum() == black[12:22, 12:32].sum() == 50


def test_stripes_cross_the_image():
    rows = ap.StripeDropout(1, 0, height=7, pixels=True)(WHITE, seed=0)
    columns = ap.StripeDropout(0, 1, width=0.2)(WHITE, seed=0)
    assert [region[2:] for region in regions(rows) + regions(columns)] == [(7, 60), (40, 12)]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"cells": (4, 3)}, {"holes_number_xy": (4, 3)}),
        ({"period": 10}, {"unit_size_range": (10, 11)}),
    ],
)
def test_a_fixed_grid_equals_that_of_albumentations(ours, theirs):
    peer = A.GridDropout(0.4, random_offset=False, shift_xy=(3, 1), p=1, **theirs)
    result = ap.GridDropout(0.4, offset=(1, 3), **ours)(WHITE)
    np.testing.assert_array_equal(result, peer(image=WHITE)["image"])


def test_random_erased_regions_stay_in_their_cells():
    black = ap.GridDropout(0.5, cells=(4, 3))(WHITE, seed=0)[..., 0] == 0
    cells = black.reshape(4, 10, 3, 20).swapaxes(1, 2).reshape(12, -1)
    assert (cells.sum(axis=1) == 50).all()
    assert len(np.unique(cells, axis=0)) > 6


def test_object_dropout_takes_one_connected_area_of_one_value():
    mask, seen = objects(), set()
    aug = ap.Compose([ap.ObjectDropout(1, ignore=(0, 255))], MASKED)
    for seed in range(20):
        result = aug(image=WHITE, mask=mask, seed=seed)
        np.testing.assert_array_equal(result["mask"], mask * (result["image"][..., 0] > 0))
        seen.update(regions(result["image"]))
    assert seen == {(2, 2, 10, 20), (20, 2, 10, 20), (20, 22, 10, 20)}


def test_object_dropout_without_objects_changes_nothing():
    result = ap.Compose([ap.ObjectDropout(3)], MASKED)(image=WHITE, mask=objects() * 0, seed=0)
    np.testing.assert_array_equal(result["image"], WHITE)


@pytest.mark.parametrize(("per_channel", "whole"), [(False, 0.3), (True, 0.3**3)])
def test_pixel_dropout_probabilities(per_channel, whole):
    transform = ap.PixelDropout(0.3, per_channel=per_channel, fill=(0, 0.2, 0.4))
    dropped = transform(np.tile(WHITE, (3, 3, 1)), seed=0) == (0, 51, 102)
    assert dropped.mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.all(axis=2).mean() == pytest.approx(whole, abs=0.01)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ap.CoarseDropout(1, 8, 8), "pixels=True"),
        (lambda: ap.CoarseDropout(1, 8, pixels=True), "width in whole pixels"),
        (lambda: ap.CoarseDropout(ignore=3), "within"),
        (lambda: ap.CoarseDropout(within="boxes")(WHITE), "Boxes"),
        (lambda: ap.ObjectDropout()(WHITE), "Mask"),
        (lambda: ap.GridDropout(cells=2, period=8), "one of them"),
        (lambda: ap.PixelDropout(per_channel=True), "fill=0"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize("fuse", [True, False])
def test_an_erased_region_may_start_above_or_left_of_the_image(fuse):
    class EraseRegions(ap.Transform):
        def draw(self, rng, view):
            return ap.Erase([(-2, 3, 2, 5), (4, -1, 6, 2)], fill=1)

    expected = np.zeros((8, 8), np.float32)
    expected[:2, 3:5] = expected[4:6, :2] = 1
    np.testing.assert_array_equal(ap.Compose([EraseRegions()], fuse=fuse)(0 * expected), expected)
