"""The outlines of objects, as labeling tools draw them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core import params
from augpipe.core.buffers import Array
from augpipe.core.columns import Rows
from augpipe.core.errors import Refusal, located
from augpipe.core.limits import limits
from augpipe.core.matrix import EPSILON, Rect
from augpipe.core.spec import Dim, Field, Shape, Spec
from augpipe.core.steps import Step, Warp
from augpipe.core.target import ObjectKind, Output, PixelKind, ShapeKind
from augpipe.geometry import convex, outlines, rasterizing
from augpipe.targets.objects import units
from augpipe.targets.objects.base import following, points_on_ellipse
from augpipe.targets.objects.dtypes import as_dtype
from augpipe.targets.objects.instance_masks import InstanceMasks
from augpipe.targets.objects.object_track import Index, ShapeTrack
from augpipe.targets.objects.outlines import (
    Outlines,
    OutlineTrack,
    for_all_frames,
    format_of,
    has_area,
    sides_of,
)
from augpipe.targets.objects.padding import PADDING, check_stack
from augpipe.targets.objects.predictions import followed
from augpipe.targets.pixels.base import check_equal
from augpipe.targets.target import Place
from augpipe.targets.track import (
    Extent,
    Inlet,
    Kept,
    Outlet,
    Sides,
    Sketch,
    Track,
    Values,
    starts_of,
)

PolygonFormat: TypeAlias = Literal["xy", "yx", "rel_xy", "rel_yx"]

_SPARE_VERTICES = 8
"""The extra vertices that `PadBoxes` allows for clipping, if `max_vertices` is not given."""
_MOST_STRAY = 1.0
"""How many pixels an outline may move when it is simplified to fit `max_vertices`."""


@dataclass(frozen=True)
class _PolygonField(Field):
    vertices: Dim = None
    """The number of input vertices. Clipping adds more, so the output may have another."""


class PolygonTrack(OutlineTrack["Polygons"], ShapeTrack):
    """Owns its rows, or else tells their owner which objects have nothing left."""

    _arrays = (*OutlineTrack._arrays, "blank")

    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        super().__init__(inlet, values, extent)
        self.measured_by = self.field.name
        self.rounds = inlet.final.dtype.kind == "i"
        self.paints = isinstance(inlet.final.target, PixelKind)
        if self.paints:
            self.tolerance = 0
        self.image_sizes = np.empty((len(values), 2), np.int64)
        """The height and the width of each sample."""
        self.image_sizes[:, 0], self.image_sizes[:, 1] = extent[-2:]

    def _read(self, size: Sides) -> Array:
        given, format = self.given, self.target.format
        self.vertices = given.shape[1]
        if not given.size:
            self.blank = np.ones(len(given), bool)
            return np.zeros((len(given), 1, 2))
        if given.shape[2] != 2:
            raise ValueError(_wrong_shape(given.shape))
        points = np.array(given[..., ::-1] if format.endswith("yx") else given, float, order="C")
        low, high = points.min(), points.max()
        if not np.isfinite(low + high):
            self.refuse(~np.isfinite(points).all(axis=2), "is NaN or infinite. Pad with -1.")
        if low <= PADDING:
            real = (points[..., 0] != PADDING) | (points[..., 1] != PADDING)
            self.refuse(
                real[:, 1:] > real[:, :-1],
                "is padding, but vertices follow it. Put the padding last, and give each part of "
                "an object a row of its own.",
            )
            last = np.maximum(np.count_nonzero(real, axis=1), 1) - 1
            points = np.where(real[..., None], points, points[np.arange(len(points)), last, None])
        if low <= 0:
            self.refuse(
                _padded_with_zeros(given),
                "ends in (0, 0), which looks like padding. Pad with -1, as in padded_batch(..., "
                "padding_values=-1.0). If that is a real vertex, start the polygon with it.",
            )
        if format.startswith("rel_"):
            if high > units.LARGEST_RELATIVE:
                self.refuse(
                    (points > units.LARGEST_RELATIVE).any(axis=2), units.looks_like_pixels(format)
                )
            points *= sides_of(size)
        self.blank = ~has_area(points)
        """The objects that came without an outline."""
        return points

    def link(self, tracks: Sequence[Track]) -> None:
        if self._meet_owner(tracks):
            self._fit_boxes()

    def move(self, step: Warp, rows: Rows) -> None:
        super().move(step, rows)
        self.image_sizes[rows, 0], self.image_sizes[rows, 1] = step.size

    def cover(self, region: Array, row: int, through_masks: bool) -> None:
        """With `through_masks` the polygons lose the region, and their boxes shrink with them."""
        if not through_masks:
            return super().cover(region, row, False)
        left = self._left(row)
        fractions = 1 - rasterizing.covered(self.points[left], region)
        chosen, fractions = left[fractions < 1], fractions[fractions < 1]
        if len(cut := chosen[fractions > 0]):
            self._set(cut, convex.stacked([self._without(p, region) for p in self.points[cut]]))
        self.visible[chosen] *= fractions
        if self.owner is not self and self.owner.measured_by == self.field.name:
            self.owner.shrink(row, chosen - self.starts[row], self.corners(chosen), fractions)
            self.owner.obscure(region, row, np.flatnonzero(self.blank[self.span(row)]))

    def _without(self, polygon: Array, region: Array) -> Array:
        mask, left, top = rasterizing.patch(polygon)
        mask &= ~region[top : top + mask.shape[0], left : left + mask.shape[1]]
        return np.add(rasterizing.traced(mask, self.tolerance), (left, top))

    def keep_centers(self, rect: Rect, row: int) -> None:
        if self.owner is self:
            super().keep_centers(rect, row)

    def take(self, rows: Sequence[int], extent: Extent) -> Self:
        twin = super().take(rows, extent)
        twin.image_sizes = self.image_sizes[list(rows)]
        return twin

    def settle(self) -> None:
        if self.paints:
            left = np.flatnonzero(self.visible)
            self.visible[left] *= rasterizing.has_pixels(self.points[left])
        if self.owner is not self:
            self.owner.keep_only(self.present(final=True) | self.blank)
            self._fit_boxes()

    def _fit_boxes(self) -> None:
        if self.owner.fits_to(self.field.name):
            left = np.flatnonzero(self.visible)
            self.owner.fit(left, self.corners(left))

    def _is_large(self, chosen: Index) -> Array | bool:
        if not (self.rounds or self.target.min_area):
            return True
        points = np.rint(self.points[chosen]) if self.rounds else self.points[chosen]
        areas = np.abs(outlines.fan(points).sum(axis=1))
        return has_area(points) & (areas >= self.target.min_area - EPSILON)

    def boxes(self, row: int) -> Array | None:
        return super().boxes(row) if self.owner is self else None

    def filled(self, row: int) -> Array:
        return self.visible[self.span(row)] > 0

    def union(self, row: int, which: Index) -> Array:
        """A bool mask of some objects of a sample."""
        chosen = self.span(row)
        shown = self.points[chosen][which][self.visible[chosen][which] > 0]
        return rasterizing.union(shown, tuple(self.image_sizes[row].tolist()))

    def mask(self, row: int) -> Array:
        return self.union(row, slice(None))[..., None]

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        chosen = self.span(row)
        shown = self.visible[chosen, None, None] > 0
        return Sketch(outlines=np.where(shown, self.points[chosen], np.nan), solid=True)

    def close(self, outlet: Outlet, extent: Extent, kept: Kept | None) -> Output:
        if not isinstance(outlet.field.target, PixelKind):
            return super().close(outlet, extent, kept)
        assert kept is not None
        try:
            return self._rasterized(outlet, kept)
        except ValueError as error:
            raise located(error, self.field.name, "Rasterize") from None

    def _rasterized(self, outlet: Outlet, kept: Kept) -> Output:
        sizes = list(map(tuple, self.image_sizes.tolist()))
        starts = starts_of(kept.samples, len(sizes))
        counts = np.diff(starts).tolist() if kept.length is None else [kept.length] * len(sizes)
        for count, (height, width) in zip(counts, sizes, strict=True):
            what = f"a stack of {count} masks of {height}x{width}"
            check_stack((count, height, width), what)
        if outlet.ragged:
            shapes = zip(counts, sizes, strict=True)
            masks: Output = [np.zeros((count, *size), np.uint8) for count, size in shapes]
        else:
            check_equal(self.field, sizes)
            masks = np.zeros((len(sizes), counts[0], *sizes[0]), np.uint8)
        points = self.points[kept.objects] * (self.visible[kept.objects, None, None] > 0)
        for row, planes in enumerate(masks):
            rasterizing.paint(points[starts[row] : starts[row + 1]], planes)
        return masks if outlet.batched else masks[0]

    def result(self, field: Field, extent: Extent, objects: Index) -> Array:
        shown = np.zeros(len(self.points), bool)
        shown[objects] = self.visible[objects] > 0
        points, counts = self.points, outlines.corner_counts(self.points) * shown
        most = int(counts.max(initial=0))
        room = field.tail[0] or (
            self.vertices + _SPARE_VERTICES if field.padded else max(self.vertices, most)
        )
        limits.check("output_pixels", room * (field.rows or 1), f"{field.name}: {room} vertices")
        points = convex.widened(points, room)[:, :room]
        if most > room:
            points, long = points.copy(), counts > room
            points[long] = self._shortened(self.points[long], room, field)
            counts[long] = outlines.corner_counts(points[long])
        if format_of(field).startswith("rel_"):
            points = points / sides_of(self.sizes(extent))
        result = as_dtype(
            points[..., ::-1] if format_of(field).endswith("yx") else points, field.dtype
        )
        result[np.arange(room) >= counts[:, None]] = PADDING
        # A later pipeline would mistake a last vertex at (0, 0) for padding.
        doubtful = _ends_in_zeros(result)
        result[doubtful] = np.roll(result[doubtful], 1, axis=1)
        return result

    def _shortened(self, long: Array, room: int, field: Field) -> Array:
        points, rows = outlines.listed(long)
        short, errors = outlines.thinned(points, rows, np.zeros(len(rows), bool), 0.0, room)
        if errors.max() > _MOST_STRAY and not field.truncates:
            count = np.count_nonzero(rows == errors.argmax())
            raise Refusal(
                f"PadBoxes on {field.name}: a polygon of {count} vertices does not fit "
                f"max_vertices={room}, and fewer would move its outline by {errors.max():.1f} "
                "pixels. Raise it, or pass truncate=True to take the closest outline that fits."
            )
        return convex.widened(short, room)


class Polygons(Outlines, ShapeKind, builtin=True):
    """One polygon for each object, `[N,V,2]`. Shorter ones are padded with -1, or it is ragged.

    Every edge of the image cuts them, so the number of vertices can grow. The pieces of one object
    stay one row, joined by lines without width. The rows are those of the bounding boxes beside
    them, if there are any. An object is dropped when nothing is left of its polygon.

    Args:
        format: "xy" or "yx" in pixels, or "rel_xy" or "rel_yx" in fractions of the image's sides.
        min_visibility: An object is dropped if less than this fraction of its area is left.
        min_area: An object is dropped if its area is smaller, in output pixels.
        per_frame: False confirms that the rows are objects, where a clip has as many frames. In a
            clip they hold for every frame.
    """

    format: PolygonFormat = params.choice(default="xy")
    min_visibility: float = params.number(default=0, low=0, high=1, kw_only=True)
    min_area: float = params.number(default=0, low=0, kw_only=True)
    per_frame: Literal[False] | None = params.custom(for_all_frames, default=None, kw_only=True)

    track_class = PolygonTrack
    yields_rows = True
    vertex_padding = PADDING

    @property
    def empty_tail(self) -> tuple[int, ...]:
        return (0, 2)

    def describe_field(
        self, field: Field, shape: Shape, spec: Spec, place: Place
    ) -> tuple[Field, Spec]:
        if len(shape) != 3 or shape[2] not in (2, None):
            raise ValueError(_wrong_shape(shape))
        self.check_dtype(self.format, field.dtype)
        field = _PolygonField(**vars(following(field, shape, place)), vertices=shape[1])
        return replace(field, tail=(None, 2)), spec

    def after_padding(self, field: Field, vertices: int | None) -> Field:
        assert isinstance(field, _PolygonField)
        room = vertices or (None if field.vertices is None else field.vertices + _SPARE_VERTICES)
        return replace(field, tail=(room, 2))

    def padded_alike(self, batches: list[Output]) -> list[Output]:
        most = max(batch[0].shape[1] for batch in batches)

        def widened(polygons: Array) -> Array:
            lacking = [(0, 0)] * (polygons.ndim - 2) + [(0, most - polygons.shape[-2]), (0, 0)]
            return np.pad(polygons, lacking, constant_values=PADDING)

        return [list(map(widened, b)) if isinstance(b, list) else widened(b) for b in batches]

    def after_rasterizing(self, field: Field) -> Field:
        dtype, target = np.dtype(np.uint8), _Painted()
        return replace(field, target=target, dtype=dtype, tail=(), levels=target.levels_for(dtype))

    def invert_value(
        self, value: ArrayLike, steps: Sequence[Step], extent: tuple[int, ...]
    ) -> Array:
        value = self.from_list(value) if isinstance(value, list | tuple) else np.asarray(value)
        if not value.size:
            return value.copy()
        if value.ndim not in (2, 3) or value.shape[-1] != 2:
            raise ValueError(_wrong_shape(value.shape))
        rows = value.reshape(-1, *value.shape[-2:])
        track, extent = followed(PolygonTrack, self, rows, steps, extent)
        result = track.result(replace(track.field, tail=(None, 2)), extent, slice(None))
        return result if value.ndim == 3 else result[0]

    def from_list(self, value: Sequence[ArrayLike]) -> Array:
        """A list of outlines as one array. It also takes OpenCV's contours, which are `[V,1,2]`."""
        rings = [np.asarray(ring, None if hasattr(ring, "dtype") else np.float32) for ring in value]
        for ring in rings:
            if ring.size and ring.shape[1:] not in ((2,), (1, 2)):
                raise ValueError(f"each polygon must be [V,2], got one of shape {ring.shape}")
        dtype = np.result_type(np.int8, *{ring.dtype for ring in rings if ring.size} or ["f"])
        result = np.full((len(rings), max(map(len, rings), default=0), 2), PADDING, dtype)
        for into, ring in zip(result, rings, strict=True):
            into[: len(ring)] = ring.reshape(-1, 2)
        return result

    def stand_in(self, size: tuple[int, int]) -> Array | int:
        return points_on_ellipse(24, self.format, size)


class _Painted(InstanceMasks, ObjectKind, builtin=True, hidden=True):
    """Polygons after `Rasterize`. They still move as polygons, and are painted at the end."""

    yields_rows = True


def _ends_in_zeros(given: Array) -> Array:
    """Which polygons end in (0, 0) that may be padding.

    It is a real vertex if the polygon starts there too, or if both of its neighbors lie on the
    image's top and left edges.
    """
    doubtful = (given[:, -1:] == 0).all(axis=(1, 2)) & given[:, :1].any(axis=(1, 2))
    for row in np.flatnonzero(doubtful).tolist():
        first, last = given[row][given[row].any(axis=1)][[0, -1]]
        doubtful[row] = not (first[0] == last[1] == 0 or first[1] == last[0] == 0)
    return doubtful


def _padded_with_zeros(given: Array) -> Array:
    """Which polygons seem to be padded with zeros.

    A single (0, 0) at the end counts only if another polygon fills its row, and none is padded with
    -1.
    """
    doubtful = _ends_in_zeros(given)
    if not doubtful.any():
        return doubtful
    ends = given[:, -1]
    if given.shape[1] > 3 and ends.any() and not (ends == PADDING).all(axis=1).any():
        return doubtful
    return doubtful & ~given[:, -2].any(axis=1)


def _wrong_shape(shape: Shape) -> str:
    return (
        f"Polygons must be [N,V,2] for each image, got {shape}. Reshape flat lists of x and y "
        "into pairs, and give one polygon as [1,V,2]."
    )
