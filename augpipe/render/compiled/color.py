"""Recoloring and measuring uint8 images. `source` and `out` may be the same image."""

from collections.abc import Sequence

from augpipe.render.compiled.images import (
    BLOCK,
    LANES,
    ImageBuffer,
    load_pixels,
    memory,
    runs,
    store_pixels,
)
from augpipe.render.compiled.kernels import Memory, kernel
from augpipe.render.compiled.simd import (
    F32,
    I8,
    I16,
    I32,
    I64,
    PERMUTES,
    Value,
    Variable,
    loop,
    maximum,
    minimum,
    permute,
    vector,
    when,
    where,
)

_ROUNDING = 1.5 * 2**23
"""Adding this leaves the nearest whole number in a float's lowest bits, and ties go to even."""


def nearest_byte(values: Value) -> Value:
    """The nearest level, in the lowest byte of each lane."""
    return (values.clip(0, 255) + _ROUNDING).view(I32)


def _channel(pixels: Value, channel: int) -> Value:
    order = [at + channel if not at % 4 else 4 * LANES for at in range(4 * LANES)]
    return pixels.view(I8).pick(order).view(I32)


def _interleaved(colors: Sequence[Value], alpha: Value) -> Value:
    """Pixels of the lowest bytes of three channels, and the highest of `alpha`."""
    result = alpha.view(I8)
    for channel, values in enumerate(colors):
        order = [4 * LANES + at - channel if at % 4 == channel else at for at in range(4 * LANES)]
        result = result.pick(order, values.view(I8))
    return result.view(I32)


def repeated(numbers: Sequence[Value], depth: Value, lanes: range) -> Value:
    """Each byte's value from the `numbers` of the channels, for some bytes of a block."""
    each, result = vector(F32, numbers), numbers[0].to(F32).spread(len(lanes))
    for size in (3, 4):
        result = where(depth == size, each.pick([at % size for at in lanes]), result)
    return result


def _each_byte(words: Value, scale: Value, offset: Value) -> Value:
    """Rescale the four bytes of each word where they lie, since shuffles are slower than shifts."""
    result = vector(I32, [0] * words.lanes)
    for shift in (0, 8, 16, 24):
        level = nearest_byte(((words >> shift) & 255).to(F32).times_plus(scale, offset))
        result |= (level if shift > 8 else level & 255) << shift
    return result


@kernel
def rescale(
    source: ImageBuffer, out: ImageBuffer, scales: tuple[Value, ...], offsets: tuple[Value, ...]
) -> None:
    """`value * scale + offset` with a pair for each channel, as bytes or as float32."""
    thirds = [range(first, first + LANES) for first in range(0, BLOCK, LANES)]
    terms = [
        [repeated(each, source.depth, lanes) for each in (scales, offsets)] for lanes in thirds
    ]
    alike = out.depth == source.depth
    for scale, offset in zip(scales[1:], offsets[1:], strict=True):
        alike &= (scale == scales[0]) & (offset == offsets[0])
    for start, into, length in runs(source, out):
        size = length * source.depth
        done = where(alike, size - size % (2 * BLOCK), 0)
        for at in loop(done, 32, unroll=False):
            words = memory(source).load(start + at, I32, 8)
            memory(out).store(into + at, _each_byte(words, scales[0], offsets[0]))
        for at in loop(size, BLOCK, done):
            block = memory(source).load_part(start + at, BLOCK, size - at)
            for lanes, term in zip(thirds, terms, strict=True):
                first = at + lanes[0]
                values, left = block.pick(lanes).to(F32).times_plus(*term), maximum(size - first, 0)
                with when((left > 0) & (out.depth == source.depth)):
                    memory(out).store_part(into + first, nearest_byte(values).to(I8), LANES, left)
                with when((left > 0) & (out.depth != source.depth)):
                    memory(out).store_part(into + 4 * first, values, 4 * LANES, 4 * left)


@kernel
def mix(source: ImageBuffer, out: ImageBuffer, matrix: tuple[Value, ...]) -> None:
    """Apply a 3x4 `matrix`, with the offsets last, to the first three channels."""
    rows = [[weight.to(F32) for weight in matrix[first : first + 4]] for first in (0, 4, 8)]
    for start, into, length in runs(source, out):
        for x in loop(length, LANES):
            pixels = load_pixels(source, start + x * source.depth, length - x, 3)
            colors = [_channel(pixels, channel).to(F32) for channel in range(3)]
            mixed = []
            for *weights, total in rows:
                for color, weight in zip(colors, weights, strict=True):
                    total = color.times_plus(weight, total)
                mixed.append(nearest_byte(total))
            result = _interleaved(mixed, pixels)
            store_pixels(out, into + x * out.depth, result, length - x, 3)


@kernel
def lookup(source: ImageBuffer, out: ImageBuffer, tables: Memory, alike: Value) -> None:
    """Send each channel through its own 256 bytes of `tables`, or if `alike` through the first."""
    count = where(alike, 1, source.depth)
    for start, into, length in runs(source, out):
        size = length * source.depth
        (_lookup_vectors if PERMUTES else _lookup_bytes)(
            memory(source), start, memory(out), into, size, tables, count
        )


def _lookup_bytes(
    source: Memory,
    start: Value,
    out: Memory,
    into: Value,
    size: Value,
    tables: Memory,
    count: Value,
) -> None:
    for channels in (1, 3, 4):
        with when(count == channels):
            for at in loop(size, channels):
                for channel in range(channels):
                    value = source.load(start + at + channel, I8).to(I64)
                    out.store(into + at + channel, tables.load(value + 256 * channel, I8))


def _lookup_vectors(
    source: Memory,
    start: Value,
    out: Memory,
    into: Value,
    size: Value,
    tables: Memory,
    count: Value,
) -> None:
    for channels, step in ((1, 64), (3, 63), (4, 64)):
        with when(count == channels):
            quarters = [tables.load(64 * at, I8, 64) for at in range(4 * channels)]
            owners = vector(I8, [at % channels if at < step else -1 for at in range(64)])
            upcoming = Variable(source.load_part(start, 64, size))
            for at in loop(size, step):
                result = values = upcoming.value
                # Read ahead of the store, which may overlap the next block by a byte.
                with when(at + step < size):
                    upcoming.value = source.load_part(start + at + step, 64, size - at - step)
                for channel in range(channels):
                    a, b, c, d = quarters[4 * channel : 4 * channel + 4]
                    found = where(values < 0, permute(c, d, values), permute(a, b, values))
                    result = where(owners == channel, found, result)
                out.store_part(into + at, result, 64, size - at)


@kernel
def sum_channels(source: ImageBuffer, sums: Memory) -> None:
    """Write the int64 sum of each channel."""
    totals = Variable(vector(I64, [0] * 64))
    for start, _, length in runs(source, source):
        size = length * source.depth
        # 16 bits hold the sum of 256 bytes.
        for first in loop(size, 256 * BLOCK):
            partial = Variable(vector(I16, [0] * 64))
            for at in loop(minimum(size, first + 256 * BLOCK), BLOCK, first):
                partial.value += memory(source).load_part(start + at, BLOCK, size - at).to(I16)
            totals.value += partial.value.to(I64)
    lanes = Memory.on_stack(8 * 64)
    lanes.store(0, totals.value)
    sums.store(0, vector(I64, [0] * 4))
    for lane in loop(BLOCK):
        place = 8 * (lane % source.depth)
        sums.store(place, sums.load(place, I64) + lanes.load(8 * lane, I64))


@kernel
def count_levels(source: ImageBuffer, counts: Memory) -> None:
    """Write 256 int32 counts for each of four channels."""
    for at in loop(4 * 256 * 4, 64):
        counts.store(at, vector(I32, [0] * 16))
    for start, _, length in runs(source, source):
        for depth in (1, 3, 4):
            with when(source.depth == depth):
                for at in loop(start + length * depth, depth, start):
                    for channel in range(depth):
                        place = 4 * (memory(source).load(at + channel, I8).to(I64) + 256 * channel)
                        counts.store(place, counts.load(place, I32) + 1)


@kernel
def find_extremes(source: ImageBuffer, ends: Memory) -> None:
    """Write the lowest value of each of four channels, and then the highest, as int64."""
    # With the top bit flipped, signed bytes are in the order of their levels.
    low, high = (Variable(vector(I8, [end] * 64)) for end in (127, -128))
    places = vector(I8, range(64))
    for start, _, length in runs(source, source):
        size = length * source.depth
        for at in loop(size, BLOCK):
            values = memory(source).load_part(start + at, BLOCK, size - at) ^ -128
            real = places < minimum(size - at, BLOCK)
            low.value = where(real, minimum(values, low.value), low.value)
            high.value = where(real, maximum(values, high.value), high.value)
    ends.store(0, vector(I64, [255] * 4 + [0] * 4))
    for first, found, pick in ((0, low, minimum), (32, high, maximum)):
        lanes = Memory.on_stack(64)
        lanes.store(0, found.value ^ -128)
        for lane in loop(BLOCK):
            place = first + 8 * (lane % source.depth)
            ends.store(place, pick(ends.load(place, I64), lanes.load(lane, I8).to(I64)))
