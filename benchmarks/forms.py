"""The ways to put a Python function into a batched tf.data pipeline."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

BATCH = 32
AUTOTUNE = tf.data.AUTOTUNE

Form = Callable[[tf.data.Dataset], tf.data.Dataset]


def mapped(each: Callable[..., Any] | None, whole: Callable[..., Any] | None = None) -> Form:
    """Map `each` before batching, and `whole` after."""

    def form(dataset: tf.data.Dataset) -> tf.data.Dataset:
        dataset = dataset.map(each, num_parallel_calls=AUTOTUNE) if each else dataset
        dataset = dataset.batch(BATCH)
        return dataset.map(whole, num_parallel_calls=AUTOTUNE) if whole else dataset

    return form


def as_op(function: Callable[..., Any], specs: Sequence[tf.TensorSpec]) -> Callable[..., Any]:
    def op(*inputs: tf.Tensor) -> tuple[tf.Tensor, ...]:
        outputs = tf.numpy_function(function, inputs, [spec.dtype for spec in specs])
        return tuple(map(tf.ensure_shape, tf.nest.flatten(outputs), [s.shape for s in specs]))

    return op


def batched(specs: Sequence[tf.TensorSpec]) -> list[tf.TensorSpec]:
    return [tf.TensorSpec([None, *spec.shape], spec.dtype) for spec in specs]


def looped(function: Callable[..., Any]) -> Callable[..., Any]:
    def loop(*batches: np.ndarray) -> list[np.ndarray]:
        return [np.stack(field) for field in zip(*map(function, *batches), strict=True)]

    return loop
