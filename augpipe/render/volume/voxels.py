"""Resampling a volume `[D,H,W,C]`. Positions are indices (z, y, x), whole at a voxel's center."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.splines import Lattice

# Rounding errors must not decide a tie, which goes to the voxel that covers it.
NUDGE = 2.0**-20
TILE = 16
"""The side of the squares in which the compiled kernel makes its output."""


class Column:
    """Where the numbers of a `Stage` are in a row of the compiled kernel's table."""

    SIDES, SOFT, BORDER, LATTICE, GRID, RATE, FIRST, END = 12, 15, 18, 19, 20, 23, 26, 29


class Stage(NamedTuple):
    """One part of the mapping from output voxels to the source, up to the next border."""

    matrix: Array
    """3x4, which is applied first."""
    sides: Sequence[int]
    """The frame."""
    border: str = "replicate"
    soft: Sequence[bool] = (False, False, False)
    """Along which axes the frame's edge blends into the fill, as a slanted one does."""
    lattice: Lattice | None = None


def resample(
    pixels: Array, stages: Sequence[Stage], fill: Array, nearest: bool, out: Array
) -> None:
    """Fill `out` with NumPy, a slice at a time."""
    places = np.indices((1, *out.shape[1:3]), np.float64).reshape(3, -1)
    for z, plane in enumerate(out):
        places[0] = z
        moved, cover = places, np.ones(places.shape[1])
        for stage in stages:
            moved = stage.matrix[:, :3] @ moved + stage.matrix[:, 3:]
            if (lattice := stage.lattice) is not None:
                among = moved * lattice.rate[:, None] - lattice.first[:, None]
                moved += _linear(lattice.shifts, among).T
            for axis, side in enumerate(stage.sides):
                if stage.border == "constant":
                    cover *= _covered(moved[axis], side, stage.soft[axis] and not nearest)
                moved[axis] = _folded(moved[axis], side, stage.border)
        if nearest:
            values = pixels[tuple(_held(moved + (0.5 + NUDGE), pixels).astype(np.intp))]
        else:
            values, edge = _linear(pixels, moved), (cover > 0) & (cover < 1)
            values[edge] = fill + (values[edge] - fill) * cover[edge, None]
            values = values if out.dtype.kind == "f" else np.rint(values)
        values[cover == 0] = fill
        plane[...] = values.reshape(plane.shape)


def _covered(places: Array, side: int, soft: bool) -> Array:
    if soft:
        return np.minimum(places + 1, side - places).clip(0, 1)
    return (places + NUDGE >= -0.5) & (places + NUDGE < side - 0.5)


def _folded(places: Array, side: int, border: str) -> Array:
    if border == "wrap":
        return places % side
    if border != "constant" and border != "replicate" and side > 1:
        edge = 0.5 if border == "reflect" else 0
        half = side - 1 + 2 * edge
        places = half - np.abs((places + edge) % (2 * half) - half) - edge
    return places.clip(0, side - 1)


def _held(places: Array, pixels: Array) -> Array:
    return np.nan_to_num(places).clip(0, np.subtract(pixels.shape[:3], 1)[:, None])


def _linear(pixels: Array, places: Array) -> Array:
    """`[N,C]` values. A voxel that has no weight is not read, so that a NaN does not spread."""
    places = _held(places, pixels)
    ends = np.floor(places).astype(np.intp), np.ceil(places).astype(np.intp)
    fractions = (places - ends[0])[..., None]
    values = [
        pixels[ends[z][0], ends[y][1], ends[x][2]].astype(np.float64)
        for z, y, x in itertools.product((0, 1), repeat=3)
    ]
    with np.errstate(invalid="ignore"):
        for fraction in fractions[::-1]:
            pairs = zip(values[::2], values[1::2], strict=True)
            values = [np.where(fraction > 0, a + (b - a) * fraction, a) for a, b in pairs]
    return values[0]
