"""Adjusting uint8 RGB in HSV, in one call. Importing this module compiles it.

The hue and the saturation are rounded on the way as in OpenCV's 8-bit HSV, where a full circle is
180.
"""

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.jit import compiled
from augpipe.render.compiled import kernels, simd
from augpipe.render.compiled.kernels import Memory, kernel
from augpipe.render.compiled.simd import (
    F32,
    I8,
    I16,
    I32,
    PERMUTES,
    Value,
    fraction_of,
    loop,
    maximum,
    minimum,
    when,
    where,
)

_LANES = 64 if PERMUTES else 32
"""The bytes of a register."""
_BYTES = 3 * _LANES
_CHUNK = 16 * _BYTES
_ONE = 4096
"""OpenCV divides by multiplying with reciprocals in this fixed point."""
_WHOLE = 1.5 * 2**23
"""A float32 has no fraction once this is added."""
_HUE_BITS = int(np.float32(_WHOLE * 2**16).view(np.int32)) >> 12 & 0xFFFF
"""What such a sum's own bits add to a hue."""
_Line = tuple[Value, Value]
"""A factor and a shift."""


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


def _floats(numbers: Value) -> list[Value]:
    """The even and the odd lanes of unsigned 16-bit `numbers`, as floats. This needs no shuffle."""
    pairs = numbers.view(I32)
    return [(pairs & 0xFFFF).to(F32), (pairs >> 16).to(F32)]


def _joined(even: Value, odd: Value, shift: int = 0) -> Value:
    """16 bits of each of these floats, from the bit `shift` on, side by side again."""
    lanes = [lane + lane % 2 * _LANES // 2 for lane in range(_LANES // 2)]
    return (even.view(I32) >> shift).view(I16).pick(lanes, (odd.view(I32) << 16 - shift).view(I16))


def _reciprocal(scale: int, divisor: Value) -> Value:
    return (scale * _ONE / divisor).rounded()


def _hue(red: Value, green: Value, blue: Value, high: Value, chroma: Value) -> Value:
    """The hue, from -30 to 150."""
    hue = where(green == high, blue - red + 2 * chroma, red - green + 4 * chroma)
    pairs = where(red == high, green - blue, hue).view(I32)
    # In the upper half of 32 bits a number keeps its sign, and is 2**16 times as large.
    sums = [
        each.to(F32).times_plus(_reciprocal(30, divisor), (_WHOLE + _ONE // 2) * 2**16)
        for each, divisor in zip(
            (pairs << 16, pairs & -(2**16)), _floats(maximum(chroma, 1)), strict=True
        )
    ]
    return _joined(sums[0], sums[1], 12) - _HUE_BITS


def _levels(colors: list[Value], hue_shift: Value, saturation: _Line, value: _Line) -> list[Value]:
    """The new red, green and blue, in 256ths of a level."""
    red, green, blue = colors
    high = maximum(maximum(red, green), blue)
    chroma = high - minimum(minimum(red, green), blue)
    hue = _hue(red, green, blue, high, chroma) + hue_shift
    purities, highs = [], []
    for top, span in zip(_floats(high), _floats(maximum(chroma, 1)), strict=True):
        purity = span.times_plus(_reciprocal(255, maximum(top, 1)), 0.5)
        purity = purity.times_plus(1 / _ONE, _WHOLE) - _WHOLE
        purities.append(purity.times_plus(*saturation).clip(0, 255) + _WHOLE)
        highs.append(top.times_plus(*value).clip(0, 255) + _WHOLE)
    # The highest level, and how far below it the lowest is, in 256ths.
    high = _joined(highs[0], highs[1])
    fall = where(chroma == 0, chroma, _joined(purities[0], purities[1]) * high)
    # OpenCV rounds some pixels down and others to the nearest, so this lies between.
    fall, high = fall + (fall >> 8), (high << 8) + 64
    hue, levels = where(hue > 150, hue - 180, hue), []
    for center in (0, 60, 120):
        # A channel is at its highest within 30 of its own hue, and at its lowest beyond 60.
        distance = _size(_size(hue - center) - 90)
        levels.append(high - fraction_of(fall, (60 - distance).clip(0, 30) * (2**16 // 30)))
    return levels


def _size(number: Value) -> Value:
    return maximum(number, 0 - number)


@kernel
def _adjust(source: Memory, out: Memory, amounts: tuple[Value, ...]) -> None:
    """A chunk is taken apart into planes, changed, and put together, each in a loop of its own.

    One loop would need more registers than there are.
    """
    hue_shift, (a, b, c, d) = amounts[0].to(I16), (each.to(F32) for each in amounts[1:])
    planes, spare = Memory.on_stack(_CHUNK), Memory.on_stack(_CHUNK)
    for start in loop(out.size, _CHUNK):
        size = minimum(out.size - start, _CHUNK)
        short = size < _CHUNK
        with when(short):
            spare.copy(0, source, start, size)
        given, made = (
            Memory(
                where(short, spare.address, each.address + start),
                where(short, _CHUNK, each.size - start),
            )
            for each in (source, out)
        )
        for at in loop(size, _BYTES, unroll=False):
            block = given.load(at, I8, _BYTES)
            for channel in range(3):
                planes.store(at + channel * _LANES, block.pick(range(channel, _BYTES, 3)))
        for at in loop(size, _BYTES, unroll=False):
            pairs = [planes.load(at + each * _LANES, I16, _LANES // 2) for each in range(3)]
            even = _levels([each & 255 for each in pairs], hue_shift, (a, b), (c, d))
            odd = _levels([each >> 8 for each in pairs], hue_shift, (a, b), (c, d))
            for channel in range(3):
                planes.store(at + channel * _LANES, (even[channel] >> 8) | (odd[channel] & -256))
        for at in loop(size, _BYTES, unroll=False):
            first, last = planes.load(at, I8, 2 * _LANES), planes.load(at + 2 * _LANES, I8, _LANES)
            order = [byte % 3 * _LANES + byte // 3 for byte in range(_BYTES)]
            made.store(at, first.pick(order, last.pick(range(2 * _LANES))))
        with when(short):
            out.copy(start, spare, 0, size)


def _adjust_all(source: Array, out: Array, amounts: tuple[float, ...]) -> None:
    _adjust(source, out, amounts)


_run = compiled(
    _adjust_all, "void(frozen(uint8[::1]), uint8[::1], UniTuple(float64, 5))", uses=(kernels, simd)
)
