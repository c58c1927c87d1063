"""Small blurs of uint8 images, in compiled code.

A blur returns None for a size that it does not support.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import TypeAlias

import numpy as np
from numba import types

from augpipe.core.buffers import Array
from augpipe.core.jit import compiled
from augpipe.render.compiled import images, kernels, simd
from augpipe.render.compiled.images import on_stack
from augpipe.render.compiled.kernels import Memory, kernel
from augpipe.render.compiled.simd import (
    I8,
    I16,
    I64,
    Operand,
    Value,
    Variable,
    fraction_of,
    loop,
    maximum,
    minimum,
)

_LANES, _STEP = 32, 64
"""The values in a vector of 16-bit numbers, and the values that are taken at a time."""
_LONGEST_REACH = 24
# Up to here a square's sum stays below 2**15, for which dividing by multiplying is exact.
_WIDEST_BOX = 11
_FRACTION_BITS = 7
_IMAGES = "frozen(uint8[:, :, ::1]), uint8[:, :, ::1]"
_Pair: TypeAlias = Callable[[Operand], list[Value]]
"""Gives the sums of the two values at a distance on either side."""

_new_weights = on_stack(types.uint16, _LONGEST_REACH + 1)


def gaussian(pixels: Array, sigma: float, reach: int) -> Array | None:
    if not 0 < reach <= _LONGEST_REACH or sigma < 0.01:
        return None
    return _separable(_gaussian, pixels, reach, sigma)


def box(pixels: Array, size: int) -> Array | None:
    return _separable(_box, pixels, size // 2, 0.0) if 1 < size <= _WIDEST_BOX else None


@cache
def _compiled(function: Callable[..., None], arguments: str) -> Callable[..., None]:
    return compiled(function, f"void({_IMAGES}, {arguments})", uses=(images, kernels, simd))


def _separable(
    function: Callable[..., None], pixels: Array, reach: int, sigma: float
) -> Array | None:
    height, width, channels = pixels.shape
    if width * channels < _STEP or reach >= height or reach >= width:
        return None
    out = np.empty(pixels.shape, np.uint8)
    row = np.empty((width + 2 * reach) * channels, np.uint16)
    run = _compiled(function, "uint16[::1], int64, float64")
    run(np.ascontiguousarray(pixels), out, row, reach, sigma)
    return out


def _gaussian(source: Array, out: Array, row: Array, reach: int, sigma: float) -> None:
    weights, total = _new_weights(), 1.0
    for tap in range(1, reach + 1):
        total += 2 * math.exp(-0.5 * (tap / sigma) ** 2)
    # The center is added twice, like a pair, and gets the weight that makes the sum exactly 1.
    rest, used = 2**15, 0
    for tap in range(1, reach + 1):
        weights[tap] = round(math.exp(-0.5 * (tap / sigma) ** 2) / total * 2**16)
        rest -= weights[tap]
        used += weights[tap] > 0
    weights[0] = rest
    _weigh(source, out, row, source.shape, used, weights)


def _box(source: Array, out: Array, row: Array, reach: int, _: float) -> None:
    count = (2 * reach + 1) ** 2
    shift = int(math.log2(count))
    _average(
        source, out, row, source.shape, reach, (count // 2, (2**16 << shift) // count + 1, shift)
    )


@kernel
def _weigh(
    source: Memory,
    out: Memory,
    row: Memory,
    shape: tuple[Value, ...],
    reach: Value,
    weights: Memory,
) -> None:
    def weighed(pair: _Pair, bits: int) -> list[Value]:
        def term(tap: Operand) -> list[Value]:
            weight = weights.load(2 * tap, I16).spread(_LANES)
            return [fraction_of(each << bits, weight) for each in pair(tap)]

        # Each product is rounded down, by a half on average.
        return [total + (reach + 1) // 2 for total in _summed(term(0), term, reach)]

    def across(pair: _Pair) -> list[Value]:
        return [(each + 2 ** (_FRACTION_BITS - 1)) >> _FRACTION_BITS for each in weighed(pair, 0)]

    _filter(source, out, row, shape, reach, lambda pair: weighed(pair, _FRACTION_BITS), across)


@kernel
def _average(
    source: Memory,
    out: Memory,
    row: Memory,
    shape: tuple[Value, ...],
    reach: Value,
    division: tuple[Value, ...],
) -> None:
    half, inverse, shift = (each.to(I16).spread(_LANES) for each in division)

    def added(pair: _Pair) -> list[Value]:
        return _summed([each >> 1 for each in pair(0)], pair, reach)

    def across(pair: _Pair) -> list[Value]:
        return [fraction_of(total + half, inverse) >> shift for total in added(pair)]

    _filter(source, out, row, shape, reach, added, across)


def _summed(first: list[Value], term: _Pair, reach: Value) -> list[Value]:
    totals = list(map(Variable, first))
    for tap in loop(reach + 1, start=1):
        for total, value in zip(totals, term(tap), strict=True):
            total.value += value
    return [total.value for total in totals]


def _filter(
    source: Memory,
    out: Memory,
    row: Memory,
    shape: tuple[Value, ...],
    reach: Value,
    down: Callable[[_Pair], list[Value]],
    across: Callable[[_Pair], list[Value]],
) -> None:
    """Filter `down` into `row`, mirror its ends, and filter that `across`."""
    height, width, depth = shape
    length, margin, parts = width * depth, reach * depth, range(0, _STEP, _LANES)
    starts = Memory.on_stack(16 * (_LONGEST_REACH + 1))
    for y in loop(height):
        for tap in loop(reach + 1):
            starts.store(16 * tap, maximum(y - tap, tap - y) * length)
            starts.store(16 * tap + 8, minimum(y + tap, 2 * height - 2 - y - tap) * length)
        for x in _steps(length):

            def above_and_below(tap: Operand, x: Value = x) -> list[Value]:
                first, second = (starts.load(16 * tap + at, I64) + x for at in (0, 8))
                return [
                    source.load(first + at, I8, _LANES).to(I16)
                    + source.load(second + at, I8, _LANES).to(I16)
                    for at in parts
                ]

            for at, value in zip(parts, down(above_and_below), strict=True):
                row.store(2 * (margin + x + at), value)
        for distance in loop(reach + 1, start=1):
            for channel in loop(depth):
                for end, way in ((margin, distance), (margin + length - depth, 0 - distance)):
                    inside = row.load(2 * (end + way * depth + channel), I16)
                    row.store(2 * (end - way * depth + channel), inside)
        for x in _steps(length):

            def left_and_right(tap: Operand, x: Value = x) -> list[Value]:
                return [
                    row.load(2 * (margin + x + at - tap * depth), I16, _LANES)
                    + row.load(2 * (margin + x + at + tap * depth), I16, _LANES)
                    for at in parts
                ]

            for at, value in zip(parts, across(left_and_right), strict=True):
                out.store(y * length + x + at, value.to(I8))


def _steps(stop: Value) -> Iterator[Value]:
    """Where each step starts. The last one overlaps the one before it."""
    for x in loop(stop, _STEP):
        yield minimum(x, stop - _STEP)
