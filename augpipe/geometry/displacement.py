"""Where the outlines of objects end up under a displacement field."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from augpipe.core.buffers import Array
from augpipe.geometry import inversion, outlines, rasterizing
from augpipe.geometry.convex import contains, hull, stacked, widened

_SPACING, _TOLERANCE = 3.0, 0.2
_CELL = 8
_NO_SHIFT = (np.nan, np.nan)


def distorted(offsets: Array, polygons: Array) -> tuple[Array, Array]:
    """`[N,P,2]` polygons after the field, and which of them it tears or folds.

    A polygon keeps its corners, and gains more where its sides become curved. The row of a torn or
    folded polygon is not valid, and has to be computed by `Pieces`.
    """
    torn = _troubled(inversion.folds_of(offsets), polygons)
    if torn.all():
        return polygons, torn
    points, rows, corners = outlines.subdivided(polygons, _SPACING)
    places, found = inversion.follow_points(offsets, points)
    torn[rows[~found]] = True
    places[torn[rows]] = 0
    return outlines.thinned(places, rows, corners, _TOLERANCE)[0], torn


def distorted_boxes(offsets: Array, boxes: Array) -> Array:
    """The `[N,P,2]` outlines of boxes after the field, with their bounds kept exact.

    A box that is torn, is folded or leaves the image becomes the convex hull of the pixels that
    show it.
    """
    folds = inversion.folds_of(offsets)
    torn = _troubled(folds, boxes)
    points, rows, keep = outlines.paced(boxes, 2.0)
    places, found = inversion.follow_points(offsets, points)
    inside = ((places >= 0) & (places <= offsets.shape[1::-1])).all(axis=1)
    if folds is None:
        # Extending a field with seams past the edge gives positions that show nothing.
        found &= inside
    torn[rows[~found]] = True
    starts = np.searchsorted(rows, np.arange(len(boxes) + 1))
    for values in places.T:
        for extreme in (np.minimum, np.maximum):
            # If several points are equally extreme, as on a straight side, one of them is enough.
            ties = np.flatnonzero(values == extreme.reduceat(values, starts[:-1])[rows])
            keep[ties[np.diff(rows[ties], prepend=-1) > 0]] = True
    enclosed = torn | np.logical_or.reduceat(~inside, starts[:-1])
    result = outlines.thinned(np.where(enclosed[rows, None], 0, places), rows, keep, _TOLERANCE)[0]
    pieces, hulls = Pieces(offsets) if torn.any() else None, []
    for row in np.flatnonzero(enclosed).tolist():
        own = slice(starts[row], starts[row + 1])
        shown = places[own][found[own]]
        if pieces and torn[row]:
            shown = np.concatenate([shown, pieces.outermost(hull(boxes[row]))])
        hulls.append(hull(shown))
    result = widened(result, max([4, *map(len, hulls)]))
    result[enclosed] = widened(stacked(hulls), result.shape[1])
    return result


class Pieces:
    """Finds the output pixels that show a polygon, even where the field tears it apart."""

    def __init__(self, offsets: Array) -> None:
        self.offsets, (height, width) = offsets, offsets.shape[:2]
        y, x = np.indices((height, width), np.float32)
        self.sources = [at + 0.5 + offsets[..., axis] for axis, at in enumerate((x, y))]
        self.x, self.y = (np.floor(each).astype(np.int32) for each in self.sources)
        # For each cell of the input: the left, top, -right and -bottom of the pixels that read it.
        cells = (height // _CELL + 1, width // _CELL + 1)
        reads = np.ravel_multi_index((self.y // _CELL, self.x // _CELL), cells, "clip").ravel()
        self.readers = np.full((4, *cells), np.inf, np.float32)
        for least, values in zip(self.readers, (x, y, -1 - x, -1 - y), strict=True):
            np.minimum.at(least.ravel(), reads, values.ravel())

    def follow(self, polygon: Array, tolerance: float) -> tuple[Array, ArrayLike]:
        """The outline of the pixels that show `polygon`, and its shift, or NaNs if it was torn."""
        mask, left, top = rasterizing.patch(polygon)
        if not mask.any():
            # A polygon that contains no pixel center moves with the pixel that it lies on.
            last = np.subtract(self.x.shape[::-1], 1)
            mask, (left, top) = np.ones((1, 1), bool), np.minimum(polygon.mean(0), last).astype(int)
        height, width = mask.shape
        window = self._window(left, top, left + width, top + height)
        if window is None:
            return np.zeros((1, 2)), _NO_SHIFT
        x, y = (self.x[window] - left).clip(-1, width), (self.y[window] - top).clip(-1, height)
        shown = np.pad(mask, (0, 1))[y, x]
        reads = self.offsets[window][shown]
        if len(reads) == np.count_nonzero(mask) and (reads == reads[0]).all():
            return polygon - reads[0], -reads[0]
        return np.add(rasterizing.traced(shown, tolerance), _corner(window)), _NO_SHIFT

    def outermost(self, convex: Array) -> Array:
        """`[M,2]`: in each row of pixels, the first and the last center that shows a polygon."""
        low, high = convex.min(axis=0).clip(0).astype(int), convex.max(axis=0).astype(int)
        window = self._window(*low.tolist(), *high.tolist())
        if window is None:
            return np.zeros((0, 2))
        inside = contains(convex, self.sources[0][window], self.sources[1][window])
        rows = np.flatnonzero(inside.any(axis=1))
        first, last = inside[rows].argmax(axis=1), inside[rows, ::-1].argmax(axis=1)
        ends = np.concatenate([first, inside.shape[1] - 1 - last]), np.concatenate([rows, rows])
        return np.array(ends).T + np.add(_corner(window), 0.5)

    def _window(self, left: int, top: int, right: int, bottom: int) -> tuple[slice, slice] | None:
        """The part of the output whose pixels read within these bounds, if any do."""
        cells = self.readers[
            :, top // _CELL : bottom // _CELL + 1, left // _CELL : right // _CELL + 1
        ]
        if np.isinf(reach := cells.min(axis=(1, 2), initial=np.inf)).any():
            return None
        x0, y0, x1, y1 = np.abs(reach).astype(int).tolist()
        return slice(y0, y1), slice(x0, x1)


def _corner(window: tuple[slice, slice]) -> tuple[int, int]:
    return window[1].start, window[0].start


def _troubled(folds: Array | None, polygons: Array) -> Array:
    """Which polygons lie where the field is not one to one."""
    if folds is None or not cv2.countNonZero(folds):
        return np.full(len(polygons), folds is None)
    return rasterizing.covered(polygons, cv2.dilate(folds, np.ones((3, 3), np.uint8)) > 0) > 0
