"""Lossless operations on a whole batch `[B,H,W,C]`, with parameters for each picture."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from augpipe.kernels import resample
from augpipe.kernels.buffers import Array, paint

PAD_MODES: dict[str, Any] = {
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
    """`first` where `chosen`, else `second`, which is written to if it can be."""
    result = second if second.flags.writeable else second.copy()
    rows = chosen.nonzero()[0]
    result[rows] = first.take(rows, axis=0)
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
            padded = np.pad(pixels, sides, PAD_MODES[border])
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
    _, height, width, _ = pixels.shape
    top, left, bottom, right = box
    rows, columns = _bands(top, bottom, height), _bands(left, right, width)
    if chosen is not None:
        rows = rows & chosen[:, None]
    where = rows[:, :, None] & columns[:, None, :]
    if pixels.flags.c_contiguous:
        resample.paint_where(pixels.reshape(-1, *pixels.shape[2:]), where.reshape(-1, width), fill)
    else:
        pixels[where] = fill


def _bands(start: Array, end: Array, side: int) -> Array:
    """`[B, side]`, true from each start to its end."""
    onwards = _onwards(side)
    return onwards.take(start, 0, mode="clip") ^ onwards.take(end, 0, mode="clip")


@lru_cache(16)
def _onwards(side: int) -> Array:
    return np.arange(side) >= np.arange(side + 1)[:, None]


def _reach(start: Any, length: int, side: int) -> tuple[int, int]:
    starts = start.tolist() if isinstance(start, np.ndarray) else (start,)
    return max(0, -min(starts)), max(0, max(starts) + length - side)
