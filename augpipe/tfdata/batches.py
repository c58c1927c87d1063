"""A whole run as one `tf.data.Dataset`: a map over the numbers of its batches.

Its only state is that number, so it resumes anywhere. Labels are gathered for a batch at a time,
and files enter the pipeline as references.
"""

import os
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from augpipe.codecs.references import Reference
from augpipe.core.buffers import Array
from augpipe.datasets.order import Order
from augpipe.datasets.table import Objects, Table
from augpipe.engine.transform import Transform
from augpipe.tfdata import jobs
from augpipe.tfdata.crossing import cross
from augpipe.tfdata.datasets import constant

Batch = dict[str, Any]

_MOST_THREADS = 32
"""Each thread holds a batch in memory."""


def as_batches(
    table: Table,
    rows: Array,
    order: Order,
    classes: tuple[Array, Array],
    numbers: range,
    aug: Transform,
    select: object,
) -> tf.data.Dataset:
    """The batches `numbers` of a run. `classes` is what `Order.positions` takes to balance."""
    job, size = jobs.for_order(order, classes), order.batch_size if order.is_even else None
    chosen, balance = tf.constant(rows, tf.int64), [tf.constant(each, tf.int64) for each in classes]
    files = {name: constant(table.located(name)) for name in table.files}
    values = {"path": constant(list(map(os.fsencode, table.files["image"])))}
    values |= {name: constant(column) for name, column in table.values.items()}
    objects = table.objects and _gatherer(table.objects)

    @tf.autograph.experimental.do_not_convert
    def make(number: tf.Tensor) -> object:
        (positions,) = cross(job, [number, *balance], [tf.int64], stateful=False)
        own = tf.gather(chosen, tf.ensure_shape(positions, [size]))
        batch: Batch = {name: Reference(tf.gather(texts, own)) for name, texts in files.items()}
        batch |= {name: tf.gather(column, own) for name, column in values.items()}
        batch["epoch"] = tf.zeros_like(own, tf.int32) + tf.cast(number // order.steps, tf.int32)
        if objects:
            batch["objects"] = objects(own, batch["path"])
        batch = aug(batch, seed=(*(order.seed or ()), order.index, number))
        return batch if select is None else _selected(batch, select)

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    dataset = tf.data.Dataset.range(numbers.start, numbers.stop)
    dataset = dataset.map(
        make, num_parallel_calls=min(cores or 1, _MOST_THREADS) + 1, deterministic=True
    )
    options = tf.data.Options()
    # An iterator that ends waits for the autotuner to wake, which can take as long as the epoch.
    options.autotune.enabled = False
    # A checkpoint then holds the batch's number, and not the batches that are ready.
    options.experimental_symbolic_checkpoint = True
    policy = tf.data.experimental.AutoShardPolicy
    options.experimental_distribute.auto_shard_policy = (
        policy.OFF if order.shards > 1 else policy.DATA
    )
    return dataset.with_options(options)


def _gatherer(objects: Objects) -> Callable[[tf.Tensor, tf.Tensor], Batch]:
    starts = tf.constant(objects.starts)
    columns = {name: constant(column) for name, column in objects.columns.items()}
    sizes = None if objects.sizes is None else tf.constant(objects.sizes)
    outlines = objects.outlines and tuple(map(tf.constant, objects.outlines))

    def gather(rows: tf.Tensor, paths: tf.Tensor) -> Batch:
        places = _ranges(starts, rows)
        flat = {name: tf.gather(column, places.values) for name, column in columns.items()}
        if outlines:
            corners = _ranges(outlines[1], places.values)
            flat["polygons"] = corners.with_values(tf.gather(outlines[0], corners.values))
        if sizes is not None:
            own = tf.gather(sizes, rows)
            inputs = [flat["masks"], places.row_splits, own, paths]
            (pixels,) = cross(jobs.BATCH_MASKS, inputs, [tf.uint8], stateful=False)
            heights, widths = tf.unstack(tf.gather(own, places.value_rowids()), axis=1)
            flat["masks"] = tf.RaggedTensor.from_nested_row_lengths(
                tf.ensure_shape(pixels, [None]),
                [heights, tf.repeat(widths, heights)],
                validate=False,
            )
        splits = places.row_splits
        return {
            name: tf.RaggedTensor.from_row_splits(values, splits, validate=False)
            for name, values in flat.items()
        }

    return gather


def _ranges(starts: tf.Tensor, rows: tf.Tensor) -> tf.RaggedTensor:
    return tf.ragged.range(tf.gather(starts, rows), tf.gather(starts, rows + 1))


def _selected(batch: Batch, select: object) -> object:
    if isinstance(select, Mapping):
        return {key: _selected(batch, each) for key, each in select.items()}
    if isinstance(select, tuple | list):
        return tuple(_selected(batch, each) for each in select)
    found: Any = batch
    for key in str(select).split("/"):
        if not isinstance(found, Mapping) or key not in found:
            inner = [f"objects/{name}" for name in batch.get("objects", ())]
            raise ValueError(f"select: the samples lack {select!r}. They have {[*batch, *inner]}.")
        found = found[key]
    return found
