"""Displacement fields `[H, W, 2]`: for each output pixel, the (x, y) offset at which it reads."""

from functools import lru_cache

import numpy as np

from augpipe.core.buffers import Array

# The spline is computed at this many nodes per mesh cell. It is nearly straight between them.
_SPLINE_DETAIL = 12
_MOST_SPLINE_NODES = 97


def centers(side: int) -> Array:
    return np.arange(side) + 0.5


def separable(across: Array, down: Array) -> Array:
    """The field with an x offset for each column and a y offset for each row."""
    row = np.zeros((2, len(across), 2))
    row[0, :, 0], row[1, :, 1] = across, 1
    return _mix_rows(np.stack([np.ones_like(down), down], axis=1), row)


def mesh(offsets: Array, size: tuple[int, int]) -> Array:
    """Interpolate the `offsets` of an even mesh whose outer nodes lie on the image's edges."""
    rows, columns = offsets.shape[:2]
    return _mix_rows(_tents(size[0], rows), _tents(size[1], columns) @ offsets)


def thin_plate(offsets: Array, size: tuple[int, int]) -> Array:
    """Like `mesh`, with a thin-plate spline. Distances are fractions of each side."""
    rows, columns = offsets.shape[:2]
    basis = _spline_basis(rows, columns)
    return mesh(basis @ offsets.reshape(-1, 2), size)


def radial(size: tuple[int, int], unit: tuple[float, float], second: float, fourth: float) -> Array:
    """Each pixel reads farther from the center, by the fraction `second * r**2 + fourth * r**4`.

    `unit` is the (vertical, horizontal) distance at which `r` is 1.
    """
    y, x = (centers(side) - side / 2 for side in size)
    yy, xx = (y / unit[0]) ** 2, (x / unit[1]) ** 2
    # The factor is a polynomial in yy, with one set of coefficients for each column.
    powers = np.stack([np.ones_like(yy), yy, yy * yy], axis=1)
    terms = np.stack([(second + fourth * xx) * xx, second + 2 * fourth * xx, fourth + 0 * xx])
    rows = np.zeros((6, size[1], 2))
    rows[:3, :, 0], rows[3:, :, 1] = terms * x, terms
    return _mix_rows(np.hstack([powers, powers * y[:, None]]), rows)


def _mix_rows(weights: Array, rows: Array) -> Array:
    """Each row of the field as a weighted sum of a few `rows`: one pass over the output."""
    flat = rows.reshape(len(rows), -1).astype(np.float32)
    return (weights.astype(np.float32) @ flat).reshape(len(weights), -1, 2)


def _tents(side: int, nodes: int) -> Array:
    """The weight `[side, nodes]` of each node in a linear interpolation at each pixel."""
    places = centers(side) * ((nodes - 1) / side)
    return np.maximum(1 - np.abs(places[:, None] - np.arange(nodes)), 0)


@lru_cache(4)
def _spline_basis(rows: int, columns: int) -> Array:
    """The weight of each control point at each node of a finer mesh."""
    points = _lattice(rows, columns).reshape(-1, 2)

    def terms(places: Array) -> Array:
        squares = ((places[..., None, :] - points) ** 2).sum(axis=-1)
        bending = squares * np.log(np.maximum(squares, 1e-30))
        return np.concatenate([bending, np.ones_like(places[..., :1]), places], axis=-1)

    known = terms(points)
    balance = np.hstack([known[:, -3:].T, np.zeros((3, 3))])
    coefficients = np.linalg.inv(np.vstack([known, balance]))[:, :-3]
    finer = (
        cells * min(_SPLINE_DETAIL, _MOST_SPLINE_NODES // cells) + 1
        for cells in (rows - 1, columns - 1)
    )
    return terms(_lattice(*finer)) @ coefficients


def _lattice(rows: int, columns: int) -> Array:
    return np.stack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows)), axis=-1)
