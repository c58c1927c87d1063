"""Writing a uint8 image out as 16-bit floats, or as one plane for each channel."""

from augpipe.render.compiled.color import nearest_byte, repeated
from augpipe.render.compiled.images import BLOCK, LANES, ImageBuffer, load_pixels, memory, runs
from augpipe.render.compiled.kernels import Memory, kernel
from augpipe.render.compiled.simd import F32, I8, I16, I32, Value, either, loop, vector, when, where


def _half(values: Value) -> Value:
    """The bits of the nearest float16. Not every processor has an instruction for it."""
    bits = values.view(I32)
    size = bits & 0x7FFFFFFF
    normal = (size + (0xFFF - (112 << 23)) + ((size >> 13) & 1)) >> 13
    # Adding a half leaves a tiny number's bits at the low end, rounded.
    tiny = (size.view(F32) + 0.5).view(I32) - (126 << 23)
    result = where(size < (113 << 23), tiny, where(size < (143 << 23), normal, 0x7C00))
    return result | ((bits >> 16) & 0x8000)


def _bfloat16(values: Value) -> Value:
    """The bits of the nearest bfloat16."""
    bits = values.view(I32)
    return (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16


def _store_halves(out: Memory, at: Value, values: Value, count: Value, bfloat: Value) -> None:
    bits = either(bfloat, lambda: _bfloat16(values), lambda: _half(values))
    out.store_part(at, bits.to(I16), 2 * LANES, 2 * count)


def _store(out: Memory, at: Value, values: Value, count: Value, size: Value, bfloat: Value) -> None:
    """Up to `LANES` numbers of `size` bytes each."""
    with when(size == 1):
        out.store_part(at, nearest_byte(values).to(I8), LANES, count)
    with when(size == 2):
        _store_halves(out, at, values, count, bfloat)
    with when(size == 4):
        out.store_part(at, values, 4 * LANES, 4 * count)


@kernel
def rescale_to_halves(
    source: ImageBuffer,
    out: ImageBuffer,
    scales: tuple[Value, ...],
    offsets: tuple[Value, ...],
    bfloat: Value,
) -> None:
    """`value * scale + offset` as float16, or with `bfloat` as bfloat16."""
    terms = Memory.on_stack(8 * BLOCK)
    for first, numbers in ((0, scales), (4 * BLOCK, offsets)):
        terms.store(first, repeated(numbers, source.depth, range(BLOCK)))
    for start, into, length in runs(source, out):
        size = length * source.depth
        for at in loop(size, LANES):
            scale, offset = (terms.load(4 * (at % BLOCK + k), F32, LANES) for k in (0, BLOCK))
            values = memory(source).load_part(start + at, LANES, size - at).to(F32)
            values = values.times_plus(scale, offset)
            _store_halves(memory(out), into + 2 * at, values, size - at, bfloat)


@kernel
def rescale_to_planes(
    source: ImageBuffer,
    out: ImageBuffer,
    scales: tuple[Value, ...],
    offsets: tuple[Value, ...],
    bfloat: Value,
    gap: Value,
) -> None:
    """Likewise, into planes `gap` bytes apart. `out` is the first, and its depth tells the type."""
    terms = Memory.on_stack(32)
    terms.store(0, vector(F32, (*scales, *offsets)))
    planes = Memory(out.address, memory(out).size + (source.depth - 1) * gap)
    for start, into, length in runs(source, out):
        for x in loop(length, LANES):
            pixels = load_pixels(source, start + x * source.depth, length - x, 3)
            for channel in loop(source.depth):
                scale, offset = (terms.load(4 * channel + k, F32) for k in (0, 16))
                values = ((pixels >> 8 * channel) & 255).to(F32).times_plus(scale, offset)
                at = channel * gap + into + x * out.depth
                _store(planes, at, values, length - x, out.depth, bfloat)
