"""The inversion of a displacement field, against SciPy's reading of the same field."""

import numpy as np
import pytest
from scipy import ndimage

import augpipe as ap
from augpipe.geometry import displacement, inversion

SIZE = (96, 128)


def field(steepest, seed=0):
    noise = np.random.default_rng(seed).standard_normal((*SIZE, 2))
    smooth = ndimage.gaussian_filter(noise, (5, 5, 0))
    slope = max(np.abs(np.diff(smooth, axis=axis)).max() for axis in (0, 1))
    return np.float32(smooth * steepest / slope)


def sources(offsets, places):
    at = (places - 0.5).T[::-1]
    planes = offsets.astype(float).transpose(2, 0, 1)
    read = [ndimage.map_coordinates(plane, at, order=1, mode="nearest") for plane in planes]
    return places + np.stack(read, axis=1)


def inside(points):
    return ((points >= 0) & (points <= SIZE[::-1])).all(axis=1)


def test_a_field_without_folds_gives_each_place_back():
    offsets = field(0.5)
    places = np.random.default_rng(1).uniform(-10, 140, (5000, 2))
    result, found = inversion.follow_points(offsets, sources(offsets, places))
    assert found.all()
    np.testing.assert_allclose(result, places, atol=1e-3)


@pytest.mark.parametrize("steepest", [2, 3.5])
def test_a_folding_field_has_a_place_for_every_point_that_it_shows(steepest):
    offsets = field(steepest)
    assert inversion.folds_of(offsets).any()
    points = sources(offsets, np.random.default_rng(1).uniform(1, (127, 95), (5000, 2)))
    points = points[inside(points)]
    places, found = inversion.follow_points(offsets, points)
    misses = np.abs(sources(offsets, places) - points).max(axis=1)
    assert found.all() and inside(places).all()
    assert misses.max() < 1 and np.mean(misses > 1e-3) < 0.002


def test_points_at_a_seam_go_with_their_pixels():
    offsets = np.zeros((*SIZE, 2), np.float32)
    offsets[:, :64, 0], offsets[:, 64:, 0] = 64, -64
    points = np.random.default_rng(2).uniform(0, (128, 96), (3000, 2))
    places, found = inversion.follow_points(offsets, points)
    assert found.all()
    # Within half a pixel of the seam, either side is right.
    clear = np.abs((points[:, 0] + 32) % 64 - 32) > 0.5
    np.testing.assert_allclose(places[clear, 0], (points[clear, 0] + 64) % 128, atol=1e-3)


def test_values_that_are_no_numbers_find_no_place():
    offsets = field(1)
    offsets[40:50, 40:50] = np.nan
    points = np.array([[np.nan, 1], [np.inf, 1], [1, -np.inf], [100, 80]])
    assert inversion.follow_points(offsets, points)[1].tolist() == [False, False, False, True]


@pytest.mark.parametrize("steepest", [0.5, 2])
def test_a_box_holds_the_places_that_read_from_it(steepest):
    offsets, rng = field(steepest), np.random.default_rng(3)
    low = rng.uniform(15, (90, 58), (40, 2))
    boxes = np.hstack([low, low + rng.uniform(4, 22, (40, 2))])

    class Distort(ap.Transform):
        def draw(self, rng, view):
            return ap.Displace(offsets)

    aug = ap.Compose([Distort()], (ap.Image(), ap.Boxes("xyxy")))
    result = aug(np.zeros((*SIZE, 3), np.uint8), boxes)[1]
    places = np.mgrid[0 : SIZE[1] : 0.25, 0 : SIZE[0] : 0.25].reshape(2, -1).T
    x, y = sources(offsets, places).T
    for (left, top, right, bottom), moved in zip(boxes, result, strict=True):
        shown = places[(x >= left) & (x <= right) & (y >= top) & (y <= bottom)]
        expected = [*shown.min(axis=0), *shown.max(axis=0)]
        np.testing.assert_allclose(moved, expected, atol=0.6 if steepest < 1 else 3)


def test_all_boxes_are_solved_together(monkeypatch):
    calls, solve = [], inversion.follow_points
    monkeypatch.setattr(inversion, "follow_points", lambda *args: calls.append(1) or solve(*args))
    monkeypatch.setattr(displacement, "Pieces", None)
    low = np.random.default_rng(4).uniform(5, 80, (2000, 2))
    aug = ap.Compose([ap.Elastic(alpha=2, sigma=10)], (ap.Image(), ap.Boxes("xyxy")))
    boxes = aug(np.zeros((*SIZE, 3), np.uint8), np.hstack([low, low + 8]), seed=0)[1]
    assert len(boxes) == 2000 and len(calls) == 1
