"""3x3 matrices on (x, y) points, as tuples of nine numbers, row by row.

Plain arithmetic is several times faster than NumPy at this size, and it lets an entry be an array
with one value for each sample of a batch.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from augpipe.kernels.buffers import Array

Matrix: TypeAlias = tuple[Any, ...]
Rect: TypeAlias = tuple[float, float, float, float]
"""Left, top, right, bottom."""

IDENTITY: Matrix = (1, 0, 0, 0, 1, 0, 0, 0, 1)
EPSILON = 1e-7


def as_matrix(values: Any) -> Matrix:
    array = np.asarray(values, np.float64)
    if array.shape not in ((2, 3), (3, 3)):
        raise ValueError(f"a Warp takes a 2x3 or 3x3 matrix, got shape {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"a Warp takes a finite matrix, got {array.tolist()}.")
    if len(array) == 3 and array[2, 2]:
        array = array / array[2, 2]
    return (*array.ravel().tolist(), 0, 0, 1)[:9]


def translation(x: Any, y: Any) -> Matrix:
    return (1, 0, x, 0, 1, y, 0, 0, 1)


def scaling(x: float, y: float) -> Matrix:
    return (x, 0, 0, 0, y, 0, 0, 0, 1)


def rotation(degrees: float) -> Matrix:
    """Counter-clockwise on the screen, where y points down. Quarter turns are exact."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    if degrees % 90 == 0:
        cos, sin = round(cos), round(sin)
    return (cos, sin, 0, -sin, cos, 0, 0, 0, 1)


def about_centre(matrix: Matrix, size: Sequence[int], out: Sequence[int] | None = None) -> Matrix:
    """`matrix` acting about the middle of a picture, which lands on the middle of `out`."""
    out = out or size
    moved = product(matrix, translation(-size[1] / 2, -size[0] / 2))
    return product(translation(out[1] / 2, out[0] / 2), moved)


def onto_quad(size: Sequence[int], corners: Sequence[Sequence[float]]) -> Matrix:
    """The homography that sends a picture's corners, clockwise from top left, to `corners`."""
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = corners
    skew_x, skew_y = x0 - x1 + x2 - x3, y0 - y1 + y2 - y3
    area = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2)
    g = (skew_x * (y3 - y2) - (x3 - x2) * skew_y) / area
    h = ((x1 - x2) * skew_y - skew_x * (y1 - y2)) / area
    top = (x1 - x0 + g * x1, x3 - x0 + h * x3, x0)
    middle = (y1 - y0 + g * y1, y3 - y0 + h * y3, y0)
    return product((*top, *middle, g, h, 1), scaling(1 / size[1], 1 / size[0]))


def product(second: Matrix, first: Matrix) -> Matrix:
    a, b, c, d, e, f, g, h, i = second
    j, k, m, n, o, p, q, r, s = first
    return (
        a * j + b * n + c * q, a * k + b * o + c * r, a * m + b * p + c * s,
        d * j + e * n + f * q, d * k + e * o + f * r, d * m + e * p + f * s,
        g * j + h * n + i * q, g * k + h * o + i * r, g * m + h * p + i * s,
    )  # fmt: skip


def determinant(matrix: Matrix) -> float:
    a, b, c, d, e, f, g, h, i = matrix
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


def inverse(matrix: Matrix) -> Matrix:
    a, b, c, d, e, f, g, h, i = matrix
    if g == 0 and h == 0 and i == 1:
        z = a * e - b * d
        return (e / z, -b / z, (b * f - c * e) / z, -d / z, a / z, (c * d - a * f) / z, 0, 0, 1)
    z = determinant(matrix)
    return (
        (e * i - f * h) / z, (c * h - b * i) / z, (b * f - c * e) / z,
        (f * g - d * i) / z, (a * i - c * g) / z, (c * d - a * f) / z,
        (d * h - e * g) / z, (b * g - a * h) / z, (a * e - b * d) / z,
    )  # fmt: skip


def keeps_axes(matrix: Matrix) -> bool:
    """Whether upright rectangles stay upright rectangles."""
    a, b, _, d, e, _, g, h, _ = matrix
    return g == 0 and h == 0 and ((b == 0 and d == 0) or (a == 0 and e == 0))


def is_lossless(matrix: Matrix) -> bool:
    """Whether every pixel lands on a pixel: whole shifts, flips and quarter turns."""
    a, b, c, d, e, f, _, _, i = matrix
    return abs(a + b) == abs(d + e) == i == 1 and c % 1 == f % 1 == 0 and keeps_axes(matrix)


def bounds(matrix: Matrix, rect: Rect) -> Rect:
    """The upright rectangle around the image of `rect`; unbounded if it meets the horizon."""
    a, b, c, d, e, f, g, h, i = matrix
    left, top, right, bottom = rect
    if g == 0 and h == 0 and i == 1:
        x0, x1 = (a * left, a * right) if a >= 0 else (a * right, a * left)
        x2, x3 = (b * top, b * bottom) if b >= 0 else (b * bottom, b * top)
        y0, y1 = (d * left, d * right) if d >= 0 else (d * right, d * left)
        y2, y3 = (e * top, e * bottom) if e >= 0 else (e * bottom, e * top)
        return x0 + x2 + c, y0 + y2 + f, x1 + x3 + c, y1 + y3 + f
    xs, ys = [], []
    for x, y in ((left, top), (right, top), (right, bottom), (left, bottom)):
        if (w := g * x + h * y + i) <= 0:
            return -math.inf, -math.inf, math.inf, math.inf
        xs.append((a * x + b * y + c) / w)
        ys.append((d * x + e * y + f) / w)
    return min(xs), min(ys), max(xs), max(ys)


def fits(rect: Rect, size: Sequence[int]) -> bool:
    """Whether `rect` lies within a picture of `size`."""
    left, top, right, bottom = rect
    return (
        left > -EPSILON
        and top > -EPSILON
        and right < size[1] + EPSILON
        and bottom < size[0] + EPSILON
    )


def frame(size: Sequence[int]) -> Rect:
    return (0, 0, size[1], size[0])


def move_points(matrix: Matrix, points: Array) -> Array:
    """Map float64 points `[..., 2]`."""
    a, b, c, d, e, f, g, h, i = matrix
    if b == 0 and d == 0:
        moved = points * (a, e) + (c, f)
    else:
        moved = points[..., :1] * (a, d) + points[..., 1:] * (b, e) + (c, f)
    if g == 0 and h == 0 and i == 1:
        return moved
    # Points beyond the horizon are sent far outside the picture, not mirrored back into it.
    return moved / np.maximum(points[..., :1] * g + points[..., 1:] * h + i, 1e-9)
