"""Instance masks are read once, however many resamples the image takes."""

import numpy as np
import pytest

import augpipe as ap


class Slide(ap.Transform):
    pixels: float = 0

    def draw(self, rng, view):
        return ap.Displace(np.full((*view.size, 2), (self.pixels, 0)))


@pytest.mark.parametrize(("pixels", "lost"), [(0.1, 0), (0.4, 0), (0.6, 1), (0.9, 1), (1.4, 1)])
def test_a_mask_ends_where_pixel_centers_leave_the_image(pixels, lost):
    targets = ap.Image(), ap.Boxes("xyxy"), ap.InstanceMasks()
    sample = np.zeros((8, 8), np.uint8), np.float32([[0, 0, 8, 8]]), np.ones((1, 8, 8), bool)
    _, _, masks = ap.Compose([Slide(pixels=pixels), ap.VerticalFlip(p=1)], targets)(*sample)
    assert masks.tolist() == [[[True] * (8 - lost) + [False] * lost] * 8]
