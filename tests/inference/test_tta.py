"""Test-time augmentation of class scores."""

import numpy as np
import pytest

import augpipe as ap
from tests.images import noise

IMAGE = noise(40, 60, 3)
CROPS = [ap.Crop(0, 0, 40, 40), ap.Crop(0, 20, 40, 40)]


@pytest.mark.parametrize("views", [CROPS, [ap.Branches(CROPS)]])
@pytest.mark.parametrize("target", [(), (ap.Label(),)])
def test_class_scores_are_averaged(views, target):
    def model(batch):
        return batch.mean(axis=(1, 2))

    expected = (IMAGE[:, :40].mean(axis=(0, 1)) + IMAGE[:, 20:].mean(axis=(0, 1))) / 2
    np.testing.assert_allclose(ap.tta(model, IMAGE, views, *target), expected, rtol=1e-6)
    both = ap.tta(model, np.stack([IMAGE, IMAGE * 0]), views, *target)
    np.testing.assert_allclose(both, [expected, expected * 0], rtol=1e-6)


def test_scores_for_each_pixel_become_a_mask():
    mask = ap.tta(lambda batch: batch / 255, IMAGE, CROPS, ap.Mask())
    np.testing.assert_array_equal(mask, IMAGE.argmax(-1))


def test_the_views_may_be_validation_pipelines():
    val = ap.Compose([ap.ToFloat(), ap.OneHot(3)], {"image": ap.Image(), "label": ap.Label()})
    merged = ap.tta(lambda batch: batch, IMAGE, [val, val + ap.HorizontalFlip(p=1)])
    np.testing.assert_allclose(merged, IMAGE / 255, atol=1e-6)
