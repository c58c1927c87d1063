"""Vector code for Numba, written with Python's operators.

A function under `@kernel` runs once, while Numba compiles its caller, and each operator in it emits
an instruction. A `Value` is one number or a vector of them. Python's own `for` and `if` therefore
act at compile time; `loop` and `when` are their counterparts at run time. LLVM maps the vectors
onto whatever the processor has.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

BIT, I8, I16, I32, I64 = map(ir.IntType, (1, 8, 16, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()
_BITS = {F32: 32, F64: 64}

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
PERMUTES = "+avx512vbmi" in _FEATURES
"""Whether the processor has `permute`, which makes tables and resizes several times faster."""

Operand: TypeAlias = "Value | float"
"""A number that is known at run time, or already while compiling."""

_builders: list[ir.IRBuilder] = []
"""The functions being written, innermost last. Numba compiles under a global lock."""


def emit() -> ir.IRBuilder:
    return _builders[-1]


@contextmanager
def emitting(function: ir.Function) -> Iterator[None]:
    _builders.append(ir.IRBuilder(function.append_basic_block()))
    try:
        yield
    finally:
        _builders.pop()


def bits_of(kind: ir.Type) -> int:
    return _BITS.get(kind) or kind.width


def _operator(whole: str, real: str = "", swap: bool = False) -> Callable[..., "Value"]:
    def apply(self: "Value", other: Operand) -> "Value":
        first, second = _alike(self, other)[:: -1 if swap else 1]
        return Value(getattr(emit(), real if first.is_real else whole)(first.raw, second.raw))

    return apply


def _comparison(sign: str) -> Callable[..., Any]:
    def apply(self: "Value", other: Operand) -> "Value":
        first, second = _alike(self, other)
        compare = emit().fcmp_ordered if first.is_real else emit().icmp_signed
        return Value(compare(sign, first.raw, second.raw))

    return apply


class Value:
    """Whole numbers are signed, except that `>>` and widening from 8 or 16 bits bring in zeros."""

    def __init__(self, raw: ir.Value) -> None:
        self.raw = raw
        self.lanes = getattr(raw.type, "count", 0)
        self.kind = raw.type.element if self.lanes else raw.type
        self.is_real = self.kind in _BITS
        self.bits = bits_of(self.kind)

    __add__ = __radd__ = _operator("add", "fadd")
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __sub__, __rsub__ = _operator("sub", "fsub"), _operator("sub", "fsub", swap=True)
    __truediv__, __rtruediv__ = _operator("", "fdiv"), _operator("", "fdiv", swap=True)
    __floordiv__, __mod__ = _operator("udiv"), _operator("urem")
    __and__, __or__, __xor__ = _operator("and_"), _operator("or_"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = _comparison("=="), _comparison("!=")

    def __invert__(self) -> "Value":
        return self ^ -1

    def __bool__(self) -> bool:
        raise TypeError("a Value is known only at run time. Use when() or where().")

    def to(self, kind: ir.Type) -> "Value":
        """The same numbers as another type. A float is truncated towards zero, and must fit."""
        if kind == self.kind:
            return self
        if kind in _BITS and not self.is_real:
            return Value(
                emit().sitofp(self.to(I32 if self.bits < 32 else self.kind).raw, self._as(kind))
            )
        if self.is_real:
            name = "fptosi" if kind not in _BITS else "fpext" if kind == F64 else "fptrunc"
        else:
            name = "trunc" if kind.width < self.bits else "zext" if self.bits < 32 else "sext"
        return Value(getattr(emit(), name)(self.raw, self._as(kind)))

    def view(self, kind: ir.Type) -> "Value":
        """The same bits as a vector of another type."""
        lanes = max(self.lanes, 1) * self.bits // bits_of(kind)
        return Value(emit().bitcast(self.raw, ir.VectorType(kind, lanes)))

    def spread(self, lanes: int) -> "Value":
        return self if self.lanes else self.view(self.kind).pick([0] * lanes)

    def pick(self, lanes: Sequence[int], more: "Value | None" = None) -> "Value":
        """The given lanes. Those past the last are of `more`, or else zero."""
        second = ir.Constant(self.raw.type, None) if more is None else more.raw
        return Value(emit().shuffle_vector(self.raw, second, vector(I32, lanes).raw))

    def __getitem__(self, lane: int) -> "Value":
        return Value(emit().extract_element(self.raw, I32(lane)))

    def all(self) -> "Value":
        return Value(emit().bitcast(self.raw, ir.IntType(self.lanes))) == -1

    def floor(self) -> "Value":
        return call(f"llvm.floor.{self._suffix}", self)

    def rounded(self) -> "Value":
        return call(f"llvm.rint.{self._suffix}", self)

    def clip(self, low: Operand, high: Operand) -> "Value":
        """NaN becomes `low`."""
        return minimum(maximum(self, low), high)

    def times_plus(self, factor: Operand, term: Operand) -> "Value":
        """Rounded only once, where the processor can do so."""
        factor, term = _alike(self, factor)[1], _alike(self, term)[1]
        return call(f"llvm.fmuladd.{self._suffix}", self, factor, term)

    def _as(self, kind: ir.Type) -> ir.Type:
        return ir.VectorType(kind, self.lanes) if self.lanes else kind

    @property
    def _suffix(self) -> str:
        return f"v{self.lanes}" * bool(self.lanes) + f"f{self.bits}"


def as_value(kind: ir.Type, number: Operand) -> Value:
    """A Python number as a constant of `kind`. A `Value` stays as it is."""
    if isinstance(number, Value):
        return number
    return Value(kind(float(number) if kind in _BITS else number))


def _alike(first: Operand, second: Operand) -> tuple[Value, Value]:
    """Both with one type and length. A single number takes the type of a vector or a float."""
    if not isinstance(first, Value):
        return _alike(second, first)[::-1]
    second = as_value(first.kind, second)
    if (second.lanes, second.is_real) > (first.lanes, first.is_real):
        return _alike(second, first)[::-1]
    second = second.to(first.kind)
    return first, second.spread(first.lanes) if first.lanes else second


def vector(kind: ir.Type, numbers: Sequence[Operand]) -> Value:
    """A vector of Python's numbers or of single `Value`s."""
    shape = ir.VectorType(kind, len(numbers))
    if not isinstance(numbers[0], Value):
        return Value(ir.Constant(shape, [as_value(kind, number).raw for number in numbers]))
    result = ir.Constant(shape, ir.Undefined)
    for lane, number in enumerate(numbers):
        result = emit().insert_element(result, as_value(kind, number).to(kind).raw, I32(lane))
    return Value(result)


def call(name: str, *arguments: Value) -> Value:
    """One of LLVM's intrinsics, whose result is like its first argument."""
    raws = [argument.raw for argument in arguments]
    shape = ir.FunctionType(raws[0].type, [raw.type for raw in raws])
    return Value(emit().call(cgutils.get_or_insert_function(emit().module, shape, name), raws))


def permute(first: Value, second: Value, places: Value) -> Value:
    """Of the 128 bytes of `first` and `second`, those that the low seven bits of `places` name."""
    return call("llvm.x86.avx512.vpermi2var.qi.512", first, places, second)


def fraction_of(amount: Value, fraction: Value) -> Value:
    """`amount * fraction / 2**16` for 16 or 32 unsigned 16-bit lanes."""
    # This is one instruction, but LLVM fails to recognize it in the plain form.
    if amount.lanes == 16 and "+avx2" in _FEATURES:
        return call("llvm.x86.avx2.pmulhu.w", amount, fraction)
    if "+avx512bw" in _FEATURES:
        return call("llvm.x86.avx512.pmulhu.w.512", amount, fraction)
    if "+avx2" in _FEATURES:
        halves = range(16), range(16, 32)
        low, high = (fraction_of(amount.pick(half), fraction.pick(half)) for half in halves)
        return low.pick(range(32), high)
    return ((amount.to(I32) * fraction.to(I32)) >> 16).to(I16)


def rounded_fraction(amount: Value, fraction: Value) -> Value:
    """`amount * fraction / 2**15`, rounded, for 16 signed 16-bit lanes."""
    if "+avx2" in _FEATURES:
        return call("llvm.x86.avx2.pmul.hr.sw", amount, fraction)
    first, second = (Value(emit().sext(x.raw, ir.VectorType(I32, 16))) for x in (amount, fraction))
    return ((first * second + 2**14) >> 15).to(I16)


def where(condition: Value, first: Operand, second: Operand) -> Value:
    if not isinstance(first, Value) and not isinstance(second, Value):
        first = Value(I64(first))
    first, second = _alike(first, second)
    if condition.lanes:
        first, second = first.spread(condition.lanes), second.spread(condition.lanes)
    return Value(emit().select(condition.raw, first.raw, second.raw))


def minimum(first: Value, second: Operand) -> Value:
    return where(first < second, first, second)


def maximum(first: Value, second: Operand) -> Value:
    return where(first > second, first, second)


class Variable:
    """A value that a loop or a branch can change."""

    def __init__(self, first: Value) -> None:
        self._slot = cgutils.alloca_once(emit(), first.raw.type)
        self.value = first

    @property
    def value(self) -> Value:
        return Value(emit().load(self._slot))

    @value.setter
    def value(self, value: Value) -> None:
        emit().store(value.raw, self._slot)


@contextmanager
def when(condition: Value, likely: bool | None = None) -> Iterator[None]:
    with emit().if_then(condition.raw, likely):
        yield


def either(
    condition: Value, yes: Callable[[], Value], no: Callable[[], Value], likely: bool | None = None
) -> Value:
    """`yes() if condition else no()`, where only the chosen one runs."""
    ends = []
    with emit().if_else(condition.raw, likely) as branches:
        for branch, make in zip(branches, (yes, no), strict=True):
            with branch:
                ends.append((make().raw, emit().block))
    result = emit().phi(ends[0][0].type)
    for raw, block in ends:
        result.add_incoming(raw, block)
    return Value(result)


def loop(stop: Operand, step: int = 1, start: Operand = 0, unroll: bool = True) -> Iterator[Value]:
    """`range(start, stop, step)` at run time. The body of the `for` is emitted once.

    With `unroll`, LLVM may unroll it. For a loop of few iterations, that only slows running and
    compiling.
    """
    first, last = (as_value(I64, end).raw for end in (start, stop))
    with cgutils.for_range_slice(emit(), first, last, I64(step)) as (index, _):
        yield Value(index)
        end = emit().block
    if not unroll:
        module = emit().module
        # A loop's metadata must name itself first, which llvmlite allows only afterwards.
        hint = module.add_metadata([f"loop {len(module.metadata)}"])
        hint.operands = (hint, module.add_metadata(["llvm.loop.unroll.disable"]))
        end.terminator.set_metadata("llvm.loop", hint)
