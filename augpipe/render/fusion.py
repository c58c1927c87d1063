"""Merging neighboring warps into as few resamples as possible, without changing the image.

The fused kernel compiles this file, and the OpenCV path runs it as it is. The rules at its end use
only operators, so that the TensorFlow export can apply them to tensors.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

from augpipe.core.buffers import Array
from augpipe.core.jit import compilable
from augpipe.core.matrix import (
    EPSILON,
    IDENTITY,
    Matrix,
    Rect,
    bounds,
    fits,
    frame,
    inverse,
    is_lossless,
    keeps_axes,
    product,
)
from augpipe.core.steps import Warp
from augpipe.render.opencv.resample import AREA, CONSTANT, NEAREST, REFLECT, REPLICATE
from augpipe.render.records import (
    END,
    LENGTH,
    WARP,
    WARP_ANTIALIAS,
    WARP_BORDER,
    WARP_HEIGHT,
    WARP_INTERPOLATION,
    WARP_MATRIX,
    WARP_WIDTH,
    of_warp,
)

Records: TypeAlias = Array | list[float]

NONE = -1
LONGEST_CHAIN = 62
# A shrink by more than this, before an enlargement, counts as intended blur and is not merged.
INCIDENTAL_SHRINK = 1.5
BETWEEN_RESIZES = 1 + EPSILON
"""Between two resizes, any shrink counts as intended."""


class WarpChain(NamedTuple):
    """The warps of `records` from `start` to `stop`, which one resample can do together."""

    records: Records
    start: int
    stop: int
    matrix: Matrix
    size: tuple[Any, Any]
    window: Rect
    """The part of the source that lossless crops have left."""
    cuts: int
    """One bit for each warp that reads outside a cropped input, where it must see fill."""
    interpolation: int
    """NONE if every warp is lossless."""
    antialias: bool
    border: int
    """NONE if no warp reads outside its input."""
    enlarged: bool
    """Whether the source was enlarged before it was first rotated."""
    transposed: bool
    """Whether the source was transposed before it was first resampled."""


@compilable
def read_warp(records: Records, at: int) -> tuple[Matrix, tuple[float, float]]:
    """The matrix and the output's size."""
    r, k = records, at + WARP_MATRIX
    matrix = r[k], r[k + 1], r[k + 2], r[k + 3], r[k + 4], r[k + 5], r[k + 6], r[k + 7], r[k + 8]
    return matrix, (r[at + WARP_HEIGHT], r[at + WARP_WIDTH])


@compilable
def merge(records: Records, start: int, size: tuple[float, float]) -> WarpChain:
    """As many warps from `start` on as can be one resample of an image of `size`."""
    matrix, window, cuts, at = IDENTITY, frame(size), 0, start
    interpolation, border, antialias, resized, enlarged = NONE, NONE, False, False, False
    transposed = scaled = False
    least_across = least_down = 1.0  # The smallest scale so far along the source's x and y.
    while records[at] == WARP and at - start < LONGEST_CHAIN * LENGTH:
        step, after = read_warp(records, at)
        its_interpolation = int(records[at + WARP_INTERPOLATION])
        its_border, its_antialias = (
            int(records[at + WARP_BORDER]),
            records[at + WARP_ANTIALIAS] != 0,
        )
        if at > start and AREA in (interpolation, its_interpolation):
            break  # Only a resize of the whole image can average areas.
        outside = not fits(bounds(inverse(step), frame(after)), size)
        cropped = outside and not fits(bounds(matrix, window), size)
        if outside and border_conflicts(border, its_border, cropped, interpolation != NONE):
            break
        total, lossless = product(step, matrix), is_lossless(step)
        refolds = outside and lossless and its_border != CONSTANT
        if refolds and keeps_axes(matrix) and filters(interpolation, antialias):
            break  # The border must repeat the filtered pixels, not the source's.
        if not lossless:
            a, b, _, d, e, _, _, _, w = total
            scale = abs(w) if w else 1.0
            across, down = math.hypot(a, d) / scale, math.hypot(b, e) / scale
            resizes = (after[0] != size[0] or after[1] != size[1]) and keeps_axes(step)
            # A rotation or a shift has nothing to antialias, so it follows its neighbors.
            scales = not _is_rigid(step)
            if interpolation != NONE:
                allowed = BETWEEN_RESIZES if resizes and resized else INCIDENTAL_SHRINK
                if (
                    interpolation != its_interpolation
                    or (antialias != its_antialias and scaled and scales)
                    or regains_detail(across, least_across, allowed)
                    or regains_detail(down, least_down, allowed)
                ):
                    break
            elif border != NONE and resizes and filters(its_interpolation, its_antialias):
                break  # The filter must see the padding, and blend it with the image.
            else:
                transposed = matrix[0] == 0
            antialias = its_antialias if scales or not scaled else antialias
            interpolation, scaled = its_interpolation, scaled or scales
            resized |= resizes and (across < least_across or down < least_down)
            least_across, least_down = min(across, least_across), min(down, least_down)
            enlarged |= max(across, down) > INCIDENTAL_SHRINK and keeps_axes(total)
        if outside:
            border = its_border
            cuts |= cropped << (at - start) // LENGTH
        matrix, size, at = total, after, at + LENGTH
        if interpolation == NONE and only_fills(border):
            x0, y0, x1, y1 = bounds(inverse(matrix), frame(size))
            left, top = min(max(window[0], x0), window[2]), min(max(window[1], y0), window[3])
            window = (left, top, max(left, min(window[2], x1)), max(top, min(window[3], y1)))
    return WarpChain(
        records, start, at, matrix, size, window, cuts, interpolation, antialias, border, enlarged,
        transposed,
    )  # fmt: skip


@compilable
def _is_rigid(matrix: Matrix) -> bool:
    """Whether it keeps every length."""
    a, b, _, d, e, _, g, h, w = matrix
    strain = abs(a * a + d * d - 1) + abs(b * b + e * e - 1) + abs(a * b + d * e)
    return g == 0 and h == 0 and w == 1 and strain < EPSILON


def chains(size: tuple[int, int], warps: Iterable[Warp]) -> list[WarpChain]:
    """The resamples that `warps` come to, on an image of `size`."""
    records: list[float] = [number for warp in warps for number in (WARP, 0, *of_warp(warp))] + [
        END
    ]
    found = [merge(records, 0, size)]
    while records[found[-1].stop] != END:
        found.append(merge(records, found[-1].stop, found[-1].size))
    return found


@compilable
def filters(interpolation: int, antialias: bool) -> bool:
    """Whether such a resample averages over the pixels that it would otherwise skip."""
    return antialias and NEAREST < interpolation < AREA


@compilable
def only_fills(border: int) -> bool:
    """Whether a chain with this border shows only fill outside its source."""
    return (border == NONE) | (border == CONSTANT)


@compilable
def border_conflicts(border: int, new: int, cropped: bool, resampled: bool) -> bool:
    """Whether a warp that reads outside its input, by the border `new`, must start a new chain."""
    if new == CONSTANT:
        return (border != NONE) & (border != CONSTANT)
    # Other borders repeat the source, so its edges must be the edges of the current frame.
    return (border != NONE) | cropped | (resampled & (new != REFLECT and new != REPLICATE))


@compilable
def regains_detail(scale: float, smallest: float, allowed: float) -> bool:
    """Whether merging would undo the blur of an earlier shrink to `smallest`, past `allowed`."""
    return (scale / smallest > allowed) & (1 / smallest > allowed)
