"""Lossless operations on a whole batch `[B,H,W,C]`, with parameters for each picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from augpipe.kernels import resample
from augpipe.kernels.buffers import Array, paint

_PAD_MODES: dict[str, Any] = {
    "reflect": "symmetric",
    "mirror": "reflect",
    "replicate": "edge",
    "wrap": "wrap",
}


def flip(pixels: Array, across: bool, down: bool) -> Array:
    if across:
        tall = resample.as_words(pixels.reshape(-1, *pixels.shape[2:]))
        pixels = resample.flip(tall, True, False).view(pixels.dtype).reshape(pixels.shape)
    return pixels[:, ::-1] if down else pixels


def choose(chosen: Array, first: Array, second: Array) -> Array:
    """`first` where `chosen`, else `second`."""
    result = second.copy()
    result[chosen] = first[chosen]
    return result


def windows(
    pixels: Array, top: Any, left: Any, size: tuple[int, int], border: str, fill: Array
) -> Array:
    """The window of `size` at `top`, `left` (numbers or `[B]` arrays), which may reach outside."""
    count, height, width, channels = pixels.shape
    (above, below), (before, after) = _reach(top, size[0], height), _reach(left, size[1], width)
    if above or below or before or after:
        if border == "constant":
            shape = (count, above + height + below, before + width + after, channels)
            padded = np.empty(shape, pixels.dtype)
            paint(padded, fill)
            padded[:, above : above + height, before : before + width] = pixels
        else:
            sides = ((0, 0), (above, below), (before, after), (0, 0))
            padded = np.pad(pixels, sides, _PAD_MODES[border])
        pixels, top, left = padded, top + above, left + before
    if not isinstance(top, np.ndarray) and not isinstance(left, np.ndarray):
        return pixels[:, top : top + size[0], left : left + size[1]]
    pixels = np.ascontiguousarray(pixels)
    places = (count, pixels.shape[1] - size[0] + 1, pixels.shape[2] - size[1] + 1)
    strides = (*pixels.strides[:3], *pixels.strides[1:])
    every = np.ndarray((*places, *size, channels), pixels.dtype, pixels, 0, strides)
    return every[np.arange(count), top, left]


def paint_boxes(pixels: Array, box: Sequence[Array], chosen: Array | None, fill: Array) -> None:
    """Fill one rectangle (top, left, bottom, right) in each chosen picture, in place."""
    count, height, width, _ = pixels.shape
    top, left, bottom, right = (np.reshape(side, (-1, 1)) for side in box)
    y, x = np.arange(height), np.arange(width)
    rows, columns = (y >= top) & (y < bottom), (x >= left) & (x < right)
    if chosen is not None:
        rows = rows & chosen[:, None]
    where = np.empty((count, height, width), bool)
    np.logical_and(rows[:, :, None], columns[:, None, :], out=where)
    if pixels.flags.c_contiguous:
        resample.paint_where(pixels.reshape(-1, *pixels.shape[2:]), where.reshape(-1, width), fill)
    else:
        pixels[where] = fill


def _reach(start: Any, length: int, side: int) -> tuple[int, int]:
    low, high = (start.min(), start.max()) if isinstance(start, np.ndarray) else (start, start)
    return max(0, -int(low)), max(0, int(high) + length - side)
