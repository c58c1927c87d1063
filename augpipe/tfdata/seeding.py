"""Where the seeds of calls on tensors come from.

Never from a random op inside the graph: with a global seed set, those repeat every epoch.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from augpipe.core import params
from augpipe.core.arrays import is_tensor
from augpipe.core.pipeline import Pipeline
from augpipe.core.seeds import generator, seed_words
from augpipe.core.transform import Transform
from augpipe.tfdata import jobs

_ops_with_seed: defaultdict[tuple[int, ...], "itertools.count[int]"] = defaultdict(itertools.count)


def as_words(seed: Any) -> tf.Tensor:
    """A seed of ints and integer tensors as one int64 vector."""
    parts = []
    for part in seed if isinstance(seed, tuple | list) else (seed,):
        if not is_tensor(part):
            parts.append(tf.constant(seed_words(part), tf.int64))
        elif part.dtype.is_integer:
            parts.append(tf.reshape(tf.cast(part, tf.int64), [-1]))
        else:
            raise TypeError(f"seed must be an integer tensor, got {part.dtype.name}. Cast it.")
    return tf.concat(parts, 0)


def next_words(pipeline: Pipeline) -> tuple[int, ...] | None:
    """For a call that brings no seed: from `Compose(seed=)`, else from TensorFlow's global seed."""
    if words := pipeline.stream.next():
        return words
    with tf.init_scope():
        global_seed, op_seed = tf.compat.v1.random.get_seed(None)
    return None if global_seed is None else (int(global_seed), int(op_seed))


def seed_input(pipeline: Pipeline, seed: Any) -> tf.Tensor:
    """The op's seed: one of the modes in `jobs`, and its words."""
    if seed is not None:
        return as_words((jobs.GIVEN, *(seed if isinstance(seed, tuple | list) else (seed,))))
    if (words := next_words(pipeline)) is None:
        return tf.constant([jobs.FRESH], tf.int64)
    return tf.constant([jobs.COUNTED, *words, next(_ops_with_seed[words])], tf.int64)


def seeded(
    transform: Transform, seed: Any, epoch: int | None, num_parallel_calls: Any
) -> Callable[[tf.data.Dataset], tf.data.Dataset]:
    words = seed_words(seed)
    if epoch is not None:
        try:
            epoch = params.read_number(epoch, 0, whole=True)
        except (TypeError, ValueError) as error:
            raise type(error)(f"seeded: epoch {error}") from None

    @tf.autograph.experimental.do_not_convert
    def augment(number: tf.Tensor, sample: Any) -> Any:
        return transform(sample, seed=(*words, number))

    def apply(dataset: tf.data.Dataset) -> tf.data.Dataset:
        # With the data first, automatic sharding would drop elements.
        pairs = tf.data.Dataset.zip(_numbers(words, epoch), dataset)
        return pairs.map(augment, num_parallel_calls=num_parallel_calls, deterministic=True)

    return apply


def _numbers(words: tuple[int, ...], epoch: int | None) -> tf.data.Dataset:
    """Endless random numbers: other ones in each pass, or always those of pass `epoch`."""
    first, second = generator(words).integers(1, 2**31, 2).tolist()
    if epoch is not None:
        # Pass k is seeded by numbers 2k and 2k + 1 of the stream that is never reseeded.
        pair = _random(first, second, False).batch(2).skip(epoch).take(1).get_single_element()
        first, second = pair[0], pair[1]
    return _random(first, second, epoch is None)


def _random(first: Any, second: Any, fresh_each_pass: bool) -> tf.data.Dataset:
    """`Dataset.random`, without the global seed that it mixes in."""
    variant = tf.raw_ops.RandomDatasetV2(
        seed=first,
        seed2=second,
        seed_generator=tf.raw_ops.DummySeedGenerator(),
        rerandomize_each_iteration=fresh_each_pass,
        output_types=[tf.int64],
        output_shapes=[[]],
    )
    return tf.data.experimental.from_variant(variant, tf.TensorSpec([], tf.int64))
