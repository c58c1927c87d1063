"""Boxes, keypoints and their values that differ from one frame of a clip to the next."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core import columns
from augpipe.core.buffers import Array
from augpipe.core.columns import Rows
from augpipe.core.errors import Refusal, located
from augpipe.core.matrix import Rect
from augpipe.core.spec import Dim, Field, Shape, Spec, agree
from augpipe.core.steps import Displace, Frames, Step, Warp
from augpipe.core.target import Output, PointKind
from augpipe.targets.objects.base import RowTarget
from augpipe.targets.objects.box_track import BoxTrack
from augpipe.targets.objects.object_track import ALL, Index, ObjectTrack, OwnerTrack
from augpipe.targets.objects.padding import PADDING, Padding, padded
from augpipe.targets.track import Extent, Inlet, Kept, Mix, Outlet, Sketch, Values

_ABSENT = -1


class FrameTrack(ObjectTrack):
    """Wraps the target's plain track, which has a row for each object in each frame.

    `given` is `[objects, frames]`, and holds indices into its sample's rows in that track. A change
    of frames only rearranges these indices.
    """

    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        field, lone = inlet.field, inlet.field.owner is None
        self.depths = np.broadcast_to(extent[0], len(values)).copy()
        cells, rows = [], []
        for row, (value, depth) in enumerate(zip(values, self.depths.tolist(), strict=True)):
            if not (lone or len(value)):
                value = value.reshape(depth, 0, *value.shape[2:])
            if len(value) != depth:
                raise located(ValueError(_other_depth(len(value), depth)), field.name, row=row)
            count = 1 if lone else value.shape[1]
            cells.append(
                np.arange(depth) if lone else np.arange(depth * count).reshape(depth, -1).T
            )
            rows.append(value if lone else value.reshape(depth * count, *value.shape[2:]))
        super().__init__(inlet, cells, extent)
        self.tails = None
        self._make_room(int(self.depths.max()))
        plain = replace(inlet, field=replace(field, owner=-1))
        try:
            self.plain = field.target_as(RowTarget).plain_track(plain, rows, extent)
        except Refusal as error:
            if not lone and error.row is not None:
                _name_the_frame(plain, values[error.row], extent, error.row)
            raise
        self.hides = self.plain.hides

    def as_given(self) -> Field:
        return self.plain.as_given()

    def move(self, step: Warp, rows: Rows) -> None:
        self.plain.move(step, rows)

    def distort(self, step: Displace, row: int) -> None:
        self.plain.distort(step, row)

    def cover(self, region: Array, row: int, through_masks: bool) -> None:
        self.plain.cover(region, row, through_masks)

    def keep_centers(self, rect: Rect, row: int) -> None:
        self.plain.keep_centers(rect, row)

    def reslice(self, step: Step, row: int) -> None:
        if not isinstance(step, Frames):
            raise self._refusal(step)
        chosen, nearest = self.span(row), np.floor(step.indices + 0.5).astype(np.intp)
        cells = np.where(step.indices < 0, _ABSENT, self.given[chosen][:, nearest])
        self._make_room(len(nearest))
        self.given[chosen] = _ABSENT
        self.given[chosen, : len(nearest)], self.depths[row] = cells, len(nearest)

    def take(self, rows: Sequence[int], extent: Extent) -> Self:
        twin = super().take(rows, extent)
        twin.plain, twin.depths = self.plain.take(rows, extent), self.depths[list(rows)]
        return twin

    def merge(self, other: Self, mix: Mix, extent: Extent) -> None:
        other.given = other._shifted(np.diff(self.plain.starts)[mix.rows])
        self.plain.merge(other.plain, mix, extent)
        super().merge(other, mix, extent)
        self._make_room(int(self.depths.max()))

    def close(self, outlet: Outlet, extent: Extent, kept: Kept | None) -> Output:
        field, plain, lone = outlet.field, self.plain, outlet.field.owner is None
        values = self._spread(plain.finished(field, extent), plain.padding)
        shapes = self.depths[:, None]
        if plain.tails is not None:
            shapes = np.hstack([shapes, plain.tails])
        self.tails = shapes if (shapes != shapes[0]).any() else None
        result = self.written(values, outlet, kept, plain.padding)
        if lone:
            return result
        if isinstance(result, np.ndarray):
            return np.ascontiguousarray(result.swapaxes(outlet.batched, outlet.batched + 1))
        if kept and kept.length is not None:
            result = [self._padded(rows, kept.length) for rows in result]
        return [np.ascontiguousarray(rows.swapaxes(0, 1)) for rows in result]

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        """The sketch of the first frame, with those of all frames attached."""
        whole, cells = self.plain.sketch(row, size), self.given[self.span(row)]
        frames = [self._of_frame(whole, row, each) for each in cells.T[: self.depths[row]]]
        return frames[0]._replace(frames=frames)

    def _of_frame(self, whole: Sketch, row: int, cells: Array) -> Sketch:
        if whole.dots is not None:
            xy, shown = (each[cells] for each in whole.dots)
            shown[cells < 0] = False
            return Sketch(dots=(xy, shown))
        return Sketch(tags=None if whole.tags is None else whole.tags[cells])

    def _shifted(self, offsets: Array) -> Array:
        return np.where(self.given < 0, _ABSENT, self.given + offsets[self.samples, None])

    def _spread(self, values: Array, absent: Padding) -> Array:
        """`[objects, frames, ...]` out of a value for each row of the plain track."""
        blank = padded((1, 1, *values.shape[1:]), values.dtype, self.field, absent)[0]
        cells = self._shifted(np.array(self.plain.starts))[:, : self.depths.max()]
        return np.concatenate([values, blank])[cells]

    def _padded(self, rows: Array, length: int) -> Array:
        result = padded((1, length, *rows.shape[1:]), rows.dtype, self.field, self.plain.padding)[0]
        result[: len(rows)] = rows
        return result

    def _make_room(self, depth: int) -> None:
        if (lacking := depth - self.given.shape[1]) > 0:
            self.given = np.pad(self.given, ((0, 0), (0, lacking)), constant_values=_ABSENT)


class FrameBoxTrack(FrameTrack, OwnerTrack):
    """An object stays as long as it has a box in at least one frame."""

    plain: BoxTrack

    def present(self, chosen: Index = ALL, *, final: bool = False) -> Array:
        return np.logical_or.reduce(self._spread(self.plain.present(final=final), 0)[chosen], 1)

    def keep_only(self, stays: Array | bool) -> None:
        self.given[~np.broadcast_to(stays, len(self.given))] = _ABSENT

    def kept(self, outlet: Outlet, extent: Extent) -> Kept:
        stays = self.plain.returned(outlet.field, extent)[1]
        return self.survivors(self._spread(stays, 0).any(axis=1), outlet)

    def boxes(self, row: int) -> Array:
        """For each object, the box around its boxes in all frames."""
        corners = np.where(self.plain.present()[:, None], self.plain.corners(), np.nan)
        paths = self._spread(corners, np.nan)[self.span(row)]
        around = np.hstack([np.fmin.reduce(paths[..., :2], 1), np.fmax.reduce(paths[..., 2:], 1)])
        return around[~np.isnan(around[:, 0])]

    def _of_frame(self, whole: Sketch, row: int, cells: Array) -> Sketch:
        assert whole.outlines is not None
        there = self.plain.present(self.plain.span(row))[cells] & (cells >= 0)
        return Sketch(outlines=np.where(there[:, None, None], whole.outlines[cells], np.nan))


def of_one_frame(shape: Shape, spec: Spec) -> Shape:
    """`shape` without its axis of frames, which must be the clip's."""
    if not spec.frames:
        raise ValueError(
            "per_frame=True needs a clip, but the image is a still one or a batch of them. "
            "Declare it ap.Video(), or leave per_frame out."
        )
    if not shape or not agree(shape[:1], spec.frames):
        raise ValueError(_other_depth(shape[0] if shape else 0, spec.frames[0]))
    return shape[1:]


def undone(
    target: RowTarget, value: ArrayLike, steps: Sequence[Step], extent: tuple[int, ...]
) -> Array:
    """Map a prediction back, for `Trace.invert`. A frame that the output lacks gets padding."""
    result = target.with_arguments(per_frame=False).invert_value(value, steps, extent)
    if len(extent) < 3 or result.ndim < 2 or len(result) != extent[0]:
        raise ValueError(
            f"the prediction has shape {result.shape}, but per_frame=True needs a row for each "
            f"frame of the pipeline's output, which is {extent}."
        )
    for step in steps:
        if isinstance(step, Frames):
            result = result[np.floor(step.indices + 0.5).astype(np.intp)]
            result[step.indices < 0] = PADDING
            if isinstance(target, PointKind):
                result[step.indices < 0, ..., 2:] = 0
    return result


def _other_depth(own: Dim, depth: Dim) -> str:
    return (
        f"per_frame=True says that its first axis is the frames, but it has {own} and the clip "
        f"has {depth}. Give every frame a row, with -1 for what is not in it."
    )


def _name_the_frame(inlet: Inlet, value: Array, extent: Extent, row: int) -> None:
    """Open one sample's frames one by one, so that an error names the frame and its row."""
    for frame, rows in enumerate(value):
        field = replace(inlet.field, name=f"{inlet.field.name}, frame {frame}")
        try:
            field.target_as(RowTarget).plain_track(
                replace(inlet, field=field), [rows], columns.at(extent, row)
            )
        except Refusal as error:
            error.row = row
            raise error from None
