"""Numbers of float32 and uint16 images in compiled code, where both are worked on as floats.

`item` is the bytes of one number, 4 or 2.
"""

from augpipe.render.compiled.images import ImageBuffer, memory
from augpipe.render.compiled.kernels import Memory
from augpipe.render.compiled.simd import F32, I16, I32, Operand, Value, call, either, loop, when


def load_some(pixels: Memory, at: Operand, lanes: int, item: Value, used: Value) -> Value:
    """Only `used` bytes are read, and the other lanes are zero."""
    return either(
        item == 4,
        lambda: pixels.load_part(at, 4 * lanes, used).view(F32),
        lambda: pixels.load_part(at, 2 * lanes, used).view(I16).to(F32),
    )


def store_some(out: Memory, at: Value, values: Value, lanes: int, item: Value, used: Value) -> None:
    """Store the first `lanes` of `values`, or `used` bytes if that is less."""
    with when(item == 4):
        out.store_part(at, values, 4 * lanes, used)
    with when(item != 4):
        out.store_part(at, _whole(values), 2 * lanes, used)


def store_run(out: ImageBuffer, at: Value, values: Memory, count: Value, item: Value) -> None:
    """Store `count` floats, after which `values` has room for 16 more."""
    with when(item == 4):
        memory(out).copy(at, values, 0, 4 * count)
    with when(item != 4):
        for x in loop(count, 16, unroll=False):
            whole = _whole(values.load(4 * x, F32, 16))
            memory(out).store_part(at + 2 * x, whole, 32, 2 * (count - x))


def _whole(values: Value) -> Value:
    return call(f"llvm.rint.v{values.lanes}f32", values.clip(0, 65535)).to(I32).to(I16)
