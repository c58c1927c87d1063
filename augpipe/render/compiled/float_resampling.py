"""Resizing and warping float32 and uint16 images. A pixel's channels are one vector of four."""

from collections.abc import Callable

from llvmlite import ir

from augpipe.core.jit import compilable
from augpipe.render.compiled.floats import load_some, store_run
from augpipe.render.compiled.images import ImageBuffer, memory, release
from augpipe.render.compiled.kernels import Memory, apart, kernel
from augpipe.render.compiled.simd import (
    F32,
    F64,
    I16,
    I32,
    I64,
    Value,
    Variable,
    either,
    loop,
    maximum,
    minimum,
    vector,
    when,
    where,
)
from augpipe.render.compiled.warp import shift_for, taps_around
from augpipe.render.compiled.weights import first_tap, prepare, weight_of
from augpipe.render.opencv.resample import CONSTANT
from augpipe.render.sampling import Filter

_ROWS = 4
"""How many rows of a resize use each weight of the horizontal pass together."""
_RUN = 32
"""How many numbers the vertical pass takes at a time."""
_AHEAD = 6
"""How many rows before their use a warp's pixels are fetched into the cache."""
_LANES, _CHUNK = 8, 256
"""The pixels of a warp that are placed together, and those that are stored together."""


@compilable
def resize(source: ImageBuffer, out: ImageBuffer, plan: Filter, item: int) -> None:
    """Resize, always with the vertical pass first, since nothing is clipped between the two."""
    pitch = (max(source.width, out.width) * (source.depth // item) + 2 * _RUN) // 16 * 64 | 64
    source, columns, rows, scratch, owned = prepare(source, plan, 0, 2 * _ROWS * pitch)
    _resize(source, out, columns, rows, scratch, pitch, item)
    release(owned)


@kernel
def _resize(
    source: ImageBuffer,
    out: ImageBuffer,
    columns: ImageBuffer,
    rows: ImageBuffer,
    scratch: Value,
    pitch: Value,
    item: Value,
) -> None:
    channels = source.depth // item
    lines = [Memory(scratch + pitch * row, pitch) for row in range(2 * _ROWS)]
    for top in loop(out.height, _ROWS):
        for row in loop(_ROWS, unroll=False):
            line = Memory(scratch + pitch * row, pitch)
            _down(source, rows, minimum(top + row, out.height - 1), line, item)
        for x in loop(out.width):
            first = first_tap(columns, x)
            sums = [Variable(vector(F32, [0] * 4)) for _ in range(_ROWS)]
            for tap in loop(columns.height - 1, unroll=False):
                weight = weight_of(columns, x, tap).spread(4).view(F32)
                for total, line in zip(sums, lines, strict=False):
                    values = line.load((first + tap) * channels * 4, F32, 4)
                    # A pixel with zero weight must not spread its NaN.
                    total.value = where(weight == 0, 0, values).times_plus(weight, total.value)
            for total, line in zip(sums, lines[_ROWS:], strict=True):
                line.store(x * channels * 4, total.value)
        for row in loop(minimum(out.height - top, _ROWS), unroll=False):
            line = Memory(scratch + pitch * (_ROWS + row), pitch)
            store_run(out, (top + row) * out.stride, line, out.width * channels, item)


def _down(source: ImageBuffer, table: ImageBuffer, row: Value, line: Memory, item: Value) -> None:
    """Write the weighted sum of the source's rows for the output's `row` to `line`."""
    pixels, first = memory(source), first_tap(table, row)
    start, stop = Variable(table.height - 1), Variable(Value(I64(0)))
    for tap in loop(table.height - 1, unroll=False):
        with when(weight_of(table, row, tap) << 1 != 0):
            start.value, stop.value = minimum(start.value, tap), tap + 1
    count, ahead = source.width * source.depth // item, (first + stop.value + 2) * source.stride

    def add_up(x: Value, read: Callable[[Value], Value]) -> None:
        total = Variable(vector(F32, [0] * _RUN))
        for tap in loop(stop.value, 1, start.value, unroll=False):
            values = read((first + tap) * source.stride + x * item)
            total.value = values.times_plus(weight_of(table, row, tap).view(F32)[0], total.value)
        line.store(4 * x, total.value)

    for size, kind in ((4, F32), (2, I16)):
        with when((item == size) & (count >= _RUN)):
            for x in loop(count, _RUN, unroll=False):
                x = minimum(x, count - _RUN)
                add_up(x, lambda at, kind=kind: pixels.load(at, kind, _RUN).to(F32))  # type: ignore[misc]
                for more in range(0, _RUN * size, 64):
                    pixels.prefetch(ahead + x * size + more)
    with when(count < _RUN):
        add_up(Value(I64(0)), lambda at: load_some(pixels, at, _RUN, item, pixels.size - at))


@kernel
def warp(
    source: ImageBuffer,
    out: ImageBuffer,
    back: tuple[Value, ...],
    nearest: Value,
    border: Value,
    fill: tuple[Value, ...],
    item: Value,
) -> None:
    """Make the point `p` of `out` show the point `back(p)` of `source`. Any matrix is safe."""
    pixels, channels, shift = memory(source), source.depth // item, shift_for(back, nearest)
    words, constant = vector(I32, fill), border == CONSTANT
    background = where(item == 4, words.view(F32), words.view(I16).pick(range(4)).to(F32))
    projective = (back[6] != 0) | (back[7] != 0) | (back[8] != 1)
    results = Memory.on_stack(16 * _CHUNK + 64)
    # For each of the four taps its offset, or -1 for fill, and then the two fractions.
    offsets, fractions = Memory.on_stack(4 * 8 * _LANES), Memory.on_stack(2 * 4 * _LANES)

    def blend(at: Value, lanes: list[Value], taps: list[Value]) -> None:
        """Each of `taps` has four numbers for each of `lanes`."""
        count = 4 * len(lanes)
        across, down = (
            fractions.load(4 * (lanes[0] + each), F32, len(lanes)).pick(
                [n // 4 for n in range(count)]
            )
            for each in (0, _LANES)
        )
        upper, lower = ((b - a).times_plus(across, a) for a, b in (taps[:2], taps[2:]))
        values = where(nearest, taps[0], (lower - upper).times_plus(down, upper))
        for first, lane in zip(range(0, count, 4), lanes, strict=True):
            results.store((at + lane) * channels * 4, values.pick(range(first, first + 4)))

    def inside(at: Value, starts: Value, kind: ir.Type) -> None:
        each = apart(starts.to(I32))
        for lane in range(0, _LANES, 2):
            pixels.prefetch(each[lane] + ahead)
            taps = []
            for step in (0, source.depth, source.stride, source.stride + source.depth):
                first, second = (pixels.load(start + step, kind, 4) for start in each[lane:][:2])
                taps.append(first.pick(range(8), second).to(F32))
            blend(at, [Value(I64(lane)), Value(I64(lane + 1))], taps)

    def near_an_edge(at: Value, u: Value, v: Value) -> None:
        columns, rows = taps_around(u, source.width, border), taps_around(v, source.height, border)
        for tap in range(4):
            row, column = rows[tap // 2], columns[tap % 2]
            y, x = row.clip(0, source.height - 1), column.clip(0, source.width - 1)
            start = y.to(I64) * source.stride + x.to(I64) * source.depth
            offsets.store(
                8 * _LANES * tap, where(((y != row) | (x != column)) & constant, -1, start)
            )
        for lane in loop(_LANES, unroll=False):
            starts = [offsets.load(8 * (_LANES * tap + lane), I64) for tap in range(4)]
            blend(at, [lane], list(map(read, starts)))

    def read(start: Value) -> Value:
        at = maximum(start, 0)
        return where(start < 0, background, load_some(pixels, at, 4, item, pixels.size - at))

    # The processor cannot guess which pixels come next, and would wait for each from memory.
    right, down = ((slope / back[8] * _AHEAD).clip(-999, 999).to(I64) for slope in back[1:5:3])
    ahead = down * source.stride + right * source.depth
    last = minimum(pixels.size - source.stride - source.depth - 16, 2**31 - 1)
    for row in loop(out.height):
        for column in loop(out.width, _CHUNK):
            count, y = minimum(out.width - column, _CHUNK), row.to(F64) + 0.5
            for at in loop(count, _LANES):
                along = vector(F64, range(_LANES)) + ((column + at).to(F64) + 0.5)
                u, v, w = (
                    along.times_plus(p, y * q + r) for p, q, r in (back[:3], back[3:6], back[6:])
                )
                scale = either(projective, lambda w=w: 1 / w, lambda w=w: w)  # type: ignore[misc]
                u, v = (each.times_plus(scale, shift).clip(-(2**30), 2**30) for each in (u, v))
                left, top = u.floor(), v.floor()
                fractions.store(0, (u - left).to(F32))
                fractions.store(4 * _LANES, (v - top).to(F32))
                starts = top.times_plus(source.stride, left * source.depth)
                safe = (u >= 0) & (u < source.width - 1) & (v >= 0) & (v < source.height - 1)
                direct = (safe & (starts <= last)).all()
                for size, kind in ((4, F32), (2, I16)):
                    with when(direct & (item == size)):
                        inside(at, starts, kind)
                with when(~direct):
                    away = (u < -1) | (v < -1) | (u >= source.width) | (v >= source.height)
                    empty = constant & away.all()
                    with when(empty):
                        for lane in range(_LANES):
                            results.store((at + lane) * channels * 4, background)
                    with when(~empty):
                        near_an_edge(at, u, v)
            store_run(out, row * out.stride + column * out.depth, results, count * channels, item)
