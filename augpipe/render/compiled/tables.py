"""The fused kernel's tone tables: 256 bytes for each of four channels, one after the other.

The measured ones match `render/measures.py`, and are computed from sums and counts.
"""

import numpy as np
from numba import types

from augpipe.core.buffers import Array
from augpipe.core.dtypes import LUMA
from augpipe.core.jit import compilable
from augpipe.render.compiled.color import count_levels, find_extremes, rescale, sum_channels
from augpipe.render.compiled.images import ImageBuffer, on_stack
from augpipe.render.records import STRETCH

_new_numbers = on_stack(types.int64, 8)
_new_counts = on_stack(types.int32, 4 * 256)


@compilable
def start_tables(tables: Array) -> None:
    for at in range(4 * 256):
        tables[at] = at & 255


@compilable
def follow_by(tables: Array, colors: int, curves: Array, start: int, stride: int) -> None:
    if not 0 <= start <= start + (colors - 1) * stride <= len(curves) - 256:
        raise IndexError("a program names a table that it lacks")
    for at in range(256 * colors):
        tables[at] = curves[start + (at >> 8) * stride + tables[at]]


@compilable
def follow_by_gain(tables: Array, colors: int, factor: float, bias: float) -> None:
    # A plain shift is rounded to whole levels. At .5, every second level would round the other way.
    bias = np.rint(bias) if factor == 1 else bias
    levels = ImageBuffer(np.int64(tables.ctypes.data), 256 * colors, 1, 256 * colors, 1)
    rescale(levels, levels, (factor, factor, factor, factor), (bias, bias, bias, bias))


@compilable
def mean_gray(image: ImageBuffer, colors: int) -> float:
    sums, total = _new_numbers(), 0.0
    sum_channels(image, sums)
    for channel in range(colors):
        total += sums[channel] * (LUMA[channel] if colors == 3 else 1 / colors)
    return total / (image.height * image.width)


@compilable
def measured_tables(tables: Array, colors: int, image: ImageBuffer, operation: int) -> None:
    """Write the tables that stretch each channel to the whole range, or that equalize it."""
    ends, counts, white = _new_numbers(), _new_counts(), np.float32(255)
    find_extremes(image, ends)
    if operation != STRETCH:
        count_levels(image, counts)
    for channel in range(colors):
        first, low, high = 256 * channel, ends[channel], ends[4 + channel]
        if operation == STRETCH:
            start, span = np.float32(low / 255), np.float32(high / 255 - low / 255)
            for level in range(low, high + 1 if high > low else low):
                tables[first + level] = min(
                    np.rint((np.float32(level) / white - start) / span * white), white
                )
            continue
        step = (image.height * image.width - counts[first + high]) // 255
        below = step // 2
        for level in range(256 if step else 0):
            tables[first + level] = min(below // step, 255)
            below += counts[first + level]
