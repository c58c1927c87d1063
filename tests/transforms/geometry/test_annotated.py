import numpy as np
import pytest

import augpipe as ap

PLACES = np.dstack(np.indices((60, 80), np.uint8)[::-1])
BOXES = np.float32([[10, 10, 30, 25], [40, 30, 55, 50]])
TARGETS = ap.Image(), ap.Boxes("xyxy"), ap.PerBox()


def crops(transform, boxes=BOXES):
    """For many seeds: the window (left, top, right, bottom), and the rows that are kept."""
    for seed in range(150):
        out, _, rows = ap.Compose([transform], TARGETS)(
            PLACES, boxes, np.arange(len(boxes)), seed=seed
        )
        yield np.hstack([out[0, 0], out[-1, -1] + 1]).astype(int), rows


def overlap(window, boxes):
    sides = np.minimum(boxes[:, 2:], window[2:]) - np.maximum(boxes[:, :2], window[:2])
    return sides.clip(min=0).prod(axis=1)


AREAS = overlap(np.array([0, 0, 80, 60]), BOXES)


def test_iou_crop():
    uncropped = 0
    for window, rows in crops(ap.IoUCrop(thresholds=[0.3])):
        if window.tolist() == [0, 0, 80, 60]:
            uncropped += 1
            continue
        sides, common = window[2:] - window[:2], overlap(window, BOXES)
        assert (common / (AREAS + sides.prod() - common)).max() >= 0.3
        assert 0.5 <= sides[0] / sides[1] <= 2
        centers = (BOXES[:, :2] + BOXES[:, 2:]) / 2
        inside = ((centers > window[:2]) & (centers < window[2:])).all(axis=1)
        assert rows.tolist() == np.flatnonzero(inside).tolist() != []
    assert 50 < uncropped < 130


def test_iou_crop_keeps_a_box_even_when_any_overlap_will_do():
    for window, rows in crops(ap.IoUCrop(scale=(0.3, 0.5), thresholds=[0]), BOXES[:1]):
        assert (window[:2] < (20, 17.5)).all()
        assert (window[2:] > (20, 17.5)).all()
        assert rows.tolist() == [0]


def test_box_crop_keeps_all():
    windows = np.array([window for window, _ in crops(ap.BoxCrop())])
    assert windows.min(axis=0).tolist() == [0, 0, 55, 50]
    assert windows.max(axis=0).tolist() == [10, 10, 80, 60]


@pytest.mark.parametrize(
    "transform",
    [ap.BoxCrop(keep="one"), ap.BoxCrop(22, keep="one"), ap.BoxCrop(keep="one", margin=0)],
)
def test_box_crop_keeps_one(transform):
    whole = np.array([overlap(window, BOXES) == AREAS for window, _ in crops(transform)])
    assert whole.any(axis=1).all()
    assert 0 < whole[:, 0].mean() < 1


def test_a_box_larger_than_the_crop_fills_it():
    assert all(
        overlap(window, BOXES).max() == 100 for window, _ in crops(ap.BoxCrop(10, keep="one"))
    )


def test_mask_crop_holds_a_wanted_pixel():
    mask = np.zeros((60, 80), np.uint8)
    mask[:, 40:], mask[57, 3] = 255, 7
    aug = ap.Compose(
        [ap.HorizontalFlip(), ap.MaskCrop(10, ignore=(0, 255))], (ap.Image(), ap.Mask())
    )
    outs = [aug(PLACES, mask, seed=seed)[1] for seed in range(40)]
    assert all((out == 7).sum() == 1 for out in outs)
    assert len({out.tobytes() for out in outs}) > 10
    assert len({aug(PLACES, 0 * mask, seed=seed)[0].tobytes() for seed in range(9)}) == 9
