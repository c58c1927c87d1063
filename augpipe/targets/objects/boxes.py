"""Axis-aligned bounding boxes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core import params
from augpipe.core.buffers import Array
from augpipe.core.spec import Field, Shape, Spec
from augpipe.core.steps import Step
from augpipe.core.target import Event, ObjectKind
from augpipe.targets.objects import per_frame
from augpipe.targets.objects.base import Coordinates
from augpipe.targets.objects.box_formats import BOX_FORMATS as BOX_FORMATS
from augpipe.targets.objects.box_formats import (
    NO_3D_BOXES,
    BoxFormat,
    advice_for,
    from_corners,
    sides,
)
from augpipe.targets.objects.box_track import BoxTrack
from augpipe.targets.objects.dtypes import with_fractions
from augpipe.targets.objects.padding import PADDING
from augpipe.targets.objects.predictions import as_prediction, followed
from augpipe.targets.pixels.volume import Volume
from augpipe.targets.target import Place
from augpipe.targets.track import Track


class Boxes(Coordinates, ObjectKind, builtin=True):
    """Axis-aligned bounding boxes `[N,4]`, or one box `[4]`. They are moved, clipped and dropped.

    A box is dropped when it breaks one of the limits below, or nothing is left of it or of its
    instance mask.

    Args:
        format: "xyxy", "yxyx", "xywh" or "center_xywh", in pixels. With "rel_" in front, the
            numbers are fractions of the image's sides.
        min_visibility: Smallest fraction of a box's area that must be left.
        min_size: Shortest allowed side, in output pixels.
        min_area: Smallest allowed area, in output pixels.
        max_aspect: A box is dropped if one side is this many times the other, or more.
        rule: What a rotated or distorted box encloses: its "corners", the "ellipse" inside it
            (tighter for rounded objects), or what is left of its instance "mask" or polygon.
        per_frame: In a clip, boxes hold for every frame. With True they are `[T,N,4]` or `[T,4]`,
            and -1 where an object is not in a frame. False confirms that the rows are objects,
            where there are as many frames.
        extra_columns: Whether numbers may follow the fourth. They stay with their row.
    """

    format: BoxFormat = params.choice()
    min_visibility: float = params.number(default=0, low=0, high=1)
    min_size: float = params.number(default=0, low=0)
    min_area: float = params.number(default=0, low=0, kw_only=True)
    max_aspect: float | None = params.number(default=None, low=1, kw_only=True)
    rule: Literal["corners", "ellipse", "mask"] = params.choice(default="corners", kw_only=True)
    per_frame: Literal[False, True] | None = params.choice(default=None, kw_only=True)
    extra_columns: bool = params.flag(default=False, kw_only=True)

    plain_track = BoxTrack

    @property
    def empty_tail(self) -> tuple[int, ...]:
        return (4,)

    @property
    def coordinate_format(self) -> str:
        return self.format

    @property
    def track_class(self) -> type[Track]:
        return per_frame.FrameBoxTrack if self.per_frame else BoxTrack

    def _validate(self) -> None:
        if self.per_frame and self.rule == "mask":
            raise ValueError("rule='mask' is for still images, so it cannot be per_frame.")

    def describe_field(
        self, field: Field, shape: Shape, spec: Spec, place: Place
    ) -> tuple[Field, Spec]:
        own = per_frame.of_one_frame(shape, spec) if self.per_frame else shape
        width = own[-1] if own and self.extra_columns else 4
        if len(own) not in (1, 2) or own[-1] not in (width, None) or (width or 4) < 4:
            raise ValueError(self._misshapen(shape, spec))
        self.check_dtype(self.format, field.dtype)
        if len(own) == 1:
            return replace(field, tail=(width,)), spec
        rows = None if field.ragged else own[0]
        return replace(field, tail=(width,), owner=place.position, rows=rows), spec

    def _misshapen(self, shape: Shape, spec: Spec) -> str:
        if self.per_frame:
            problem = f"Boxes with per_frame=True must be [T,N,4] or [T,4] per clip, got {shape}."
        else:
            problem = f"Boxes must be [N,4] or [4] for each image, got {shape}."
            if spec.frames and len(shape) == 3 and shape[-1] in (4, None):
                return f"{problem} If the first axis is the frames, pass per_frame=True."
        return problem + advice_for(shape)

    def check_event(self, event: Event, field: Field, spec: Spec) -> None:
        in_volume = any(isinstance(other.target, Volume) for other in spec.fields)
        if in_volume and not self.per_frame and field.tail[0] in (6, 7):
            raise ValueError(f"in a volume, rows of {field.tail[0]} numbers may be {NO_3D_BOXES}")
        super().check_event(event, field, spec)

    def is_single_object(self, shape: Shape) -> bool:
        own = shape[1:] if self.per_frame else shape
        return len(own) == 1 and (own[0] or 0) >= 4

    def with_format(self, field: Field, format: str, angle: str | None = None) -> Field:
        return replace(with_fractions(field, format), target=self.with_arguments(format=format))

    def invert_value(
        self, value: ArrayLike, steps: Sequence[Step], extent: tuple[int, ...]
    ) -> Array:
        if self.per_frame:
            return per_frame.undone(self, value, steps, extent)
        value = as_prediction(value)
        if not value.size:
            return value.reshape(0, 4) if value.ndim == 1 else value.copy()
        width = value.shape[-1] if value.ndim else 0
        if width < 4 or (width > 4 and not self.extra_columns):
            raise ValueError(f"Boxes cannot have shape {value.shape}.{advice_for(value.shape)}")
        boxes = value.reshape(-1, width).copy()
        track, extent = followed(BoxTrack, self, boxes, steps, extent)
        real = (boxes[:, :4] != PADDING).any(axis=1)
        boxes[real, :4] = from_corners(track.corners()[real], self.format, extent[-2:], value.dtype)
        return boxes.reshape(value.shape)

    def stand_in(self, size: tuple[int, int]) -> Array | int:
        corners = np.array([[0.25, 0.25, 0.75, 0.75]]) * sides(size)
        return from_corners(corners, self.format, size, np.dtype(np.float32))
