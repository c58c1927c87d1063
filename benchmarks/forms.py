"""Samples in memory, and the ways to put a Python function into a batched tf.data pipeline."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks import photos

SMALL = ("small", "tiny")
ENCODED = ("jpeg", "large")
BATCH = 32
AUTOTUNE = tf.data.AUTOTUNE

Form = Callable[[tf.data.Dataset], tf.data.Dataset]


def source(recipe: str, files: list[bytes]) -> tf.data.Dataset:
    """Endless samples, held in memory."""
    data: Any
    if recipe in ENCODED:
        data = files if recipe == "jpeg" else [photos.large_jpeg()]
    else:
        data = photos.decoded(files, (32, 32)) if recipe in SMALL else photos.decoded(files)
    if recipe == "segment":
        data = data, data[..., 0] // 32
    if recipe == "detect":
        rng = np.random.default_rng(0)
        starts = rng.uniform(0, (350, 225), (len(data), 8, 2))
        boxes = np.concatenate([starts, starts + rng.uniform(30, 150, starts.shape)], axis=2)
        data = data, boxes.astype(np.float32), rng.integers(0, 80, (len(data), 8))
    cached = tf.data.Dataset.from_tensor_slices(data).cache()
    list(cached)  # A pass that ends early would throw the cache away.
    return cached.repeat()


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
