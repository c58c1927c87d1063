"""The plan of one resample: what is filled, what is read, how it is filtered, and the kernel.

The fused kernel compiles this file, and the OpenCV path runs it as it is. `back` is the matrix
from a point of the output to the point of the source that it shows.
"""

import math
from typing import NamedTuple, TypeAlias

from augpipe.core.jit import compilable
from augpipe.core.matrix import (
    EPSILON,
    IDENTITY,
    Matrix,
    Rect,
    bounds,
    frame,
    inverse,
    is_lossless,
    keeps_axes,
    product,
    scaling,
    translation,
)
from augpipe.render.fusion import (
    LONGEST_CHAIN,
    NONE,
    Records,
    WarpChain,
    filters,
    only_fills,
    read_warp,
)
from augpipe.render.opencv.resample import (
    CONSTANT,
    CUBIC,
    LINEAR,
    MIRROR,
    NEAREST,
    REFLECT,
    REPLICATE,
    WRAP,
)
from augpipe.render.records import LENGTH

Window: TypeAlias = tuple[int, int, int, int]
"""Left, top, right, bottom."""

MOST_LINES = 4 * (LONGEST_CHAIN + 1)
REACH = 5
"""How many source pixels beyond a sampling point the widest kernel (Lanczos) reads."""
TIE = 0.5 - EPSILON
"""Added to an edge before rounding down. A pixel is inside if its center is, even on a tie."""
FILTER_ABOVE = 1.1
"""A slanted warp that shrinks by more than this is filtered first. Less barely aliases."""
_FINER = 2
"""The filtered image keeps up to this many pixels for each output pixel, to limit the blur."""
LEFT_TO_FILTER = 2
"""A reduced JPEG or a pyramid's level is read only if at least this shrink is then left."""

# The simplest kernel that can do a resample. A path that lacks RESIZE or COPY warps instead.
NOTHING, FILTER, COPY, RESIZE, WARP = range(5)
_TRANSPOSE: Matrix = (0.0, 1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0)


class Filter(NamedTuple):
    """An axis-aligned resize whose filter widens with the shrink, and ends at the source's edge."""

    size: tuple[int, int]
    """The size of the result. It is (0, 0) if there is nothing to filter."""
    x: float
    y: float
    """The point of the source that the result's corner shows."""
    across: float
    down: float
    """Source pixels for each pixel of the result. A flip makes them negative."""
    scales: tuple[float, float]
    """By how much the filter widens, across and down. It is at least 1."""
    radius: int
    """The filter's radius before it widens. It is also the code of the interpolation."""
    down_first: bool
    """Whether the vertical pass is first. It matters where that pass's overshoot is clipped."""


class ResamplePlan(NamedTuple):
    """One resample, which the compiled and the OpenCV path carry out in the order of its fields."""

    shown: Window
    """The part of the output that is sampled. All around it is fill."""
    window: Window
    """The part of the source that is read."""
    filter: Filter
    """The resize of that part which comes first. If the kernel is FILTER, that is all."""
    restores: bool
    """Whether it is then enlarged to its first size again."""
    kernel: int
    back: Matrix
    """From `shown` to the pixels after those steps."""
    interpolation: int
    border: int
    lines: int
    """How many slanted edges there are, behind which the output is filled last."""


@compilable
def plan_resample(
    chain: WarpChain, window: Window, reduction: int, ids: bool, lines: Records
) -> ResamplePlan:
    """The plan for `chain`, on a source at 1 / `reduction` of its scale that has it in `window`.

    `ids` are never interpolated. The slanted edges are written to `lines`, as in `visible`.
    """
    back = inverse(chain.matrix)
    shown, border, count = visible(chain, back, lines)
    x0, y0, x1, y1 = shown
    interpolation = NEAREST if ids or chain.interpolation == NONE else chain.interpolation
    first = Filter((0, 0), 0.0, 0.0, 1.0, 1.0, (1.0, 1.0), LINEAR, False)
    if x0 == x1:
        return ResamplePlan(shown, window, first, False, NOTHING, back, interpolation, border, 0)
    size = float(y1 - y0), float(x1 - x0)
    if x0 or y0:
        back = product(back, translation(float(x0), float(y0)))
    if reduction > 1:
        back = product(scaling(1 / reduction, 1 / reduction), back)
    left, top, right, bottom = window
    if left or top:
        back = product(translation(-float(left), -float(top)), back)
    sides, restores = (bottom - top, right - left), False
    kernel = _simplest_kernel(back, size, sides, border)
    if kernel != COPY and filters(interpolation, chain.antialias):
        across, down = shrinkage(chain, back, size)
        scales = max(across, 1.0), max(down, 1.0)
        if keeps_axes(back) and only_fills(chain.border):
            transposes = back[0] == 0
            lost = sides[1] - sides[1] / across, sides[0] - sides[0] / down
            if interpolation == LINEAR:
                # Nothing overshoots, so the order does not matter. Take the faster one.
                down_first = down > 1
            elif chain.transposed:
                down_first = not starts_down(lost[1], lost[0])
            else:
                down_first = starts_down(lost[0], lost[1])
            kernel, sides = (
                (COPY, (x1 - x0, y1 - y0)) if transposes else (FILTER, (y1 - y0, x1 - x0))
            )
            a, b, x, d, e, y, _, _, w = back
            first = Filter(
                sides, x / w, y / w, (a + b) / w, (d + e) / w, scales, interpolation, down_first
            )
            back, interpolation = _TRANSPOSE if transposes else IDENTITY, NEAREST
        elif max(across, down) > FILTER_ABOVE:
            first, onto = _reduction(back, size, sides, scales, interpolation, border)
            # A mirror border reflects at pixel centers, which a resize moves. So the size is
            # restored.
            kernel, restores = WARP, border == MIRROR and first.size != sides
            back = back if restores else onto
    return ResamplePlan(shown, window, first, restores, kernel, back, interpolation, border, count)


@compilable
def _reduction(
    back: Matrix,
    size: tuple[float, float],
    sides: tuple[int, int],
    shrink: tuple[float, float],
    interpolation: int,
    border: int,
) -> tuple[Filter, Matrix]:
    """The resize after which a warp does not alias, and `back` for its result."""
    # The smaller image covers exactly the same area, so that a border's repeats stay aligned.
    width = held(_FINER * sides[1] / shrink[0] + 0.5, 1, sides[1])
    height = held(_FINER * sides[0] / shrink[1] + 0.5, 1, sides[0])
    x, y = sides[1] / width, sides[0] / height
    back, window = product(scaling(1 / x, 1 / y), back), (0, 0, width, height)
    left, top, right, bottom = window if repeats(border) else needed(window, back, size, 1.0)
    radius = min(interpolation, CUBIC)
    first = Filter(
        (bottom - top, right - left), left * x, top * y, x, y, shrink, radius, radius == LINEAR
    )
    return first, product(translation(-float(left), -float(top)), back)


@compilable
def starts_down(columns: float, rows: float) -> bool:
    """Whether Pillow 13 starts with the vertical pass when a resize loses `columns` and `rows`."""
    return (rows > 0.01) & (rows > 2 * columns + 0.01)


@compilable
def reach(
    origin: float, step: float, scale: float, count: int, side: int, radius: int
) -> tuple[float, int, int, int]:
    """Along one axis of a `Filter`: the origin in the range read, its two ends, and the taps."""
    support, end = radius * scale, origin + step * count
    low = held(min(origin, end) - support, 0, side - 1)
    high = held(max(origin, end) + support + 1, low + 1, side)
    return origin - low, low, high, held(2 * support + 1 - EPSILON, 1, high - low)


@compilable
def _simplest_kernel(
    back: Matrix, size: tuple[float, float], source: tuple[int, int], border: int
) -> int:
    if not keeps_axes(back):
        return WARP
    if is_lossless(back) and border != CONSTANT:
        return COPY
    x0, y0, x1, y1 = bounds(back, frame(size))
    whole = abs(x0) + abs(y0) + abs(x1 - source[1]) + abs(y1 - source[0]) < EPSILON
    return RESIZE if whole else WARP


@compilable
def held(value: float, low: int, high: int) -> int:
    """`value` rounded down and kept within `low..high`, where NaN is `low`."""
    return low if not value > low else high if value > high else math.floor(value)


@compilable
def pixels_of(rect: Rect) -> Window:
    return int(rect[0]), int(rect[1]), int(rect[2]), int(rect[3])


@compilable
def repeats(border: int) -> bool:
    return (border == REFLECT) | (border == MIRROR) | (border == WRAP)


@compilable
def visible(chain: WarpChain, back: Matrix, lines: Records) -> tuple[Window, int, int]:
    """The upright part of the output that is not fill, the border to read it with, and a count.

    That many slanted edges cut it further. They are written to `lines`, as the a, b and c of
    `a*x + b*y + c`, which is negative behind the line.

    A rotated edge of the source is blended into the fill by the resample itself. Every other edge
    is sharp: a pixel is either all fill or all image.
    """
    height, width = chain.size
    x0, y0, x1, y1 = 0, 0, int(width), int(height)
    if chain.border != CONSTANT:
        return (x0, y0, x1, y1), REPLICATE if chain.border == NONE else chain.border, 0
    left, top, right, bottom = chain.window
    soft = not (keeps_axes(back) or chain.enlarged)
    cuts = not soft or bounds(back, frame(chain.size))[0] == -math.inf
    into, (rows, columns) = translation(-left, -top), (bottom - top, right - left)
    matrix, count = IDENTITY, 0
    for number in range((chain.stop - chain.start) // LENGTH):
        if cuts:
            edges = product(into, back)
            if keeps_axes(edges):
                u0, v0, u1, v1 = bounds(inverse(edges), (0.0, 0.0, columns, rows))
                x0, y0 = held(u0 + TIE, x0, x1), held(v0 + TIE, y0, y1)
                x1, y1 = held(u1 + TIE, x0, x1), held(v1 + TIE, y0, y1)
            else:
                a, b, c, d, e, f, g, h, i = edges
                far_x = (columns * g - a, columns * h - b, columns * i - c)
                far_y = (rows * g - d, rows * h - e, rows * i - f)
                for p, q, r in ((a, b, c), (d, e, f), far_x, far_y):
                    if min(p * 0.5, p * (width - 0.5)) + min(q * 0.5, q * (height - 0.5)) + r < 0:
                        lines[3 * count], lines[3 * count + 1], lines[3 * count + 2] = p, q, r
                        count += 1
        step, (rows, columns) = read_warp(chain.records, chain.start + number * LENGTH)
        into = matrix = product(step, matrix)
        cuts = chain.cuts >> number + 1 & 1 == 1
    if right == left or bottom == top or x0 == x1 or y0 == y1:
        x0 = y0 = x1 = y1 = 0
    return (x0, y0, x1, y1), CONSTANT if soft else REPLICATE, count


@compilable
def shrinkage(chain: WarpChain, back: Matrix, size: tuple[float, float]) -> tuple[float, float]:
    """Source pixels for each output pixel along the source's x and y, at the output's center.

    It is 1 for a chain that is not to be antialiased.
    """
    a, b, c, d, e, f, g, h, i = back
    x, y = size[1] / 2, size[0] / 2
    w = g * x + h * y + i
    if not filters(chain.interpolation, chain.antialias) or not w > 0:
        return 1.0, 1.0
    u, v = (a * x + b * y + c) / w, (d * x + e * y + f) / w
    return math.hypot(a - u * g, b - u * h) / w, math.hypot(d - v * g, e - v * h) / w


@compilable
def needed(window: Window, back: Matrix, size: tuple[float, float], shrink: float) -> Window:
    """The part of `window` that is read by a kernel which is widened by `shrink`."""
    left, top, right, bottom = window
    u0, v0, u1, v1 = bounds(back, frame(size))
    margin = REACH * max(shrink, 1.0)
    x0, y0 = held(u0 - margin, left, right - 1), held(v0 - margin, top, bottom - 1)
    return x0, y0, held(u1 + margin, x0 + 1, right), held(v1 + margin, y0 + 1, bottom)


def allowed_reduction(chain: WarpChain) -> float:
    """How much smaller a stored or decoded copy may be, and still stand in for the source."""
    shrink = min(shrinkage(chain, inverse(chain.matrix), chain.size))
    return max(shrink / LEFT_TO_FILTER + EPSILON, 1)


def jpeg_reduction(chain: WarpChain) -> int:
    """By how much the decoder may reduce a JPEG that `chain` reads."""
    left, top, right, bottom = pixels_of(chain.window)
    if repeats(chain.border) or right == left or bottom == top:
        return 1
    shrink = min(allowed_reduction(chain), (right - left) / 2, (bottom - top) / 2)
    return 8 if shrink >= 8 else 4 if shrink >= 4 else 2 if shrink >= 2 else 1


@compilable
def decoded_window(
    window: Window, whole: tuple[float, float], decoded: tuple[int, int], reduction: int
) -> Window:
    """Where `window`, in a JPEG of the size `whole`, lies in the pixels that were decoded."""
    left, top, right, bottom = window
    # Rounding inwards keeps out the blocks that mix in what a crop has cut away.
    right = decoded[1] if right == whole[1] else right // reduction
    bottom = decoded[0] if bottom == whole[0] else min(bottom // reduction, decoded[0])
    return -(-left // reduction), min(-(-top // reduction), bottom - 1), right, bottom
