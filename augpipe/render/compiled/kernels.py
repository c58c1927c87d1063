"""Functions of vector code that Numba can call, and the memory that they read and write."""

import inspect
from collections.abc import Callable, Sequence
from typing import TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from augpipe.render.compiled.simd import (
    BIT,
    I8,
    I32,
    I64,
    Operand,
    Value,
    as_value,
    bits_of,
    either,
    emit,
    emitting,
    vector,
    when,
)

Argument: TypeAlias = "Value | Memory | tuple[Argument, ...]"
Emitter: TypeAlias = Callable[[BaseContext, ir.IRBuilder, Signature, Sequence[ir.Value]], ir.Value]
"""What emits the code of one of Numba's intrinsics."""


class Memory:
    """`size` bytes at an `address`. With Numba's bounds checking on, every access is checked."""

    def __init__(self, address: Value, size: Operand) -> None:
        self.address, self.size = address, as_value(I64, size)

    @classmethod
    def on_stack(cls, size: int) -> "Memory":
        slot = cgutils.alloca_once(emit(), ir.ArrayType(I8, size))
        slot.align = 64
        return cls(Value(emit().ptrtoint(slot, I64)), size)

    def load(self, offset: Operand, kind: ir.Type, lanes: int = 0) -> Value:
        return Value(emit().load(self._pointer(offset, kind, lanes), align=1))

    def store(self, offset: Operand, value: Value) -> None:
        emit().store(value.raw, self._pointer(offset, value.kind, value.lanes), align=1)

    def load_part(self, offset: Operand, size: int, used: Value) -> Value:
        """`size` bytes, of which only the first `used` are read from here. The rest are zero.

        The vector is padded to a power of two, because LLVM splits any other wherever code
        branches.
        """
        lanes = [min(lane, size) for lane in range(1 << (size - 1).bit_length())]

        def staged() -> Value:
            spare = Memory.on_stack(len(lanes))
            spare.store(0, vector(I8, [0] * len(lanes)))
            spare.copy(0, self, offset, used)
            return spare.load(0, I8, len(lanes))

        return either(used >= size, lambda: self.load(offset, I8, size).pick(lanes), staged, True)

    def store_part(self, offset: Operand, value: Value, size: int, used: Value) -> None:
        """Store the first `size` bytes of `value`, or `used` if that is less."""
        with emit().if_else((used >= size).raw, likely=True) as (whole, part):
            with whole:
                self.store(offset, value.view(I8).pick(range(size)))
            with part:
                spare = Memory.on_stack(value.lanes * value.bits // 8)
                spare.store(0, value)
                self.copy(offset, spare, 0, used)

    def gather(self, offsets: Sequence[Value], kind: ir.Type) -> Value:
        """One number from each offset. The processors' own gather instructions are slower."""
        return vector(kind, [self.load(offset, kind) for offset in offsets])

    def copy(self, offset: Operand, source: "Memory", start: Operand, size: Value) -> None:
        into, origin = self._start(offset, size), source._start(start, size)
        cgutils.raw_memcpy(emit(), into, origin, size.raw, 1)

    def prefetch(self, offset: Value) -> None:
        """Ask for the bytes ahead of their use. Any offset is harmless."""
        pointer = emit().inttoptr((self.address + offset).raw, I8.as_pointer())
        shape = ir.FunctionType(ir.VoidType(), [pointer.type, I32, I32, I32])
        function = cgutils.get_or_insert_function(emit().module, shape, "llvm.prefetch.p0")
        emit().call(function, [pointer, I32(0), I32(2), I32(1)])

    def _pointer(self, offset: Operand, kind: ir.Type, lanes: int) -> ir.Value:
        size = max(lanes, 1) * bits_of(kind) // 8
        shape = ir.VectorType(kind, lanes) if lanes else kind
        return emit().bitcast(self._start(offset, size), shape.as_pointer())

    def _start(self, offset: Operand, size: Operand) -> ir.Value:
        offset = as_value(I64, offset)
        if config.BOUNDSCHECK:
            with when((offset < 0) | (offset + size > self.size) | (offset + size < offset)):
                emit().ret(BIT(0))
        return emit().gep(emit().inttoptr(self.address.raw, I8.as_pointer()), [offset.raw])


def apart(offsets: Value) -> list[Value]:
    """The lanes of an int32 vector, as int64."""
    # Going through memory is faster than LLVM's own code, so tell it that the memory may change.
    spare = Memory.on_stack(4 * offsets.lanes)
    spare.store(0, offsets)
    emit().asm(ir.FunctionType(ir.VoidType(), [I64]), "", "r,~{memory}", [spare.address.raw], True)
    return [spare.load(4 * lane, I32).to(I64) for lane in range(offsets.lanes)]


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Makes `function` one that Numba's code can call.

    Numbers arrive as `Value`s, tuples as tuples of them, and contiguous arrays as `Memory`.
    """

    def typed(context: Context, *kinds: types.Type) -> tuple[Signature, Emitter]:
        kinds = tuple(map(types.unliteral, kinds))

        def generate(
            context: BaseContext,
            builder: ir.IRBuilder,
            signature: Signature,
            raws: Sequence[ir.Value],
        ) -> ir.Value:
            shape = ir.FunctionType(BIT, [raw.type for raw in raws])
            name = f"augpipe.{function.__name__}.{shape}"
            if (body := builder.module.globals.get(name)) is None:
                body = ir.Function(builder.module, shape, name)
                body.linkage = "internal"
                body.attributes.add("noinline")
                with emitting(body):
                    function(*map(lambda *pair: _argument(context, *pair), kinds, body.args))
                    emit().ret(BIT(1))
            with builder.if_then(builder.not_(builder.call(body, raws)), likely=False):
                message = f"{function.__name__} reached outside its memory"
                context.call_conv.return_user_exc(builder, IndexError, (message,))
            return context.get_dummy_value()

        return types.none(*kinds), generate

    context = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    own = inspect.signature(function).parameters.values()
    typed.__signature__ = inspect.Signature([context, *own])  # type: ignore[attr-defined]
    typed.__name__ = function.__name__
    return intrinsic(typed)


def _argument(context: BaseContext, kind: types.Type, raw: ir.Value) -> Argument:
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, emit(), raw)
        size = emit().mul(array.nitems, array.itemsize)
        return Memory(Value(emit().ptrtoint(array.data, I64)), Value(size))
    if isinstance(kind, types.BaseTuple):
        parts = cgutils.unpack_tuple(emit(), raw)
        items = [_argument(context, *pair) for pair in zip(kind, parts, strict=True)]
        return kind.instance_class(*items) if hasattr(kind, "instance_class") else tuple(items)
    return Value(raw)
