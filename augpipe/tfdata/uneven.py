"""Ragged tensors whose objects differ in length, like polygons. The op gets them padded with -1."""

import tensorflow as tf

from augpipe.core.spec import Field
from augpipe.targets.objects.padding import PADDING


def is_uneven(value: tf.Tensor | tf.RaggedTensor) -> bool:
    """Whether `[N,V,2]` or `[B,N,V,2]` is ragged along V."""
    return isinstance(value, tf.RaggedTensor) and value.ragged_rank >= value.shape.rank - 2 > 0


def evened(value: tf.RaggedTensor) -> tf.Tensor | tf.RaggedTensor:
    padding = tf.cast(PADDING, value.dtype)
    if value.shape.rank == 3:
        return value.to_tensor(padding)
    return value.with_values(value.values.to_tensor(padding))


def unevened(
    output: tf.Tensor | tf.RaggedTensor, given: tf.RaggedTensor, field: Field
) -> tf.Tensor | tf.RaggedTensor:
    """`output` without its padding, unless `PadBoxes` asks for that or it holds no polygons."""
    if field.padded or field.target.vertex_padding is None:
        return output
    batched = isinstance(output, tf.RaggedTensor)
    rows = output.values if batched else output
    real = tf.reduce_any(rows != PADDING, axis=-1)
    lengths = tf.reduce_sum(tf.cast(real, given.row_splits.dtype), axis=1)
    rows = tf.RaggedTensor.from_row_lengths(tf.boolean_mask(rows, real), lengths, validate=False)
    return output.with_values(rows) if batched else rows
