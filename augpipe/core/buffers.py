"""Allocating, reusing and filling output arrays."""

import ctypes
import math
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]

_ALIGNMENT = 64
_SMALLEST_KEPT, _LARGEST_KEPT = 2**22, 2**29
"""The sizes in bytes of arrays that are reused. The largest also limits their total."""
_spare: deque[Array] = deque(maxlen=8)


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An uninitialized array, aligned so that TensorFlow takes it over without a copy."""
    raw = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _ALIGNMENT, np.uint8)
    address = ctypes.addressof(
        ctypes.c_char.from_buffer(raw.data)
    )  # `raw.ctypes` takes far longer.
    return np.ndarray(shape, dtype, raw, -address % _ALIGNMENT)


def recycled(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Like `aligned`, but a large array's memory is used again once nothing refers to it.

    The system zeroes all fresh memory, which for a batch takes as long as normalizing it.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if not _SMALLEST_KEPT <= size <= _LARGEST_KEPT:
        return aligned(shape, dtype)
    for _ in range(len(_spare)):
        try:
            raw = _spare.popleft()
        except IndexError:
            break
        if len(raw) == size:
            return _lent(raw, shape, dtype)
        _spare.append(raw)
    return _lent(aligned((size,), np.uint8), shape, dtype)


def _lent(raw: Array, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    # Through a memoryview, every view of the result keeps `owner` alive, and not just `raw`.
    owner = np.frombuffer(raw.data, dtype)
    weakref.finalize(owner, _keep, raw).atexit = False
    return owner.reshape(shape)


def _keep(raw: Array) -> None:
    """Keep memory for reuse. It takes no lock, as the garbage collector may call it at any time."""
    _spare.append(raw)
    with suppress(IndexError):
        while sum(map(len, _spare.copy())) > _LARGEST_KEPT:
            _spare.popleft()


def read_only(array: Array) -> Array:
    """A read-only view. The renderer changes only writable arrays in place."""
    view = array.view()
    view.setflags(write=False)
    return view


def with_channels(result: Array) -> Array:
    """Restore the channel axis that OpenCV drops from `[H, W, 1]`."""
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
    """The fill to assign to rows of `width`. Broadcasting one pixel is many times slower."""
    values = fill.tolist()
    return fill[0] if values.count(values[0]) == len(values) else fill[None].repeat(width, axis=0)
