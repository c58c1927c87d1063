"""3x3 matrices on (x, y) points, as tuples of nine numbers, row by row.

Plain arithmetic is several times faster than NumPy at this size, and it lets an entry be a column,
with one value for each sample of a batch. Compiled code calls the same functions.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core import columns
from augpipe.core.buffers import Array
from augpipe.core.columns import Number
from augpipe.core.jit import compilable

Matrix: TypeAlias = tuple[Any, ...]
Rect: TypeAlias = tuple[float, float, float, float]
"""Left, top, right, bottom."""

IDENTITY: Matrix = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
EPSILON = 1e-7


def as_matrix(values: ArrayLike) -> Matrix:
    array = np.asarray(values, np.float64)
    if array.shape not in ((2, 3), (3, 3)):
        raise ValueError(f"a Warp takes a 2x3 or 3x3 matrix, got shape {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"a Warp takes a finite matrix, got {array.tolist()}.")
    if len(array) == 3 and array[2, 2]:
        array = array / array[2, 2]
    return (*array.ravel().tolist(), 0, 0, 1)[:9]


@compilable
def translation(x: Number, y: Number) -> Matrix:
    return (1.0, 0.0, x, 0.0, 1.0, y, 0.0, 0.0, 1.0)


@compilable
def scaling(x: Number, y: Number) -> Matrix:
    return (x, 0.0, 0.0, 0.0, y, 0.0, 0.0, 0.0, 1.0)


def rotation(degrees: float) -> Matrix:
    """Counter-clockwise on the screen, where y points down. Multiples of 90 degrees are exact."""
    maths = columns.maths(degrees)
    radians, slanted = maths.radians(degrees), degrees % 90 != 0
    cos, sin = maths.cos(radians), maths.sin(radians)
    if not columns.every(slanted):
        cos, sin = (columns.where(slanted, each, columns.rounded(each)) for each in (cos, sin))
    return (cos, sin, 0, -sin, cos, 0, 0, 0, 1)


def about_center(matrix: Matrix, size: Sequence[int], out: Sequence[int] | None = None) -> Matrix:
    """An affine `matrix` applied about an image's center, which moves to the center of `out`."""
    a, b, c, d, e, f, *_ = matrix
    x, y, out = -size[1] / 2, -size[0] / 2, out or size
    return (a, b, a * x + b * y + c + out[1] / 2, d, e, d * x + e * y + f + out[0] / 2, 0, 0, 1)


def linear_product(second: Matrix, first: Matrix) -> Matrix:
    """The `product` of two matrices without translation or perspective, in a sixth of the work."""
    a, b, _, d, e, *_ = second
    j, k, _, n, o, *_ = first
    return (a * j + b * n, a * k + b * o, 0, d * j + e * n, d * k + e * o, 0, 0, 0, 1)


def onto_quad(size: Sequence[int], corners: Sequence[Sequence[float]]) -> Matrix:
    """The homography that sends an image's corners, clockwise from top left, to `corners`."""
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = corners
    skew_x, skew_y = x0 - x1 + x2 - x3, y0 - y1 + y2 - y3
    area = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2)
    g = (skew_x * (y3 - y2) - (x3 - x2) * skew_y) / area
    h = ((x1 - x2) * skew_y - skew_x * (y1 - y2)) / area
    x, y = 1 / size[1], 1 / size[0]
    top = ((x1 - x0 + g * x1) * x, (x3 - x0 + h * x3) * y, x0)
    second_row = ((y1 - y0 + g * y1) * x, (y3 - y0 + h * y3) * y, y0)
    return (*top, *second_row, g * x, h * y, 1)


@compilable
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
    if type(g) is not np.ndarray and type(h) is not np.ndarray and g == 0 and h == 0:
        return (a * e - b * d) * i
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


@compilable
def inverse(matrix: Matrix) -> Matrix:
    a, b, c, d, e, f, g, h, i = matrix
    if g != 0 or h != 0 or i != 1:
        return projective_inverse(matrix)
    z = a * e - b * d
    return (e / z, -b / z, (b * f - c * e) / z, -d / z, a / z, (c * d - a * f) / z, 0.0, 0.0, 1.0)


@compilable
def projective_inverse(matrix: Matrix) -> Matrix:
    a, b, c, d, e, f, g, h, i = matrix
    j, k, m = e * i - f * h, f * g - d * i, d * h - e * g
    z = a * j + b * k + c * m
    return (
        j / z, (c * h - b * i) / z, (b * f - c * e) / z,
        k / z, (a * i - c * g) / z, (c * d - a * f) / z,
        m / z, (b * g - a * h) / z, (a * e - b * d) / z,
    )  # fmt: skip


@compilable
def keeps_axes(matrix: Matrix) -> bool:
    """Whether axis-aligned rectangles stay axis-aligned. Columns give a column."""
    a, b, _, d, e, _, g, h, _ = matrix
    return (g == 0) & (h == 0) & (((b == 0) & (d == 0)) | ((a == 0) & (e == 0)))


@compilable
def is_lossless(matrix: Matrix) -> bool:
    """Whether every pixel lands on a pixel: whole shifts, flips and rotations by 90 degrees."""
    a, b, c, d, e, f, _, _, i = matrix
    return abs(a + b) == abs(d + e) == i == 1 and c % 1 == f % 1 == 0 and keeps_axes(matrix)


@compilable
def bounds(matrix: Matrix, rect: Rect) -> Rect:
    """The bounding box of `rect` after the matrix. It is unbounded if `rect` meets the horizon."""
    a, b, c, d, e, f, g, h, i = matrix
    left, top, right, bottom = rect
    if g == 0 and h == 0 and i == 1:
        x0, x1 = (a * left, a * right) if a >= 0 else (a * right, a * left)
        x2, x3 = (b * top, b * bottom) if b >= 0 else (b * bottom, b * top)
        y0, y1 = (d * left, d * right) if d >= 0 else (d * right, d * left)
        y2, y3 = (e * top, e * bottom) if e >= 0 else (e * bottom, e * top)
        return x0 + x2 + c, y0 + y2 + f, x1 + x3 + c, y1 + y3 + f
    x0, y0, x1, y1 = math.inf, math.inf, -math.inf, -math.inf
    for x, y in ((left, top), (right, top), (right, bottom), (left, bottom)):
        w = g * x + h * y + i
        if w <= 0:
            return -math.inf, -math.inf, math.inf, math.inf
        u, v = (a * x + b * y + c) / w, (d * x + e * y + f) / w
        x0, y0, x1, y1 = min(x0, u), min(y0, v), max(x1, u), max(y1, v)
    return x0, y0, x1, y1


@compilable
def fits(rect: Rect, size: Sequence[float]) -> bool:
    """Whether `rect` lies within an image of `size`."""
    left, top, right, bottom = rect
    return (
        left > -EPSILON
        and top > -EPSILON
        and right < size[1] + EPSILON
        and bottom < size[0] + EPSILON
    )


@compilable
def frame(size: Sequence[float]) -> Rect:
    return (0.0, 0.0, size[1], size[0])


def move_points(matrix: Matrix, points: Array) -> Array:
    """Map float64 points `[..., 2]`. Entries that are arrays broadcast against the leading axes."""
    a, b, c, d, e, f, g, h, i = matrix
    x, y, moved = points[..., 0], points[..., 1], np.empty_like(points)
    moved[..., 0] = x * a + c if _is(b, 0) else x * a + y * b + c
    moved[..., 1] = y * e + f if _is(d, 0) else x * d + y * e + f
    if not (_is(g, 0) and _is(h, 0) and _is(i, 1)):
        # Points beyond the horizon are sent far outside the image, not mirrored back into it.
        moved /= np.maximum(x * g + y * h + i, 1e-9)[..., None]
    return moved


def _is(entry: Number, number: int) -> bool:
    return type(entry) is not np.ndarray and entry == number
