"""A deterministic pipeline as native TensorFlow ops, which a SavedModel can hold."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from augpipe.core.errors import Refusal
from augpipe.core.spec import Field
from augpipe.core.target import ImageKind, LabelKind, ScalarKind
from augpipe.engine import structure
from augpipe.engine.call import one_sample
from augpipe.engine.describe import Layout, Slot, field_name
from augpipe.engine.plan import Plan
from augpipe.engine.structure import Targets
from augpipe.engine.transform import Transform
from augpipe.engine.undeclared import check_undeclared
from augpipe.engine.values import as_value, is_tensor
from augpipe.inference.preparing import image_steps, image_target
from augpipe.targets.pixels.valid import Valid
from augpipe.targets.target import Target
from augpipe.tfdata.export.amounts import Amount, every, require, whole
from augpipe.tfdata.export.image import ExportedImage
from augpipe.tfdata.export.transforms import EXPORTS
from augpipe.tfdata.export.warps import ExportedSource
from augpipe.transforms.containers import Compose
from augpipe.transforms.input import Decode

_STEP_OPTIONS = {
    *("p", "channels", "dtype", "orient", "background", "mean", "std", "turns"),
    *("size", "length", "max_length", "scale", "rounding", "interpolation", "antialias"),
    *("top", "left", "height", "width", "padding", "multiple", "position", "border"),
}
_TARGET_OPTIONS = {"fill", "value_range", "channels", "alpha"}
_VALID = Field("the valid pixels", Valid(), np.dtype(bool), ())
_LEAVE_OUT = "Leave the field out of the request: the image alone is enough."


def to_tf(transform: Transform) -> Callable[..., Any]:
    # Every request needs an answer, so a bad file is an error and is never skipped.
    steps = [
        dataclasses.replace(step, errors="raise") if isinstance(step, Decode) else step
        for step in image_steps(transform)
    ]
    for step in steps:
        _check_step(step)
    targets = transform.bound_pipeline.targets
    if image := image_target(targets):
        _check_target(image, "the image")
    served, fused = Compose(steps).bound_pipeline, transform.may_fuse()

    @tf.autograph.experimental.do_not_convert
    def preprocess(*args: object, **fields: object) -> Any:
        sample = one_sample(args, fields)
        leaves = structure.bind(sample, _for_request(targets, sample), transform.changes_label)
        for path, _, target in leaves:
            if isinstance(target, LabelKind) and transform.changes_label:
                raise ValueError(f"to_tf cannot encode the label {field_name(path)}. {_LEAVE_OUT}")
            if target and not target.is_added:
                _check_target(target, field_name(path))
        added = [leaf for leaf in leaves if leaf.target and leaf.target.is_added]
        moved = [
            leaf
            for leaf in leaves
            if leaf.target and not (isinstance(leaf.target, ScalarKind) or leaf.target.is_added)
        ]
        slots, values = structure.slots_of(moved)
        tensors = list(map(_tensor, values, slots))
        plan = served.planner_for(slots).plan(tuple(map(_layout, tensors)))
        check_undeclared([leaf for leaf in leaves if not any(leaf is each for each in added)], plan)
        outputs = _run(plan, steps, tensors, fused, bool(added))
        for slot, output in zip(slots, outputs, strict=False):
            sample = structure.replaced(sample, slot.path, output)
        for path, value, _ in added:
            if structure.dtype_kind(value) == "b":
                raise ValueError(f"to_tf makes {field_name(path)} itself. {_LEAVE_OUT}")
            sample = structure.replaced(sample, path, outputs[-1])
        return sample

    return preprocess


def _for_request(targets: Targets, sample: object) -> Targets:
    """`targets` without the labels that `sample` lacks. A bare array or file is the image."""
    if isinstance(targets, Mapping) and isinstance(sample, Mapping):
        return {
            key: _for_request(each, sample[key]) if key in sample else each
            for key, each in targets.items()
            if key in sample or image_target(each) or (isinstance(each, Target) and each.is_added)
        }
    if isinstance(targets, tuple) and isinstance(sample, tuple | list):
        return targets if image_target(targets[len(sample) :]) else targets[: len(sample)]
    bare = not isinstance(sample, tuple | list | Mapping)
    return (bare and image_target(targets)) or targets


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


def _check_target(target: Target, name: str) -> None:
    if not target.is_exportable:
        advice = "Call the pipeline itself." if isinstance(target, ImageKind) else _LEAVE_OUT
        raise ValueError(
            f"to_tf cannot move {name}, which is declared {type(target).__name__}: it moves Image "
            f"and Mask fields only. {advice}"
        )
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
    if slot.referred:
        raise TypeError(
            f"to_tf on {field_name(slot.path)}: it is a Reference to a cache or a large file. "
            "Pass the file itself, as tf.io.read_file(path) gives it."
        )
    return tf.convert_to_tensor(value if is_tensor(value) else as_value(value, slot, False))


def _layout(tensor: tf.Tensor) -> Layout:
    shape = None if tensor.shape.rank is None else tuple(tensor.shape)
    return Layout(shape, np.dtype(tensor.dtype.as_numpy_dtype))


def _run(
    plan: Plan, steps: Sequence[Transform], tensors: Sequence[tf.Tensor], fused: bool, valid: bool
) -> list[tf.Tensor]:
    """Each field's output, and then with `valid` the mask of the pixels that are not padding."""
    before, (after,) = plan.before, plan.after
    finals = [*after.fields, *[_VALID] * valid]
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
        if valid:
            images.append(_ValidImage.like(images[0], fused))
        names = " and ".join(field.name for field in before.fields)
        equal = every(sum(abs(size - sizes[0]) for size in sizes) == 0) if sizes[1:] else True
        with require(equal, f"{names} differ in size:", *sizes):
            for image in images:
                if after.ranged_by:
                    image.check_range(after.ranged_by)
                for step in steps:
                    EXPORTS[step.acts_as or type(step)](step, image)
            results = [image.pixels() for image in images]
        written = map(_written, results, finals)
        return [pixels if batched else pixels[0] for pixels in written]

    if before.batch and any(field.encoded for field in before.fields):
        dtypes = [tf.as_dtype(field.written_dtype) for field in finals]
        outputs = tf.map_fn(run, tensors, fn_output_signature=dtypes, infer_shape=False)
    else:
        outputs = run(tensors, bool(before.batch))
    return list(map(tf.ensure_shape, outputs, map(after.shape, finals)))


class _ValidImage(ExportedImage):
    @classmethod
    def like(cls, image: ExportedImage, fused: bool) -> ExportedImage:
        count, size = tf.shape(image.source.pixels)[0], whole(image.size)
        pixels = tf.ones((count, size[0], size[1], 1), tf.bool)
        return cls(_VALID, Valid().levels_for(_VALID.dtype), ExportedSource(pixels), fused)

    def window(self, corner: Amount, size: Amount, border: str = "constant") -> None:
        """Pixels that a border repeats count as padding too."""
        super().window(corner, size)


def _written(pixels: tf.Tensor, field: Field) -> tf.Tensor:
    """A batch `[B,H,W,C]` in the dtype and the axis order of the output `field`."""
    pixels = tf.cast(pixels, field.written_dtype)
    if field.planar:
        return tf.transpose(pixels, (0, 3, 1, 2))
    return pixels if field.tail else pixels[..., 0]


def _check_field(field: Field) -> None:
    if field.encoded and not isinstance(field.target, ImageKind):
        raise Refusal(
            f"to_tf on {field.name}: it cannot decode a Mask, because TensorFlow reads a palette's "
            "colors and not its ids. Pass the mask as numbers."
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
