"""Recoloring and measuring float32 and uint16 images. NaN is a missing value, and stays NaN."""

import math

from augpipe.render.compiled.floats import load_some, store_some
from augpipe.render.compiled.images import ImageBuffer, memory, runs
from augpipe.render.compiled.kernels import Memory, kernel
from augpipe.render.compiled.simd import (
    F32,
    F64,
    I64,
    Value,
    Variable,
    loop,
    maximum,
    minimum,
    vector,
    when,
    where,
)

_RUN, _PADDED = 24, 32
"""The numbers that are taken at a time, which are whole pixels, and the lanes that hold them."""


def _repeated(numbers: tuple[Value, ...], channels: Value) -> Value:
    """Each lane has the number of its channel."""
    four = vector(F32, numbers)
    result = four.pick([0] * _PADDED)
    for count in (2, 3, 4):
        result = where(channels == count, four.pick([n % count for n in range(_PADDED)]), result)
    return result


def _held(values: Value, low: Value, high: Value) -> Value:
    values = where(values < low, low, values)
    return where(values > high, high, values)


@kernel
def rescale(
    source: ImageBuffer,
    out: ImageBuffer,
    terms: tuple[tuple[Value, ...], ...],
    item: Value,
    out_item: Value,
) -> None:
    """`terms` are four scales, four offsets, and four low and four high ends to clip at."""
    channels = source.depth // item
    scales, offsets, lows, highs = (_repeated(each, channels) for each in terms)
    for start, into, length in runs(source, out):
        for x in loop(length * channels, _RUN, unroll=False):
            left = length * channels - x
            values = load_some(memory(source), start + x * item, _RUN, item, left * item)
            values = _held(values.times_plus(scales, offsets), lows, highs)
            store_some(memory(out), into + x * out_item, values, _RUN, out_item, left * out_item)


@kernel
def mix(
    source: ImageBuffer,
    out: ImageBuffer,
    matrix: tuple[Value, ...],
    ends: tuple[Value, ...],
    item: Value,
) -> None:
    """Apply a 3x4 `matrix` to three channels, and clip at `ends`. A fourth channel is kept."""
    rows = [[each.to(F32).spread(8) for each in matrix[at : at + 4]] for at in (0, 4, 8)]
    low, high = (each.to(F32) for each in ends)

    def mixed(planes: list[Value]) -> list[Value]:
        results = []
        for *weights, total in rows:
            for weight, plane in zip(weights, planes, strict=False):
                # A channel becomes NaN only if an input channel with a nonzero weight is NaN.
                total = where(weight * weight > 1e-18, plane, 0).times_plus(weight, total)
            results.append(_held(total, low, high))
        return [*results, planes[-1]]

    for channels in (3, 4):
        lanes = 8 * channels
        order = [at % channels * 8 + at // channels if at < lanes else 0 for at in range(_PADDED)]
        with when(source.depth == channels * item):
            for start, into, length in runs(source, out):
                for x in loop(length, 8, unroll=False):
                    at, used = x * source.depth, (length - x) * source.depth
                    values = load_some(memory(source), start + at, lanes, item, used)
                    a, b, c, d = mixed(
                        [values.pick(range(n, lanes, channels)) for n in range(channels)]
                    )
                    values = a.pick(range(16), b).pick(order, c.pick(range(16), d))
                    store_some(memory(out), into + at, values, lanes, item, used)


@kernel
def find_extremes(image: ImageBuffer, ends: Memory, item: Value) -> None:
    """Write the lowest and the highest number that is not NaN to `ends`, as float64."""
    low, high = (Variable(vector(F32, [end] * _PADDED)) for end in (math.inf, -math.inf))
    for start, _, length in runs(image, image):
        count = length * image.depth // item
        for x in loop(count, _PADDED, unroll=False):
            values = load_some(memory(image), start + x * item, _PADDED, item, (count - x) * item)
            values = where(vector(F32, range(_PADDED)) < count - x, values, math.nan)
            low.value, high.value = minimum(values, low.value), maximum(values, high.value)
    lanes = Memory.on_stack(4 * _PADDED)
    for at, found, choose in ((0, low, minimum), (8, high, maximum)):
        lanes.store(0, found.value)
        end = Variable(found.value[0])
        for lane in loop(_PADDED, unroll=False):
            end.value = choose(lanes.load(4 * lane, F32), end.value)
        ends.store(at, end.value.to(F64))


@kernel
def find_means(image: ImageBuffer, means: Memory, colors: Value, black: Value, item: Value) -> None:
    """Write four means to `means`, as float64, of the pixels that `missing.present` would give."""
    channels, lanes = image.depth // item, Memory.on_stack(8 * _PADDED)
    total = Variable(vector(F64, [0] * _PADDED))
    for start, _, length in runs(image, image):
        count = length * channels
        # Summing short runs in float32 is accurate enough.
        for first in loop(count, 32 * _RUN):
            part = Variable(vector(F32, [0] * _PADDED))
            for x in loop(minimum(first + 32 * _RUN, count), _RUN, first, unroll=False):
                at, used = start + x * item, (count - x) * item
                part.value += load_some(memory(image), at, _RUN, item, used)
            total.value += part.value.to(F64)
    lanes.store(0, total.value)
    sums = Variable(vector(F64, [0] * 4))
    for lane in loop(Value(I64(_RUN)) // channels, unroll=False):
        sums.value += lanes.load(8 * lane * channels, F64, 4)
    means.store(0, sums.value / (image.height * image.width))
    unused = vector(I64, range(4)) >= colors
    with when(~((sums.value == sums.value) | unused).all(), likely=False):
        _means_around_gaps(image, means, unused, black)


def _means_around_gaps(image: ImageBuffer, means: Memory, unused: Value, black: Value) -> None:
    """The means despite NaN: each channel's own, and then those of the pixels without any NaN."""
    zeros = vector(F64, [0] * 4)
    means.store(0, zeros + black)
    ignored = Variable(unused | ~unused)
    for _ in loop(2, unroll=False):
        sums, counts = Variable(zeros), Variable(zeros)
        for start, _into, length in runs(image, image):
            for x in loop(length, unroll=False):
                pixel = memory(image).load_part(start + x * image.depth, 16, image.depth).view(F32)
                known = pixel == pixel
                known &= (known | ignored.value).all()
                sums.value += where(known, pixel, 0).to(F64)
                counts.value += where(known, zeros + 1, 0)
        means.store(0, where(counts.value > 0, sums.value / counts.value, means.load(0, F64, 4)))
        ignored.value = unused | (counts.value == 0)
