"""The antialiased resize of uint8: a vertical and a horizontal pass, as in Pillow.

The vertical pass ("down") adds up whole rows, which suits vectors. The horizontal pass ("across")
first transposes 16 rows, so that it can add up whole columns in the same way. Neither depends on
the number of channels.
"""

from collections.abc import Callable

from augpipe.core.jit import compilable
from augpipe.render.compiled.images import ImageBuffer, memory, release
from augpipe.render.compiled.kernels import Memory, kernel
from augpipe.render.compiled.simd import (
    F32,
    I8,
    I16,
    I32,
    I64,
    Value,
    Variable,
    call,
    loop,
    maximum,
    minimum,
    rounded_fraction,
    vector,
    when,
    where,
)
from augpipe.render.compiled.weights import ONE, first_tap, prepare, weight_of
from augpipe.render.sampling import Filter, reach

_TILE = 16
"""The rows and the bytes that are transposed at a time."""
_COLUMN = 2 * _TILE
"""The bytes of a transposed column."""
_RUN = 64
"""How many bytes of a row the vertical pass takes at a time."""
_FEW_TAPS = 64
"""With more taps than this, a weight is too small for 16 bits, and sums are floats."""
_SIGNS = 0x8080 - 2**16


@compilable
def resize(source: ImageBuffer, out: ImageBuffer, plan: Filter, item: int) -> None:
    left, right = reach(plan.x, plan.across, plan.scales[0], out.width, source.width, plan.radius)[
        1:3
    ]
    top, bottom = reach(plan.y, plan.down, plan.scales[1], out.height, source.height, plan.radius)[
        1:3
    ]
    height, width = (out.height, right - left) if plan.down_first else (bottom - top, out.width)
    depth = source.depth
    strip = ((right - left + out.width) * depth + 2 * _TILE) * _COLUMN
    source, columns, rows, scratch, owned = prepare(
        source, plan, _FEW_TAPS, strip + height * width * depth
    )
    between = ImageBuffer(scratch + strip, width * depth, height, width, depth)
    for pass_index in range(2):
        given, made = (between, out) if pass_index else (source, between)
        if plan.down_first != (pass_index == 1):
            _down(given, made, rows)
        else:
            _across(given, made, columns, scratch, strip)
    release(owned)


def _widened(pairs: Value) -> list[Value]:
    """The even and the odd bytes, each as the int16 `(byte - 128) * 256`."""
    signed = pairs ^ _SIGNS
    return [signed << 8, signed & -256]


def _narrowed(even: Value, odd: Value) -> Value:
    """Sums, which are `(byte - 128) * 128`, clipped to bytes and side by side again."""
    even, odd = (call(f"llvm.sadd.sat.v{each.lanes}i16", each, each) for each in (even, odd))
    return ((even >> 8) | (odd & -256)) ^ _SIGNS


def _sums(
    table: ImageBuffer, output: Value, read: Callable[[Value], list[Value]], count: int, few: bool
) -> list[Value]:
    """The weighted sums of the `count` widened vectors that `read` gives for each tap."""
    half = ONE // 256
    sums = [Variable(vector(I16 if few else F32, [half] * 16)) for _ in range(count)]
    for tap in loop(table.height - 1, unroll=False):
        weight = weight_of(table, output, tap)
        for total, values in zip(sums, read(tap), strict=True):
            if few:
                total.value += rounded_fraction(values, weight.spread(8).view(I16))
            else:
                halves = (values ^ -(2**15)).to(F32).times_plus(0.5, -ONE)
                total.value = halves.times_plus(weight.view(F32)[0], total.value)
    if few:
        return [total.value for total in sums]
    return [total.value.floor().clip(-32768, 32767).to(I32).to(I16) for total in sums]


@kernel
def _down(source: ImageBuffer, out: ImageBuffer, table: ImageBuffer) -> None:
    pixels, length = memory(source), out.width * out.depth

    def rows(run: int, few: bool, load: Callable[[Value], Value]) -> None:
        for row in loop(out.height):
            first = first_tap(table, row) * source.stride
            for x in loop(length, run):
                x = maximum(minimum(x, length - run), 0)

                def read(tap: Value, start: Value = first + x) -> list[Value]:
                    at = start + tap * source.stride
                    pairs = [load(at + more).view(I16) for more in range(0, run, 32)]
                    return [half for each in pairs for half in _widened(each)]

                sums = _sums(table, row, read, run // 16, few)
                for more in range(0, run, 32):
                    pairs, at = _narrowed(*sums[more // 16 :][:2]), row * out.stride + x + more
                    if run == _RUN:
                        memory(out).store(at, pairs)
                    else:
                        memory(out).store_part(at, pairs, 32, length)

    def up_to_the_end(at: Value) -> Value:
        return pixels.load_part(at, 32, pixels.size - at)

    few = table.height - 1 <= _FEW_TAPS
    with when(few & (length >= _RUN)):
        rows(_RUN, True, lambda at: pixels.load(at, I8, 32))
    with when(few & (length < _RUN)):
        rows(32, True, up_to_the_end)
    with when(~few):
        rows(32, False, up_to_the_end)


def _transposed(vectors: list[Value]) -> list[Value]:
    """Eight vectors of 16 int16 are two squares side by side. Each square is transposed."""
    orders = [
        [side + half + at + other for side in (0, 8) for at in range(4) for other in (0, 16)]
        for half in (0, 4)
    ]
    for _ in range(3):
        vectors = [vectors[at].pick(order, vectors[at + 4]) for at in range(4) for order in orders]
    return vectors


class _Tile:
    """16 rows of 16 bytes of an image. Those of a smaller image pass through the stack."""

    def __init__(self, image: ImageBuffer, top: Value, x: Value) -> None:
        self.image, self.length = image, image.width * image.depth
        self.x = maximum(minimum(x, self.length - _TILE), 0)
        self.start = top * image.stride + self.x
        self.small = (image.height < _TILE) | (self.length < _TILE)
        self.spare, pixels = Memory.on_stack(_TILE * _TILE), memory(image)
        self.stride = where(self.small, _TILE, image.stride)
        self.rows = Memory(
            where(self.small, self.spare.address, pixels.address + self.start),
            where(self.small, self.spare.size, pixels.size - self.start),
        )

    def load(self) -> list[Value]:
        """Eight vectors, each of a row and the eighth row after it."""
        self._stage(lambda at, place, size: self.spare.copy(at, memory(self.image), place, size))
        rows = [self.rows.load(row * self.stride, I16, 8) for row in range(_TILE)]
        return [rows[row].pick(range(16), rows[row + 8]) for row in range(8)]

    def store(self, vectors: list[Value]) -> None:
        for row in range(_TILE):
            half = range(8) if row < 8 else range(8, 16)
            self.rows.store(row * self.stride, vectors[row % 8].pick(half))
        self._stage(lambda at, place, size: memory(self.image).copy(place, self.spare, at, size))

    def _stage(self, copy: Callable[[Value, Value, Value], None]) -> None:
        with when(self.small, likely=False):
            for row in loop(minimum(self.image.height, _TILE), unroll=False):
                copy(row * _TILE, self.start + row * self.image.stride, minimum(self.length, _TILE))


@kernel
def _across(
    source: ImageBuffer, out: ImageBuffer, table: ImageBuffer, scratch: Value, size: Value
) -> None:
    """`scratch` has room for the columns of `source` and of `out`, and a tile more for each."""
    depth, few = out.depth, table.height - 1 <= _FEW_TAPS
    given = Memory(scratch, (source.width * depth + _TILE) * _COLUMN)
    made = Memory(scratch + given.size, size - given.size)

    def add_up(x: Value, channel: Value, count: int, few: bool) -> None:
        first = first_tap(table, x) * depth + channel

        def read(tap: Value) -> list[Value]:
            at = (first + tap * depth) * _COLUMN
            return [given.load(at + each * _COLUMN, I16, _TILE) for each in range(count)]

        for each, total in enumerate(_sums(table, x, read, count, few)):
            made.store((x * depth + channel + each) * _COLUMN, total)

    for top in loop(out.height, _TILE):
        top = maximum(minimum(top, out.height - _TILE), 0)
        for x in loop(source.width * depth, _TILE):
            tile = _Tile(source, top, x)
            columns = [half for pairs in _transposed(tile.load()) for half in _widened(pairs)]
            for each, column in enumerate(columns):
                given.store((tile.x + each) * _COLUMN, column)
            # The next 16 rows are fetched meanwhile, in the order in which they lie in memory.
            ahead = (top + _TILE + (x >> 4 & 3) * 4) * source.stride + (x & -64)
            for row in range(4):
                memory(source).prefetch(ahead + row * source.stride)
        for count in (1, 3, 4):
            with when(few & (depth == count)):
                for x in loop(out.width):
                    add_up(x, Value(I64(0)), count, True)
        with when(~few):
            for x in loop(out.width):
                for channel in loop(depth):
                    add_up(x, channel, 1, False)
        for x in loop(out.width * depth, _TILE):
            tile = _Tile(out, top, x)
            columns = [made.load((tile.x + each) * _COLUMN, I16, _TILE) for each in range(_TILE)]
            tile.store(_transposed([_narrowed(*columns[at : at + 2]) for at in range(0, _TILE, 2)]))
