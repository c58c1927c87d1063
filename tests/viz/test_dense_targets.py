"""Previews and checks of flow, disparity, depth and cameras."""

import numpy as np
import pytest

import augpipe as ap
from tests.images import noise

TARGETS = [
    ap.Flow(missing=0),
    ap.Disparity(missing=0),
    ap.Intrinsics(),
    ap.Heatmap(missing=0, flip_pairs=[(0, 1)]),
]


def test_the_color_of_flow_is_its_direction_and_a_missing_value_is_black():
    flow = np.zeros((40, 40, 2), np.float32)
    flow[:20] = (5, 0)
    sheet = ap.show(ap.Compose([ap.HorizontalFlip(p=1)], ap.Flow(missing=0)), flow, n=1, size=40)
    pixels = np.array(sheet.convert("RGB")).reshape(-1, 3)
    right, left, missing = (
        (pixels == c).all(axis=1).sum() for c in [(255, 0, 0), (0, 255, 255), 0]
    )
    assert right == left == 800 and missing >= 1600


@pytest.mark.parametrize("target", TARGETS, ids=repr)
def test_each_kind_can_be_checked_and_saved(target):
    aug = ap.Compose([ap.RandomResizedCrop(16), ap.Pad(2)], (ap.Image(), target))
    report = ap.check(aug, (noise(24, 32, 3), target.stand_in((24, 32))), progress=False)
    assert not report.failures and report.keypoints_lost is None
    assert ap.from_json(aug.to_json()) == aug
