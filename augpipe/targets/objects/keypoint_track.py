"""How keypoints follow the image."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core.buffers import Array
from augpipe.core.columns import Rows
from augpipe.core.errors import located
from augpipe.core.matrix import EPSILON
from augpipe.core.spec import Field
from augpipe.core.steps import Displace, Step, Warp
from augpipe.geometry import inversion
from augpipe.targets.objects import units
from augpipe.targets.objects.dtypes import as_dtype
from augpipe.targets.objects.object_track import ObjectTrack
from augpipe.targets.objects.padding import PADDING
from augpipe.targets.track import Extent, Inlet, Sides, Sketch, Values

if TYPE_CHECKING:
    from augpipe.targets.objects.keypoints import Keypoints


class KeypointTrack(ObjectTrack):
    """Each object is a set of points: those of a box, or without boxes all those of a sample."""

    _arrays = ("given", "xy", "hidden", "mirrored")
    hides = True

    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        super().__init__(inlet, values, extent)
        self.target = cast("Keypoints", self.field.target)
        if self.given.shape[-1] not in (2, 3):
            if self.given.size:
                raise ValueError(
                    f"Keypoints must end in an axis of 2 or 3, got shape {values[0].shape}."
                )
            self.given = self.given.reshape(*self.given.shape[:-1], 2)
        self.padding = (PADDING, PADDING, 0)[: self.given.shape[-1]]
        if len(extent) == 3 and self.field.owner is None and self.given.ndim == 3:
            counts = self.given.shape[1] if self.tails is None else self.tails[:, 0]
            self.refuse_frames(counts, extent, "[T,1,2]")
        size, format = self.sizes(extent), self.target.format
        whole = self._check(size)
        xy = self.given[..., 1::-1] if format.endswith("yx") else self.given[..., :2]
        self.xy = np.array(xy, np.float64, order="C")
        if not whole:
            self.xy[np.isnan(self.xy).any(axis=-1)] = PADDING
        if format.startswith("rel_"):
            self.xy *= self._sides(size)
        self.hidden = self._outside(self.xy, size)
        self.mirrored = np.zeros(len(self.xy), bool)

    def move(self, step: Warp, rows: Rows) -> None:
        chosen, spread = self.objects(rows)
        matrix = tuple(map(self._for_points, spread(step.matrix)))
        self.xy[chosen] = xy = mx.move_points(matrix, self.xy[chosen])
        self.mirrored[chosen] ^= spread([mx.determinant(step.matrix) < 0])[0]
        self.hidden[chosen] |= self._outside(xy, spread(step.size))

    def distort(self, step: Displace, row: int) -> None:
        xy = self.xy[chosen := self.span(row)]
        if step.tiles is not None:
            xy[...] = step.tiles.follow(xy)
            return
        places, found = inversion.follow_points(step.offsets, xy.reshape(-1, 2))
        # A point that the output does not show is put outside the image.
        places[~found] = PADDING - 1
        xy[...] = places.reshape(xy.shape)
        self.hidden[chosen] |= self._outside(xy, step.offsets.shape[:2])

    def reslice(self, step: Step, row: int) -> None:
        """Do nothing: a point applies to every frame."""

    def cover(self, region: Array, row: int, through_masks: bool) -> None:
        chosen = self.span(row)
        pixels = np.clip(self.xy[chosen], 0, np.subtract(region.shape[::-1], 1)).astype(np.intp)
        self.hidden[chosen] |= region[pixels[..., 1], pixels[..., 0]]

    def result(self, extent: Extent, is_prediction: bool = True) -> Array:
        """The output points. A prediction that is mapped back is never hidden or replaced."""
        points, xy = self.given.copy(), self.xy
        if self.target.format.startswith("rel_"):
            xy = xy / self._sides(self.sizes(extent))
        if self.target.format.endswith("yx"):
            xy = xy[..., ::-1]
        real = _real(points)
        if points.dtype.char == "d":
            xy = np.where(np.abs(xy - points[..., :2]) < 1e-12, points[..., :2], xy)
        points[real, :2] = as_dtype(xy[real], points.dtype)
        points[self.hidden & real, 2:] = 0
        if not is_prediction:
            self._mark(points, self.hidden & real, self.sizes(extent))
        if self.target.flip_pairs and points.size:
            order = mirrored_order(self.target.flip_pairs, points.shape[-2])
            points[self.mirrored] = points[self.mirrored][..., order, :]
        return points

    def _mark(self, points: Array, hidden: Array, size: Sides) -> None:
        """Without a visibility, mark a hidden point that lies inside the image as missing."""
        format = self.target.format
        relative = format.startswith("rel_")
        if points.shape[-1] == 2 and hidden.any():
            xy = points[..., ::-1] if format.endswith("yx") else points
            points[hidden & ~self._outside(xy, (1, 1) if relative else size)] = PADDING
            if relative:
                # A later pipeline would mistake these for pixels.
                points[self._look_like_pixels(points)] = PADDING
        if not relative:
            units.center_relative_points(points, 2, self.samples, size)

    def finished(self, field: Field, extent: Extent) -> Array:
        try:
            return self.result(extent, is_prediction=False)
        except ValueError as error:
            raise located(error, field.name) from None

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        values = self.result(size, is_prediction=False)[self.span(row)]
        xy = (values[..., 1::-1] if self.target.format.endswith("yx") else values[..., :2]).astype(
            float
        )
        shown = _real(values) & (values[..., 2:] > 0).all(axis=-1)
        if self.target.format.startswith("rel_"):
            xy *= size[::-1]
        shown &= ((xy > -1e-3) & (xy < np.add(size[::-1], 1e-3))).all(axis=-1)
        return Sketch(dots=(xy, shown))

    def _for_points(self, value: float | Array) -> float | Array:
        """A number for each object, shaped to broadcast against its points."""
        return (
            value.reshape(-1, *[1] * (self.given.ndim - 2))
            if isinstance(value, np.ndarray)
            else value
        )

    def _sides(self, size: Sides) -> Array:
        return np.stack(np.broadcast_arrays(*map(self._for_points, size[::-1])), axis=-1)

    def _outside(self, xy: Array, size: Sides) -> Array:
        x, y, (height, width) = xy[..., 0], xy[..., 1], map(self._for_points, size)
        return (np.minimum(x, y) < -EPSILON) | (x > width + EPSILON) | (y > height + EPSILON)

    def _check(self, size: Sides) -> bool:
        """Refuse bad points. Returns True if none is NaN."""
        points, format = self.given, self.target.format
        for count in [points.shape[-2]] if self.tails is None else self.tails[:, -2].tolist():
            self.target.check_pairs(count)
        if not (whole := bool(np.isfinite(points).all())):
            self.refuse(
                ~np.isfinite(points).all(axis=-1) & ~np.isnan(points[..., :2]).any(axis=-1),
                "is infinite, or has NaN for its visibility. Write a missing point as (NaN, NaN).",
            )
        if format.startswith("rel_"):
            self.refuse(self._look_like_pixels(points), units.looks_like_pixels(format))
        else:
            self.refuse(
                units.relative_points(points, 2, self.samples, size), units.looks_relative(format)
            )
        return whole

    def _look_like_pixels(self, points: Array) -> Array:
        """Which relative points are too far outside for a crop to have left them there."""
        far = np.asarray((points[..., :2] > units.LARGEST_RELATIVE).any(axis=-1))
        if points.shape[-1] == 3:
            return far & (points[..., 2] > 0)
        if far.any():
            small = (points < units.LARGEST_RELATIVE) & (points % 1 != 0)
            far[np.isin(self.samples, self.samples[np.nonzero(small)[0]])] = False
        return far


def mirrored_order(pairs: Sequence[Sequence[int]], count: int) -> Array:
    """The numbers up to `count`, with the two of each pair exchanged."""
    order = np.arange(count)
    for left, right in pairs:
        order[left], order[right] = right, left
    return order


def _real(points: Array) -> Array:
    """Which points are neither padding nor missing."""
    x, y = points[..., 0], points[..., 1]
    return ((x != PADDING) | (y != PADDING)) & (x == x) & (y == y)
