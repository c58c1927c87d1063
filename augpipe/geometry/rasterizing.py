"""From polygons to pixels, and back.

A pixel belongs to a polygon if its center does, by the even-odd rule. Polygons are float64
`[N,P,2]`, and may repeat their last corner.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.jit import compilable, compiled
from augpipe.geometry import outlines
from augpipe.geometry.convex import stacked

_POLYGONS, _PLANE = "frozen(float64[:, :, ::1])", "uint8[:, ::1]"


def paint(polygons: Array, planes: Array) -> None:
    """Set each polygon's pixels to 1 in its own plane. `planes` are uint8, and start as zeros."""
    run = _compiled(_paint, f"void({_POLYGONS}, uint8[:, :, ::1])")
    run(np.ascontiguousarray(polygons), planes[: len(polygons)].view(np.uint8))


def union(polygons: Array, size: tuple[int, int]) -> Array:
    """A bool mask of the pixels in any of the polygons."""
    return _surveyed(polygons, np.zeros(size, bool))[0]


def covered(polygons: Array, region: Array) -> Array:
    """The fraction of each polygon's pixels that lie in the bool mask `region`."""
    counts = _surveyed(polygons, region)[1]
    fractions = counts[:, 1] / np.maximum(counts[:, 0], 1)
    # A polygon that contains no pixel center is covered if the pixel that it lies on is.
    tiny = counts[:, 0] == 0
    x, y = np.clip(polygons[tiny].mean(axis=1), 0, np.subtract(region.shape[::-1], 1)).astype(int).T
    fractions[tiny] = region[y, x]
    return fractions


def has_pixels(polygons: Array) -> Array:
    """Which polygons contain the center of a pixel."""
    # A polygon's pixel count differs from its area by less than its perimeter.
    length = np.abs(polygons - np.roll(polygons, 1, axis=1)).sum(axis=(1, 2))
    found = np.abs(outlines.fan(polygons).sum(axis=1)) > length + 1
    found[~found] = [patch(polygon)[0].any() for polygon in polygons[~found]]
    return found


def patch(polygon: Array) -> tuple[Array, int, int]:
    """One polygon's mask within its bounds, and their left and top."""
    low, high = np.floor(polygon.min(axis=0)), np.ceil(polygon.max(axis=0))
    planes = np.zeros((1, *(high - low)[::-1].astype(int)), bool)
    paint((polygon - low)[None], planes)
    return planes[0], int(low[0]), int(low[1])


def traced(mask: Array, tolerance: float = 0) -> Array:
    """`[P,2]`: the outline of a bool mask, along the edges of its pixels or within `tolerance`.

    Pieces and holes are joined into one ring by lines that go there and back.
    """
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return np.zeros((1, 2))
    # OpenCV's contours run through pixel centers. At twice the size, each of those is next to one
    # corner of an original pixel.
    doubled = mask[top : top + height, left : left + width].view(np.uint8).repeat(2, 0).repeat(2, 1)
    rings = []
    for contour in cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        ring = (contour[:, 0] + 1) // 2
        ring = ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)]
        # Simplifying a ring of a few pixels would remove much of its area.
        if tolerance and len(ring) > 12:
            thinner = cv2.approxPolyDP(ring, tolerance, True)[:, 0]
            ring = thinner if len(thinner) > 2 else ring
        rings.append(ring)
    return _joined(rings) + np.array([left, top], np.float64)


def united(parts: Sequence[Array], size: tuple[int, int]) -> Array:
    """`[P,2]`: one outline for the union of an object's `[V,2]` parts, in an image of `size`.

    Parts that share no pixel keep their vertices. Where two overlap, the even-odd rule would leave
    a hole, so their union is traced from its pixels. A hole within one part stays a hole.
    """
    rings = stacked(parts)
    boxes = outlines.bounds(rings)
    if np.count_nonzero((boxes[:, None, :2] < boxes[:, 2:]).all(axis=2)) > len(rings):
        low = np.floor(boxes[:, :2].min(axis=0)).clip(0, size[::-1])
        high = np.ceil(boxes[:, 2:].max(axis=0)).clip(0, size[::-1])
        mask, counts = _surveyed(rings - low, np.zeros((high - low)[::-1].astype(int), bool))
        if counts[:, 0].sum() > np.count_nonzero(mask):
            return traced(mask) + low
    # The area of a part that winds the other way would be subtracted.
    forwards = outlines.fan(rings).sum(axis=1) >= 0
    return _joined([p if same else p[::-1] for p, same in zip(parts, forwards, strict=True)])


def _joined(rings: Sequence[Array]) -> Array:
    """Several rings as one, linked by lines that go there and back."""
    if len(rings) == 1:
        return rings[0]
    there = [piece for ring in rings for piece in (ring, ring[:1])]
    return np.concatenate([*there, *(ring[:1] for ring in rings[-2:0:-1])])


def _surveyed(polygons: Array, region: Array) -> tuple[Array, Array]:
    scratch, found = np.zeros((2, *region.shape), np.uint8)
    counts = np.zeros((len(polygons), 2), np.int64)
    run = _compiled(
        _survey, f"void({_POLYGONS}, frozen({_PLANE}), {_PLANE}, {_PLANE}, int64[:, ::1])"
    )
    region = np.ascontiguousarray(region, bool).view(np.uint8)
    run(np.ascontiguousarray(polygons), region, scratch, found, counts)
    return found.view(bool), counts


@cache
def _compiled(function: Callable[..., object], signature: str) -> Callable[..., None]:
    return compiled(function, signature)


def _paint(polygons: Array, planes: Array) -> None:
    for row in range(len(planes)):
        _fill(polygons[row], planes[row])


def _survey(polygons: Array, region: Array, scratch: Array, found: Array, counts: Array) -> None:
    """Count each polygon's pixels, and those of them in `region`, and mark them in `found`."""
    for row in range(len(polygons)):
        left, top, right, bottom = _fill(polygons[row], scratch)
        for y in range(top, bottom):
            for x in range(left, right):
                if scratch[y, x]:
                    scratch[y, x], found[y, x] = 0, 1
                    counts[row, 0] += 1
                    counts[row, 1] += region[y, x] != 0


@compilable
def _fill(ring: Array, plane: Array) -> tuple[int, int, int, int]:
    """Paint on an empty plane, and return the bounds of what was touched.

    Each edge toggles the first pixel to its right in every row, and a running parity fills between
    them.
    """
    height, width = plane.shape
    left, top, right, bottom = width, height, 0, 0
    for at in range(len(ring)):
        # Always from the top down, so that an edge and its reverse cancel exactly.
        upper, lower = (at - 1, at) if ring[at - 1, 1] < ring[at, 1] else (at, at - 1)
        x0, y0, x1, y1 = ring[upper, 0], ring[upper, 1], ring[lower, 0], ring[lower, 1]
        for y in range(_first_pixel(y0, height), _first_pixel(y1, height)):
            x = _first_pixel(x0 + (x1 - x0) * ((y + 0.5 - y0) / (y1 - y0)), width)
            left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y + 1)
            if x < width:
                plane[y, x] ^= 1
    right = min(right + 1, width)
    for y in range(top, bottom):
        line, inside = plane[y], 0
        for x in range(left, right):
            inside ^= line[x]
            line[x] = inside
    return left, top, right, bottom


@compilable
def _first_pixel(place: float, side: int) -> int:
    """The first pixel whose center is at or past `place`: within 0..side, even for NaN."""
    return math.ceil(min(place, side) - 0.5) if place > 0 else 0
