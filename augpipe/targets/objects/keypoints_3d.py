"""Keypoints in a volume: (x, y, z), where z runs along axis 0."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core import columns
from augpipe.core import matrix as mx
from augpipe.core.buffers import Array
from augpipe.core.columns import Rows
from augpipe.core.errors import located
from augpipe.core.matrix import EPSILON
from augpipe.core.spec import Field, Shape, Spec
from augpipe.core.steps import Displace, Frames, Placement, Step, Warp
from augpipe.core.target import Output
from augpipe.core.volume_steps import Displace3D, as_warp3d
from augpipe.geometry import inversion
from augpipe.targets.objects import units
from augpipe.targets.objects.dtypes import as_dtype
from augpipe.targets.objects.keypoint_track import mirrored_order
from augpipe.targets.objects.object_track import ObjectTrack
from augpipe.targets.objects.padding import PADDING
from augpipe.targets.objects.predictions import as_prediction
from augpipe.targets.track import Extent, Inlet, Kept, Outlet, Sketch, Values

if TYPE_CHECKING:
    from augpipe.targets.objects.keypoints import Keypoints

_SHAPES = "'xyz' keypoints must be [K,3], or [K,4] with a visibility last"


class Keypoint3DTrack(ObjectTrack):
    """Each sample is one object, and has its own extent in `sides`."""

    _arrays = ("given", "zyx", "hidden", "mirrored", "sides")
    hides = True

    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        super().__init__(inlet, values, extent)
        self.target = cast("Keypoints", self.field.target)
        if self.given.shape[-1] not in (3, 4):
            if self.given.size:
                raise ValueError(f"{_SHAPES}, got {values[0].shape}.")
            self.given = self.given.reshape(len(values), 0, 3)
        for count in [self.given.shape[1]] if self.tails is None else self.tails[:, 0].tolist():
            self.target.check_pairs(count)
        self.zyx = np.array(self.given[..., 2::-1], np.float64)
        self.refuse(
            ~np.isfinite(self.given).all(axis=-1) & ~np.isnan(self.zyx).any(axis=-1),
            "is infinite, or has NaN for its visibility. Write a missing point as three NaNs.",
        )
        self.refuse(
            units.relative_points(self.given, 3, self.samples, self.sizes(extent)),
            "looks relative, but 'xyz' is voxels. Multiply it by the width, height and depth.",
        )
        self.zyx[~_real(self.given)] = PADDING
        self.sides = np.array([columns.at(extent, row) for row in range(len(values))])
        self.hidden = _outside(self.zyx, self.sides[:, None])
        self.mirrored = np.zeros(len(values), bool)

    def move(self, step: Warp, rows: Rows) -> None:
        chosen = np.atleast_1d(rows).tolist()
        for row, own in zip(chosen, step.split_rows(len(chosen)), strict=True):
            self.zyx[row, :, :0:-1] = mx.move_points(own.matrix, self.zyx[row, :, :0:-1])
            self.mirrored[row] ^= mx.determinant(own.matrix) < 0
            self._frame(row, (self.sides[row, 0], *own.size))

    def distort(self, step: Displace, row: int) -> None:
        xy = self.zyx[row, :, :0:-1].copy()
        if step.tiles is not None:
            xy = step.tiles.follow(xy)
        else:
            xy, found = inversion.follow_points(step.offsets, xy)
            xy[~found] = PADDING - 1
        self.zyx[row, :, :0:-1] = xy
        self._frame(row, self.sides[row])

    def reslice(self, step: Step, row: int) -> None:
        extent = tuple(self.sides[row].tolist())
        if isinstance(step, Displace3D):
            places, found = step.spline.followed(self.zyx[row] - 0.5)
            # A point that the output does not show is put outside the volume.
            self.zyx[row] = np.where(found[:, None], places + 0.5, PADDING - 1)
        elif move := as_warp3d(_placed(step), extent):
            self.zyx[row] = self.zyx[row] @ move.matrix[:3, :3].T + move.matrix[:3, 3]
            self.mirrored[row] ^= step.mirrors
        else:
            raise ValueError(
                f"{self.field.name} holds 'xyz' points, which cannot follow slices that are "
                "unevenly spaced. Use Resize3D, or a 3D crop."
            )
        self._frame(row, step.extent_after(extent))

    def cover(self, region: Array, row: int, through_masks: bool) -> None:
        y, x = self.zyx[row, :, 1:].clip(0, np.subtract(region.shape, 1)).astype(np.intp).T
        self.hidden[row] |= region[y, x]

    def result(self, is_prediction: bool = False) -> Array:
        """The output points. A prediction that is mapped back is never hidden or replaced."""
        points, real = self.given.copy(), _real(self.given)
        points[real, :3] = as_dtype(self.zyx[real, ::-1], points.dtype)
        points[self.hidden & real, 3:] = 0
        if not is_prediction:
            if points.shape[-1] == 3:
                # Without a visibility, a hidden point inside the volume is marked as missing.
                inside = ~_outside(points[..., ::-1], self.sides[:, None])
                points[self.hidden & real & inside] = PADDING
            units.center_relative_points(points, 3, self.samples, tuple(self.sides.T[1:]))
        if self.target.flip_pairs and points.size:
            order = mirrored_order(self.target.flip_pairs, points.shape[1])
            points[self.mirrored] = points[self.mirrored][:, order]
        return points

    def close(self, outlet: Outlet, extent: Extent, kept: Kept | None) -> Output:
        try:
            return self.written(self.result(), outlet, None)
        except ValueError as error:
            raise located(error, outlet.field.name) from None

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        points = self.result()[row].astype(np.float64)
        shown = _real(points) & (points[:, 3:] > 0).all(axis=-1)
        shown &= ~_outside(points[:, 2::-1], self.sides[row])
        return Sketch(dots=(points[:, :2], shown), depths=points[:, 2])

    def _frame(self, row: int, sides: ArrayLike) -> None:
        self.sides[row] = sides
        self.hidden[row] |= _outside(self.zyx[row], self.sides[row])


def described(target: "Keypoints", field: Field, shape: Shape, spec: Spec) -> Field:
    if not spec.frames:
        raise ValueError("'xyz' keypoints lie in a volume. Declare the scan as ap.Volume().")
    if len(shape) != 2 or shape[-1] not in (3, 4, None):
        raise ValueError(f"{_SHAPES}, got {shape}.")
    target.check_dtype("xyz", field.dtype)
    target.check_pairs(shape[0])
    return replace(field, tail=shape)


def undone(
    target: "Keypoints", value: ArrayLike, steps: Sequence[Step], extent: tuple[int, ...]
) -> Array:
    """Map predicted points back through `steps`, for `Trace.invert`."""
    value = as_prediction(value)
    if len(extent) < 3:
        raise ValueError("'xyz' keypoints lie in a volume, but the trace is of an image.")
    if not value.size:
        return value.reshape(0, 3) if value.ndim == 1 else value.copy()
    if value.ndim not in (1, 2):
        raise ValueError(f"{_SHAPES}, got {value.shape}.")
    field = Field("the prediction", target, value.dtype, value.shape)
    track = Keypoint3DTrack(Inlet(field, field), [np.atleast_2d(value)], extent)
    for step in steps:
        if isinstance(step, Warp):
            track.move(step, 0)
        else:
            track.reslice(step, 0)
    return track.result(is_prediction=True).reshape(value.shape)


def _placed(step: Step) -> Step:
    """`step`, with a choice of evenly spaced frames treated as a move along the depth."""
    if not isinstance(step, Frames) or step.placement:
        return step
    (stride, *others) = np.unique(np.diff(step.indices)).tolist() or [1]
    if others or not stride or step.indices.min() < 0:
        return step
    return Frames(step.indices, Placement(1 / stride, 0.5 - (step.indices[0] + 0.5) / stride))


def _real(points: Array) -> Array:
    """Which points are neither padding nor missing."""
    return (points[..., :3] != PADDING).any(axis=-1) & ~np.isnan(points[..., :3]).any(axis=-1)


def _outside(zyx: Array, sides: Array) -> Array:
    return np.logical_or.reduce((zyx < -EPSILON) | (zyx > sides + EPSILON), axis=-1)
