"""Cropping and padding a stack of planes `[T,H,W,C]`, of any dtype."""

import numpy as np

from augpipe.core.buffers import Array, paint


def windows(
    pixels: Array, top: int, left: int, size: tuple[int, int], border: str, fill: Array
) -> Array:
    """The window of `size` at `top`, `left` in every plane. It may reach outside."""
    count, height, width, channels = pixels.shape
    bottom, right = top + size[0], left + size[1]
    if top >= 0 and left >= 0 and bottom <= height and right <= width:
        return pixels[:, top:bottom, left:right]
    if border != "constant":
        rows, columns = folded(top, bottom, height, border), folded(left, right, width, border)
        return pixels.take(rows, axis=1).take(columns, axis=2)
    result = np.empty((count, *size, channels), pixels.dtype)
    paint(result, fill)
    shown = pixels[:, max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
    y, x = max(-top, 0), max(-left, 0)
    result[:, y : y + shown.shape[1], x : x + shown.shape[2]] = shown
    return result


def folded(start: int, stop: int, side: int, border: str) -> Array:
    """The index that `border` shows at each position from `start` to `stop`, or -1 for fill."""
    places = np.arange(start, stop)
    if start >= 0 and stop <= side:
        return places
    if border == "constant":
        return np.where((places >= 0) & (places < side), places, -1)
    if border == "replicate":
        return places.clip(0, side - 1)
    period = 2 * side - (1 if border == "reflect" else 2)
    places %= side if border == "wrap" else max(period + (border == "reflect"), 1)
    return np.where(places < side, places, period - places)
