"""Changing RGB bytes in HSV, in one pass. Importing this module compiles it.

The hue and the saturation are rounded on the way as in OpenCV's 8-bit HSV, where a turn is 180.
"""

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.jit import compiled
from augpipe.render.compiled import simd
from augpipe.render.compiled.simd import (
    F32,
    I8,
    I32,
    Memory,
    Value,
    kernel,
    loop,
    maximum,
    minimum,
    where,
)

_LANES = 16
_BYTES = 3 * _LANES
_ONE = 4096
"""OpenCV divides by multiplying with reciprocals in this fixed point."""
_WHOLE = 1.5 * 2**23
"""A float32 has no fraction once this is added."""


def adjust_hsv(
    pixels: Array,
    turns: float,
    saturation: float,
    value: float,
    saturation_shift: float = 0,
    value_shift: float = 0,
) -> Array:
    out = np.empty(pixels.shape, np.uint8)
    amounts = round(turns * 180) % 180, saturation, saturation_shift * 255, value, value_shift * 255
    _run(pixels.ravel(), out.ravel(), tuple(map(float, amounts)))
    return out


def _rounded(number: Value) -> Value:
    return number + _WHOLE - _WHOLE


def _quotient(dividend: Value, scale: int, divisor: Value) -> Value:
    reciprocal = _rounded(scale * _ONE / maximum(divisor, 1))
    return _rounded((dividend * reciprocal).times_plus(1 / _ONE, 0.5 / _ONE))


@kernel
def _adjust(source: Memory, out: Memory, amounts: tuple[Value, ...]) -> None:
    turn, saturation, saturation_shift, value, value_shift = (
        each.to(F32).spread(_LANES) for each in amounts
    )
    for at in loop(out.size, _BYTES):
        block = source.load_part(at, _BYTES, out.size - at)
        red, green, blue = (block.pick(range(channel, _BYTES, 3)).to(F32) for channel in range(3))
        high = maximum(maximum(red, green), blue)
        chroma = high - minimum(minimum(red, green), blue)
        hue = where(
            green == high, chroma.times_plus(2, blue - red), chroma.times_plus(4, red - green)
        )
        hue = _quotient(where(red == high, green - blue, hue), 30, chroma) + turn
        hue = where(hue > 150, hue - 180, hue)
        purity = _quotient(chroma, 255, high)
        purity = where(purity > 0, purity.times_plus(saturation, saturation_shift), purity)
        high = _rounded(high.times_plus(value, value_shift).clip(0, 255))
        slope = _rounded(purity.clip(0, 255)) * high * (-1 / (255 * 30))
        high = high + 0.5
        levels = []
        for center in (0, 60, 120):
            # A channel is at its highest within 30 of its own hue, and at its lowest beyond 60.
            distance = maximum(hue - center, center - hue)
            distance = minimum(distance - 30, 150 - distance).clip(0, 30)
            levels.append(distance.times_plus(slope, high).to(I32))
        pixels = (levels[0] | levels[1] << 8 | levels[2] << 16).view(I8)
        order = [4 * (byte // 3) + byte % 3 for byte in range(_BYTES)]
        out.store_part(at, pixels.pick(order + [0] * _LANES), _BYTES, out.size - at)


def _adjust_all(source: Array, out: Array, amounts: tuple[float, ...]) -> None:
    _adjust(source, out, amounts)


_run = compiled(
    _adjust_all, "void(frozen(uint8[::1]), uint8[::1], UniTuple(float64, 5))", uses=(simd,)
)
