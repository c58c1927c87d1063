"""Boxes on their way through a pipeline. All box arithmetic is here."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core.matrix import EPSILON, Matrix, Rect
from augpipe.core.targets import Boxes
from augpipe.kernels import polygons, preimage
from augpipe.kernels.buffers import Array

PADDING = -1
_CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])
_SWAP_AXES = np.array([1, 0, 3, 2])
_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
# No real box in a relative format reaches this far, and hardly a box in pixels stays below it.
LARGEST_RELATIVE = 2.0


def to_corners(boxes: Array, format: str, size: Sequence[int]) -> Array:
    """`[N,4]` boxes as float64 `xyxy` pixels."""
    corners = boxes.astype(np.float64)
    layout = format.removeprefix("rel_")
    if layout == "yxyx":
        corners = corners.take(_SWAP_AXES, axis=1)
    elif layout != "xyxy":
        if layout == "center_xywh":
            corners[:, :2] -= corners[:, 2:] / 2
        corners[:, 2:] += corners[:, :2]
    if layout != format:
        corners *= (size[1], size[0], size[1], size[0])
    return corners


def from_corners(corners: Array, format: str, size: Sequence[int], dtype: np.dtype) -> Array:
    layout = format.removeprefix("rel_")
    if layout != format:
        boxes = corners / (size[1], size[0], size[1], size[0])
    else:
        boxes = corners.copy() if dtype.kind == "f" else np.rint(corners)
    if layout == "yxyx":
        boxes = boxes.take(_SWAP_AXES, axis=1)
    elif layout != "xyxy":
        boxes[:, 2:] -= boxes[:, :2]
        if layout == "center_xywh":
            boxes[:, :2] += boxes[:, 2:] / 2
    return (boxes if dtype.kind == "f" else np.rint(boxes)).astype(dtype)


class Outlines:
    """Boxes as two corners each while they are upright, and as convex polygons once turned.

    They are enclosed only at the end. No row is removed here: one that is gone has `visible` 0.
    Methods replace the arrays and never write to them, so a shallow copy is independent.
    """

    def __init__(self, boxes: Array, target: Boxes, size: tuple[int, int]) -> None:
        self.target = target
        self.size = size
        corners = to_corners(boxes, target.format, size)
        self.visible = np.ones(len(boxes))
        if len(boxes):
            _check(boxes, corners, target.format, size)
        self._points = _held(corners.reshape(-1, 2, 2), size)
        self._waiting = mx.IDENTITY
        """Moves that cut nothing are collected here, and applied together."""

    def copy(self) -> "Outlines":
        return copy.copy(self)

    def move(self, matrix: Matrix, size: tuple[int, int]) -> None:
        cuts = not mx.fits(mx.bounds(matrix, mx.frame(self.size)), size)
        if self._points.shape[1] == 2 and not mx.keeps_axes(matrix):
            self._points = self._polygons()
        self._waiting, self.size = mx.product(matrix, self._waiting), size
        if cuts:
            self._clip()

    def bend(self, offsets: Array) -> None:
        reach = float(np.abs(offsets).max()) + 1
        shapes = zip(self._polygons(), self.kept(final=False), strict=True)
        self._points = polygons.stacked(
            [preimage.follow_polygon(offsets, shape, reach) if on else [] for shape, on in shapes]
        )
        self._clip()

    def cover(self, covered: Array) -> None:
        """Lower each box's visible share by the part of it under the bool mask `covered`."""
        shares = []
        for left, top, right, bottom in self.corners().tolist():
            part = covered[_pixels(top, bottom), _pixels(left, right)]
            shares.append(1 - np.count_nonzero(part) / max(part.size, 1))
        self.visible = self.visible * shares

    def keep_centres(self, rect: Rect) -> None:
        corners = self.corners()
        centres = (corners[:, :2] + corners[:, 2:]) / 2
        self.visible = self.visible * ((centres > rect[:2]) & (centres < rect[2:])).all(axis=1)

    def set_rows(self, rows: Array, corners: Array, shares: Array) -> None:
        """Give `rows` new upright boxes, and scale their visible share."""
        points, visible = self._moved().copy(), self.visible.copy()
        upright = points.shape[1] == 2
        shapes = corners.reshape(-1, 2, 2) if upright else corners[:, _CORNERS]
        points[rows] = shapes[:, np.minimum(np.arange(points.shape[1]), shapes.shape[1] - 1)]
        visible[rows] *= shares
        self._points, self.visible = points, visible

    def select(self, rows: Array) -> None:
        self._points, self.visible = self._points[rows], self.visible[rows]

    def extend(self, other: "Outlines") -> None:
        if self._points.shape[1] == other._points.shape[1]:
            self._points = np.concatenate([self._moved(), other._moved()])
        else:
            self._points = polygons.stacked([*self._polygons(), *other._polygons()])
        self.visible = np.concatenate([self.visible, other.visible])

    def corners(self) -> Array:
        """`[N,4]` `xyxy` pixels."""
        points = self._moved()
        return np.concatenate([points.min(axis=1), points.max(axis=1)], axis=1)

    def kept(self, corners: Array | None = None, final: bool = True) -> Array:
        """Which rows are still there. The size limit is for the `final` picture only."""
        corners = self.corners() if corners is None else corners
        shortest = (corners[:, 2:] - corners[:, :2]).min(axis=1)
        least_size = max(self.target.min_size * final - EPSILON, EPSILON)
        least_share = max(self.target.min_visibility - EPSILON, 1e-12)
        kept = (shortest >= least_size) & (self.visible >= least_share)
        if final and self.target.min_area:
            kept &= (corners[:, 2:] - corners[:, :2]).prod(axis=1) >= self.target.min_area - EPSILON
        return kept

    def _moved(self) -> Array:
        if self._waiting is not mx.IDENTITY:
            self._points, self._waiting = mx.move_points(self._waiting, self._points), mx.IDENTITY
        return self._points

    def _polygons(self) -> Array:
        points = self._moved()
        if points.shape[1] > 2:
            return points
        if self.target.rule == "ellipse":
            first, second = points[:, :1], points[:, 1:]
            return (first + second) / 2 + (second - first) / 2 * _CIRCLE
        return points.reshape(-1, 4).take(_CORNERS, axis=1)

    def _clip(self) -> None:
        points, (height, width) = self._moved(), self.size
        held = _held(points, self.size)
        if points.shape[1] == 2:
            before = np.abs(points[:, 1] - points[:, 0]).prod(axis=1)
            after = np.abs(held[:, 1] - held[:, 0]).prod(axis=1)
            self._points, self.visible = held, self.visible * after / np.maximum(before, 1e-300)
            return
        crossing = np.flatnonzero((held != points).any(axis=(1, 2))).tolist()
        if not crossing:
            return
        shapes, visible = points.tolist(), self.visible.tolist()
        for row in crossing:
            part = polygons.clip(shapes[row], width, height)
            whole = polygons.signed_area(shapes[row])
            visible[row] *= polygons.signed_area(part) / whole if whole else 0
            shapes[row] = part or [(0, 0)]
        most = max(4, *map(len, shapes))
        self._points = np.array(
            [shape + shape[-1:] * (most - len(shape)) for shape in shapes], float
        )
        self.visible = np.array(visible)


def _held(points: Array, size: Sequence[int]) -> Array:
    return np.minimum(np.maximum(points, 0), (size[1], size[0]))


def _pixels(start: float, end: float) -> slice:
    """The pixels whose centres lie between `start` and `end`; at least one."""
    first = max(0, min(math.ceil(start - 0.5), math.ceil(end) - 1))
    return slice(first, max(first + 1, math.ceil(end - 0.5)))


def _check(boxes: Array, corners: Array, format: str, size: Sequence[int]) -> None:
    """Refuse bad rows, and empty the padding rows of `corners`."""

    def refuse(rows: Any, problem: str) -> None:
        row = int(rows.argmax())
        raise ValueError(f"row {row}, {boxes[row].tolist()}, {problem}")

    low, high = float(boxes.min()), float(boxes.max())
    if not math.isfinite(low + high):
        refuse(~np.isfinite(boxes).all(axis=1), "has a NaN or infinite coordinate. Remove the row.")
    if low <= PADDING:
        corners[(boxes == PADDING).all(axis=1)] = 0
    if (backwards := corners[:, 2:] < corners[:, :2]).any():
        refuse(
            backwards.any(axis=1),
            f"ends before it starts when read as {format!r}. Check the format or the order.",
        )
    if format.startswith("rel_"):
        if high > LARGEST_RELATIVE:
            refuse(
                (boxes > LARGEST_RELATIVE).any(axis=1),
                f"looks like pixels, but {format!r} is 0..1. Declare Boxes({format[4:]!r}).",
            )
    elif 0 < high <= 1.01 and min(size) > 8 and (fractions := (boxes % 1 != 0).any(axis=1)).any():
        refuse(
            fractions, f"looks relative, but {format!r} is pixels. Declare Boxes('rel_{format}')."
        )
