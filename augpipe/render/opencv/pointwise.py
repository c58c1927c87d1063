"""Arithmetic on each pixel by itself. Integer results are rounded and never wrap."""

import math
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from augpipe.core.buffers import Array, with_channels
from augpipe.core.dtypes import quantize

DEPTHS = {"B": cv2.CV_8U, "H": cv2.CV_16U, "h": cv2.CV_16S, "f": cv2.CV_32F, "d": cv2.CV_64F}
"""OpenCV's codes for NumPy's dtypes."""

_PAIRS_PAY = 200_000
_SCRATCH_FLOATS = 160_000


def lookup(pixels: Array, table: Array, out: Array | None = None) -> Array:
    """Send integer pixels through `table`, of shape `[levels, 1]` or `[levels, C]`."""
    if pixels.size > _PAIRS_PAY and table.nbytes == 256 and pixels[0].size % 2 == 0:
        return _lookup_pairs(np.ascontiguousarray(pixels), table.ravel(), out)
    if pixels.dtype == np.uint8 and pixels.shape[2] <= 4:
        return with_channels(cv2.LUT(pixels, table[:, None], out))
    if table.shape[1] == 1:
        return table[:, 0].take(pixels)
    return np.stack([table[:, c].take(pixels[..., c]) for c in range(table.shape[1])], axis=2)


def _lookup_pairs(pixels: Array, table: Array, out: Array | None) -> Array:
    """Two bytes at a time, through a table of all 65,536 pairs."""
    wide = table.astype(np.uint16)
    out = np.empty_like(pixels) if out is None else out
    source, into = (array.reshape(len(pixels), -1).view(np.uint16) for array in (pixels, out))
    cv2.LUT(source, ((wide << 8)[:, None] | wide).ravel(), into)
    return out


def gain(pixels: Array, factor: float, bias: float, out: Array | None = None) -> Array:
    rows = pixels.reshape(len(pixels), -1) if pixels.shape[2] > 4 else pixels
    if rows is not pixels:
        out = None
    if pixels.dtype == np.uint8 and factor == 1 and rows.size > 4:
        # Adding a negative number takes OpenCV a hundred times as long.
        amount: Any = (abs(round(bias)),) * 4
        result = (cv2.add if bias > 0 else cv2.subtract)(rows, amount, out)
    elif pixels.dtype == np.uint8 and factor >= 0 and bias >= 0:
        result = cv2.convertScaleAbs(rows, out, factor, bias)
    elif pixels.dtype == np.uint8 and (factor, bias) == (-1, 255):
        result = cv2.bitwise_not(rows, out)
    else:
        result = cv2.addWeighted(rows, factor, rows, 0, bias, out)
    return result if result.shape == pixels.shape else result.reshape(pixels.shape)


def invert_from(pixels: Array, level: int) -> Array:
    """Invert the uint8 values at or above `level`."""
    rows = pixels.reshape(len(pixels), -1)
    flips = cv2.threshold(rows, level - 1, 255, cv2.THRESH_BINARY)[1]
    return np.bitwise_xor(rows, flips, out=flips).reshape(pixels.shape)


def mix_channels(pixels: Array, matrix: Array, out: Array | None = None) -> Array:
    """Apply `matrix`, of shape `[C_out, C + 1]` with the offsets last."""
    if len(matrix) <= 4 and pixels.shape[2] <= 4:
        return with_channels(cv2.transform(pixels, matrix, out))
    return quantize(pixels @ matrix[:, :-1].T + matrix[:, -1], pixels.dtype)


class Rescaling:
    """`pixels * scales + offsets` in float32, with one pair for each channel."""

    def __init__(self, scales: Sequence[float], offsets: Sequence[float]) -> None:
        self.matrix = None
        if 1 < len(scales) <= 4 and (any(offsets) or len(set(scales)) > 1):
            self.matrix = np.column_stack([np.diag(scales), offsets]).astype(np.float32)
        self.scales = np.array(scales[:1] if len(set(scales)) == 1 else scales, np.float32)
        self.offsets = np.array(offsets, np.float32) if any(offsets) else None

    def __call__(self, pixels: Array, table: Array | None, out: Array | None) -> Array:
        """With a `table`, integer pixels go through that first."""
        if table is not None and table.shape[1] > 1:
            return lookup(pixels, self(table[None], None, None)[0], out)
        out = np.empty(pixels.shape, np.float32) if out is None else out
        if self.matrix is None:
            pixels = pixels if table is None else lookup(pixels, table)
            np.multiply(pixels, self.scales, out=out, dtype=np.float32)
            return out if self.offsets is None else np.add(out, self.offsets, out=out)
        # OpenCV multiplies floats only, and copies them first if asked to do it in place.
        rows = max(1, _SCRATCH_FLOATS // pixels[0].size)
        for top in range(0, len(pixels), rows):
            values = pixels[top : top + rows]
            if table is not None:
                # One table and a multiplication are faster than a table for each channel.
                values = lookup(values, table.astype(np.float32), _scratch(values.shape))
            elif values.dtype != np.float32:
                np.copyto(values := _scratch(values.shape), pixels[top : top + rows])
            cv2.transform(values, self.matrix, out[top : top + rows])
        return out


def _scratch(shape: tuple[int, ...]) -> Array:
    """A float buffer that this thread can use until its next call."""
    count = math.prod(shape)
    if count > _SCRATCH_FLOATS:
        return np.empty(shape, np.float32)
    return _floats_of(threading.get_ident())[:count].reshape(shape)


@lru_cache(64)
def _floats_of(thread: int) -> Array:
    """Each thread's buffer. In TensorFlow's threads, a `threading.local` lasts one call only."""
    return np.empty(_SCRATCH_FLOATS, np.float32)


def scale_to(pixels: Array, factor: float, bias: float, dtype: np.dtype) -> Array:
    """`pixels * factor + bias` as `dtype`, in one pass."""
    rows, depth = pixels.reshape(len(pixels), -1), DEPTHS[dtype.char]
    return cv2.addWeighted(rows, factor, rows, 0, bias, dtype=depth).reshape(pixels.shape)


def channel_means(pixels: Array) -> Sequence[float]:
    if pixels.shape[2] <= 4 and pixels.dtype.char in DEPTHS:
        return cv2.mean(pixels)[: pixels.shape[2]]
    return list(pixels.mean(axis=(0, 1), dtype=np.float64))


def blend(first: Array, second: Array, weight: float) -> Array:
    """`first * weight + second * (1 - weight)`, for arrays of any rank."""
    rows = (-1, first.shape[-2] * first.shape[-1])
    # OpenCV 4 rounds the end of each row differently, unless the rows are contiguous.
    one, other = (np.ascontiguousarray(each.reshape(rows)) for each in (first, second))
    mixed = cv2.addWeighted(one, weight, other, 1 - weight, 0)
    return mixed.reshape(first.shape)
