"""The compiled kernels of `render/volume/resampler.py`.

The output is made in small tiles, so that what is read stays in the cache for any rotation and any
memory layout of the source. Every index is clamped, and NaN counts as 0, so any matrix is safe.
"""

import itertools
from collections.abc import Callable, Sequence

from llvmlite import ir

from augpipe.core.buffers import Array
from augpipe.render.compiled.kernels import Memory, kernel
from augpipe.render.compiled.simd import (
    F32,
    F64,
    I16,
    I32,
    I64,
    Operand,
    Value,
    Variable,
    call,
    either,
    emit,
    loop,
    maximum,
    minimum,
    vector,
    when,
    where,
)
from augpipe.render.opencv.resample import CONSTANT, MIRROR, REFLECT, WRAP
from augpipe.render.volume.voxels import NUDGE, TILE, Column

_LANES, _LAYERS = TILE, 8
_STAGE = 8 * Column.END

Reader = Callable[[Value], Value]
"""Gives a row of one channel's values."""


def linear(
    source: Array, layout: Array, table: Array, shifts: Array, fill: Array, tile: Array, out: Array
) -> None:
    _linear(source, layout, table, shifts, fill, tile, out, fill[0])


def nearest(
    source: Array, layout: Array, table: Array, shifts: Array, fill: Array, tile: Array, out: Array
) -> None:
    _nearest(source, layout, table, shifts, fill, tile, out, fill[0])


class _Job:
    """`render/volume/resampler.py` says what the arrays hold. Strides and offsets are in bytes."""

    def __init__(self, arrays: Sequence[Memory], kind: ir.Type, size: int) -> None:
        self.source, layout, self.table, self.shifts, self.fill, self.tile, self.out = arrays
        self.kind, self.size = kind, size
        numbers = [layout.load(8 * index, I64) for index in range(18)]
        self.sides, self.channels, self.strides = numbers[:3], numbers[3], numbers[4:8]
        self.extent, self.steps = numbers[8:11], numbers[11:14]
        self.start, self.stages, self.sign, self.ahead = numbers[14:]

    def run(self, reader: Callable[[list[Value], Value], Reader], blends: bool) -> None:
        depth, height, width = self.extent
        for front in loop(depth, _LAYERS):
            for top in loop(height, TILE):
                for left in loop(width, _LANES):
                    rows, lanes = minimum(height - top, TILE), minimum(width - left, _LANES)
                    for z in loop(minimum(front + _LAYERS, depth), start=front):
                        for row in loop(rows):
                            read = reader(*self._trace_back(z, top + row, left, blends))
                            for channel in loop(self.channels):
                                self.tile.store(self._in_tile(channel, row), read(channel))
                        corner = z * self.steps[0] + top * self.steps[1] + left * self.steps[2]
                        for channel in loop(self.channels):
                            self._write(channel, corner + channel * self.size, rows, lanes)

    def offsets(self, indices: Sequence[Value]) -> list[Value]:
        """Where each lane's voxel is in the source. The next tile's voxels are prefetched."""
        total = self.start.to(F64) + 2.0**52
        for index, stride in zip(indices, self.strides, strict=False):
            total = index.times_plus(stride.to(F64), total)
        # From 2**52 on, a float's low bits are an integer. Lanes are split as in `apart`.
        spare = Memory.on_stack(8 * _LANES)
        spare.store(0, total.view(I64) & (2**52 - 1))
        emit().asm(
            ir.FunctionType(ir.VoidType(), [I64]), "", "r,~{memory}", [spare.address.raw], True
        )
        offsets = [spare.load(8 * lane, I64) for lane in range(_LANES)]
        for offset in offsets[:: _LANES // 4]:
            self.source.prefetch(offset + self.ahead)
        return offsets

    def _trace_back(
        self, z: Value, y: Value, left: Value, blends: bool
    ) -> tuple[list[Value], Value]:
        """A row's coordinates in the source, and the fraction of each voxel that is not fill."""
        across = vector(F64, range(_LANES)) + left.to(F64)
        places = [Variable(each.to(F64).spread(_LANES)) for each in (z, y, across)]
        cover = Variable(vector(F64, [1] * _LANES))
        for stage in loop(self.stages * _STAGE, _STAGE):

            def number(column: int, stage: Value = stage) -> Value:
                return self.table.load(stage + 8 * column, F64)

            given = [place.value for place in places]
            for axis, place in enumerate(places):
                moved = number(4 * axis + 3)
                for column, each in enumerate(given):
                    moved = each.times_plus(number(4 * axis + column), moved)
                place.value = moved
            with when(number(Column.GRID) > 0):
                self._displace(places, number)
            for axis, place in enumerate(places):
                side, at = number(Column.SIDES + axis), place.value
                with when(~((at >= 0) & (at <= side - 1)).all(), likely=False):
                    border, soft = number(Column.BORDER), number(Column.SOFT + axis) * blends > 0
                    with when(border == CONSTANT):
                        cover.value = cover.value * _covered(at, side, soft)
                    place.value = _folded(at, side, border)
        return [place.value for place in places], cover.value

    def _displace(self, places: list[Variable], number: Callable[[int], Value]) -> None:
        """Add the lattice's shifts. A sample is four numbers, and a side two samples or more."""
        spare, cell = Memory.on_stack(36 * _LANES), Value(F64(0))
        for axis, place in enumerate(places):
            side = number(Column.GRID + axis)
            among = place.value * number(Column.RATE + axis) - number(Column.FIRST + axis)
            index, fraction = _split(among, side)
            spare.store(4 * _LANES * (4 + axis), fraction.to(F32))
            cell = index + cell * side
        spare.store(28 * _LANES, (cell + number(Column.LATTICE)).to(I32))
        down = number(Column.GRID + 2).to(I64) * 16
        back = number(Column.GRID + 1).to(I64) * down
        for lane in loop(4 * _LANES, 4):
            at = spare.load(lane + 28 * _LANES, I32).to(I64) * 16
            z, y, x = (spare.load(lane + 4 * _LANES * (4 + axis), F32) for axis in range(3))
            a, b, c, d = (self.shifts.load(at + to, F32, 8) for to in (0, down, back, back + down))
            pair = _mixed(_mixed(a, b, y), _mixed(c, d, y), z)
            spare.store(lane * 4, _mixed(pair.pick(range(4)), pair.pick(range(4, 8)), x))
        shifts = spare.load(0, F32, 4 * _LANES)
        for axis, place in enumerate(places):
            place.value = place.value + shifts.pick(range(axis, 4 * _LANES, 4)).to(F64)

    def _in_tile(self, channel: Value, row: Operand, lane: Operand = 0) -> Value:
        return ((channel * TILE + row) * _LANES + lane) * self.size

    def _write(self, channel: Value, start: Value, rows: Value, lanes: Value) -> None:
        """Copy one channel of the tile to the output, along whichever way is contiguous there."""
        (_, down, across), size, kind = self.steps, self.size, self.kind
        with when(across == size):
            for row in loop(rows):
                values = self.tile.load(self._in_tile(channel, row), kind, _LANES)
                self.out.store_part(start + row * down, values, _LANES * size, lanes * size)
        with when((across != size) & (down == size)):
            for lane in loop(lanes):
                column = [self._in_tile(channel, row, lane) for row in range(TILE)]
                values = self.tile.gather(column, kind)
                self.out.store_part(start + lane * across, values, TILE * size, rows * size)
        with when((across != size) & (down != size)):
            for row in loop(rows):
                for lane in loop(lanes):
                    value = self.tile.load(self._in_tile(channel, row, lane), kind)
                    self.out.store(start + row * down + lane * across, value)


@kernel
def _nearest(
    source: Memory,
    layout: Memory,
    table: Memory,
    shifts: Memory,
    fill: Memory,
    tile: Memory,
    out: Memory,
    like: Value,
) -> None:
    job = _Job((source, layout, table, shifts, fill, tile, out), like.kind, like.bits // 8)

    def reader(places: list[Value], cover: Value) -> Reader:
        pairs = zip(places, job.sides, strict=True)
        offsets = job.offsets([(at + (0.5 + NUDGE)).clip(0, n - 1).floor() for at, n in pairs])

        def read(channel: Value) -> Value:
            values = source.gather([at + channel * job.strides[3] for at in offsets], job.kind)
            return where(cover > 0, values, fill.load(channel * job.size, job.kind))

        return read

    job.run(reader, blends=False)


@kernel
def _linear(
    source: Memory,
    layout: Memory,
    table: Memory,
    shifts: Memory,
    fill: Memory,
    tile: Memory,
    out: Memory,
    like: Value,
) -> None:
    job = _Job((source, layout, table, shifts, fill, tile, out), like.kind, like.bits // 8)
    kind, real, sign = job.kind, F64 if like.bits == 64 else F32, job.sign.to(I32)
    # Whole numbers have no NaN that could spread.
    mixed = _mixed_apart if like.is_real else _mixed

    def as_real(values: Value) -> Value:
        return values if like.is_real else ((values.to(I32) ^ sign) - sign).to(real)

    def reader(places: list[Value], cover: Value) -> Reader:
        indices, fractions = zip(*map(_split, places, job.sides), strict=True)
        offsets, weights = job.offsets(indices), [fraction.to(real) for fraction in fractions]

        def interpolated(channel: Value, paired: int | None) -> Value:
            """Along the axis `paired`, two voxels lie side by side and are read as one."""
            found: dict[tuple[int, ...], Value] = {}
            for corner in itertools.product((0, 1), repeat=3):
                if corner in found:
                    continue
                step = sum(s * c for s, c in zip(job.strides, (*corner, channel), strict=True))
                at = [offset + step for offset in offsets]
                if paired is None:
                    found[corner] = source.gather(at, kind)
                    continue
                both = source.gather(at, {8: I16, 16: I32, 32: I64}[like.bits]).view(kind)
                for end in (0, 1):
                    twin = (*corner[:paired], end, *corner[paired + 1 :])
                    found[twin] = both.pick(range(end, 2 * _LANES, 2))
            values = [as_real(found[corner]) for corner in sorted(found)]
            for weight in weights[::-1]:
                values = [
                    mixed(*pair, weight) for pair in zip(values[::2], values[1::2], strict=True)
                ]
            return values[0]

        def by_layout(channel: Value, axes: Sequence[int]) -> Value:
            if not axes:
                return interpolated(channel, None)
            return either(
                job.strides[axes[0]] == job.size,
                lambda: interpolated(channel, axes[0]),
                lambda: by_layout(channel, axes[1:]),
            )

        def read(channel: Value) -> Value:
            values = by_layout(channel, (2, 0) if like.bits < 64 else ())
            own = as_real(fill.load(channel * job.size, kind)).spread(_LANES)
            values = _mixed_apart(own, values, cover.to(real))
            if like.is_real:
                return values
            return call(f"llvm.rint.v{_LANES}f32", values).to(I32).to(kind)

        return read

    job.run(reader, blends=True)


def _split(places: Value, side: Value) -> tuple[Value, Value]:
    """The first of the two samples around each position, and the weight of the second."""
    held = places.clip(0, side - 1)
    index = minimum(held.floor(), maximum(side - 2, 0))
    return index, held - index


def _mixed(first: Value, second: Value, fraction: Value) -> Value:
    return (second - first).times_plus(fraction, first)


def _mixed_apart(first: Value, second: Value, fraction: Value) -> Value:
    """Interpolate, leaving out an end with zero weight so that its NaN does not spread."""
    return where(
        fraction == 0, first, where(fraction == 1, second, _mixed(first, second, fraction))
    )


def _covered(places: Value, side: Value, soft: Value) -> Value:
    inside = (places + NUDGE >= -0.5) & (places + NUDGE < side - 0.5)
    sharp = where(inside, Value(F64(1)), 0)
    return where(soft, minimum(places + 1, side - places).clip(0, 1), sharp)


def _folded(places: Value, side: Value, border: Value) -> Value:
    def repeated() -> Value:
        edge = where(border == REFLECT, Value(F64(0.5)), 0)
        period = where(border == WRAP, side, maximum((side - 1 + edge * 2) * 2, 1))
        within = places + edge - ((places + edge) / period).floor() * period
        reflected = (minimum(within, period - within) - edge).clip(0, side - 1)
        return where(border == WRAP, within, reflected)

    repeats = (border == REFLECT) | (border == MIRROR) | (border == WRAP)
    return either(repeats, repeated, lambda: places.clip(0, side - 1))
