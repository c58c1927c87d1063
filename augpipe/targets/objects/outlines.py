"""The base of rotated boxes and polygons: an outline that is clipped at every edge."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Generic, Self, TypeVar, cast

import numpy as np

from augpipe.core import columns
from augpipe.core import matrix as mx
from augpipe.core.buffers import Array
from augpipe.core.columns import Rows
from augpipe.core.levels import Levels
from augpipe.core.matrix import EPSILON
from augpipe.core.spec import Field
from augpipe.core.steps import Displace, Step, Warp
from augpipe.core.target import ObjectKind, Output
from augpipe.geometry import clipping, convex, displacement, outlines, rasterizing
from augpipe.render.raster import Raster
from augpipe.render.style import Style
from augpipe.targets.objects import units
from augpipe.targets.objects.base import Coordinates
from augpipe.targets.objects.box_formats import BOX_FORMATS, BoxFormat, from_corners, to_corners
from augpipe.targets.objects.boxes import Boxes
from augpipe.targets.objects.dtypes import with_fractions
from augpipe.targets.objects.object_track import ALL, Index, OwnerTrack
from augpipe.targets.track import Extent, Inlet, Kept, Mix, Outlet, Sides, Values

_Target = TypeVar("_Target", bound="Outlines")


class OutlineTrack(OwnerTrack, Generic[_Target]):
    """`points` is the visible part of each object. A dropped object has `visible` 0."""

    _arrays: tuple[str, ...] = ("points", "visible")
    hides = True
    tolerance = 0.9
    """How far an outline that is traced from pixels may deviate from their edges."""

    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        super().__init__(inlet, values, extent)
        self.target = cast(_Target, self.field.target)
        self.fused, self.tails, size = inlet.fused, None, self.sizes(extent)
        points = self._read(size)
        if not (format := self.target.format).startswith("rel_"):
            self.refuse(
                units.relative_outlines(points, self.samples, size), units.looks_relative(format)
            )
        if len(extent) == 3:
            self.refuse_frames(np.diff(self.starts), extent)
        solid = has_area(points)
        self.points, fractions = clipping.clip(points, size, self.fused, tidy=True)
        self.visible = (solid & (fractions > 0)).astype(np.float64)
        self.hidden: dict[int, Raster] = {}
        """For some samples, a mask of what is covered.

        It moves with the image, so an area that is covered twice, or covered and then cropped, is
        lost only once.
        """

    def _read(self, size: Sides) -> Array:
        """Check `given`, and convert it to new float64 polygons in pixels. Padding has no area."""
        raise NotImplementedError

    def _is_large(self, chosen: Index) -> Array | bool:
        """Which objects pass the limits on size, as they are returned."""
        raise NotImplementedError

    def result(self, field: Field, extent: Extent, objects: Index) -> Array:
        """A row for each object, in the format of `field`. Only those of `objects` matter."""
        raise NotImplementedError

    def move(self, step: Warp, rows: Rows) -> None:
        chosen, spread = self.objects(rows)
        matrix = tuple(v[:, None] if columns.is_column(v) else v for v in spread(step.matrix))
        self._move(chosen, matrix)
        self._cut(chosen, mx.move_points(matrix, self.points[chosen]), spread(step.size))
        if self.hidden:
            many = np.atleast_1d(rows).tolist()
            for row, own in zip(many, step.split_rows(len(many)), strict=True):
                self._move_hidden(own, row)

    def _move_hidden(self, step: Step, row: int) -> None:
        if row in self.hidden:
            self.hidden[row].pending.append(step)

    def _move(self, chosen: Index, matrix: mx.Matrix) -> None:
        """Warp whatever a subclass keeps besides the outline."""

    def distort(self, step: Displace, row: int) -> None:
        self._move_hidden(step, row)
        if not len(chosen := self._left(row)):
            return
        before = self.points[chosen]
        after, torn = displacement.distorted(step.offsets, before)
        self._cut(chosen[~torn], after[~torn], step.offsets.shape[:2])
        shifts = np.full((len(chosen), 2), np.nan)
        if torn.any():
            pieces = displacement.Pieces(step.offsets)
            found, shifts[torn] = zip(
                *(pieces.follow(each, self.tolerance) for each in before[torn]), strict=True
            )
            self._set(chosen[torn], convex.stacked(found))
            self.visible[chosen[torn]] *= [len(each) > 1 for each in found]
        self._distort(chosen, step.offsets, torn, shifts)

    def _distort(self, chosen: Array, offsets: Array, torn: Array, shifts: Array) -> None:
        """Distort whatever a subclass keeps besides the outline.

        `shifts` is NaN, except for `torn` objects that moved in one piece.
        """

    def reslice(self, step: Step, row: int) -> None:
        """Do nothing: an outline applies to every frame."""

    def cover(self, region: Array, row: int, through_masks: bool) -> None:
        if not (through_masks and self.measured_by):
            self.hidden[row] = _mask(region | self._hidden(row) if row in self.hidden else region)

    def _hidden(self, row: int) -> Array:
        return self.hidden[row].render()[..., 0] > 0

    def _fractions(self, chosen: Index) -> Array:
        """How much of each object is neither cut off nor covered."""
        fractions = self.visible[chosen]
        if self.hidden:
            fractions, points, samples = fractions.copy(), self.points[chosen], self.samples[chosen]
            for row in self.hidden.keys() & set(samples.tolist()):
                own = samples == row
                fractions[own] *= 1 - rasterizing.covered(points[own], self._hidden(row))
        return fractions

    def obscure(self, region: Array, row: int, which: Index) -> None:
        """Lower the visible fraction of some objects of a sample by the part under `region`."""
        chosen = np.arange(self.starts[row], self.starts[row + 1])[which]
        self.visible[chosen] *= 1 - rasterizing.covered(self.points[chosen], region)

    def shrink(self, row: int, which: Array, corners: Array, fractions: Array) -> None:
        """Change only the visible fraction, since `corners` do not describe an outline."""
        self.visible[which + self.starts[row]] *= fractions

    def take(self, rows: Sequence[int], extent: Extent) -> Self:
        twin = super().take(rows, extent)
        twin.hidden = {i: _mask(self._hidden(r)) for i, r in enumerate(rows) if r in self.hidden}
        return twin

    def merge(self, other: Self, mix: Mix, extent: Extent) -> None:
        # What covers one sample's objects does not cover the other's.
        for track in (self, other):
            track.visible, track.hidden = track._fractions(slice(None)), {}
        most = max(self.points.shape[1], other.points.shape[1])
        self.points, other.points = (convex.widened(t.points, most) for t in (self, other))
        super().merge(other, mix, extent)

    def corners(self, chosen: Index = ALL) -> Array:
        """The axis-aligned bounding boxes of the outlines, `[N,4]` `xyxy`."""
        return outlines.bounds(self.points[chosen])

    def present(self, chosen: Index = ALL, *, final: bool = False) -> Array:
        """Which objects are still there. The limits on size are for the `final` image only."""
        stays = self._fractions(chosen) >= max(self.target.min_visibility - EPSILON, 1e-12)
        return stays & self._is_large(chosen) if final else stays

    def boxes(self, row: int) -> Array | None:
        return self.corners(chosen := self.span(row))[self.present(chosen)]

    def kept(self, outlet: Outlet, extent: Extent) -> Kept:
        stays, field = self.present(final=True), outlet.field
        if field.dtype.kind == "i" and format_of(field) in BOX_FORMATS:
            boxes = to_corners(self._upright(field, extent), format_of(field), extent)
            stays &= (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        return self.survivors(stays, outlet)

    def close(self, outlet: Outlet, extent: Extent, kept: Kept | None) -> Output:
        field = outlet.field
        assert kept is not None
        if not format_of(field).startswith("rel_"):
            self._move_tiny_shapes(kept.objects, extent)
        if format_of(field) in BOX_FORMATS:
            return self.written(self._upright(field, extent), outlet, kept)
        return self.written(self.result(field, extent, kept.objects), outlet, kept)

    def _upright(self, field: Field, extent: Extent) -> Array:
        return from_corners(self.corners(), format_of(field), self.sizes(extent), field.dtype)

    def _left(self, row: int) -> Array:
        """The positions of a sample's objects of which something is left."""
        return self.starts[row] + np.flatnonzero(self.visible[self.span(row)])

    def _cut(self, chosen: Index, points: Array, size: Sides) -> None:
        points, fractions = clipping.clip(points, size, self.fused, tidy=True)
        self._set(chosen, points)
        self.visible[chosen] *= fractions

    def _set(self, chosen: Index, points: Array) -> None:
        if type(chosen) is slice and len(points) == len(self.points):
            self.points = points
        else:
            self.points = convex.widened(self.points, points.shape[1])
            self.points[chosen] = convex.widened(points, self.points.shape[1])

    def _shown(self, chosen: Index) -> Array:
        """The outlines as they are returned."""
        return self.points[chosen]

    def _move_tiny_shapes(self, kept: Array, extent: Extent) -> None:
        """Move outlines within the first pixel to (0, 0), so that they do not look relative."""
        kept = kept[self.visible[kept] > 0]
        if not (self.points[kept, 0] <= units.LARGEST_FRACTION).all(axis=1).any():
            return
        shown = self._shown(kept)
        size = [side[kept] if isinstance(side, np.ndarray) else side for side in self.sizes(extent)]
        for place in np.flatnonzero(units.relative_outlines(shown, self.samples[kept], size)):
            shift = -shown[place].min(axis=0).clip(0)
            self._move(kept[place], mx.translation(*shift.tolist()))
            self.points[kept[place]] += shift


class Outlines(Coordinates, ObjectKind):
    """The base of rotated boxes and polygons."""

    if TYPE_CHECKING:

        @property
        def format(self) -> str: ...

        @property
        def min_visibility(self) -> float: ...

    @property
    def coordinate_format(self) -> str:
        return self.format

    def with_format(self, field: Field, format: str, angle: str | None = None) -> Field:
        field = with_fractions(field, format)
        if format in BOX_FORMATS:
            return replace(field, target=Boxes(cast("BoxFormat", format)), tail=(4,))
        return replace(field, target=self._in_format(format, angle))

    def _in_format(self, format: str, angle: str | None) -> Self:
        return self.with_arguments(format=format)


def format_of(field: Field) -> str:
    """The format of an output, which may be one of `Boxes`."""
    return field.target.coordinate_format or ""


def for_all_frames(value: object) -> object:
    if value not in (None, False):
        raise ValueError(
            f"cannot be {value!r}, since an outline holds for every frame. Give corners that "
            "differ from frame to frame as ap.Keypoints(per_frame=True)."
        )
    return value


def has_area(points: Array) -> Array:
    return np.abs(outlines.fan(points)).sum(axis=1) > EPSILON


def _mask(region: Array) -> Raster:
    pixels = region.astype(np.uint8)[..., None]
    return Raster(Style("what is covered", smooth=False), pixels, Levels(pixels.dtype))


def sides_of(size: Sides) -> Array:
    """The width and the height, shaped to broadcast against `[N,P,2]` points."""
    return np.stack(np.broadcast_arrays(*size[::-1]), axis=-1)[..., None, :]
