"""Putting a sample in the form that a model takes."""

import dataclasses
from dataclasses import replace
from functools import cached_property
from typing import Literal

import ml_dtypes
import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.errors import Refusal, located
from augpipe.core.levels import ImageDtype, converted
from augpipe.core.params import Dtype, Numbers, Rng
from augpipe.core.spec import Field, Spec
from augpipe.core.steps import Convert
from augpipe.core.target import ObjectKind
from augpipe.core.view import View
from augpipe.engine.transform import Photometric, Writing
from augpipe.targets.objects.box_formats import BoxFormat
from augpipe.targets.objects.oriented_boxes import Angle, OrientedFormat
from augpipe.targets.objects.polygons import PolygonFormat

IMAGENET_MEAN = (0.485, 0.456, 0.406)
"""ImageNet's mean red, green and blue, on values in 0..1."""
IMAGENET_STD = (0.229, 0.224, 0.225)
"""ImageNet's standard deviation of red, green and blue, on values in 0..1."""

_FLOAT32 = np.dtype(np.float32)
_NARROW = {"float16": np.dtype(np.float16), "bfloat16": np.dtype(ml_dtypes.bfloat16)}

FloatDtype = Literal["float32", "float16", "bfloat16"]


class _Converting(Photometric):
    uses_rng = False
    draws_columns = True

    @property
    def fixed_step(self) -> Convert:
        raise NotImplementedError

    @property
    def _narrowed(self) -> np.dtype | None:
        return None

    def draw(self, rng: Rng, view: View) -> Drawn:
        return self.fixed_step

    def output_spec(self, spec: Spec) -> Spec:
        step = self.fixed_step

        def convert(field: Field) -> Field:
            if (
                step.mean
                and field.channels
                and len(step.mean) not in (1, field.colors, field.channels)
            ):
                raise Refusal(
                    f"{type(self).__name__} on {field.name}: mean and std are for {len(step.mean)} "
                    f"channels, but the image has {field.channels}. Give one, or one for each."
                )
            levels = converted(field.levels, step.dtype, step.mean, step.std)
            return replace(field, dtype=step.dtype, levels=levels, narrowed=self._narrowed)

        return spec.with_images(convert)


class _Floating(_Converting, init=False):
    """Values are rounded to a 16-bit `dtype` only as they are output. Later steps see float32."""

    dtype: Dtype[FloatDtype] = params.dtype(default="float32", kw_only=True)

    @property
    def _narrowed(self) -> np.dtype | None:
        return _NARROW.get(self.dtype)

    def needs_plan(self) -> bool:
        return self._narrowed is not None


class Normalize(_Floating):
    """Scale the image to 0..1, and return `(image - mean) / std` as floats. Alpha is only scaled.

    Args:
        mean: One number or one for each channel, on values in 0..1. The default is ImageNet's.
        std: The standard deviation, likewise.
        dtype: "float32", "float16" or "bfloat16". Values are rounded once, at the end of the
            pipeline.
        p: Probability of applying the transform.

    Example: `Normalize(mean=0.5, std=0.25)`
    """

    mean: Numbers = params.per_channel(default=IMAGENET_MEAN)
    std: Numbers = params.per_channel(default=IMAGENET_STD, low=1e-12)

    def _validate(self) -> None:
        if len(self.mean) != len(self.std) and 1 not in (len(self.mean), len(self.std)):
            raise ValueError(f"mean has {len(self.mean)} values, but std has {len(self.std)}.")
        if max(map(abs, self.mean)) > 2:
            raise ValueError(
                f"mean and std are on 0..1 values, but mean is {self.mean}. Divide both by 255."
            )

    @cached_property
    def fixed_step(self) -> Convert:
        count = max(len(self.mean), len(self.std))
        return Convert(_FLOAT32, (self.mean * count)[:count], (self.std * count)[:count])


class ToFloat(_Floating):
    """Convert the image to floats in 0..1.

    Args:
        dtype: "float32", "float16" or "bfloat16". Values are rounded once, at the end of the
            pipeline.
        p: Probability of applying the transform.

    Example: `ToFloat()`
    """

    @cached_property
    def fixed_step(self) -> Convert:
        return Convert(_FLOAT32)


class ToDtype(_Converting):
    """Convert the image to another dtype, and scale its values to 0..255, 0..65535 or 0..1.

    Args:
        dtype: The new dtype: a name, or a NumPy or TensorFlow dtype.
        p: Probability of applying the transform.

    Example: `ToDtype("uint8")`
    """

    dtype: Dtype[ImageDtype] = params.dtype()

    @cached_property
    def fixed_step(self) -> Convert:
        return Convert(np.dtype(self.dtype))


class ChannelsFirst(Writing):
    """Return images as `[C,H,W]`, and clips and volumes as `[C,T,H,W]`. It must come last.

    A grayscale `[H,W]` becomes `[1,H,W]`. Masks and other fields keep their layout.

    Args:
        p: Probability of applying the transform.

    Example: `ChannelsFirst()`
    """

    def output_spec(self, spec: Spec) -> Spec:
        return spec.with_images(lambda field: replace(field, planar=True))


class _BoxOutput(Writing):
    def _written(self, field: Field) -> Field:
        raise NotImplementedError

    def _concerned(self, fields: list[Field]) -> list[Field]:
        return fields

    def check_input(self, spec: Spec) -> Spec:
        return spec

    def output_spec(self, spec: Spec) -> Spec:
        spec.require_boxes()
        chosen = self._concerned(
            [field for field in spec.fields if isinstance(field.target, ObjectKind)]
        )

        def written(field: Field) -> Field:
            try:
                return self._written(field) if field in chosen else field
            except ValueError as error:
                raise located(error, field.name, type(self).__name__) from None

        return spec.changed(written)


class ConvertBoxes(_BoxOutput):
    """Convert bounding boxes to another format. Integers become float32 if the format needs it.

    Args:
        format: A format of `Boxes`, `OrientedBoxes` or `Polygons`. The fields of that kind are
            converted. If the sample has no `Boxes`, a format of `Boxes` replaces rotated boxes or
            polygons with the axis-aligned boxes around them.
        angle: For "center_xywha", the direction and unit of the angle. None keeps the declared one.
        p: Probability of applying the transform.

    Example: `ConvertBoxes("rel_yxyx")`
    """

    format: BoxFormat | OrientedFormat | PolygonFormat = params.choice()
    angle: Angle | None = params.choice(default=None)

    def _validate(self) -> None:
        if self.angle and not self.format.endswith("xywha"):
            raise ValueError(f"{self.format!r} has no angle. Leave angle out.")

    def _concerned(self, fields: list[Field]) -> list[Field]:
        own = [field for field in fields if self.format in _formats(field.target)]
        return own or [field for field in fields if not field.target.yields_rows] or fields

    def _written(self, field: Field) -> Field:
        return field.target_as(ObjectKind).with_format(field, self.format, self.angle)


class PadBoxes(_BoxOutput):
    """Pad the bounding boxes to a fixed number of rows, so that samples can be batched.

    Boxes and per-box numbers are padded with -1, so unsigned labels get a wider signed dtype.
    Other fields get zeros or empty strings.

    Args:
        max_boxes: Number of rows.
        truncate: Whether to drop the boxes past `max_boxes`, and to let a simplified polygon move
            by more than a pixel. With False, both raise an error.
        max_vertices: Number of vertices of each polygon. One with more is simplified. None is 8
            more than the input has.
        p: Probability of applying the transform.

    Example: `PadBoxes(100)`
    """

    max_boxes: int = params.number(low=1, high=10**6, whole=True)
    truncate: bool = params.flag(default=False, kw_only=True)
    max_vertices: int | None = params.number(None, low=3, high=10**6, whole=True, kw_only=True)

    def _written(self, field: Field) -> Field:
        if field.owner is None:
            return field
        field = replace(field, rows=self.max_boxes, padded=True, truncates=self.truncate)
        return field.target_as(ObjectKind).after_padding(field, self.max_vertices)


def _formats(target: object) -> tuple[str, ...]:
    assert dataclasses.is_dataclass(target)
    rules = (each.metadata["rule"] for each in dataclasses.fields(target) if each.name == "format")
    return next((rule.options for rule in rules), ())
