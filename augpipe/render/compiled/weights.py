"""The weights of an antialiased resize along one axis, which are those of Pillow."""

import math

from augpipe.core.jit import compilable
from augpipe.render.compiled.images import ImageBuffer, memory, part, reserve
from augpipe.render.compiled.kernels import kernel
from augpipe.render.compiled.simd import (
    F32,
    F64,
    I32,
    I64,
    Value,
    Variable,
    call,
    either,
    loop,
    maximum,
    vector,
    where,
)
from augpipe.render.opencv.resample import CUBIC, LINEAR
from augpipe.render.sampling import Filter, reach

ONE = 2**14
"""A weight of 1 in fixed point."""
_LANES = 8


@compilable
def prepare(
    source: ImageBuffer, plan: Filter, few: int, room: int
) -> tuple[ImageBuffer, ImageBuffer, ImageBuffer, int, int]:
    """The part of `source` that is read, the tables across and down, and two addresses.

    At the first are `room` free bytes, and the second is to be released. A table has a column for
    each output: the first pixel that it reads, and the weights. `few` or fewer are fixed point.
    """
    height, width = plan.size
    x, left, right, x_taps = reach(
        plan.x, plan.across, plan.scales[0], width, source.width, plan.radius
    )
    y, top, bottom, y_taps = reach(
        plan.y, plan.down, plan.scales[1], height, source.height, plan.radius
    )
    width, height = (width + _LANES - 1) & -_LANES, (height + _LANES - 1) & -_LANES
    x_bytes, y_bytes = 4 * width * (x_taps + 1), 4 * height * (y_taps + 1)
    owned = reserve(x_bytes + y_bytes + 64 + room)
    if not owned:
        raise MemoryError("there is no memory left for a resize")
    columns = ImageBuffer(owned, 4 * width, x_taps + 1, width, 4)
    rows = ImageBuffer(owned + x_bytes, 4 * height, y_taps + 1, height, 4)
    axes = (columns, x, plan.across, right - left), (rows, y, plan.down, bottom - top)
    for axis in range(2):
        table, origin, step, side = axes[axis]
        _weigh(table, origin, step, plan.scales[axis], side, plan.radius, table.height - 1 <= few)
    free = (owned + x_bytes + y_bytes + 63) & -64
    return part(source, left, top, right, bottom), columns, rows, free, owned


@kernel
def _weigh(
    table: ImageBuffer,
    origin: Value,
    step: Value,
    scale: Value,
    side: Value,
    radius: Value,
    fixed: Value,
) -> None:
    """Fill `table` for outputs whose centers are at `origin + step * (i + 0.5)` of `side` pixels.

    A `fixed` weight is two equal int16, and any other a float32. Whatever the numbers are, no
    output reads outside `side`, which must not be less than the taps.
    """
    cells, taps = memory(table), table.height - 1
    scale = scale.clip(1, 2**20)
    pace = (1 / scale).to(F32)
    for at in loop(table.width, _LANES):
        centers = (vector(F64, range(_LANES)) + (at.to(F64) + 0.5)).times_plus(step, origin)
        centers = centers.clip(0, side)
        first = (centers - scale * radius + 0.5).floor().clip(0, side - taps)
        cells.store(4 * at, first.to(I32))
        start, total = (first + 0.5 - centers).to(F32), Variable(vector(F32, [0] * _LANES))
        for tap in loop(taps):
            weight = _curve((start + tap) * pace, radius)
            cells.store((tap + 1) * table.stride + 4 * at, weight)
            total.value += weight
        factor = 1 / maximum(total.value, 1e-9)
        # Rounding the running sum keeps the total at exactly 1, so a flat area stays flat.
        so_far, given = Variable(vector(F32, [0] * _LANES)), Variable(vector(I32, [0] * _LANES))
        for tap in loop(taps):
            place = (tap + 1) * table.stride + 4 * at
            weight = cells.load(place, F32, _LANES) * factor
            so_far.value += weight
            due = so_far.value.times_plus(ONE, 0.5).floor().clip(-2 * ONE, 2 * ONE).to(I32)
            whole, given.value = (due - given.value) & 0xFFFF, due
            cells.store(place, where(fixed, whole | (whole << 16), weight.view(I32)))


def _curve(offsets: Value, radius: Value) -> Value:
    """A triangle, Keys' cubic with a = -0.5, or Lanczos' window, by their radius of 1, 2 or 3."""
    x = maximum(offsets, 0 - offsets)

    def cubic() -> Value:
        return where(x < 1, (1.5 * x - 2.5) * x * x + 1, -0.5 * (x - 1) * (x - 2) * (x - 2))

    def lanczos() -> Value:
        angle = maximum(x, 1e-4) * (math.pi / 3)
        sine = call(f"llvm.sin.v{_LANES}f32", angle)
        return (3 - 4 * sine * sine) * sine * sine / (3 * angle * angle)

    curve = either(radius == LINEAR, lambda: 1 - x, lambda: either(radius == CUBIC, cubic, lanczos))
    # A pixel that is within the radius only by rounding must not spread its NaN.
    return where(x < radius.to(F32) - 1e-6, curve, 0)


def first_tap(table: ImageBuffer, output: Value) -> Value:
    return memory(table).load(4 * output, I32).to(I64)


def weight_of(table: ImageBuffer, output: Value, tap: Value) -> Value:
    """The 32 bits of one weight."""
    return memory(table).load((tap + 1) * table.stride + 4 * output, I32)
