"""Many polygons at once: their corners, their measures, and rectangles around them.

Polygons are float64 `[N,P,2]`, in which one with fewer corners repeats its last. Or they are
"listed": all corners in one `[M,2]` array, with the ascending row of each in another.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.jit import compilable, compiled

# The sides of a quadrilateral, and its diagonals, which are sides of its hull if it is concave.
_FROM, _TO = np.array([[0, 1, 2, 3, 0, 1], [1, 2, 3, 0, 2, 3]])


def corner_counts(polygons: Array) -> Array:
    changes = polygons[:, 1:] != polygons[:, :-1]
    changes = changes[..., 0] | changes[..., 1]
    return (changes * np.arange(2, polygons.shape[1] + 1)).max(axis=1, initial=1)


def listed(polygons: Array) -> tuple[Array, Array]:
    real = np.arange(polygons.shape[1]) < corner_counts(polygons)[:, None]
    return polygons[real], np.nonzero(real)[0]


def packed(points: Array, rows: Array, count: int) -> Array:
    """Listed polygons as `[count,P,2]`. Every row must have a corner."""
    starts = np.searchsorted(rows, np.arange(count + 1))
    places = starts[:-1, None] + np.arange(np.diff(starts).max(initial=1))
    return points.take(np.minimum(places, starts[1:, None] - 1), axis=0)


def bounds(polygons: Array) -> Array:
    """`[N,4]` `xyxy`."""
    # NumPy reduces an outer axis many times faster than a short inner one.
    points = np.ascontiguousarray(polygons.swapaxes(0, 1))
    return np.concatenate([np.minimum.reduce(points), np.maximum.reduce(points)], axis=1)


def fan(polygons: Array) -> Array:
    """The signed areas of the triangles from the first corner. Their sum is the polygon's area."""
    x, y = (polygons[:, 1:, axis] - polygons[:, :1, axis] for axis in (0, 1))
    return (x[:, :-1] * y[:, 1:] - x[:, 1:] * y[:, :-1]) / 2


def subdivided(polygons: Array, spacing: float) -> tuple[Array, Array, Array]:
    """Listed points on the outlines, at most `spacing` apart, and which of them are corners."""
    points, rows, sides = _sides(polygons)
    parts = np.maximum(np.ceil(np.hypot(*sides.T) / spacing), 1).astype(np.intp)
    side = np.arange(len(rows)).repeat(parts)
    part = np.arange(len(side)) - (parts.cumsum() - parts)[side]
    return points[side] + sides[side] * (part / parts[side])[:, None], rows[side], part == 0


def paced(polygons: Array, pace: float) -> tuple[Array, Array, Array]:
    """As `subdivided`, with a point at each multiple of `pace` along the whole outline."""
    points, rows, sides = _sides(polygons)
    lengths = np.hypot(*sides.T)
    walked = lengths.cumsum() - lengths
    walked -= walked[np.searchsorted(rows, rows)]
    before = np.floor(walked / pace)
    parts = np.maximum(np.ceil((walked + lengths) / pace) - before, 1).astype(np.intp)
    side = np.arange(len(rows)).repeat(parts)
    part = np.arange(len(side)) - (parts.cumsum() - parts)[side]
    along = ((before[side] + part) * pace - walked[side]).clip(0) / lengths.clip(1e-300)[side]
    return points[side] + sides[side] * along[:, None], rows[side], part == 0


def _sides(polygons: Array) -> tuple[Array, Array, Array]:
    """The listed corners, and the vector from each to the next."""
    points, rows = listed(polygons)
    following, each = np.arange(1, len(rows) + 1), np.arange(len(polygons))
    following[np.searchsorted(rows, each, "right") - 1] = np.searchsorted(rows, each)
    return points, rows, points[following] - points


def thinned(
    points: Array, rows: Array, keep: Array, tolerance: float, most: int = 2**62
) -> tuple[Array, Array]:
    """Simplify listed polygons. Returns them, and each one's distance from its original.

    The first corner stays, as do those that `keep` marks. Others are added, the furthest first,
    until none is further than `tolerance` from the outline, or a polygon has `most` corners.
    """
    count = int(rows[-1]) + 1
    starts, keep, errors = np.searchsorted(rows, np.arange(count + 1)), keep.copy(), np.zeros(count)
    points = np.ascontiguousarray(points)
    _compiled()(points, starts, keep, tolerance, most, np.empty(len(rows)), errors)
    return packed(points[keep], rows[keep], count), errors


def smallest_rectangles(quads: Array) -> tuple[Array, Array, Array]:
    """The rectangle of least area around each of `[N,4,2]`, as `rectangles_along` gives it.

    Its width is the side that lies closest to the line from the first corner to the second.
    """
    corners = np.ascontiguousarray(quads).view(np.complex128)[..., 0].T
    ways = unit(corners[_TO] - corners[_FROM])
    rotated = corners[:, None] * ways.conj()
    areas = np.ptp(rotated.real, axis=0) * np.ptp(rotated.imag, axis=0)
    # Rounding errors must not make another side win over the first.
    best = (areas <= areas.min(axis=0) * (1 + 1e-9)).argmax(axis=0)
    return rectangles_along(quads, nearest_side(ways[best, np.arange(len(best))], ways[0]))


def rectangles_along(polygons: Array, ways: Array) -> tuple[Array, Array, Array]:
    """The rectangles around polygons, with the width along `ways`: centers, sides and `ways`.

    Each is a complex number: x + iy, width + i height, and a direction of length 1.
    """
    rotated = np.ascontiguousarray(polygons).view(np.complex128)[..., 0] * ways.conj()[:, None]
    low, high = bounds(rotated[..., None].view(np.float64)).view(np.complex128).T
    return (low + high) / 2 * ways, high - low, ways


def rectangle_corners(centers: Array, sides: Array, ways: Array) -> Array:
    """`[N,4,2]`, clockwise on the screen from what is the top left before rotating."""
    half = sides / 2
    offsets = np.stack([-half, half.conj(), half, -half.conj()], axis=1)
    return (centers[:, None] + offsets * ways[:, None])[..., None].view(np.float64)


def nearest_side(ways: Array, wanted: Array) -> Array:
    """Each of `ways`, rotated by the multiple of 90 degrees that brings it closest to `wanted`."""
    quarters = np.rint(np.angle(wanted * ways.conj()) / (np.pi / 2)).astype(np.intp)
    return ways * np.array([1, 1j, -1, -1j])[quarters]


def unit(vectors: Array) -> Array:
    """Complex numbers scaled to length 1. Zero points along x."""
    lengths = np.abs(vectors)
    return np.divide(vectors, lengths, out=np.ones_like(vectors), where=lengths > 0)


@cache
def _compiled() -> Callable[..., None]:
    arrays = "frozen(float64[:, ::1]), int64[::1], boolean[::1]"
    return compiled(_thin, f"void({arrays}, float64, int64, float64[::1], float64[::1])")


def _thin(
    points: Array,
    starts: Array,
    keep: Array,
    tolerance: float,
    most: int,
    far: Array,
    errors: Array,
) -> None:
    """Douglas-Peucker simplification. `far` is a point's distance from the side that skips it."""
    for row in range(len(errors)):
        first, end = starts[row], starts[row + 1]
        keep[first], count = True, 0
        for at in range(first, end):
            if keep[at]:
                _measure(points, keep, far, at, first, end)
                count += 1
        while True:
            worst = first
            for at in range(first, end):
                worst = at if far[at] > far[worst] else worst
            errors[row] = far[worst]
            if not far[worst] > tolerance or count >= most:
                break
            keep[worst], before, count = True, worst - 1, count + 1
            while not keep[before]:
                before -= 1
            _measure(points, keep, far, before, first, end)
            _measure(points, keep, far, worst, first, end)


@compilable
def _measure(points: Array, keep: Array, far: Array, start: int, first: int, end: int) -> None:
    """Fill in `far` from the kept point `start` up to the next one."""
    stop = start + 1
    while stop < end and not keep[stop]:
        stop += 1
    x0, y0, other = points[start, 0], points[start, 1], stop if stop < end else first
    across, down = points[other, 0] - x0, points[other, 1] - y0
    far[start], length = 0.0, max(across * across + down * down, 1e-300)
    for at in range(start + 1, stop):
        x, y = points[at, 0] - x0, points[at, 1] - y0
        along = min(max((x * across + y * down) / length, 0.0), 1.0)
        far[at] = math.hypot(x - along * across, y - along * down)
