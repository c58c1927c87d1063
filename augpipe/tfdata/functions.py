"""`py_func`: any NumPy function as a graph op."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from augpipe.engine.values import is_tensor
from augpipe.tfdata import jobs
from augpipe.tfdata.crossing import cross

_TENSOR = object()


def decorator(
    out: object, stateful: bool
) -> Callable[[Callable[..., object]], Callable[..., object]]:
    out = tf.nest.map_structure(_spec, out)

    def decorate(function: Callable[..., object]) -> Callable[..., object]:
        name = getattr(function, "__name__", repr(function))

        @tf.autograph.experimental.do_not_convert
        @functools.wraps(function)
        def op(*args: object, **kwargs: object) -> object:
            leaves = tf.nest.flatten((args, kwargs))
            tensors = [tf.convert_to_tensor(leaf) for leaf in leaves if is_tensor(leaf)]
            rest = [_TENSOR if is_tensor(leaf) else leaf for leaf in leaves]
            call = _Call(function, name, tf.nest.pack_sequence_as((args, kwargs), rest), out)
            specs = tf.nest.flatten(out)
            if tf.executing_eagerly():
                arrays = call(*(tensor.numpy() for tensor in tensors))
                results = list(map(tf.convert_to_tensor, arrays, (spec.dtype for spec in specs)))
            else:
                job = jobs.for_local_code(call.key(), call, f"the py_func {name}")
                results = cross(job, tensors, [spec.dtype for spec in specs], stateful)
            shaped = map(tf.ensure_shape, results, (spec.shape for spec in specs))
            return tf.nest.pack_sequence_as(out, list(shaped))

        return op

    return decorate


def _spec(leaf: object) -> tf.TensorSpec:
    if isinstance(leaf, tf.TensorSpec):
        return leaf
    if isinstance(leaf, tf.DType):
        return tf.TensorSpec(None, leaf)
    raise TypeError(
        f"py_func: out must be made of tf.TensorSpec or tf.DType, got {leaf!r}. "
        "Write @ap.py_func(out=tf.TensorSpec(shape, dtype))."
    )


class _Call:
    """A function with its arguments, in which `_TENSOR` marks the places of the op's inputs."""

    def __init__(
        self, function: Callable[..., object], name: str, arguments: object, out: object
    ) -> None:
        self.function, self.name, self.arguments, self.out = function, name, arguments, out
        self.leaves = tf.nest.flatten(arguments)

    def key(self) -> Hashable:
        """Equal for calls that differ only in their tensors."""
        shape = repr(tf.nest.map_structure(lambda _: 0, self.arguments))
        return id(self.function), id(self.out), shape, tuple(map(id, self.leaves))

    def __call__(self, *inputs: object) -> list[np.ndarray]:
        # Inside `map` the inputs are the tensors' own memory, which a cache may share.
        arrays = iter([each.copy() if isinstance(each, np.ndarray) else each for each in inputs])
        leaves = [next(arrays) if leaf is _TENSOR else leaf for leaf in self.leaves]
        args, kwargs = tf.nest.pack_sequence_as(self.arguments, leaves)
        return self._results(self.function(*args, **kwargs), self.out, "the result")

    def _results(self, value: Any, out: Any, place: str) -> list[np.ndarray]:
        if isinstance(out, tf.TensorSpec):
            return [self._array(value, out, place)]
        keys: Sequence[Any] = sorted(out) if isinstance(out, dict) else range(len(out))
        kinds = dict if isinstance(out, dict) else tuple | list
        if (
            not isinstance(value, kinds)
            or len(value) != len(out)
            or (isinstance(value, dict) and value.keys() != out.keys())
        ):
            got = list(value) if isinstance(value, dict) else type(value).__name__
            raise ValueError(f"py_func {self.name}: {place} must mirror {out}, got {got}.")
        return [
            array
            for key in keys
            for array in self._results(value[key], out[key], f"{place}[{key!r}]")
        ]

    def _array(self, value: object, spec: tf.TensorSpec, place: str) -> np.ndarray:
        if value is None:
            raise ValueError(f"py_func {self.name}: {place} is None. Does it lack a return?")
        if (
            spec.dtype.is_integer
            and (given := np.asarray(value)).dtype.kind in "iuf"
            and given.size
        ):
            low, high = given.min().item(), given.max().item()
            if not int(spec.dtype.min) - 1 < low <= high < int(spec.dtype.max) + 1:
                raise ValueError(
                    f"py_func {self.name}: {place} has values from {low} to {high}, which "
                    f"{spec.dtype.name} cannot hold. Clip them, or pass another dtype as out."
                )
        # A copy, since TensorFlow may take over the memory, and the function may use it again.
        array = np.array(value, spec.dtype.as_numpy_dtype, order="C")
        if not spec.shape.is_compatible_with(array.shape):
            raise ValueError(
                f"py_func {self.name}: {place} has shape {array.shape}, but out says {spec.shape}. "
                "Use None for a side that varies."
            )
        return array
