"""Rotated boxes, as in aerial images and lines of text."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core import matrix as mx
from augpipe.core import params
from augpipe.core.buffers import Array
from augpipe.core.matrix import EPSILON
from augpipe.core.spec import Field, Shape, Spec, agree
from augpipe.core.steps import Step
from augpipe.geometry import clipping, inversion, outlines
from augpipe.targets.objects import units
from augpipe.targets.objects.dtypes import as_dtype
from augpipe.targets.objects.object_track import Index
from augpipe.targets.objects.outlines import Outlines, OutlineTrack, for_all_frames, sides_of
from augpipe.targets.objects.padding import PADDING
from augpipe.targets.objects.predictions import as_prediction, followed
from augpipe.targets.target import Place
from augpipe.targets.track import Extent, Mix, Sides, Sketch

OrientedFormat: TypeAlias = Literal["corners", "center_xywha", "rel_corners", "rel_center_xywha"]
Angle: TypeAlias = Literal["cw_radians", "cw_degrees", "ccw_radians", "ccw_degrees"]

# With y pointing down, an angle from the x axis towards the y axis is clockwise.
_RADIANS = {
    "cw_radians": 1.0,
    "cw_degrees": np.pi / 180,
    "ccw_radians": -1.0,
    "ccw_degrees": -np.pi / 180,
}


class OrientedTrack(OutlineTrack["OrientedBoxes"]):
    """`quads` are the corners, which are never clipped. `angles` are the input's, clockwise."""

    _arrays = (*OutlineTrack._arrays, "quads", "angles")

    def _read(self, size: Sides) -> Array:
        target, shape = self.target, self.given.shape[1:]
        if len(self.given) and shape not in target._tails:
            raise ValueError(target._wrong_shape(shape))
        self.given = given = self.given.reshape(-1, 8 if target.angle is None else 5)
        self.refuse(
            ~np.isfinite(given).all(axis=1), "has a NaN or infinite number. Remove the row."
        )
        values = np.array(given, np.float64, order="C")
        values[(given == PADDING).all(axis=1)] = 0
        relative = target.format.startswith("rel_")
        scale = sides_of(size) if relative else 1
        if target.angle is None:
            self.quads = values.reshape(-1, 4, 2) * scale
            self.angles = np.full(len(given), np.nan)
            self._check_order()
        else:
            self._check_numbers(values)
            self.angles = values[:, 4] * _RADIANS[target.angle]
            centers, sides = (values[:, :4].reshape(-1, 2, 2) * scale).view(np.complex128).T[0]
            self.quads = outlines.rectangle_corners(centers, sides, np.exp(1j * self.angles))
        if relative and values.max(initial=0) > units.LARGEST_RELATIVE:
            # A box may reach far past the edge, as it does after a small crop, but not start there.
            self.refuse(
                (outlines.bounds(self.quads / scale)[:, :2] > units.LARGEST_RELATIVE).any(axis=1),
                units.looks_like_pixels(target.format),
            )
        return self.quads.copy()

    def _check_order(self) -> None:
        corners = self.quads.view(np.complex128)[..., 0]
        sides = corners[:, [1, 2, 3, 0]] - corners
        crosses = (sides.conj() * sides[:, [1, 2, 3, 0]]).imag
        self.refuse(
            ((crosses > 1e-3).sum(axis=1) == 2) & ((crosses < -1e-3).sum(axis=1) == 2),
            "has sides that cross. Give the four (x, y) corners in their order around the box.",
        )

    def _check_numbers(self, values: Array) -> None:
        self.refuse(
            np.minimum(values[:, 2], values[:, 3]) < 0,
            f"has a negative side when read as {self.target.format!r}. Check the format.",
        )
        if (angle := self.target.angle or "").endswith("radians"):
            self.refuse(
                np.abs(values[:, 4]) > 2 * np.pi + 0.01,
                f"has an angle of more than 2 pi radians. If it is in degrees, declare "
                f"angle={angle.replace('radians', 'degrees')!r}.",
            )

    def _move(self, chosen: Index, matrix: mx.Matrix) -> None:
        self.quads[chosen] = mx.move_points(matrix, self.quads[chosen])

    def _distort(self, chosen: Array, offsets: Array, torn: Array, shifts: Array) -> None:
        before = self.quads[chosen]
        places, found = inversion.follow_points(offsets, before.reshape(-1, 2))
        quads = np.where(torn[:, None, None], before + shifts[:, None], places.reshape(-1, 4, 2))
        lost = np.where(torn, np.isnan(shifts[:, 0]), ~found.reshape(-1, 4).all(axis=1))
        # The corners of a torn box are meaningless, so fit it to all the pixels that show it.
        around = outlines.rectangles_along(self.points[chosen[lost]], _first_side(before[lost]))
        quads[lost] = outlines.rectangle_corners(*around)
        self.quads[chosen] = quads

    def merge(self, other: Self, mix: Mix, extent: Extent) -> None:
        """Mix in `other`. A box is clipped at its tile, so that it covers no other sample."""
        theirs = tuple(side[mix.rows] if isinstance(side, np.ndarray) else side for side in extent)
        for track, own in ((self, extent), (other, theirs)) if mix.corners is not None else ():
            within = clipping.clip(track.quads, track.sizes(own), track.fused)[0]
            areas = [np.abs(outlines.fan(each).sum(axis=1)) for each in (within, track.points)]
            mixed = track is other or np.isin(track.samples, mix.rows)
            intruding = np.flatnonzero((areas[0] > areas[1] + 1) & mixed)
            track.quads[intruding] = track._clipped(intruding)
        super().merge(other, mix, extent)

    def _is_large(self, chosen: Index) -> Array | bool:
        large: Array | bool = True
        if self.target.min_size:
            ways = outlines.smallest_rectangles(self.quads[chosen])[2]
            sides = outlines.rectangles_along(self.points[chosen], ways)[1]
            large = np.minimum(sides.real, sides.imag) >= self.target.min_size - EPSILON
        if self.field.dtype.kind == "i":
            large = np.logical_and(large, outlines.fan(np.rint(self._shown(chosen))).any(axis=1))
        return large

    def result(self, field: Field, extent: Extent, objects: Index) -> Array:
        target, quads = field.target_as(OrientedBoxes), self._shown(slice(None))
        scale = sides_of(self.sizes(extent)) if target.format.startswith("rel_") else 1
        if target.angle is None:
            tail = (8,) if len(field.tail) == 1 else (4, 2)
            return as_dtype(quads / scale, field.dtype).reshape(-1, *tail)
        centers, sides, ways = outlines.smallest_rectangles(quads)
        unit = _RADIANS[target.angle]
        # The margin keeps rounding errors from flipping a right angle between the two ends of the
        # range.
        angles = np.angle(ways) * np.sign(unit)
        angles -= np.pi * np.floor(angles / np.pi + (0.5 + 1e-7))
        unrotated = np.abs(ways - np.exp(1j * self.angles)) < 1e-9
        result = np.empty((len(quads), 5), field.dtype)
        numbers = np.stack([centers, sides], axis=1)[..., None].view(np.float64)
        result[:, :4] = (numbers / scale).reshape(-1, 4)
        result[:, 4] = np.where(unrotated, self.angles / unit, angles / abs(unit))
        return result

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        quads = self._shown(self.span(row))
        if self.target.angle is not None:
            quads = outlines.rectangle_corners(*outlines.smallest_rectangles(quads))
        return Sketch(outlines=quads)

    def _shown(self, chosen: Index) -> Array:
        """The corners as they are returned."""
        return self._clipped(chosen) if self.target.clip else self.quads[chosen]

    def _clipped(self, chosen: Index) -> Array:
        """The corners of boxes that have shrunk, along their own axes, to what is left."""
        points, quads = self.points[chosen], self.quads[chosen].copy()
        _, sides, ways = outlines.smallest_rectangles(quads)
        centers, left, _ = outlines.rectangles_along(points, ways)
        loss = sides - left
        cut = (np.maximum(loss.real, loss.imag) > 1e-3) & (self.visible[chosen] > 0)
        quads[cut] = outlines.rectangle_corners(centers[cut], left[cut], ways[cut])
        return quads


class OrientedBoxes(Outlines, builtin=True):
    """Rotated bounding boxes (OBB), as four corners or as a center, a size and an angle.

    Corners move exactly and keep their order, and five numbers give the smallest rectangle around
    them. An angle that has changed lies within 90 degrees of zero.

    Args:
        format: "corners" is `[N,8]` or `[N,4,2]`. "center_xywha" is `[N,5]`: center, width, height
            and angle. With "rel_" in front, x and the width are fractions of the image's width, and
            y and the height of its height.
        angle: Direction on the screen and unit of the angle: "cw_radians", "cw_degrees",
            "ccw_radians" or "ccw_degrees".
        min_visibility: A box is dropped if less than this fraction of its area is left.
        min_size: A box is dropped if a side of what is left is shorter, in output pixels.
        clip: Whether a box that an edge cuts shrinks along its own axes, and does not reach past
            the edge. It always shrinks at the edge of a `Mosaic` tile or a `CutMix` rectangle.
        per_frame: False confirms that the rows are objects, where a clip has as many frames. In a
            clip they hold for every frame.
    """

    format: OrientedFormat = params.choice()
    angle: Angle | None = params.choice(default=None)
    min_visibility: float = params.number(default=0, low=0, high=1)
    min_size: float = params.number(default=0, low=0)
    clip: bool = params.flag(default=False, kw_only=True)
    per_frame: Literal[False] | None = params.custom(for_all_frames, default=None, kw_only=True)

    track_class = OrientedTrack

    def _validate(self) -> None:
        if self.format.endswith("corners") and self.angle is not None:
            raise ValueError(f"{self.format!r} has no angle. Leave angle out.")
        if self.format.endswith("xywha") and self.angle is None:
            raise ValueError(
                f"{self.format!r} needs angle=, to say how the fifth number rotates a box on the "
                f"screen: one of {', '.join(map(repr, _RADIANS))}. OpenCV's is 'cw_degrees'."
            )

    @property
    def _tails(self) -> tuple[tuple[int, ...], ...]:
        return ((8,), (4, 2)) if self.angle is None else ((5,),)

    @property
    def empty_tail(self) -> tuple[int, ...]:
        return self._tails[0]

    def _wrong_shape(self, tail: Shape) -> str:
        shapes = "[N,8] or [N,4,2]" if self.angle is None else "[N,5]"
        return (
            f"OrientedBoxes({self.format!r}) must be {shapes} for each image, got rows of shape "
            f"{tail}. Give one box as one row, and labels in a field declared ap.PerBox()."
        )

    def describe_field(
        self, field: Field, shape: Shape, spec: Spec, place: Place
    ) -> tuple[Field, Spec]:
        own = shape[1:]
        tail = next((t for t in self._tails if len(t) == len(own) and agree(t, own)), None)
        if tail is None:
            raise ValueError(self._wrong_shape(own))
        if self.angle is not None and field.dtype.kind != "f":
            raise ValueError(f"{self.format!r} cannot be {field.dtype}. Cast it to float32.")
        self.check_dtype(self.format, field.dtype)
        return replace(field, tail=tail, owner=place.position, rows=shape[0]), spec

    def with_format(self, field: Field, format: str, angle: str | None = None) -> Field:
        field = super().with_format(field, format, angle)
        if not isinstance(field.target, OrientedBoxes) or field.tail in field.target._tails:
            return field
        return replace(field, tail=field.target._tails[0])

    def _in_format(self, format: str, angle: str | None) -> Self:
        angle = (angle or self.angle) if format.endswith("xywha") else None
        return self.with_arguments(format=format, angle=angle)

    def invert_value(
        self, value: ArrayLike, steps: Sequence[Step], extent: tuple[int, ...]
    ) -> Array:
        value = as_prediction(value)
        if not value.size:
            return value.reshape(0, *self.empty_tail) if value.ndim == 1 else value.copy()
        tail = next((t for t in self._tails if value.shape[-len(t) :] == t), None)
        if tail is None:
            raise ValueError(self._wrong_shape(value.shape[1:]))
        track, extent = followed(
            OrientedTrack, self, rows := value.reshape(-1, *tail), steps, extent
        )
        boxes = track.result(track.field, extent, slice(None))
        boxes[(rows == PADDING).reshape(len(rows), -1).all(axis=1)] = PADDING
        return boxes.reshape(value.shape)

    def stand_in(self, size: tuple[int, int]) -> Array | int:
        sides = (1, 1) if self.format.startswith("rel_") else size[::-1]
        if self.angle is not None:
            return np.array([[*np.divide(sides, 2), *np.divide(sides, 2), 0]], np.float32)
        return (np.array([[[1, 1], [3, 1], [3, 3], [1, 3]]]) * sides / 4).astype(np.float32)


def _first_side(quads: Array) -> Array:
    corners = quads.view(np.complex128)[..., 0]
    return outlines.unit(corners[:, 1] - corners[:, 0])
