"""Image buffers in compiled code: allocating, copying and painting them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from augpipe.core.buffers import Array
from augpipe.core.jit import compilable
from augpipe.render.compiled.kernels import Emitter, Memory, kernel
from augpipe.render.compiled.simd import (
    F64,
    I8,
    I32,
    I64,
    Value,
    either,
    loop,
    minimum,
    vector,
    when,
    where,
)

LANES = 16
"""The pixels that a kernel takes at a time."""
BLOCK = 48
"""The bytes that a kernel takes at a time: whole pixels, whatever their size."""


class ImageBuffer(NamedTuple):
    """Rows of pixels of `depth` bytes each, that start `stride` bytes apart.

    The fields are integers in Numba's code, and `Value`s inside a `kernel`.
    """

    address: Any
    stride: Any
    height: Any
    width: Any
    depth: Any


@compilable
def part(image: ImageBuffer, left: int, top: int, right: int, bottom: int) -> ImageBuffer:
    address, stride, height, width, depth = image
    if not (0 <= left <= right <= width and 0 <= top <= bottom <= height):
        raise IndexError("a window lies outside its image")
    return ImageBuffer(
        address + top * stride + left * depth, stride, bottom - top, right - left, depth
    )


@intrinsic
def reserve(context: Context, size: types.Type) -> tuple[Signature, Emitter]:
    """The address of `size` fresh bytes, or 0."""
    return types.int64(types.int64), _from_libc("malloc", I8.as_pointer(), I64)


@intrinsic
def release(context: Context, address: types.Type) -> tuple[Signature, Emitter]:
    return types.int64(types.int64), _from_libc("free", ir.VoidType(), I8.as_pointer())


def _from_libc(name: str, result: ir.Type, takes: ir.Type) -> Emitter:
    def generate(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        shape = ir.FunctionType(result, [takes])
        function = cgutils.get_or_insert_function(builder.module, shape, name)
        if takes == I64:
            return builder.ptrtoint(builder.call(function, arguments), I64)
        builder.call(function, [builder.inttoptr(arguments[0], takes)])
        return I64(0)

    return generate


def on_stack(dtype: types.Type, *shape: int) -> Callable[[], Array]:
    """A function that gives compiled code an uninitialized array on the stack."""
    kind = types.Array(dtype, len(shape), "C")

    def generate(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        item, strides = context.get_data_type(dtype), [dtype.bitwidth // 8]
        for side in reversed(shape):
            strides.insert(0, strides[0] * side)
        data = cgutils.alloca_once(builder, item, size=strides[0] // strides[-1])
        array = context.make_array(kind)(context, builder)
        sides, steps = [I64(side) for side in shape], [I64(step) for step in strides[1:]]
        populate_array(array, data, sides, steps, steps[-1], None)
        return array._getvalue()

    return intrinsic(lambda context: (kind(), generate))


def memory(image: ImageBuffer) -> Memory:
    size = (image.height - 1) * image.stride + image.width * image.depth
    return Memory(image.address, size)


def runs(source: ImageBuffer, out: ImageBuffer) -> Iterator[tuple[Value, Value, Value]]:
    """Each row's offset in `source` and in `out`, and its width. Contiguous rows count as one."""
    joined = (source.stride == source.width * source.depth) & (out.stride == out.width * out.depth)
    length = where(joined, out.width * out.height, out.width)
    for row in loop(where(joined, 1, out.height)):
        yield row * source.stride, row * out.stride, length


def load_pixels(image: ImageBuffer, offset: Value, count: Value, depth: int = 1) -> Value:
    """Up to `LANES` pixels of at most four bytes, each as one int32. `depth` is the least."""

    def widened() -> Value:
        packed = memory(image).load_part(offset, LANES * depth, count * depth)
        zero = packed.lanes
        order = [
            at * depth + byte if byte < depth else zero for at in range(LANES) for byte in range(4)
        ]
        return packed.pick(order).view(I32)

    if depth == 4:
        return widened()
    return either(
        image.depth == depth, widened, lambda: load_pixels(image, offset, count, depth + 1)
    )


def store_pixels(
    image: ImageBuffer, offset: Value, pixels: Value, count: Value, least: int = 1
) -> None:
    for depth in range(least, 5):
        with when(image.depth == depth):
            order = [4 * at + byte for at in range(LANES) for byte in range(depth)]
            packed = pixels.view(I8).pick((order + [0] * 64)[:64])
            memory(image).store_part(offset, packed, len(order), count * depth)


@kernel
def copy(source: ImageBuffer, out: ImageBuffer, across: Value, down: Value) -> None:
    """Copy `source`, which has the size of `out`, mirrored `across` and `down`."""
    depth, width = out.depth, out.width
    for row in loop(out.height):
        start, into = where(down, out.height - 1 - row, row) * source.stride, row * out.stride
        with when(~across):
            memory(out).copy(into, memory(source), start, width * depth)
        with when(across & ((width < LANES) | (depth > 4))):
            for x in loop(width, unroll=False):
                at, to = start + (width - 1 - x) * depth, into + x * depth
                # Moving 16 bytes is faster, and the next pixel overwrites the excess.
                roomy = minimum(x + 1, width - x) * depth >= 16
                with when(roomy):
                    memory(out).store(to, memory(source).load(at, I8, 16))
                with when(~roomy):
                    memory(out).copy(to, memory(source), at, depth)
        for size in (1, 2, 3, 4):
            order = [at * size + byte for at in reversed(range(LANES)) for byte in range(size)]
            with when(across & (width >= LANES) & (depth == size)):
                for x in loop(width, LANES):
                    x = minimum(x, width - LANES)
                    block = memory(source).load(start + (width - LANES - x) * size, I8, len(order))
                    memory(out).store(into + x * size, block.pick(order))


def _pattern(words: tuple[Value, ...], depth: Value) -> Value:
    """`BLOCK` bytes of the pixel that `words` hold."""
    pixel, result = vector(I32, words).view(I8), vector(I8, [0] * 64)
    for size in (1, 2, 3, 4, 6, 8, 12, 16):
        result = where(depth == size, pixel.pick([at % size for at in range(64)]), result)
    return result


def _paint_run(out: ImageBuffer, row: Value, left: Value, right: Value, pattern: Value) -> None:
    end = right * out.depth
    for at in loop(end, BLOCK, left * out.depth):
        memory(out).store_part(row * out.stride + at, pattern, BLOCK, end - at)


@kernel
def paint(out: ImageBuffer, words: tuple[Value, ...]) -> None:
    """Set every pixel to the one whose bytes are the start of four 32-bit `words`."""
    pattern = _pattern(words, out.depth)
    for row in loop(out.height):
        _paint_run(out, row, Value(I64(0)), out.width, pattern)


@kernel
def paint_behind(out: ImageBuffer, lines: Memory, count: Value, words: tuple[Value, ...]) -> None:
    """Paint the pixels whose center has `a*x + b*y + c < 0` for one of `count` lines."""
    pattern = _pattern(words, out.depth)
    for line in loop(count):
        a, b, c = (lines.load(24 * line + 8 * at, F64) for at in range(3))
        for row in loop(out.height):
            rest = (row.to(F64) + 0.5) * b + c
            # A horizontal line has an infinite crossing, so the row is wholly on one side of it.
            crossing = where(a == 0, where(rest < 0, out.width, 0).to(F64), 0 - rest / a)
            edge = (crossing + 0.5).clip(0, out.width).floor().to(I64)
            _paint_run(out, row, where(a < 0, edge, 0), where(a < 0, out.width, edge), pattern)
