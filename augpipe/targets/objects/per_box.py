"""Values that belong to objects: classes, ids, flags."""

from dataclasses import replace
from typing import Literal

import numpy as np

from augpipe.core import params
from augpipe.core.buffers import Array
from augpipe.core.errors import Refusal
from augpipe.core.spec import Field, Shape, Spec
from augpipe.targets.objects import per_frame
from augpipe.targets.objects.base import RowTarget, following
from augpipe.targets.objects.object_track import ObjectTrack
from augpipe.targets.target import Place
from augpipe.targets.track import Extent, Inlet, Placeless, Sketch, Track, Values


class PerBoxTrack(ObjectTrack, Placeless):
    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        super().__init__(inlet, values, extent)
        if len(extent) == 3 and self.given.ndim > 1:
            counts = np.diff(self.starts)
            self.refuse_frames(counts * (counts == self.given.shape[1]), extent, "[T,N]")

    def finished(self, field: Field, extent: Extent) -> Array:
        if self.given.dtype.kind != "u" or field.dtype.kind == "u":
            return self.given
        if (signed := self.given.astype(field.dtype)).min(initial=0) < 0:
            raise Refusal(
                f"{field.name}: padding with -1 makes it int64, and {self.given.max()} "
                "does not fit that. Give such ids as strings, or as tf.bitcast(ids, tf.int64)."
            )
        return signed

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        return Sketch(tags=self.given[self.span(row)] if self.given.ndim == 1 else None)


class PerBox(RowTarget, builtin=True):
    """Data with one row for each bounding box, such as class labels, of any dtype.

    A row is dropped with its box, and its values never change. Where rows are padded, unsigned
    `[N]` or `[N,C]` values get a wider signed dtype, so that the padding is -1 and never a class.

    Args:
        per_frame: Whether it is `[T,N,...]`, and also follows a change of frames.
    """

    per_frame: Literal[False, True] | None = params.choice(default=None, kw_only=True)

    plain_track = PerBoxTrack
    has_place = False

    def accepts(self, array: Array) -> bool:
        return True

    @property
    def track_class(self) -> type[Track]:
        return per_frame.FrameTrack if self.per_frame else PerBoxTrack

    def describe_field(
        self, field: Field, shape: Shape, spec: Spec, place: Place
    ) -> tuple[Field, Spec]:
        shape = per_frame.of_one_frame(shape, spec) if self.per_frame else shape
        return following(field, shape, place), spec

    def as_output(self, field: Field, spec: Spec) -> Field:
        assert field.owner is not None
        is_dense = spec.batch and not spec.is_ragged(field)
        is_padded = spec.fields[field.owner].padded or (self.per_frame and spec.resliced_by)
        if field.dtype.kind != "u" or len(field.tail) > 1 or not (is_dense or is_padded):
            return field
        return replace(field, dtype=np.dtype(f"i{min(2 * field.dtype.itemsize, 8)}"))

    def stand_in(self, size: tuple[int, int]) -> Array | int:
        return np.array(["stand-in"])
