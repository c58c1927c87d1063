"""The datasets of `ap.datasets` as `tf.data.Dataset`s.

A map slices each sample out of a few flat tensors. Unlike a generator, that has a cardinality, goes
into checkpoints, and travels to service workers.
"""

import os
from typing import Any

import tensorflow as tf

from augpipe.codecs.references import Reference
from augpipe.core.buffers import Array
from augpipe.datasets.table import Objects, Table
from augpipe.targets.objects.padding import PADDING
from augpipe.tfdata import jobs, seeding
from augpipe.tfdata.crossing import cross


def as_dataset(
    table: Table,
    rows: Array,
    shuffle: bool = False,
    seed: int | None = None,
    epoch: int | None = None,
) -> tf.data.Dataset:
    # Made outside `load`, the tensors are its inputs, which the graph's optimizers never copy.
    files = {name: tf.constant(list(map(os.fsencode, each))) for name, each in table.files.items()}
    texts = {name: constant(table.located(name)) for name in table.referred}
    values = {name: tf.constant(column) for name, column in table.values.items()}
    derivations = {name: _distinct(each) for name, each in table.derivations.items()}
    objects = table.objects and _Slicer(table.objects)

    @tf.autograph.experimental.do_not_convert
    def load(row: tf.Tensor) -> dict[str, Any]:
        sample = {
            name: Reference(texts[name][row])
            if name in texts
            else _read(paths[row], derivations.get(name), row)
            for name, paths in files.items()
        }
        sample["path"] = files["image"][row]
        sample |= {name: column[row] for name, column in values.items()}
        if objects:
            sample["objects"] = objects.of(row, sample["path"])
        return sample

    positions = tf.data.Dataset.from_tensor_slices(tf.constant(rows, tf.int64))
    if shuffle and epoch is not None:
        positions = _as_in_pass(positions, max(len(rows), 1), seed, epoch)
    elif shuffle:
        positions = positions.shuffle(max(len(rows), 1), seed)
        if seed is not None:
            seeding.counting_passes[positions] = seed
    return positions.map(load, tf.data.AUTOTUNE, deterministic=True)


def _distinct(texts: list[bytes]) -> tuple[tf.Tensor, tf.Tensor]:
    """The unique texts, and for each of `texts` its index among them."""
    places = {text: at for at, text in enumerate(dict.fromkeys(texts))}
    return tf.constant(list(places), tf.string), tf.constant([places[t] for t in texts], tf.int64)


def _read(
    path: tf.Tensor, derivations: tuple[tf.Tensor, tf.Tensor] | None, row: tf.Tensor
) -> tf.Tensor:
    if derivations is None:
        return tf.io.read_file(path)
    texts, places = derivations
    (data,) = cross(jobs.DERIVED, [path, texts[places[row]]], [tf.string], stateful=False)
    return tf.ensure_shape(data, [])


def constant(values: Array | list[bytes]) -> tf.Tensor:
    is_text = isinstance(values, list) or values.dtype.hasobject
    return tf.constant(values, tf.string if is_text else None)


def _as_in_pass(
    positions: tf.data.Dataset, count: int, seed: int | None, epoch: int
) -> tf.data.Dataset:
    """In the order that pass `epoch` over `positions.shuffle(count, seed)` has."""
    # TensorFlow seeds pass k by numbers 2k and 2k + 1 of this stream.
    seeds = tf.data.Dataset.random(seed).batch(2).skip(epoch).take(1).get_single_element()
    shuffled = tf.raw_ops.ShuffleDataset(
        input_dataset=tf.data.experimental.to_variant(positions),
        buffer_size=count,
        seed=seeds[0],
        seed2=seeds[1],
        reshuffle_each_iteration=False,
        output_types=[tf.int64],
        output_shapes=[[]],
    )
    return tf.data.experimental.from_variant(shuffled, positions.element_spec)


class _Slicer:
    """`Objects` as tensors."""

    def __init__(self, objects: Objects) -> None:
        self.starts = tf.constant(objects.starts)
        self.columns = {name: constant(column) for name, column in objects.columns.items()}
        self.outlines = objects.outlines and tuple(map(tf.constant, objects.outlines))
        self.sizes = None if objects.sizes is None else tf.constant(objects.sizes)

    def of(self, row: tf.Tensor, path: tf.Tensor) -> dict[str, tf.Tensor]:
        start, end = self.starts[row], self.starts[row + 1]
        found = {name: column[start:end] for name, column in self.columns.items()}
        if self.sizes is not None:
            inputs = [found["masks"], self.sizes[row], path]
            (masks,) = cross(jobs.COCO_MASKS, inputs, [tf.uint8], stateful=False)
            found["masks"] = tf.ensure_shape(masks, [None, None, None])
        if self.outlines is not None:
            corners, starts = self.outlines
            splits = starts[start : end + 1]
            polygons = tf.RaggedTensor.from_row_splits(
                corners[splits[0] : splits[-1]], splits - splits[0], validate=False
            )
            found["polygons"] = tf.ensure_shape(polygons.to_tensor(PADDING), [None, None, 2])
        return found
