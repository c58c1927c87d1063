"""Rotating the hue of uint8 RGB in HSV. Importing this module compiles it."""

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.jit import compiled
from augpipe.render.compiled import kernels, simd
from augpipe.render.compiled.kernels import Memory, kernel
from augpipe.render.compiled.simd import F32, I8, I32, Value, loop, maximum, minimum, where

_LANES = 8
_BYTES = 3 * _LANES


def rotate_hue(pixels: Array, turns: float) -> Array:
    out = np.empty(pixels.shape, np.uint8)
    _run(pixels.ravel(), out.ravel(), 6 * (turns % 1))
    return out


@kernel
def _rotate(source: Memory, out: Memory, sixths: Value) -> None:
    """Rotate the hue without converting to HSV: a pixel keeps its highest and lowest level."""
    for at in loop(out.size, _BYTES):
        block = source.load_part(at, _BYTES, out.size - at)
        red, green, blue = (block.pick(range(channel, _BYTES, 3)).to(F32) for channel in range(3))
        high = maximum(maximum(red, green), blue)
        chroma = high - minimum(minimum(red, green), blue)
        # The hue in sixths of the circle, times the chroma, which saves dividing by it.
        hue = where(green == high, blue - red + 2 * chroma, red - green + 4 * chroma)
        hue = where(red == high, green - blue, hue) + chroma * sixths
        circle = 6 * chroma
        hue = where(hue > circle - chroma, hue - circle, hue)
        levels = []
        for channel in range(3):
            offset = hue - chroma * (2 * channel)
            distance = maximum(offset, 0 - offset)
            distance = minimum(distance, circle - distance)
            levels.append((high + 0.5 - (distance - chroma).clip(0, chroma)).to(I32))
        pixels = (levels[0] | levels[1] << 8 | levels[2] << 16).view(I8)
        order = [4 * (byte // 3) + byte % 3 for byte in range(_BYTES)]
        out.store_part(at, pixels.pick(order + [0] * _LANES), _BYTES, out.size - at)


def _rotate_all(source: Array, out: Array, sixths: float) -> None:
    _rotate(source, out, sixths)


_run = compiled(_rotate_all, "void(frozen(uint8[::1]), uint8[::1], float64)", uses=(kernels, simd))
