"""Calling a pipeline on tensors."""

from collections.abc import Iterator, Sequence
from itertools import product, repeat
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from augpipe.core.spec import Field, Spec
from augpipe.engine import failures
from augpipe.engine.call import Pipeline
from augpipe.engine.describe import Layout, Slot, field_name, is_batch
from augpipe.engine.plan import Plan, RunOptions
from augpipe.engine.planner import Planner, layout_of
from augpipe.engine.seeds import seed_words
from augpipe.engine.structure import Leaf
from augpipe.engine.switching import check_switch
from augpipe.engine.undeclared import check_undeclared, flat_values
from augpipe.engine.values import as_value, is_tensor
from augpipe.tfdata import jobs, ragged, seeding
from augpipe.tfdata.crossing import cross
from augpipe.tfdata.uneven import evened, is_uneven, unevened

_Tensor: TypeAlias = tf.Tensor | tf.RaggedTensor

_LONE_SAMPLE = (
    'Decode(errors="skip") drops rows of a batch, but it is given one sample at a time, which map '
    'cannot drop. Batch first, or use errors="raise" and .ignore_errors(log_warning=True).'
)


def call_on_tensors(
    pipeline: Pipeline,
    planner: Planner,
    leaves: Sequence[Leaf],
    values: Sequence[_Tensor],
    switches: dict[str | int, _Tensor],
    seed: object,
    options: RunOptions,
) -> tuple[Plan, list[list[_Tensor]], tf.Tensor | None]:
    if any(map(_rank, values)):
        pairs = enumerate(zip(values, planner.slots, strict=True))
        if jagged := [i for i, (v, slot) in pairs if slot.target.vertex_padding and is_uneven(v)]:
            even = [evened(value) if i in jagged else value for i, value in enumerate(values)]
            plan, views, rows = call_on_tensors(
                pipeline, planner, leaves, even, switches, seed, options
            )
            for (view, spec), i in product(zip(views, plan.after, strict=True), jagged):
                view[i] = unevened(view[i], values[i], spec.fields[i])
            return plan, views, rows
        values = _dense_unless_batched(values, planner.slots)
    if tf.executing_eagerly() and not any(map(tf.is_symbolic_tensor, values)):
        return _eagerly(pipeline, planner, leaves, values, switches, seed, options)
    if options.record or options.script:
        raise TypeError(
            "record and replay need real values, not symbolic tensors. Call them outside map and "
            "tf.function. Inside, pass the same seed= to repeat a draw."
        )
    tensors = [_tensor(value, slot) for value, slot in zip(values, planner.slots, strict=True)]
    plan = planner.plan(tuple(map(_layout, tensors)))
    checks = check_undeclared(leaves, plan)

    partitions = [
        (_rank(tensor), [_rank_out(spec, spec.fields[index], _rank(tensor)) for spec in plan.after])
        for index, tensor in enumerate(tensors)
    ]
    inputs = [seeding.seed_input(pipeline, seed)] if planner.random else []
    inputs += [part for tensor in tensors for part in _parts(tensor)]
    for key, value in switches.items():
        inputs.append(tf.convert_to_tensor(value))
        check_switch(key, _layout(inputs[-1]).shape, plan.before)
    names = failures.file_names(leaves, plan.before)
    if named := bool(names) and all(isinstance(each, tf.Tensor) for each in names):
        inputs.append(tf.stack(names))
    if plan.skips and not plan.before.batch:
        raise ValueError(_LONE_SAMPLE)
    inputs += [flat_values(leaves[check.leaf].value) for check in checks]
    dtypes = [
        dtype
        for view, spec in enumerate(plan.after)
        for field, (_, ranks) in zip(spec.fields, partitions, strict=True)
        for dtype in (_dtype(field), *[tf.int64] * ranks[view])
    ]
    job = jobs.for_pipeline(planner, partitions, named, [check.message for check in checks])
    dtypes += [tf.int64] * plan.skips
    stateful = planner.random and (seed is None or isinstance(seed, np.random.Generator))
    outputs = iter(cross(job, inputs, dtypes, stateful))
    views = [
        [
            _shaped(outputs, spec.shape(field), ranks[view], tensor)
            for field, (_, ranks), tensor in zip(spec.fields, partitions, tensors, strict=True)
        ]
        for view, spec in enumerate(plan.after)
    ]
    return plan, views, tf.ensure_shape(next(outputs), [None]) if plan.skips else None


def gather(value: _Tensor, rows: _Tensor, batch: _Tensor) -> _Tensor:
    """The `rows` of `value` if it is as long as `batch`, which a graph learns only as it runs."""
    if isinstance(value, tf.SparseTensor):
        raise TypeError('Decode(errors="skip") cannot drop rows of a sparse field. Make it dense.')
    value = value if is_tensor(value) else tf.convert_to_tensor(value)
    return tf.cond(_length(value) == _length(batch), lambda: tf.gather(value, rows), lambda: value)


def _length(value: _Tensor) -> _Tensor:
    """The length of the first axis, or -1 for a scalar. A tensor of unknown rank may be one."""
    if not is_tensor(value):
        return len(value)
    if _rank(value):
        return value.nrows(tf.int64)
    return tf.concat([tf.shape(value, tf.int64), [-1]], 0)[0]


def _eagerly(
    pipeline: Pipeline,
    planner: Planner,
    leaves: Sequence[Leaf],
    values: Sequence[_Tensor],
    switches: dict[str | int, _Tensor],
    seed: object,
    options: RunOptions,
) -> tuple[Plan, list[list[_Tensor]], tf.Tensor | None]:
    if seed is not None:
        words: Any = seed_words(seeding.as_words(seed).numpy())
    else:
        words = seeding.next_words(pipeline) if planner.random else None
    arrays = [
        ragged.unpack([part.numpy() for part in _parts(value)], [_rank(value)])[0]
        if is_tensor(value)
        else value
        for value in values
    ]
    options = options._replace(for_tensorflow=True)
    plan, views, rows = pipeline.run(planner, leaves, arrays, switches, words, options)
    if not any(map(is_tensor, values)):
        return plan, views, rows

    def tensor(output: _Tensor, given: _Tensor, spec: Spec, field: Field) -> _Tensor:
        if not isinstance(output, list):
            return tf.convert_to_tensor(output)
        rank = _rank_out(spec, field, _rank(given) or 1)
        parts = map(tf.convert_to_tensor, ragged.pack(output, rank))
        return _shaped(parts, (None,) * (1 + output[0].ndim), rank, given)

    tensors = [
        list(map(tensor, view, values, repeat(spec), spec.fields))
        for view, spec in zip(views, plan.after, strict=True)
    ]
    return plan, tensors, rows


def _dense_unless_batched(values: Sequence[_Tensor], slots: Sequence[Slot]) -> Sequence[_Tensor]:
    """A slice of `tf.ragged.constant` is still ragged, though its rows are all of one length."""
    layouts = [
        _layout(value) if is_tensor(value) else layout_of(as_value(value, slot, False))
        for value, slot in zip(values, slots, strict=True)
    ]
    if is_batch(slots, layouts):
        return values

    def dense(value: _Tensor, slot: Slot) -> _Tensor:
        result = value.to_tensor()
        problem = f"{field_name(slot.path)}: its rows differ in length. Give a rectangular array."
        whole = tf.debugging.Assert(tf.size(result) == tf.size(value.flat_values), [problem])
        with tf.control_dependencies([whole]):
            return tf.identity(result)

    return [dense(v, slot) if _rank(v) else v for v, slot in zip(values, slots, strict=True)]


def _tensor(value: _Tensor, slot: Slot) -> _Tensor:
    if isinstance(value, tf.RaggedTensor):
        return value
    if isinstance(value, tf.SparseTensor):
        raise TypeError(f"{field_name(slot.path)}: it is sparse. Use tf.sparse.to_dense first.")
    return tf.convert_to_tensor(value if is_tensor(value) else as_value(value, slot, False))


def _layout(tensor: _Tensor) -> Layout:
    shape = None if tensor.shape.rank is None else tuple(tensor.shape)
    return Layout(shape, np.dtype(tensor.dtype.as_numpy_dtype), _rank(tensor) > 0)


def _dtype(field: Field) -> tf.DType:
    return tf.string if field.dtype.kind == "O" else tf.as_dtype(field.written_dtype)


def _rank(tensor: _Tensor) -> int:
    return tensor.ragged_rank if isinstance(tensor, tf.RaggedTensor) else 0


def _rank_out(spec: Spec, field: Field, rank: int) -> int:
    """As many ragged axes as came in, and more where the sizes have come to differ."""
    if not spec.is_ragged(field):
        return 0
    rank = min(rank, len(spec.shape(field)) - 1)  # ConvertBoxes may have taken an axis away.
    shape = spec.shape(field)[: None if field.planar else -len(field.tail) or None]
    return max([rank, *(axis for axis, side in enumerate(shape) if side is None)])


def _parts(tensor: _Tensor) -> list[_Tensor]:
    return [tensor.flat_values, *tensor.nested_row_splits] if _rank(tensor) else [tensor]


def _shaped(
    outputs: Iterator[_Tensor], shape: Sequence[int | None], rank: int, given: _Tensor
) -> _Tensor:
    """The next output. `ensure_shape` checks the shape, where `set_shape` would only claim it."""
    if not rank:
        return tf.ensure_shape(next(outputs), shape)
    flat = tf.ensure_shape(next(outputs), (None, *shape[rank + 1 :]))
    splits = [tf.ensure_shape(next(outputs), [None]) for _ in range(rank)]
    splits[0] = tf.ensure_shape(splits[0], [shape[0] and shape[0] + 1])
    result = tf.RaggedTensor.from_nested_row_splits(flat, splits, validate=False)
    return result.with_row_splits_dtype(given.row_splits.dtype) if _rank(given) else result
