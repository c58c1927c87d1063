"""Keypoints on their way through a pipeline. All keypoint arithmetic is here."""

import copy
from typing import Any

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core.boxes import LARGEST_RELATIVE, PADDING
from augpipe.core.intake import check_flip_pairs
from augpipe.core.matrix import EPSILON, Matrix
from augpipe.core.targets import Keypoints
from augpipe.kernels import preimage
from augpipe.kernels.buffers import Array


class Points:
    """Methods replace the arrays and never write to them, so a shallow copy is independent."""

    def __init__(self, points: Array, target: Keypoints, size: tuple[int, int]) -> None:
        self.target = target
        self.size = size
        self._given = points
        self._mirrored = False
        _check(points, target)
        xy = points[..., 1::-1] if target.format.endswith("yx") else points[..., :2]
        self._xy = xy.astype(np.float64) * (size[::-1] if target.format.startswith("rel_") else 1)
        self._hidden = self._outside()

    def copy(self) -> "Points":
        return copy.copy(self)

    def move(self, matrix: Matrix, size: tuple[int, int]) -> None:
        self._xy, self.size = mx.move_points(matrix, self._xy), size
        self._mirrored ^= mx.determinant(matrix) < 0
        self._hidden = self._hidden | self._outside()

    def bend(self, offsets: Array) -> None:
        xy = self._xy.reshape(-1, 2)
        places, found = preimage.follow_points(offsets, xy)
        # A point that the output does not show must not seem to lie in it.
        places[~found] = PADDING - 1
        self._xy = places.reshape(self._xy.shape)
        self._hidden = self._hidden | self._outside()

    def cover(self, covered: Array) -> None:
        height, width = self.size
        pixels = np.clip(self._xy, 0, (width - 1, height - 1)).astype(np.intp)
        self._hidden = self._hidden | covered[pixels[..., 1], pixels[..., 0]]

    def select(self, rows: Array) -> None:
        self._given, self._xy, self._hidden = self._given[rows], self._xy[rows], self._hidden[rows]

    def extend(self, other: "Points") -> None:
        if not len(other._given):
            return
        parts = [each._swapped() for each in (self, other) if len(each._given)]
        self._given, self._xy, self._hidden = map(np.concatenate, zip(*parts, strict=True))
        self._mirrored = False

    def result(self) -> Array:
        given, xy, hidden = self._swapped()
        if self.target.format.startswith("rel_"):
            xy = xy / self.size[::-1]
        if self.target.format.endswith("yx"):
            xy = xy[..., ::-1]
        points = given.copy()
        real = (given[..., :2] != PADDING).any(axis=-1)
        points[real, :2] = (xy if given.dtype.kind == "f" else np.rint(xy))[real]
        points[hidden & real, 2:] = 0
        return points

    def _swapped(self) -> tuple[Array, Array, Array]:
        if not (self._mirrored and self.target.flip_pairs and self._given.size):
            return self._given, self._xy, self._hidden
        order = np.arange(self._given.shape[-2])
        for left, right in self.target.flip_pairs:
            order[left], order[right] = right, left
        return self._given[..., order, :], self._xy[..., order, :], self._hidden[..., order]

    def _outside(self) -> Array:
        height, width = self.size
        beyond = (self._xy < -EPSILON) | (self._xy > (width + EPSILON, height + EPSILON))
        return beyond[..., 0] | beyond[..., 1]


def _check(points: Array, target: Keypoints) -> None:
    def refuse(bad: Any, problem: str) -> None:
        if bad.any():
            row = tuple(np.argwhere(bad)[0].tolist())
            place = row[0] if len(row) == 1 else row
            raise ValueError(f"row {place}, {points[row].tolist()}, {problem}")

    check_flip_pairs(target, points.shape[-2])
    refuse(
        ~np.isfinite(points).all(axis=-1),
        "has a NaN or infinite value. Write a missing point as (0, 0, 0) or (-1, -1).",
    )
    if target.format.startswith("rel_"):
        far = (points[..., :2] > LARGEST_RELATIVE).any(axis=-1)
        if points.shape[-1] == 3:
            far &= points[..., 2] > 0
        refuse(far, f"looks like pixels, but {target.format!r} is 0..1. Drop the 'rel_'.")
