"""Inverting a displacement field, which only says where each output pixel reads.

The output shows `point` at a `place` for which `place + offsets(place) = point`. Offsets are
bilinear between the centers of pixels, and constant beyond the edge.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.jit import compilable, compiled

_SEAM = 4.0
"""A change in offset of this much between neighboring pixels is a seam (a discontinuity)."""
_ROUNDS, _TOLERANCE = 24, 1e-4
_SEARCH = 3
"""Without a seam, a visible point lies within this many pixels of a pixel that is read."""
_FIELD = "frozen(float32[:, :, ::1])"
_POINTS = "frozen(float64[:, ::1]), float64[:, ::1], boolean[::1]"


def follow_points(
    offsets: Array, points: Array, starts: Array | None = None
) -> tuple[Array, Array]:
    """For points `[N,2]`: where the output shows each, and whether that position was found.

    Where the field folds, a point is shown several times. A position within the image is preferred,
    and then the one that is reached from `starts`.
    """
    points = np.ascontiguousarray(points, np.float64)
    places = np.full(points.shape, np.nan if starts is None else starts, np.float64)
    found = np.zeros(len(points), bool)
    if _compiled(_solve, f"boolean({_FIELD}, {_POINTS})")(offsets, points, places, found):
        readers = np.full(offsets.shape[:2], -1, np.int64)
        search = _compiled(_search, f"void({_FIELD}, {_POINTS}, int64[:, ::1])")
        search(offsets, points, places, found, readers)
    return places, found


def folds_of(offsets: Array) -> Array | None:
    """A uint8 mask of the input pixels that the field folds over, or None if it has a seam."""
    folds = np.zeros(offsets.shape[:2], np.uint8)
    torn = _compiled(_find_folds, f"boolean({_FIELD}, uint8[:, ::1])")(offsets, folds)
    return None if torn else folds


@cache
def _compiled(function: Callable[..., object], signature: str) -> Callable[..., object]:
    return compiled(function, signature)


def _solve(offsets: Array, points: Array, places: Array, found: Array) -> bool:
    """Solve from `places`, or from a guess where they are NaN. Returns whether to `_search`."""
    lost = False
    for row in range(len(points)):
        goal_x, goal_y, x, y = points[row, 0], points[row, 1], places[row, 0], places[row, 1]
        if x != x:
            x = goal_x - _read(offsets, goal_x, goal_y, 0)[0]
            y = goal_y - _read(offsets, goal_x, goal_y, 1)[0]
        places[row, 0], places[row, 1], found[row] = _newton(offsets, goal_x, goal_y, x, y)
        lost = lost or _is_lost(offsets, points, places, found, row)
    return lost


def _search(offsets: Array, points: Array, places: Array, found: Array, readers: Array) -> None:
    """Solve again for each lost point, starting from the output pixels that read near it."""
    height, width = readers.shape
    for y in range(height):
        for x in range(width):
            reads_x, reads_y = x + 0.5 + offsets[y, x, 0], y + 0.5 + offsets[y, x, 1]
            left, top = int(_held(reads_x, width - 1)), int(_held(reads_y, height - 1))
            # A pixel that reads inside the image is preferred to one that reads beyond the edge.
            if readers[top, left] < 0 or _within(offsets, reads_x, reads_y):
                readers[top, left] = y * width + x
    for row in range(len(points)):
        if _is_lost(offsets, points, places, found, row):
            across, down, solved = _from_readers(offsets, readers, points[row, 0], points[row, 1])
            # A solution just past the edge is more exact than the pixel beside it.
            beside = found[row] and abs(across - places[row, 0]) + abs(down - places[row, 1]) < 2
            if solved or (across == across and not beside):
                places[row, 0], places[row, 1], found[row] = across, down, True


def _find_folds(offsets: Array, folds: Array) -> bool:
    height, width = folds.shape
    for y in range(height - 1):
        for x in range(width - 1):
            dx, dy = offsets[y, x, 0], offsets[y, x, 1]
            a, c = offsets[y, x + 1, 0] - dx, offsets[y, x + 1, 1] - dy
            b, d = offsets[y + 1, x, 0] - dx, offsets[y + 1, x, 1] - dy
            if not _is_smooth(a, b, c, d):
                return True
            if (1 + a) * (1 + d) <= b * c:
                folds[int(_held(y + 0.5 + dy, height - 1)), int(_held(x + 0.5 + dx, width - 1))] = 1
    return False


@compilable
def _from_readers(
    offsets: Array, readers: Array, goal_x: float, goal_y: float
) -> tuple[float, float, bool]:
    """A position within the output, or NaN if there is none, and whether it is exact.

    At a seam or a fold, a point moves with the pixel that it lies on, if the output reads that
    pixel.
    """
    (height, width), nearest, near_x, near_y = readers.shape, 0.5, math.nan, math.nan
    for top in range(max(int(goal_y) - _SEARCH, 0), min(int(goal_y) + _SEARCH + 1, height)):
        for left in range(max(int(goal_x) - _SEARCH, 0), min(int(goal_x) + _SEARCH + 1, width)):
            if readers[top, left] < 0:
                continue
            row, column = divmod(readers[top, left], width)
            x, y, solved = _newton(offsets, goal_x, goal_y, column + 0.5, row + 0.5)
            if solved and _within(offsets, x, y):
                return x, y, True
            x, y = goal_x - offsets[row, column, 0], goal_y - offsets[row, column, 1]
            distance = (x - column - 0.5) ** 2 + (y - row - 0.5) ** 2
            if distance <= nearest:
                nearest, near_x, near_y = distance, x, y
    return near_x, near_y, False


@compilable
def _newton(
    offsets: Array, goal_x: float, goal_y: float, x: float, y: float
) -> tuple[float, float, bool]:
    """Newton's method from (x, y). A step that does not come closer is halved."""
    least, step_x, step_y = math.inf, 0.0, 0.0
    for _ in range(_ROUNDS):
        across, down = x - step_x, y - step_y
        dx, a, b = _read(offsets, across, down, 0)
        dy, c, d = _read(offsets, across, down, 1)
        miss_x, miss_y = across + dx - goal_x, down + dy - goal_y
        miss = miss_x * miss_x + miss_y * miss_y
        if not miss < least:
            step_x, step_y = step_x / 2, step_y / 2
            continue
        least, x, y = miss, across, down
        if miss < _TOLERANCE**2:
            return x, y, _is_smooth(a, b, c, d)
        area = (1 + a) * (1 + d) - b * c
        area = area if abs(area) > 1e-3 else 1e-3
        step_x = ((1 + d) * miss_x - b * miss_y) / area
        step_y = ((1 + a) * miss_y - c * miss_x) / area
    return x, y, False


@compilable
def _read(offsets: Array, x: float, y: float, axis: int) -> tuple[float, float, float]:
    """One offset, and its slopes along x and y."""
    height, width = offsets.shape[0], offsets.shape[1]
    u, v = _held(x - 0.5, width - 1), _held(y - 0.5, height - 1)
    left, top = int(u), int(v)
    right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
    upper_slope = offsets[top, right, axis] - offsets[top, left, axis]
    lower_slope = offsets[bottom, right, axis] - offsets[bottom, left, axis]
    upper = offsets[top, left, axis] + upper_slope * (u - left)
    down = offsets[bottom, left, axis] + lower_slope * (u - left) - upper
    across = upper_slope + (lower_slope - upper_slope) * (v - top)
    return upper + down * (v - top), across * (x >= 0.5), down * (y >= 0.5)


@compilable
def _is_lost(offsets: Array, points: Array, places: Array, found: Array, row: int) -> bool:
    """Whether no position within the output has been found yet for a point of the input."""
    shown = found[row] and _within(offsets, places[row, 0], places[row, 1])
    return not shown and _within(offsets, points[row, 0], points[row, 1])


@compilable
def _within(offsets: Array, x: float, y: float) -> bool:
    return 0 <= x <= offsets.shape[1] and 0 <= y <= offsets.shape[0]


@compilable
def _is_smooth(a: float, b: float, c: float, d: float) -> bool:
    return abs(a) < _SEAM and abs(b) < _SEAM and abs(c) < _SEAM and abs(d) < _SEAM


@compilable
def _held(place: float, last: int) -> float:
    """Clamp to 0..last, even for NaN."""
    return min(place, last) if place > 0 else 0.0
