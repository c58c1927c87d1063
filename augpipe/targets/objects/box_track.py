"""How axis-aligned bounding boxes follow the image."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self, cast

import numpy as np

from augpipe.core import columns
from augpipe.core import matrix as mx
from augpipe.core.buffers import Array
from augpipe.core.columns import Rows
from augpipe.core.errors import Refusal, located
from augpipe.core.matrix import EPSILON
from augpipe.core.spec import Field
from augpipe.core.steps import Displace, Step, Tiling, Warp
from augpipe.core.target import Output, ShapeKind
from augpipe.geometry import clipping, convex, displacement
from augpipe.targets.objects import box_formats, remains
from augpipe.targets.objects.box_formats import FIRST_PIXELS, from_corners, to_corners
from augpipe.targets.objects.object_track import ALL, Index, OwnerTrack
from augpipe.targets.objects.padding import PADDING
from augpipe.targets.objects.units import LARGEST_RELATIVE
from augpipe.targets.track import Extent, Inlet, Kept, Mix, Outlet, Sides, Sketch, Track, Values

if TYPE_CHECKING:
    from augpipe.targets.objects.boxes import Boxes

# In a large image, float32 would round a thinner box to zero area.
_THINNEST = 2**-8
_CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])
_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)


class BoxTrack(OwnerTrack):
    """Holds boxes as two corners while all are axis-aligned, and as polygons once one is rotated.

    The polygons become bounding boxes again only at the end. A dropped box has `visible` 0.
    """

    _arrays: tuple[str, ...] = ("given", "points", "visible", "upright")
    hides = True
    remains: Array | None = None
    """Each box's `Remains`, or None if it fills its outline. Just None while all boxes do."""

    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        super().__init__(inlet, values, extent)
        self.target = cast("Boxes", self.field.target)
        self.fused, width = inlet.fused, self.given.shape[-1]
        if width != 4 and not (width > 4 and self.target.extra_columns):
            if self.given.size:
                shape = values[0].shape
                advice = box_formats.advice_for(shape)
                raise ValueError(f"Boxes must be [N,4] or [4], got shape {shape}.{advice}")
            self.given = self.given.reshape(0, self.field.tail[0] or 4)
        if len(extent) == 3 and self.field.owner is not None:
            self.refuse_frames(np.diff(self.starts), extent, "[T,4]")
        size = self.sizes(extent)
        corners = to_corners(self.given[:, :4], self.target.format, size)
        if len(corners):
            self._check(corners, size)
        self.points = _held(corners.reshape(-1, 2, 2), size)
        self.visible = np.ones(len(corners))
        self.upright = np.ones(len(corners), bool)

    def link(self, tracks: Sequence[Track]) -> None:
        if self.target.rule == "mask" and not any(
            isinstance(track.field.target, ShapeKind) and track.field.owner == self.field.owner
            for track in tracks
        ):
            raise Refusal(
                f"{self.field.name}: rule='mask' needs the objects' shapes. Declare a field of "
                "ap.InstanceMasks() or ap.Polygons() beside the boxes, or leave the rule out."
            )

    def move(self, step: Warp, rows: Rows) -> None:
        chosen, spread = self.objects(rows)
        if not columns.every(stays := mx.keeps_axes(step.matrix)):
            self._mark_rotated(chosen, ~np.asarray(spread([stays])[0]))
        entries, size = spread(step.matrix), spread(step.size)
        matrix = tuple(v[:, None] if columns.is_column(v) else v for v in entries)
        fractions = self._cut(chosen, mx.move_points(matrix, self.points[chosen]), size)
        if self.remains is not None:
            for place, index in enumerate(np.arange(len(self.points))[chosen].tolist()):
                if (left := self.remains[index]) is not None:
                    left = left.moved(columns.at(entries, place))
                    if 0 < fractions[place] < 1 - EPSILON:
                        left, fractions[place] = left.within(columns.at(size, place))
                    self.remains[index] = left
        self.visible[chosen] *= fractions

    def distort(self, step: Displace, row: int) -> None:
        chosen = self.span(row)
        self._mark_rotated(chosen, np.True_)
        if step.tiles is not None:
            return self._shuffle(step.tiles, chosen)
        if not len(left := chosen.start + np.flatnonzero(self.visible[chosen])):
            return
        distorted = displacement.distorted_boxes(step.offsets, self.points[left])
        self.visible[left] *= self._cut(left, distorted, step.offsets.shape[:2])
        if self.remains is not None:
            for index in left.tolist():
                self.remains[index] = self.remains[index] and self.remains[index].distorted(
                    step.offsets
                )

    def reslice(self, step: Step, row: int) -> None:
        """Do nothing: a box applies to every frame."""

    def cover(self, region: Array, row: int, through_masks: bool) -> None:
        if not (through_masks and self.measured_by):
            self.obscure(region, row, slice(None))

    def obscure(self, region: Array, row: int, which: Index) -> None:
        """Lower the visible fraction of some boxes of a sample by their part under `region`."""
        chosen = np.arange(*self.starts[row : row + 2])[which]
        self.visible[chosen] *= self._uncovered(chosen, region)

    def note_cover(self, region: Array, row: int, which: Array) -> None:
        chosen = which + self.starts[row]
        self.visible[chosen] *= self._uncovered(chosen, region) > 0

    def fits_to(self, name: str) -> bool:
        """Whether the field `name` should set the boxes, by calling `fit`."""
        return self.target.rule == "mask" and self.measured_by == name

    def fit(self, chosen: Array, corners: Array) -> None:
        """Give some objects new axis-aligned boxes. Padding stays padding."""
        real = (self.given[chosen, :4] != PADDING).any(axis=1)
        chosen, corners = chosen[real], corners[real]
        self._set(
            chosen, corners.reshape(-1, 2, 2) if self.points.shape[1] == 2 else corners[:, _CORNERS]
        )
        self.upright[chosen] = True

    def shrink(self, row: int, which: Array, corners: Array, fractions: Array) -> None:
        """Give some objects of a sample new boxes, and scale their visible fraction."""
        self.fit(chosen := which + self.starts[row], corners)
        self.visible[chosen] *= fractions

    def merge(self, other: Self, mix: Mix, extent: Extent) -> None:
        most = max(self.points.shape[1], other.points.shape[1])
        partial = self.remains is not None or other.remains is not None
        for track in (self, other):
            track._widen(most)
            if partial:
                track._with_remains()
        super().merge(other, mix, extent)

    def corners(self, chosen: Index = ALL) -> Array:
        """`[N,4]` `xyxy` pixels."""
        # NumPy reduces an outer axis many times faster than a short inner one.
        points = np.ascontiguousarray(self.points[chosen].swapaxes(0, 1))
        return np.concatenate([np.minimum.reduce(points), np.maximum.reduce(points)], axis=1)

    def present(
        self, chosen: Index = ALL, *, corners: Array | None = None, final: bool = False
    ) -> Array:
        """Which objects are still there. The limits on size are for the `final` image only."""
        corners = self.corners(chosen) if corners is None else corners
        width, height = corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]
        least_size = max(self.target.min_size - EPSILON, _THINNEST) if final else EPSILON
        min_fraction = max(self.target.min_visibility - EPSILON, 1e-12)
        stays = (np.minimum(width, height) >= least_size) & (self.visible[chosen] >= min_fraction)
        if final and self.target.min_area:
            stays &= width * height >= self.target.min_area - EPSILON
        if final and self.target.max_aspect:
            stays &= np.maximum(width, height) < np.minimum(width, height) * self.target.max_aspect
        return stays

    def kept(self, outlet: Outlet, extent: Extent) -> Kept:
        self._result, stays = self.returned(outlet.field, extent)
        return self.survivors(stays, outlet)

    def close(self, outlet: Outlet, extent: Extent, kept: Kept | None) -> Output:
        values = self.finished(outlet.field, extent) if kept is None else self._result
        return self.written(values, outlet, kept)

    def finished(self, field: Field, extent: Extent) -> Array:
        boxes, stays = self.returned(field, extent)
        boxes[~stays] = 0 if field.owner is None else PADDING
        boxes[(self.given[:, :4] == PADDING).all(axis=1)] = PADDING
        return boxes

    def boxes(self, row: int) -> Array:
        corners = self.corners(chosen := self.span(row))
        return corners[self.present(chosen, corners=corners)]

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        return Sketch(outlines=self.corners(self.span(row))[:, _CORNERS])

    def returned(self, field: Field, extent: Extent) -> tuple[Array, Array]:
        """The boxes in the output's format, and which of them pass the limits in that form."""
        corners, size = self.corners(), self.sizes(extent)
        format, dtype, given = field.target.coordinate_format or "", field.dtype, self.given[:, :4]
        if dtype.kind != "f" and format != self.target.format == "center_xywh":
            # Both ends of a side of odd length lie at .5, and must round the same way.
            corners += 1e-6
        try:
            boxes = from_corners(corners, format, size, dtype)
        except ValueError as error:
            raise located(error, field.name) from None
        if format == self.target.format and (format.endswith("wh") or dtype == np.float64):
            # Only in these cases can the trip through float64 corners change a box that did not
            # move.
            same = box_formats.unmoved(given, format, size, corners)
            boxes[same] = given[same]
        if dtype.char not in "fd":
            corners = to_corners(boxes, format, size)
        stays = self.present(corners=corners, final=True)
        if np.count_nonzero(corners[:, 2][stays] <= FIRST_PIXELS) and not format.startswith("rel_"):
            # A later pipeline would mistake so tiny a box for a relative one, unless it starts at
            # 0.
            tiny = box_formats.look_relative(boxes * stays[:, None], corners, self.samples, size)
            boxes[tiny] = from_corners(corners[tiny] * (0, 0, 1, 1), format, (1, 1), dtype)
        if self.given.shape[1] > 4:
            boxes = np.concatenate([boxes, self.given[:, 4:].astype(dtype)], axis=1)
        return boxes, stays

    def _uncovered(self, chosen: Array, region: Array) -> Array:
        """Remove `region` from what is left of each box. Returns the fraction that stays."""
        fractions, known = [], self._with_remains()
        for index, corners in zip(chosen.tolist(), self.corners(chosen).tolist(), strict=True):
            if (left := known[index]) is None:
                known[index], fraction = remains.uncovered(self.points[index], corners, region)
            else:
                known[index], fraction = left.beside(region)
            fractions.append(fraction)
        return np.array(fractions)

    def _with_remains(self) -> Array:
        if self.remains is None:
            self.remains = np.full(len(self.points), None)
            self._arrays = (*self._arrays, "remains")
        return self.remains

    def _shuffle(self, tiles: Tiling, chosen: slice) -> None:
        before, all_remains = self.points[chosen].copy(), self._with_remains()[chosen]
        points, parted = tiles.follow_polygons(before, self.fused)
        self._set(chosen, points)
        for place in parted.tolist():
            all_remains[place] = all_remains[place] or remains.of_polygon(before[place])
        for place, left in enumerate(all_remains):
            all_remains[place] = left and left.shuffled(tiles)

    def _mark_rotated(self, chosen: Index, rotated: Array | np.bool_) -> None:
        """Convert the boxes that are about to be rotated or distorted to polygons."""
        # A box outside the image was clipped to a line. Drop it, or rotating would give it an area.
        self.visible[chosen] *= self.present(chosen)
        self._widen(4)
        if self.target.rule == "ellipse":
            fresh = np.arange(len(self.points))[chosen][self.upright[chosen] & rotated]
            corners = self.corners(fresh)[:, None]
            first, second = corners[..., :2], corners[..., 2:]
            self._set(fresh, (first + second) / 2 + (second - first) / 2 * _CIRCLE)
            self.upright[fresh] = False

    def _widen(self, count: int) -> None:
        if self.points.shape[1] == 2 < count:
            self.points = self.points.reshape(-1, 4).take(_CORNERS, axis=1)
        self.points = convex.widened(self.points, count)

    def _set(self, chosen: Index, points: Array) -> None:
        self._widen(points.shape[1])
        self.points[chosen] = convex.widened(points, self.points.shape[1])

    def _cut(self, chosen: Index, points: Array, size: Sides) -> Array:
        """Clip `points` to an image of `size`. Returns the fraction of each area that is left."""
        if points.shape[1] > 2:
            points, fractions = clipping.clip(points, size, self.fused)
        elif np.count_nonzero((held := _held(points, size)) != points):
            before, after = points[:, 1] - points[:, 0], held[:, 1] - held[:, 0]
            areas = np.abs(after[:, 0] * after[:, 1]), np.abs(before[:, 0] * before[:, 1])
            points, fractions = held, areas[0] / np.maximum(areas[1], 1e-300)
        else:
            fractions = np.ones(len(points))
        self._set(chosen, points)
        return fractions

    def _check(self, corners: Array, size: Sides) -> None:
        """Refuse bad rows, and empty the padding rows of `corners`."""
        boxes, format = self.given[:, :4], self.target.format
        low, high = float(boxes.min()), float(boxes.max())
        if not math.isfinite(low + high):
            self.refuse(
                ~np.isfinite(boxes).all(axis=1),
                "has a NaN or infinite coordinate. Remove the row, or write -1 throughout it.",
            )
        if low <= PADDING:
            corners[(boxes == PADDING).all(axis=1)] = 0
        self.refuse(
            (corners[:, 2] < corners[:, 0]) | (corners[:, 3] < corners[:, 1]),
            f"ends before it starts when read as {format!r}. Check the format or the order.",
        )
        if format.startswith("rel_"):
            if high > LARGEST_RELATIVE:
                self.refuse(
                    (boxes > LARGEST_RELATIVE).any(axis=1),
                    f"looks like pixels, but {format!r} is 0..1. Declare Boxes({format[4:]!r}).",
                )
        elif np.count_nonzero((corners[:, 2] > 0) & (corners[:, 2] <= FIRST_PIXELS)):
            self.refuse(
                box_formats.look_relative(boxes, corners, self.samples, size),
                f"looks relative, but {format!r} is pixels. Declare Boxes('rel_{format}').",
            )


def _held(points: Array, size: Sides) -> Array:
    return np.minimum(np.maximum(points, 0), box_formats.sides(size)[..., None, :2])
