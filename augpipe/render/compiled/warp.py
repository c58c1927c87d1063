"""Linear and nearest resampling of images with up to four bytes a pixel."""

from augpipe.render.compiled.images import LANES, ImageBuffer, memory, store_pixels
from augpipe.render.compiled.kernels import Memory, apart, kernel
from augpipe.render.compiled.simd import (
    BIT,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    PERMUTES,
    Operand,
    Value,
    Variable,
    either,
    fraction_of,
    loop,
    maximum,
    minimum,
    permute,
    vector,
    when,
    where,
)
from augpipe.render.opencv.resample import CONSTANT, MIRROR, REFLECT, REPLICATE, TIE_NUDGE, WRAP

_ONE = 2**16
"""Positions inside the image are held in 16.16 fixed point."""
_AHEAD = 6
"""How many rows before their use pixels are fetched into the cache."""
_CHUNK = 256
"""How many pixels of a row get their positions computed together, before any of them is read."""
_SWAPPED = [at & 9 | (at & 2) << 1 | (at & 4) >> 1 for at in range(LANES)]
"""Pixels that are read in this order need not cross between the halves of an AVX2 vector."""
_FARTHEST, _LONGEST_STEP = 7 * 2**28 - 1, 2**28
"""How far a chunk may start from the origin, and reach from its start, and not overflow."""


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
    """Make the point `p` of `out` show the point `back(p)` of `source`.

    No index is trusted: a block of pixels is read directly only after its indices have passed a
    test, and all others are folded and clamped one by one. So any matrix is safe, even with NaN.
    """
    pixels, (a, _, _, d, _, _, g, h, i) = _padded(source), back
    shift = shift_for(back, nearest)
    projective = (g != 0) | (h != 0) | (i != 1)
    level = (d == 0) & ~projective & ((maximum(a, 0 - a) * (LANES - 1) + 3) * source.depth <= 128)
    places = _Places(source, pixels, out.width, back, shift, projective, nearest, border)

    def block(x: Value, y: Value, at: Value, nearest: Value) -> Value:
        def from_anywhere() -> Value:
            along = vector(F64, range(LANES)) + (x + at)
            u, v, w = (
                along.times_plus(p, y * q + r) for p, q, r in (back[:3], back[3:6], back[6:])
            )
            scale = either(projective, lambda: 1 / w, lambda: w)
            u, v = (place.times_plus(scale, shift) for place in (u, v))
            return _near_an_edge(source, pixels, u, v, nearest, border, fill[0])

        return either(
            places.are_inside(at),
            lambda: _inside(pixels, source, places, at, nearest, level),
            from_anywhere,
            likely=True,
        )

    def blocks(x: Value, y: Value, count: Value, start: Value, nearest: Value) -> None:
        for at in loop(minimum(count, _CHUNK), LANES):
            store_pixels(out, start + at * out.depth, block(x, y, at, nearest), count - at)

    for row in loop(out.height):
        for column in loop(out.width, _CHUNK):
            x, y, count = column.to(F64) + 0.5, row.to(F64) + 0.5, out.width - column
            places.work_out(x, y, minimum(count, _CHUNK))
            # A separate loop for each case keeps more numbers in registers.
            for known in (False, True):
                with when(nearest if known else ~nearest):
                    blocks(x, y, count, row * out.stride + column * out.depth, Value(BIT(known)))


def shift_for(back: tuple[Value, ...], nearest: Value) -> Value:
    """What is added to a position before it is rounded down to its first pixel."""
    a, b, _, d, e, *_ = back
    # A position on a boundary goes to the pixel that covers it. Slanted warps use OpenCV's wider
    # margin.
    nudge = where((a * b == 0) & (d * e == 0), Value(F64(2 / _ONE)), TIE_NUDGE)
    return where(nearest, nudge, -0.5)


class _Places:
    """The source coordinates of a chunk's pixels. Computing them in a separate loop is faster."""

    def __init__(
        self,
        source: ImageBuffer,
        pixels: Memory,
        width: Value,
        back: tuple[Value, ...],
        shift: Value,
        projective: Value,
        nearest: Value,
        border: Value,
    ) -> None:
        self.source, self.back, self.shift, self.projective = source, back, shift, projective
        self.offsets, self.across, self.down, *self.steps = (
            Memory.on_stack(4 * _CHUNK) for _ in range(5)
        )
        self.flags = Memory.on_stack(_CHUNK // LANES)
        # The last pixel of a side has no next neighbor, and the replicate border is just a clamp.
        self.ends = [
            (side - where(nearest, 0, 1)) * _ONE - 1 for side in (source.width, source.height)
        ]
        self.beyond = (border != REPLICATE).to(I64)
        # Ids need a margin of only four bytes. Four pixels make the result the same for every
        # dtype.
        self.last = pixels.size - where(nearest, 4 * source.depth, source.stride + 8)
        # The processor cannot guess which pixels come next, and would wait for each from memory.
        right, down = ((slope / back[8] * _AHEAD).clip(-999, 999).to(I64) for slope in back[1:5:3])
        self.ahead = down * source.stride + right * source.depth
        for at in loop(minimum(width, _CHUNK), LANES):
            for steps, slope in zip(self.steps, (back[0], back[3]), strict=True):
                steps.store(4 * at, _steps((vector(F64, range(LANES)) + at) * (slope * _ONE)))

    def work_out(self, x: Value, y: Value, count: Value) -> None:
        """Compute the positions of `count` pixels to the right from the point `x`, `y`."""
        a, b, c, d, e, f, g, h, i = self.back
        w = x * g + (y * h + i)
        starts = [(x * p + (y * q + r)) / w for p, q, r in ((a, b, c), (d, e, f))]
        with when(self.projective):
            for at in loop(count, LANES):
                lanes = vector(F32, range(LANES)) + at
                reach = lanes / lanes.times_plus(g, w)
                for steps, start, slope in zip(self.steps, starts, (a, d), strict=True):
                    steps.store(4 * at, _steps(reach * ((slope - g * start) * _ONE)))
        firsts = [start.times_plus(_ONE, self.shift * _ONE) for start in starts]
        held = [first.clip(-_FARTHEST, _FARTHEST) for first in firsts]
        last = where((held[0] == firsts[0]) & (held[1] == firsts[1]), self.last, -1)
        for at in loop(count, LANES):
            # A sign bit marks a failed test. That is quicker than comparing, on AVX2.
            faults, found = vector(I32, [0] * LANES), []
            for steps, first, end in zip(self.steps, held, self.ends, strict=True):
                step = steps.load(4 * at, I32, LANES)
                place = (step + first.to(I32)).clip(0 - self.beyond, end + self.beyond)
                too_long = ((step & (2 * _LONGEST_STEP - 1)) ^ _LONGEST_STEP) - 1
                faults |= place | (end - place) | too_long
                found.append(place)
            across, down = found
            offsets = (down >> 16) * self.source.stride + (across >> 16) * self.source.depth
            self.flags.store(at // LANES, ((faults | (last - offsets)) >= 0).all().to(I8))
            for column, values in (
                (self.offsets, offsets),
                (self.across, across),
                (self.down, down),
            ):
                column.store(4 * at, values)

    def are_inside(self, at: Value) -> Value:
        return self.flags.load(at // LANES, I8) != 0


def _steps(distances: Value) -> Value:
    """Rounded. One that is too long, or NaN, becomes plus or minus `_LONGEST_STEP`."""
    return (distances + 0.5).floor().clip(-_LONGEST_STEP, _LONGEST_STEP).to(I32)


def _inside(
    pixels: Memory, source: ImageBuffer, places: _Places, at: Value, nearest: Value, level: Value
) -> Value:
    """Sample a block whose positions are all safe. If it is `level`, they lie within 128 bytes."""
    below = Memory(pixels.address + source.stride, pixels.size - source.stride)
    across, down = (
        fractions.load(4 * at, I32, LANES) for fractions in (places.across, places.down)
    )

    def offset(lane: int) -> Value:
        return places.offsets.load(4 * at + 4 * lane, I32).to(I64)

    def gathered() -> Value:
        each = list(map(offset, range(LANES)))
        for lane in range(0, LANES, 2):
            pixels.prefetch(each[lane] + places.ahead)

        def linear() -> Value:
            # One read of eight bytes brings a pixel and its neighbor.
            pairs = [row.gather([each[at] for at in _SWAPPED], I64) for row in (pixels, below)]
            halves = [half for pair in pairs for half in (pair, pair >> 8 * source.depth)]
            order = [2 * at for at in _SWAPPED]
            return _blend([half.view(I32).pick(order) for half in halves], across, down)

        return either(nearest, lambda: pixels.gather(each, I32), linear)

    if not PERMUTES:
        return gathered()
    start = minimum(offset(0), offset(LANES - 1))

    def permuted() -> Value:
        for row in (pixels, below):
            for line in (0, 64):
                row.prefetch(start + places.ahead + line)
        within = (places.offsets.load(4 * at, I32, LANES) - start).view(I8)
        within = within.pick([n & -4 for n in range(64)]) + vector(I8, [n & 3 for n in range(64)])

        def tap(row: Memory, step: Operand) -> Value:
            return permute(
                row.load(start, I8, 64), row.load(start + 64, I8, 64), within + step
            ).view(I32)

        def linear() -> Value:
            taps = [tap(row, step) for row in (pixels, below) for step in (0, source.depth)]
            return _blend(taps, across, down)

        return either(nearest, lambda: tap(pixels, 0), linear)

    return either(level & (start + 128 <= below.size), permuted, gathered)


def _padded(source: ImageBuffer) -> Memory:
    """The image's memory, or a copy if that is shorter than the four bytes that a read takes."""
    pixels, spare = memory(source), Memory.on_stack(4)
    tiny = pixels.size < 4
    with when(tiny):
        spare.copy(0, pixels, 0, pixels.size)
    return Memory(where(tiny, spare.address, pixels.address), maximum(pixels.size, 4))


def _near_an_edge(
    source: ImageBuffer,
    pixels: Memory,
    u: Value,
    v: Value,
    nearest: Value,
    border: Value,
    fill: Value,
) -> Value:
    constant, background = border == CONSTANT, fill.to(I32).spread(LANES)
    away = (u <= -1) | (v <= -1) | (u >= source.width) | (v >= source.height)

    def sampled() -> Value:
        x, y = (places.clip(-(2**30), 2**30) for places in (u, v))
        columns, rows = taps_around(x, source.width, border), taps_around(y, source.height, border)
        across, down = (((places - places.floor()) * _ONE).to(I32) for places in (x, y))

        def read(row: Value, column: Value) -> Value:
            y, x = row.clip(0, source.height - 1), column.clip(0, source.width - 1)
            offsets = y * source.stride + x * source.depth
            # The last pixels are read from a little earlier, so as not to pass the image's end.
            starts = minimum(offsets, pixels.size - 4)
            values = pixels.gather(apart(starts), I32) >> ((offsets - starts) << 3)
            return where(((y != row) | (x != column)) & constant, background, values)

        first = read(rows[0], columns[0])
        others = ((0, 1), (1, 0), (1, 1))
        return either(
            nearest,
            lambda: first,
            lambda: _blend([first, *(read(rows[y], columns[x]) for y, x in others)], across, down),
        )

    return either(constant & away.all(), lambda: background, sampled)


def taps_around(places: Value, side: Value, border: Value) -> list[Value]:
    """The two pixels around each position (below 2**30), folded back by a repeating border."""
    whole = places.floor()
    taps = [Variable(whole.to(I32) + step) for step in (0, 1)]
    with when((border == REFLECT) | (border == MIRROR) | (border == WRAP)):
        mirror_sum = 2 * side - where(border == REFLECT, 1, 2)
        period = where(
            border == WRAP, side, where(border == REFLECT, mirror_sum + 1, maximum(mirror_sum, 1))
        )
        first = (whole - (whole / period).floor() * period).to(I32)
        for tap, place in zip(taps, (first, where(first + 1 < period, first + 1, 0)), strict=True):
            tap.value = where(place < side, place, mirror_sum - place)
    return [tap.value for tap in taps]


def _blend(taps: list[Value], across: Value, down: Value) -> Value:
    """Weight the upper left, upper right, lower left and lower right pixels by 16-bit fractions.

    The even and the odd bytes each get 16 bits, so all channels are blended at once.
    """
    # As a `pick`, LLVM would move these one at a time on AVX2.
    right, lower = (
        ((fraction & _ONE - 1) | (fraction << 16)).view(I16) for fraction in (across, down)
    )
    weights = []
    for row in (~lower, lower):
        weights.append(fraction_of(row, ~right))
        weights.append(row - weights[-1])
    # Half a level rounds to the nearest, and 5 makes up for the truncation of the products.
    even = odd = vector(I16, [128 + 5] * 2 * LANES)
    for tap, weight in zip(taps, weights, strict=True):
        even += fraction_of(tap.view(I16) << 8, weight)
        odd += fraction_of(tap.view(I16) & -256, weight)
    return ((even >> 8) | (odd & -256)).view(I32)
