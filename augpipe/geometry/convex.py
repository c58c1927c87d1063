"""Convex polygons, as sequences of (x, y)."""

from collections.abc import Sequence

import cv2
import numpy as np

from augpipe.core.buffers import Array

Polygon = list[Sequence[float]]


def cut(polygon: Polygon, a: float, b: float, c: float) -> Polygon:
    """The part where `a*x + b*y + c >= 0`."""
    depths = [a * x + b * y + c for x, y in polygon]
    if not depths or min(depths) >= 0:
        return polygon
    kept: Polygon = []
    (x0, y0), was = polygon[-1], depths[-1]
    for (x1, y1), depth in zip(polygon, depths, strict=True):
        if (was < 0) != (depth < 0):
            fraction = was / (was - depth)
            # On a vertical or horizontal line, the crossing is put exactly on it.
            kept.append(
                (
                    x0 + (x1 - x0) * fraction if b else 0.0 - c / a,
                    y0 + (y1 - y0) * fraction if a else 0.0 - c / b,
                )
            )
        if depth >= 0:
            kept.append((x1, y1))
        x0, y0, was = x1, y1, depth
    return kept


def signed_area(polygon: Polygon) -> float:
    if not polygon:
        return 0.0
    total, (x0, y0) = 0.0, polygon[-1]
    for x1, y1 in polygon:
        total += x0 * y1 - x1 * y0
        x0, y0 = x1, y1
    return total / 2


def hull(points: Array) -> Array:
    if not len(points):
        return np.zeros((1, 2))
    rows = cv2.convexHull(points.astype(np.float32), returnPoints=False)
    return points[rows.ravel().astype(np.intp)]


def contains(polygon: Array, x: Array, y: Array) -> Array:
    corners = polygon.tolist()
    if signed_area(corners) < 0:
        corners.reverse()
    inside = np.ones(x.shape, bool)
    for (x0, y0), (x1, y1) in zip(corners, corners[1:] + corners[:1], strict=True):
        if (x0, y0) != (x1, y1):
            inside &= (x1 - x0) * (y - y0) >= (y1 - y0) * (x - x0)
    return inside


def stacked(polygons: Sequence[Array | Polygon]) -> Array:
    """`[N,P,2]`, with the last corner of a shorter polygon repeated."""
    result = np.zeros((len(polygons), max([4, *map(len, polygons)]), 2))
    for row, polygon in zip(result, polygons, strict=True):
        if len(polygon):
            row[: len(polygon)] = polygon
            row[len(polygon) :] = polygon[-1]
    return result


def widened(polygons: Array, count: int) -> Array:
    """`[N,P,2]` polygons with at least `count` corners, by repeating the last."""
    corners = polygons.shape[1]
    return polygons if corners >= count else polygons.take(np.arange(count), axis=1, mode="clip")
