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
    I16,
    I32,
    Memory,
    Value,
    kernel,
    loop,
    maximum,
    minimum,
    share_of,
    where,
)

_LANES = 32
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


def _whole(number: Value) -> Value:
    """Rounded, for a number within 16 bits. Its bits are the lowest of the sum's."""
    return (number + _WHOLE).view(I32).to(I16)


def _quotient(dividend: Value, scale: int, divisor: Value) -> Value:
    """`scale * dividend / divisor`, which is still to be rounded."""
    reciprocal = _rounded(scale * _ONE / maximum(divisor, 1))
    return (dividend * reciprocal).times_plus(1 / _ONE, 0.5 / _ONE)


@kernel
def _adjust(source: Memory, out: Memory, amounts: tuple[Value, ...]) -> None:
    turn = amounts[0].to(I16)
    saturation, saturation_shift, value, value_shift = (each.to(F32) for each in amounts[1:])
    for at in loop(out.size, _BYTES):
        block = source.load_part(at, _BYTES, out.size - at)
        red, green, blue = (block.pick(range(channel, _BYTES, 3)).to(I16) for channel in range(3))
        high = maximum(maximum(red, green), blue)
        chroma = high - minimum(minimum(red, green), blue)
        hue = where(green == high, blue - red + 2 * chroma, red - green + 4 * chroma)
        hue = where(red == high, green - blue, hue) + 255  # Widening takes it as unsigned.
        hue, chroma, high = hue.to(F32) - 255, chroma.to(F32), high.to(F32)
        hue = _whole(_quotient(hue, 30, chroma)) + turn
        hue = where(hue > 150, hue - 180, hue)
        purity = _rounded(_quotient(chroma, 255, high))
        purity = where(purity > 0, purity.times_plus(saturation, saturation_shift), purity)
        high = _whole(high.times_plus(value, value_shift).clip(0, 255))
        # The highest level, and how far below it the lowest is, in 256ths.
        fall = _whole(purity.clip(0, 255)) * high
        # OpenCV rounds some pixels down and others to the nearest, so this lies between.
        fall, high = fall + (fall >> 8), (high << 8) + 64
        levels = []
        for center in (0, 60, 120):
            # A channel is at its highest within 30 of its own hue, and at its lowest beyond 60.
            distance = maximum(hue - center, center - hue)
            distance = minimum(distance - 30, 150 - distance).clip(0, 30)
            levels.append(high - share_of(fall, distance * (2**16 // 30)))
        planes = [(each >> 8).to(I8) for each in levels]
        first = planes[0].pick(range(2 * _LANES), planes[1])
        order = [byte % 3 * _LANES + byte // 3 for byte in range(_BYTES)]
        pixels = first.pick(order + [0] * _LANES, planes[2].pick(range(2 * _LANES)))
        out.store_part(at, pixels, _BYTES, out.size - at)


def _adjust_all(source: Array, out: Array, amounts: tuple[float, ...]) -> None:
    _adjust(source, out, amounts)


_run = compiled(
    _adjust_all, "void(frozen(uint8[::1]), uint8[::1], UniTuple(float64, 5))", uses=(simd,)
)
