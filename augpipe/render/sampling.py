"""What a resample shows and reads: the part that is not fill, and the scale that will not alias.

The fused kernel compiles this file, and the OpenCV path runs it as it is. `back` is the matrix
from a point of the output to the point of the source that it shows.
"""

import math
from typing import Any, TypeAlias

from augpipe.core.jit import compilable
from augpipe.core.matrix import (
    EPSILON,
    IDENTITY,
    Matrix,
    Rect,
    bounds,
    frame,
    inverse,
    keeps_axes,
    product,
    translation,
)
from augpipe.render.fusion import LONGEST_CHAIN, NONE, WarpChain, read_warp
from augpipe.render.opencv.resample import AREA, CONSTANT, MIRROR, NEAREST, REFLECT, REPLICATE, WRAP
from augpipe.render.records import LENGTH

Window: TypeAlias = tuple[int, int, int, int]
"""Left, top, right, bottom."""

MOST_LINES = 4 * (LONGEST_CHAIN + 1)
# How many source pixels beyond a sampling point the widest kernel (Lanczos) reads.
_REACH = 5


@compilable
def held(value: float, low: int, high: int) -> int:
    """`value` rounded down and kept within `low..high`, where NaN is `low`."""
    return low if not value > low else high if value > high else math.floor(value)


@compilable
def pixels_of(rect: Rect) -> Window:
    return int(rect[0]), int(rect[1]), int(rect[2]), int(rect[3])


@compilable
def repeats(border: int) -> bool:
    return border in (REFLECT, MIRROR, WRAP)


@compilable
def visible(chain: WarpChain, back: Matrix, lines: Any) -> tuple[Window, int, int]:
    """The upright part of the output that is not fill, the border to read it with, and a count.

    That many slanted edges cut it further. They are written to `lines`, as the a, b and c of
    `a*x + b*y + c`, which is negative behind the line.

    A turned edge of the source is blended into the fill by the resample itself. Every other edge
    is sharp: a pixel is either all fill or all picture.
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
                # A pixel is inside if its centre is, and rounding errors must not decide a tie.
                tie = 0.5 - EPSILON
                x0, y0 = held(u0 + tie, x0, x1), held(v0 + tie, y0, y1)
                x1, y1 = held(u1 + tie, x0, x1), held(v1 + tie, y0, y1)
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
    """Source pixels for each output pixel along the source's x and y, at the output's middle.

    It is 1 for a chain that is not to be antialiased.
    """
    a, b, c, d, e, f, g, h, i = back
    x, y = size[1] / 2, size[0] / 2
    w = g * x + h * y + i
    if not chain.antialias or chain.interpolation in (NEAREST, AREA) or not w > 0:
        return 1.0, 1.0
    u, v = (a * x + b * y + c) / w, (d * x + e * y + f) / w
    return math.hypot(a - u * g, b - u * h) / w, math.hypot(d - v * g, e - v * h) / w


@compilable
def needed(window: Window, back: Matrix, size: tuple[float, float], shrink: float) -> Window:
    """The part of `window` that is read, from a whole number of halved pixels in."""
    left, top, right, bottom = window
    cell = 1
    while 2 * cell < shrink + EPSILON and cell < 2**30:
        cell *= 2
    u0, v0, u1, v1 = bounds(back, frame(size))
    margin = _REACH * cell
    x0, y0 = held(u0 - margin, left, right - 1), held(v0 - margin, top, bottom - 1)
    x1, y1 = held(u1 + margin, x0 + 1, right), held(v1 + margin, y0 + 1, bottom)
    return left + (x0 - left) // cell * cell, top + (y0 - top) // cell * cell, x1, y1


@compilable
def halved(side: int, shrink: float, border: int) -> tuple[int, float]:
    """A side after the next halving, if it needs one, and the scale that gives it."""
    if not shrink > 2 - EPSILON or side < 2:
        return side, 1.0
    if repeats(border):
        # The repeats stay in step only if the smaller picture covers exactly the same area.
        return side // 2, side // 2 / side
    # An odd side loses or repeats its last pixel, as OpenCV has it.
    return (side + 1) // 2 if side & 3 == 3 else side // 2, 0.5


def jpeg_reduction(chain: WarpChain) -> int:
    """By how much the decoder may reduce a JPEG that `chain` reads."""
    left, top, right, bottom = pixels_of(chain.window)
    if repeats(chain.border) or right == left or bottom == top:
        return 1
    back = inverse(chain.matrix)
    shrink = min(
        min(shrinkage(chain, back, chain.size)) + EPSILON, (right - left) / 2, (bottom - top) / 2
    )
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
