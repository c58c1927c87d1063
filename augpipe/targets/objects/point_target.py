"""The base of a user's own kind of label: anything that a few points describe."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core import columns, params
from augpipe.core import matrix as mx
from augpipe.core.buffers import Array
from augpipe.core.columns import Rows
from augpipe.core.errors import Refusal, located
from augpipe.core.spec import Field, Shape, Spec
from augpipe.core.steps import Displace, Frames, Step, Warp
from augpipe.core.target import Event, Output, PointKind
from augpipe.geometry import inversion
from augpipe.targets.objects.base import Coordinates, following
from augpipe.targets.objects.object_track import ObjectTrack, OwnerTrack
from augpipe.targets.objects.padding import PADDING
from augpipe.targets.target import Place
from augpipe.targets.track import Extent, Inlet, Kept, Outlet, Sketch, Track, Values

_MOST_MISS = 3
"""How many pixels `_searched` may miss by. In a strong distortion, neighbors differ this much."""
_NO_DEPTH = "its points are (x, y), so it cannot follow a move along the depth of a volume."


class PointTargetTrack(ObjectTrack):
    """Moves each sample's points, and calls `from_points` once, at the end."""

    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        super().__init__(inlet, values, extent)
        self.target = self.field.target_as(PointTarget)
        self.values: list[Array] = list(values)
        self.points = [self._to_points(row) for row in range(len(values))]
        self.is_like_frames = [
            len(extent) == 3 and value.ndim > 1 and len(value) == columns.at(extent, row)[0] > 1
            for row, value in enumerate(self.values)
        ]
        self.boxes_beside: dict[int, OwnerTrack] = {}
        self.box_counts: list[dict[int, int]] = []
        """For each sample: the number of real boxes, in each field with as many rows as this."""

    def link(self, tracks: Sequence[Track]) -> None:
        if self.target.per_box is not None:
            return
        self.boxes_beside = {
            index: track
            for index, track in enumerate(tracks)
            if isinstance(track, OwnerTrack) and track.field.owner == index
        }
        self.box_counts = self.box_counts or [
            {
                index: _count(boxes, row, final=False)
                for index, boxes in self.boxes_beside.items()
                if value.ndim > 1 and len(value) == boxes.starts[row + 1] - boxes.starts[row]
            }
            for row, value in enumerate(self.values)
        ]

    def move(self, step: Warp, rows: Rows) -> None:
        for place, row in enumerate(np.atleast_1d(rows).tolist()):
            self.points[row] = mx.move_points(columns.at(step.matrix, place), self.points[row])

    def distort(self, step: Displace, row: int) -> None:
        points = self.points[row].copy()
        known = np.isfinite(points).all(axis=-1)
        if step.tiles is not None:
            points[known] = step.tiles.follow(points[known])
        else:
            places, found = inversion.follow_points(step.offsets, points[known])
            for lost in np.flatnonzero(~found).tolist():
                places[lost] = _searched(step.offsets, points[known][lost])
            points[known] = places
        self.points[row] = points

    def reslice(self, step: Step, row: int) -> None:
        if not isinstance(step, Frames):
            raise located(ValueError(_NO_DEPTH), self.field.name, step.origin)
        if self.is_like_frames[row] and self.target.per_frame is None:
            problem = ValueError(
                "it has as many rows as the clip has frames. If it has one for each frame, choose "
                "the frames before the pipeline. If each row holds for every frame, say "
                "per_frame=False."
            )
            raise located(problem, self.field.name, step.origin, row)

    def take(self, rows: Sequence[int], extent: Extent) -> Self:
        twin = super().take(rows, extent)
        twin.values, twin.points = [self.values[r] for r in rows], [self.points[r] for r in rows]
        twin.is_like_frames = [self.is_like_frames[row] for row in rows]
        twin.box_counts = self.box_counts and [self.box_counts[row] for row in rows]
        return twin

    def close(self, outlet: Outlet, extent: Extent, kept: Kept | None) -> Output:
        self._check_boxes()
        results = [self.result(row) for row in range(len(self.values))]
        parts = [result[None] for result in results] if self.field.owner is None else results
        return self.written(self._joined(parts), outlet, kept)

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        xy = self.points[row].reshape(-1, 2)
        return Sketch(dots=(xy, np.logical_and.reduce((xy >= 0) & (xy <= size[::-1]), axis=-1)))

    def result(self, row: int) -> Array:
        """One sample's value for its moved points, in the shape and dtype that it came in."""
        value = self.values[row]
        if not value.size:
            return value.copy()
        try:
            result = np.asarray(self.target.from_points(self.points[row].copy(), value.copy()))
            if result.shape != value.shape or result.dtype.kind not in "fiu":
                raise ValueError(
                    f"it must return numbers in the shape of the value, {value.shape}, got "
                    f"{result.dtype} {result.shape}. Shapes are planned before any data flows."
                )
            padding = (value == PADDING).all(axis=-1, keepdims=True) & (value.shape[-1] > 1)
            return _as_dtype(np.where(padding, value, result), value.dtype)
        except ValueError as error:
            raise self._located(error, "from_points", row) from error

    def _to_points(self, row: int) -> Array:
        if not self.values[row].size:
            return np.empty((0, 2))
        try:
            points = np.array(self.target.to_points(self.values[row].copy()), np.float64)
            if points.shape[-1:] != (2,):
                raise ValueError(f"it must return (x, y) points [..., 2], got {points.shape}.")
        except ValueError as error:
            raise self._located(error, "to_points", row) from error
        return points

    def _located(self, error: ValueError, method: str, row: int) -> Refusal:
        return located(error, self.field.name, f"{type(self.target).__name__}.{method}", row)

    def _check_boxes(self) -> None:
        """Raise if a box was dropped, and this field's rows may belong to the boxes."""
        for row, counts in enumerate(self.box_counts):
            for index, count in counts.items():
                if _count(boxes := self.boxes_beside[index], row, final=True) < count:
                    problem = ValueError(
                        f"it has as many rows as {boxes.field.name}, which has lost a box. If each "
                        f"row belongs to a box, write {type(self.target).__name__}(per_box=True), "
                        "and it is dropped with its box. If not, write per_box=False."
                    )
                    raise located(problem, self.field.name, row=row)


class PointTarget(Coordinates, PointKind, builtin=True, hidden=True):
    """The base class for your own kind of label. Define `to_points` and `from_points`.

    augpipe moves the points with the image. They keep their order, also under a flip, and those
    that leave the image keep their coordinates. Annotated fields of the subclass are its
    parameters. Mixing, borders that repeat the image and moves along a volume's depth raise an
    error.

    Args:
        per_box: True if the first axis has a row for each bounding box, which is dropped with its
            box. False confirms that it has not, where there are as many boxes as rows.
        per_frame: False confirms that the rows are objects, where a clip has as many frames. In a
            clip they hold for every frame.
    """

    per_box: Literal[False, True] | None = params.choice(default=None, kw_only=True)
    per_frame: Literal[False] | None = params.choice(default=None, kw_only=True)

    track_class = PointTargetTrack

    def __post_init__(self) -> None:
        kind = type(self)
        if kind.to_points is PointTarget.to_points or kind.from_points is PointTarget.from_points:
            raise TypeError(
                f"{kind.__name__} needs the methods to_points(self, value) and "
                "from_points(self, points, value). Define them in a subclass of ap.PointTarget."
            )
        super().__post_init__()

    def to_points(self, value: Array) -> ArrayLike:
        """Return one sample's label as (x, y) points in pixels, `[..., 2]`. A subclass defines it.

        Args:
            value: The label, as an array.
        """
        raise NotImplementedError

    def from_points(self, points: Array, value: Array) -> ArrayLike:
        """Return the label for the moved points, in the shape of `value`. A subclass defines it.

        Args:
            points: The points from `to_points` after they were moved, as float64 pixels.
            value: The label before the pipeline.
        """
        raise NotImplementedError

    def describe_field(
        self, field: Field, shape: Shape, spec: Spec, place: Place
    ) -> tuple[Field, Spec]:
        _check_layout(self, shape, field.dtype)
        return following(field, shape, place) if self.per_box else replace(field, tail=shape), spec

    def check_event(self, event: Event, field: Field, spec: Spec) -> None:
        if event in (Event.SHIFT_DEPTH, Event.ROTATE_DEPTH):
            raise ValueError(_NO_DEPTH)
        if event in (Event.BLEND, Event.PASTE):
            raise ValueError(
                f"a mixed image shows several samples, and {type(self).__name__} does not say how "
                "their values are joined or covered. Leave the mixing out, or give the points as "
                "ap.Keypoints() beside boxes."
            )

    def invert_value(
        self, value: ArrayLike, steps: Sequence[Step], extent: tuple[int, ...]
    ) -> Array:
        array = self.from_list(value) if isinstance(value, list | tuple) else np.asarray(value)
        _check_layout(self, array.shape, array.dtype)
        field = Field("the prediction", self, array.dtype, array.shape)
        track = PointTargetTrack(Inlet(field, field), [array], extent)
        for step in steps:
            if isinstance(step, Warp):
                track.move(step, 0)
            else:
                track.reslice(step, 0)
        return track.result(0)

    def stand_in(self, size: tuple[int, int]) -> Array | int:
        raise ValueError(f"the pipeline needs {type(self).__name__}. Preview it with ap.show.")


def _check_layout(target: PointTarget, shape: Shape, dtype: np.dtype) -> None:
    if not shape or dtype.kind not in "fiu":
        raise ValueError(
            f"{type(target).__name__} must be an array of numbers with at least one axis for each "
            f"image, got {dtype} {shape}."
        )


def _searched(offsets: Array, point: Array) -> Array:
    """Find a point that the solver lost, by trying every pixel's offset. NaN if none shows it.

    Outside the image, the offset is that of the nearest pixel on the edge.
    """
    pixels = np.indices(offsets.shape[:2])[::-1].reshape(2, -1).T + 0.5
    places = point - offsets.reshape(-1, 2)
    misses = np.abs(places.clip(pixels[0], pixels[-1]) - pixels).max(axis=1)
    return places[misses.argmin()] if misses.min() <= _MOST_MISS else np.full(2, np.nan)


def _count(boxes: OwnerTrack, row: int, final: bool) -> int:
    return int(np.count_nonzero(boxes.present(boxes.span(row), final=final)))


def _as_dtype(values: Array, dtype: np.dtype) -> Array:
    """Integers are rounded. A number that `dtype` cannot hold is refused."""
    values = np.rint(values) if values.dtype.kind == "f" != dtype.kind else values
    with np.errstate(invalid="ignore", over="ignore"):
        result = values.astype(dtype)
    lost = np.isinf(result) & np.isfinite(values) if dtype.kind == "f" else result != values
    if lost.any():
        raise ValueError(f"{values[lost][0]:g} does not fit {dtype}. Cast the field to float32.")
    return result
