"""Crops, padding, flips and 90-degree rotations of a volume, as one view of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core.buffers import Array, paint_of
from augpipe.core.steps import Frames, Step, SwapDepth, Warp
from augpipe.render.volume import resampler
from augpipe.render.volume.voxels import Stage

# Up to this many values NumPy copies as fast as the kernel, however they lie in memory.
_CACHED = 2**16


class VolumeSlice(NamedTuple):
    """What is left of the source, and where it lies in a volume that is otherwise fill."""

    pixels: Array
    starts: tuple[int, ...]
    extent: tuple[int, ...]
    steps: int
    """How many steps have led to it."""


def follow(pixels: Array, steps: Sequence[Step], pads: bool) -> VolumeSlice:
    """The slice after as many of `steps` as only rearrange voxels, or with `pads` also add fill."""
    z = y = x = count = 0
    depth, height, width, _ = pixels.shape
    for step in steps:
        if isinstance(step, Warp) and mx.is_lossless(step.matrix):
            a, b, c, d, e, f, *_ = step.matrix
            view, down, across = pixels, (y, height), (x, width)
            if not a:
                view, down, across = pixels.swapaxes(1, 2), across, down
            rows = _stretch(*down, view.shape[1], d + e, f, step.size[0])
            columns = _stretch(*across, view.shape[2], a + b, c, step.size[1])
            if (rows[2] or columns[2]) and not (pads and step.border == "constant"):
                break
            pixels, y, x = view[:, rows[0], columns[0]], rows[1], columns[1]
            height, width = step.size
        elif isinstance(step, Frames) and (place := step.placement):
            if abs(place.scale) != 1 or place.shift % 1:
                break
            slices = _stretch(z, depth, len(pixels), place.scale, place.shift, len(step.indices))
            if slices[2] and not (pads and place.border == "constant"):
                break
            pixels, z, depth = pixels[slices[0]], slices[1], len(step.indices)
        elif isinstance(step, SwapDepth):
            pixels = pixels.swapaxes(0, step.axis)
            z, y, x = step.extent_after((z, y, x))
            depth, height, width = step.extent_after((depth, height, width))
        else:
            break
        count += 1
    return VolumeSlice(pixels, (z, y, x), (depth, height, width), count)


def _stretch(
    start: int, side: int, length: int, sign: float, shift: float, after: int
) -> tuple[slice, int, bool]:
    """Map a range of `length` at `start` in a frame of `side`, by `p -> sign * p + shift`.

    Returns what is left of it in a frame of `after`, its new start, and whether the frame has
    grown.
    """
    shift = int(shift)
    if sign < 0:
        start, shift = side - start - length, shift - side
    start += shift
    first, stop = -start if start < 0 else 0, length if start + length < after else after - start
    if stop <= first:
        kept = slice(0)
    elif sign > 0:
        kept = slice(first, stop)
    else:
        kept = slice(-1 - first, -1 - stop, -1)
    return kept, start + first, shift > 0 or shift + side < after


def has_plain_rows(pixels: Array) -> bool:
    """Whether each plane is in C order, apart from gaps between its rows."""
    (_, height, width, channels), (_, down, across, along) = pixels.shape, pixels.strides
    pixel = pixels.itemsize * channels
    return (
        (along == pixels.itemsize or channels == 1)
        and (across == pixel or width == 1)
        and (down >= pixel * width or height == 1)
    )


def in_c_order(pixels: Array) -> Array:
    fill = np.zeros(pixels.shape[3], pixels.dtype)
    return placed(pixels, (0, 0, 0), fill, np.empty(pixels.shape, pixels.dtype))


def placed(pixels: Array, starts: Sequence[int], fill: Array, out: Array) -> Array:
    """`out`, with `pixels` at `starts` and `fill` around them."""
    if pixels.size > _CACHED and not has_plain_rows(pixels):
        back = np.column_stack([np.eye(3), np.negative(starts)])
        resampler.resample(pixels, [Stage(back, pixels.shape[:3], "constant")], fill, True, out)
        return out
    (z, y, x), (depth, height, width, _) = starts, pixels.shape
    inner = out[z : z + depth]
    out[:z] = out[z + depth :] = color = paint_of(fill, out.shape[2])
    if inner.shape == pixels.shape:
        inner[...] = pixels
        return out
    # Narrow margins are slow to paint alone. Each plane is painted whole, which also caches it.
    some = max(1, _CACHED * 4 // out[0].nbytes)
    for first in range(0, depth, some):
        planes = inner[first : first + some]
        planes[...] = color
        planes[:, y : y + height, x : x + width] = pixels[first : first + some]
    return out
