"""Clipping many polygons at the edges of their images."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.jit import compilable, compiled

_HAIR = 1e-3
"""A width that counts as zero. It is above the rounding error of float32 in large images."""


def clip(
    polygons: Array, size: Sequence[int | Array], compile: bool = True, tidy: bool = False
) -> tuple[Array, Array]:
    """Float64 `[N,P,2]` polygons clipped to `size`, and the fraction of each area that is left.

    The height and the width are numbers, or arrays with one for each polygon. A polygon with fewer
    corners than the others repeats its last, and one that is wholly outside becomes zeros. The
    result is the same whether or not the loop is compiled.

    The pieces of a concave polygon stay joined by lines without width. With `tidy`, such lines go
    where they lead to no piece, so that the bounds of the corners are the bounds of the area.
    """
    count, corners = polygons.shape[:2]
    sides = np.empty((count, 2))
    sides[:, 1], sides[:, 0] = size
    fractions = np.ones(count)
    if not count or (polygons.min() >= 0 and polygons.max() <= sides.min()):
        return polygons, fractions
    # A cut adds one corner to a convex polygon, and up to half as many again to any other.
    polygons, spare = np.ascontiguousarray(polygons), np.empty((2, 6 * corners + 8, 2))
    run, room = _compiled() if compile else _clip, corners + 4
    while True:
        out = np.empty((count, room, 2))
        if (most := run(polygons, sides, out, fractions, spare, _HAIR * tidy)) <= room:
            return out[:, : max(most, 4)], fractions
        room = most


@cache
def _compiled() -> Callable[..., int]:
    arrays = "float64[:, ::1], float64[:, :, ::1], float64[::1], float64[:, :, ::1]"
    return compiled(_clip, f"int64(frozen(float64[:, :, ::1]), {arrays}, float64)")


def _clip(
    polygons: Array, sides: Array, out: Array, fractions: Array, spare: Array, hair: float
) -> int:
    """Sutherland-Hodgman clipping. Returns the most corners that a polygon needs in `out`."""
    most, ring, other = 0, spare[0], spare[1]
    for row in range(len(polygons)):
        first, end, cut = 0, 1, False
        for at in range(polygons.shape[1]):
            for axis in range(2):
                value = polygons[row, at, axis]
                held = min(max(value, 0.0), sides[row, axis])
                # A corner that rounding has put past the edge must not become two corners.
                within = abs(value - held) <= hair * hair
                ring[at, axis], cut = held if within else value, cut or not within
                if at and ring[at, axis] != ring[at - 1, axis]:
                    end = at + 1
        fractions[row] = 1.0
        if cut:
            whole = _area(ring, 0, end)
            for axis in range(2):
                end = _cut(ring, end, other, axis, 0.0, 1.0)
                end = _cut(other, end, ring, axis, sides[row, axis], -1.0)
            if hair:
                first, end = _tidy(ring, end, hair)
            fraction = _area(ring, first, end) / whole if whole else 0.0
            # The loops of a self-crossing outline may add up to zero area, though something is
            # left.
            fractions[row] = min(max(abs(fraction), 1e-3 * hair), 1.0) if hair and end else fraction
        most = max(most, end - first)
        for at in range(out.shape[1]):
            for axis in range(2):
                out[row, at, axis] = ring[min(first + at, end - 1), axis] if end else 0.0
    return most


@compilable
def _cut(ring: Array, count: int, into: Array, axis: int, limit: float, sign: float) -> int:
    """Keep the side of a line that `sign` points to. A first corner that stays, stays first."""
    kept = 0
    for at in range(count):
        after = at + 1 if at + 1 < count else 0
        was, depth = (ring[at, axis] - limit) * sign, (ring[after, axis] - limit) * sign
        if was >= 0:
            into[kept, 0], into[kept, 1] = ring[at, 0], ring[at, 1]
            kept += 1
        if (was < 0) != (depth < 0):
            start, end = ring[at, 1 - axis], ring[after, 1 - axis]
            into[kept, axis] = limit
            into[kept, 1 - axis] = start + (end - start) * (was / (was - depth))
            kept += 1
    return kept


@compilable
def _area(ring: Array, first: int, end: int) -> float:
    total = 0.0
    for at in range(first, end):
        last = at - 1 if at > first else end - 1
        total += ring[last, 0] * ring[at, 1] - ring[at, 0] * ring[last, 1]
    return total


@compilable
def _tidy(ring: Array, count: int, hair: float) -> tuple[int, int]:
    """Remove repeated corners and spikes without width, in place. Returns the span that is left."""
    first = end = 0
    for at in range(count):
        while end > 1 and _is_idle(ring, end - 2, end - 1, at, hair):
            end -= 1
        ring[end, 0], ring[end, 1] = ring[at, 0], ring[at, 1]
        end += 1
    while end - first > 2:
        if _is_idle(ring, end - 2, end - 1, first, hair):
            end -= 1
        elif _is_idle(ring, end - 1, first, first + 1, hair):
            first += 1
        else:
            return first, end
    return 0, 0


@compilable
def _is_idle(ring: Array, before: int, at: int, after: int, hair: float) -> bool:
    """Whether the corner `at` repeats a neighbor, or is the tip of a spike without width."""
    x0, y0 = ring[before, 0] - ring[at, 0], ring[before, 1] - ring[at, 1]
    x1, y1 = ring[after, 0] - ring[at, 0], ring[after, 1] - ring[at, 1]
    back, ahead = x0 * x0 + y0 * y0, x1 * x1 + y1 * y1
    if min(back, ahead) <= hair * hair:
        return True
    return x0 * x1 + y0 * y1 > 0 and (x0 * y1 - x1 * y0) ** 2 <= hair * hair * max(back, ahead)
