"""What is left of a box that is partly covered, or cut into pieces."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core.buffers import Array
from augpipe.core.matrix import Matrix
from augpipe.core.steps import Tiling
from augpipe.geometry import convex, inversion, rasterizing

_MOST_POINTS = 4096


class Remains(NamedTuple):
    """The centers of the pixels that still show an object, subsampled if there are many.

    The outline of a box cannot tell whether a later crop or patch removes visible pixels or ones
    that were already covered. The points are computed only when such a step comes.
    """

    source: Callable[[], Array]
    matrix: Matrix = mx.IDENTITY

    def points(self) -> Array:
        return mx.move_points(self.matrix, self.source())

    def moved(self, matrix: Matrix) -> "Remains":
        return Remains(self.source, mx.product(matrix, self.matrix))

    def shuffled(self, tiles: Tiling) -> "Remains":
        return Remains(lambda: tiles.follow(self.points()))

    def distorted(self, offsets: Array) -> "Remains":
        def shown() -> Array:
            places, found = inversion.follow_points(offsets, self.points())
            return places[found & ((places >= 0) & (places <= offsets.shape[1::-1])).all(axis=1)]

        return Remains(shown)

    def within(self, size: tuple[int, int]) -> tuple["Remains", float]:
        """The part inside an image of `size`, and its fraction of the whole."""
        points = self.points()
        return _only(points, ((points >= 0) & (points <= size[::-1])).all(axis=1))

    def beside(self, region: Array) -> tuple["Remains", float]:
        """The part outside the bool mask `region`, and its fraction of the whole."""
        points = self.points()
        x, y = np.clip(points, 0, np.subtract(region.shape[::-1], 1)).astype(np.intp).T
        return _only(points, ~region[y, x])


def of_polygon(polygon: Array) -> Remains:
    def points() -> Array:
        rows, across = _window([*polygon.min(axis=0), *polygon.max(axis=0)])
        shape = (rows.stop - rows.start, across.stop - across.start)
        return _centers(_filled(polygon, shape, across.start, rows.start), across.start, rows.start)

    return Remains(points)


def uncovered(outline: Array, corners: list[float], region: Array) -> tuple[Remains | None, float]:
    """The part of a box outside `region`, or None if that is all of it, and its fraction."""
    rows, across = _window(corners)
    covered = region[rows, across]
    if not np.count_nonzero(covered):
        return None, 1.0
    left, whole = ~covered, covered.size
    if len(outline) > 2:
        inside = _filled(outline, covered.shape, across.start, rows.start)
        left, whole = left & inside, int(np.count_nonzero(inside)) or 1
    remains = Remains(partial(_centers, left, across.start, rows.start))
    return remains, np.count_nonzero(left) / whole


def _only(points: Array, stays: Array | np.bool_) -> tuple[Remains, float]:
    return Remains(points[stays].view), np.count_nonzero(stays) / max(len(points), 1)


def _centers(mask: Array, left: int, top: int) -> Array:
    places = np.flatnonzero(mask)
    stride = len(places) // _MOST_POINTS + 1
    # A stride with a factor in common with the width would pick the same columns in each row.
    while stride > 1 and math.gcd(stride, mask.shape[1]) > 1:
        stride += 1
    y, x = np.divmod(places[::stride], mask.shape[1])
    return np.stack([x + (left + 0.5), y + (top + 0.5)], axis=1)


def _filled(polygon: Array, shape: tuple[int, ...], left: int, top: int) -> Array:
    """The pixels whose centers lie in the hull of `polygon`, in a window at `left` and `top`."""
    corners, mask = convex.hull(polygon) - (left, top), np.zeros(shape, bool)
    rasterizing.paint(corners[None], mask[None])
    if np.count_nonzero(mask) < max(shape):
        # The polygon is so thin that it contains no pixel center. Take the pixels that it crosses.
        outline = np.linspace(corners, np.roll(corners, 1, axis=0), 2 * max(shape) + 1)
        x, y = np.clip(outline, 0, np.subtract(shape[::-1], 1)).astype(np.intp).T
        mask[y, x] = True
    return mask


def _window(corners: list[float]) -> tuple[slice, slice]:
    left, top, right, bottom = corners
    return _pixels(top, bottom), _pixels(left, right)


def _pixels(start: float, end: float) -> slice:
    """The pixels whose centers lie between `start` and `end`; at least one."""
    first = max(0, min(math.ceil(start - 0.5), math.ceil(end) - 1))
    return slice(first, max(first + 1, math.ceil(end - 0.5)))
