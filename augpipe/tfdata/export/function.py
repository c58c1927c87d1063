"""A deterministic pipeline as native TensorFlow ops, which a SavedModel can hold."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from augpipe.core.base_transform import flattened
from augpipe.core.errors import Refusal
from augpipe.core.spec import Field
from augpipe.core.target import ImageKind, ScalarKind
from augpipe.engine import structure
from augpipe.engine.call import one_sample
from augpipe.engine.describe import Layout, Slot, field_name
from augpipe.engine.plan import Plan
from augpipe.engine.transform import Transform
from augpipe.engine.undeclared import check_undeclared
from augpipe.engine.values import as_value, is_tensor
from augpipe.targets.target import Target
from augpipe.tfdata.export.amounts import every, require
from augpipe.tfdata.export.image import ExportedImage
from augpipe.tfdata.export.transforms import EXPORTS
from augpipe.tfdata.export.warps import ExportedSource
from augpipe.transforms.input import Decode

_STEP_OPTIONS = {
    *("p", "channels", "dtype", "orient", "background", "mean", "std", "turns"),
    *("size", "length", "max_length", "scale", "rounding", "interpolation", "antialias"),
    *("top", "left", "height", "width", "padding", "multiple", "position", "border"),
}
_TARGET_OPTIONS = {"fill", "value_range", "channels", "alpha"}


def to_tf(transform: Transform) -> Callable[..., Any]:
    steps = [step for step in flattened(transform) if step.p > 0]
    for step in steps:
        _check_step(step)
    pipeline = transform.bound_pipeline
    for target in tf.nest.flatten(pipeline.targets):
        _check_target(target)
    fused = transform.may_fuse()

    @tf.autograph.experimental.do_not_convert
    def preprocess(*args: object, **fields: object) -> Any:
        sample = one_sample(args, fields)
        leaves = structure.bind(sample, pipeline.targets, False)
        moved = [leaf for leaf in leaves if not isinstance(leaf.target, ScalarKind)]
        slots, values = structure.slots_of(moved)
        tensors = list(map(_tensor, values, slots))
        plan = pipeline.planner_for(slots).plan(tuple(map(_layout, tensors)))
        check_undeclared(leaves, plan)
        for slot, output in zip(slots, _run(plan, steps, tensors, fused), strict=True):
            sample = structure.replaced(sample, slot.path, output)
        return sample

    return preprocess


def _check_step(step: Transform) -> None:
    name = type(step).__name__
    if step.p < 1 or (step.acts_as in EXPORTS and step.is_stochastic()):
        raise ValueError(
            f"to_tf cannot export {step!r}: it is random. Give it p=1 and fixed values, or leave "
            "it out of the pipeline that you serve."
        )
    if getattr(step, "interpolation", None) == "area":
        raise ValueError(f'to_tf cannot export {step!r}. Use "linear", which also antialiases.')
    if isinstance(step, Decode) and (step.channels not in (1, 3, 4) or step.dtype == "int16"):
        raise ValueError(
            f"to_tf cannot export {step!r}: TensorFlow reads no TIFF files, so it has only 1, 3 or "
            "4 channels of unsigned numbers. Send the server arrays."
        )
    if step.acts_as and step.acts_as in EXPORTS:
        # The inherited draw does not read the fields that a subclass adds.
        added = step.__dataclass_fields__.keys() - step.acts_as.__dataclass_fields__.keys()
        _check_options(step, _STEP_OPTIONS | added)
    else:
        raise ValueError(
            f"to_tf cannot export {name}: it has no native TensorFlow form. Leave it out of the "
            f"pipeline that you serve. These have one: {', '.join(k.__name__ for k in EXPORTS)}."
        )


def _check_target(target: Target | None) -> None:
    if target is not None and not target.is_exportable:
        raise ValueError(
            f"to_tf cannot export the target {type(target).__name__}: it moves Image and Mask "
            "fields only. Leave the field out of the pipeline that you serve."
        )
    if target is not None:
        _check_options(target, _TARGET_OPTIONS)


def _check_options(given: Transform | Target, heeded: set[str]) -> None:
    """An option that the graph does not know must be at its default, or the two would differ."""
    for field in dataclasses.fields(given):
        if field.name in heeded:
            continue
        rule = field.metadata.get("rule")
        if getattr(given, field.name) != (rule.read(field.default) if rule else field.default):
            raise ValueError(
                f"to_tf cannot export {given!r}: {field.name} has no native TensorFlow form. "
                "Leave it out of the pipeline that you serve."
            )


def _tensor(value: object, slot: Slot) -> tf.Tensor:
    if isinstance(value, tf.RaggedTensor | tf.SparseTensor):
        raise TypeError(
            f"to_tf on {field_name(slot.path)}: it takes dense tensors, got a "
            f"{type(value).__name__}. Pass one image at a time, or a batch of encoded files."
        )
    return tf.convert_to_tensor(value if is_tensor(value) else as_value(value, slot, False))


def _layout(tensor: tf.Tensor) -> Layout:
    shape = None if tensor.shape.rank is None else tuple(tensor.shape)
    return Layout(shape, np.dtype(tensor.dtype.as_numpy_dtype))


def _run(
    plan: Plan, steps: Sequence[Transform], tensors: Sequence[tf.Tensor], fused: bool
) -> list[tf.Tensor]:
    before, (after,) = plan.before, plan.after
    for field in before.fields:
        _check_field(field)
    tensors = [
        tf.ensure_shape(tensor, before.batch if field.encoded else before.shape(field))
        for tensor, field in zip(tensors, before.fields, strict=True)
    ]

    def run(values: Sequence[tf.Tensor], batched: bool = False) -> list[tf.Tensor]:
        images = [
            _load(value, field, final, batched, fused)
            for value, field, final in zip(values, before.fields, after.fields, strict=True)
        ]
        sizes = [image.size for image in images]
        names = " and ".join(field.name for field in before.fields)
        equal = every(sum(abs(size - sizes[0]) for size in sizes) == 0) if sizes[1:] else True
        with require(equal, f"{names} differ in size:", *sizes):
            for image in images:
                if after.ranged_by:
                    image.check_range(after.ranged_by)
                for step in steps:
                    EXPORTS[step.acts_as or type(step)](step, image)
            results = [image.pixels() for image in images]
        written = map(_written, results, after.fields)
        return [pixels if batched else pixels[0] for pixels in written]

    if before.batch and any(field.encoded for field in before.fields):
        dtypes = [tf.as_dtype(field.written_dtype) for field in after.fields]
        outputs = tf.map_fn(run, tensors, fn_output_signature=dtypes, infer_shape=False)
    else:
        outputs = run(tensors, bool(before.batch))
    return list(map(tf.ensure_shape, outputs, map(after.shape, after.fields)))


def _written(pixels: tf.Tensor, field: Field) -> tf.Tensor:
    """A batch `[B,H,W,C]` in the dtype and the order of axes that `field` leaves with."""
    pixels = tf.cast(pixels, field.written_dtype)
    if field.planar:
        return tf.transpose(pixels, (0, 3, 1, 2))
    return pixels if field.tail else pixels[..., 0]


def _check_field(field: Field) -> None:
    if field.encoded and not isinstance(field.target, ImageKind):
        raise Refusal(
            f"to_tf on {field.name}: it cannot decode a Mask, because TensorFlow reads a palette's "
            "colours and not its ids. Pass the mask as numbers."
        )
    if field.channels is None:
        raise Refusal(
            f"to_tf on {field.name}: its number of channels is unknown. State it in the input "
            "signature, as in tf.TensorSpec([None, None, 3], tf.uint8)."
        )


def _load(
    value: tf.Tensor, field: Field, final: Field, batched: bool, fused: bool
) -> ExportedImage:
    if final.reader:
        return ExportedImage.open(field, final.reader, value, fused)
    assert field.levels is not None
    pixels = value if field.tail else value[..., None]
    return ExportedImage(
        field, field.levels, ExportedSource(pixels if batched else pixels[None]), fused
    )
