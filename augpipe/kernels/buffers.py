"""Output arrays."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]

_ALIGNMENT = 64


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An uninitialised array that TensorFlow takes over without copying it."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _ALIGNMENT)


def read_only(array: Array) -> Array:
    """A view that cannot be written to. The executor writes only to writable arrays."""
    view = array.view()
    view.flags.writeable = False
    return view


def with_channels(result: Array) -> Array:
    """OpenCV hands `[H, W, 1]` back as `[H, W]`."""
    return result[..., None] if result.ndim == 2 else result


def in_fours(
    pixels: Array, run: Callable[[Array, slice, Array | None], Array], out: Array | None = None
) -> Array:
    """Call `run(pixels, channels, out)` on at most four channels at a time, as OpenCV needs."""
    count = pixels.shape[2]
    if count <= 4:
        result = run(pixels, slice(None), out)
        return with_channels(result) if out is None else out
    groups = [slice(first, first + 4) for first in range(0, count, 4)]
    parts = [with_channels(run(pixels[..., group], group, None)) for group in groups]
    return np.concatenate(parts, axis=2, out=out)


def paint(pixels: Array, fill: Array) -> None:
    """Set every pixel to `fill`, one value a channel."""
    pixels[...] = paint_of(fill, pixels.shape[-2])


def paint_of(fill: Array, width: int) -> Array:
    """What to assign to rows of `width`. Broadcasting one pixel would be many times slower."""
    values = fill.tolist()
    return fill[0] if values.count(values[0]) == len(values) else fill[None].repeat(width, axis=0)
