"""Arithmetic on sizes and coordinates. It runs while tracing wherever the sizes are static.

An amount is a float64 NumPy array, or a float64 tensor if it depends on the request. So a static
shape leaves no condition, loop or computed shape in the graph, and XLA can compile it.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeAlias, TypeVar

import numpy as np
import tensorflow as tf

from augpipe.geometry.sizes import Arithmetic

Amount: TypeAlias = np.ndarray | tf.Tensor
_Result = TypeVar("_Result")


def known(*values: object) -> bool:
    return not any(map(tf.is_tensor, values))


def _either(now: Callable[..., Amount], later: Callable[..., Amount]) -> Callable[..., Any]:
    return lambda *values: (now if known(*values) else later)(*values)


amount = _either(lambda value: np.array(value, np.float64), lambda v: tf.cast(v, tf.float64))
whole = _either(lambda value: np.array(value, np.int32), lambda v: tf.cast(v, tf.int32))
where = _either(np.where, tf.where)
floor = _either(np.floor, tf.floor)
ceil = _either(np.ceil, tf.math.ceil)
rounded = _either(np.rint, tf.round)
log = _either(np.log, tf.math.log)
sin = _either(np.sin, tf.sin)
lesser = _either(np.minimum, tf.minimum)
greater = _either(np.maximum, tf.maximum)
some = _either(np.any, tf.reduce_any)
every = _either(np.all, tf.reduce_all)
count_to = _either(np.arange, tf.range)
pair = _either(lambda *two: np.array(two, np.float64), lambda *two: tf.stack(two))

AMOUNTS = Arithmetic(least=lesser, most=greater, whole=floor, rounded=rounded)


def clipped(values: Amount, low: Amount, high: Amount) -> Amount:
    return lesser(greater(values, low), high)


def is_in(code: Amount, *options: int) -> Amount:
    return some(code == amount(options))


def size_of(pixels: tf.Tensor) -> Amount:
    """The height and width of `[B,H,W,C]`."""
    sides = tuple(pixels.shape[1:3])
    return amount(tf.shape(pixels)[1:3] if None in sides else sides)


def branch(condition: Amount, yes: Callable[[], _Result], no: Callable[[], _Result]) -> _Result:
    if known(condition):
        return yes() if condition else no()
    return tf.cond(condition, yes, no)


def switch(index: Amount, cases: Sequence[Callable[[], _Result]]) -> _Result:
    return cases[int(index)]() if known(index) else tf.switch_case(whole(index), list(cases))


def require(condition: Amount, *message: object) -> AbstractContextManager[None]:
    """A context whose ops run only if `condition` holds.

    XLA leaves assertions out, so a condition that is already known to be false raises at once.
    """
    if known(condition) and not condition:
        raise tf.errors.InvalidArgumentError(None, None, " ".join(map(str, message)))
    check = None if known(condition) else tf.debugging.Assert(condition, message)
    return tf.control_dependencies([] if check is None else [check])


def checked(value: Amount, condition: Amount, *message: object) -> Amount:
    """`value`, which no op can use unless `condition` holds."""
    with require(condition, *message):
        return value if known(condition) else tf.identity(value)
