"""Smooth random displacements in three dimensions. Only the part in use is computed.

Positions are voxel indices (z, y, x), so a voxel's center is a whole number.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.limits import limits

_FINEST = 4
_PEAKS = 16
_NEWTON_STEPS = 40
_TOLERANCE = 1e-4


class Lattice(NamedTuple):
    """Shifts `[D,H,W,3]` to interpolate linearly. Position `p` has the index `p * rate - first`."""

    shifts: Array
    rate: Array
    first: Array


class Spline(NamedTuple):
    """A cubic B-spline of shifts, which is sampled up to four times a cell and joined linearly."""

    knots: Array
    """`[D,H,W,3]` in voxels. Knot `k` lies at `(k - 1) * cell`."""
    cell: Array
    reach: Array
    """A bound on the shifts along each axis."""

    def lattice(self, low: Array, high: Array) -> Lattice:
        """The samples around the box from `low` to `high`."""
        shifts, rate, firsts = self.knots, self._samples() / self.cell, []
        for axis, samples in enumerate(self._samples().tolist()):
            last = (self.knots.shape[axis] - 3) * samples
            first = int(np.clip(low[axis] * rate[axis], 0, last - 1))
            stop = int(np.clip(high[axis] * rate[axis], first, last - 1)) + 2
            shifts = _along(shifts, np.arange(first, stop) / samples, axis)
            firsts.append(first)
        return Lattice(np.ascontiguousarray(shifts), rate, np.array(firsts, np.float64))

    def at(self, places: Array) -> Array:
        """The shift at each of `[N,3]` positions."""
        samples, cells = self._samples(), np.subtract(self.knots.shape[:3], 3)
        fine = (places / self.cell).clip(0, cells) * samples
        before = np.minimum(np.floor(fine), cells * samples - 1)
        first, fraction = (before // samples).astype(np.intp), (fine - before)[..., None]
        weights = _basis(before / samples - first) * (1 - fraction)
        weights += _basis((before + 1) / samples - first) * fraction
        z, y, x = weights.swapaxes(0, 1)
        return np.einsum("nijkc,ni,nj,nk->nc", _around(self.knots, first, (4, 4, 4)), z, y, x)

    def followed(self, places: Array) -> tuple[Array, Array]:
        """Solve `p + at(p) = place` for each of `places`, and say where that succeeded."""
        result, found = places.copy(), np.zeros(len(places), bool)
        # Where the displacement folds over itself, Newton's method needs other starting points.
        for start in (np.zeros(3), *np.diag(self.reach / 2), *np.diag(self.reach / -2)):
            if found.all():
                break
            left = ~found
            result[left], found[left] = self._solved(places[left], places[left] + start)
        return result, found

    def _solved(self, goals: Array, guess: Array) -> tuple[Array, Array]:
        for _ in range(_NEWTON_STEPS):
            shifts = self.at(guess)
            errors = guess + shifts - goals
            if (found := np.abs(errors).max(axis=1) < _TOLERANCE).all():
                break
            slopes = [(self.at(guess + nudge) - shifts) * 100 for nudge in np.eye(3) / 100]
            inverse = np.linalg.pinv(np.stack(slopes, axis=-1) + np.eye(3))
            moves = (inverse @ errors[..., None])[..., 0].clip(-self.cell / 2, self.cell / 2)
            guess = guess - moves * ~found[:, None]
        return guess, found

    def _samples(self) -> Array:
        return np.where(self.cell >= 4, _FINEST, np.where(self.cell >= 2, 2, 1))


def random_spline(
    noise: Callable[[tuple[int, ...]], Array],
    extent: Sequence[int],
    sigma: float,
    alpha: float,
    spacing: Sequence[float],
) -> Spline:
    """A spline like normal `noise` blurred by `sigma`, scaled so that its longest shift is `alpha`.

    Both are in the units of `spacing`.
    """
    # A cubic B-spline is close to a Gaussian whose variance is a third of the cell's square.
    cell = np.clip(math.sqrt(3) * sigma / np.array(spacing), 1, 2**30)
    shape = tuple(int((side - 1) / length) + 4 for side, length in zip(extent, cell, strict=True))
    limits.check("output_pixels", math.prod(shape), f"a grid of {shape} shifts")
    knots = noise((*shape, 3))
    knots *= (alpha / _longest(knots) / np.array(spacing)).astype(np.float32)
    return Spline(knots, cell, np.abs(knots.T).max(axis=(1, 2, 3)).astype(np.float64))


def _longest(knots: Array) -> float:
    """The length of the spline's longest vector. It is searched for around the longest knots."""
    values = knots
    for axis in range(3):
        values = _along(values, np.arange(knots.shape[axis] - 2.0), axis)
    squares = np.einsum("...c,...c", values, values)
    count = min(_PEAKS, squares.size)
    peaks = np.unravel_index(np.argpartition(squares, -count, axis=None)[-count:], squares.shape)
    sides = np.minimum(knots.shape[:3], 5)
    near = _around(knots, (np.transpose(peaks) - 1).clip(0, knots.shape[:3] - sides), sides)
    for axis in (1, 2, 3):
        near = _along(near, np.arange((near.shape[axis] - 3) * _FINEST + 1) / _FINEST, axis)
    return math.sqrt(np.einsum("...c,...c", near, near).max())


def _around(knots: Array, first: Array, sides: Iterable[int]) -> Array:
    """The block of knots that starts at each of `[N,3]` corners."""
    z, y, x = (at[:, None] + np.arange(side) for at, side in zip(first.T, sides, strict=True))
    return knots[z[:, :, None, None], y[:, None, :, None], x[:, None, None, :]]


def _along(knots: Array, places: Array, axis: int) -> Array:
    """The spline along one axis, at `places` measured in cells."""
    first = np.minimum(places.astype(np.intp), knots.shape[axis] - 4)
    weights = _basis(places - first).astype(np.float32).T
    weights = weights.reshape(4, -1, *[1] * (knots.ndim - axis - 1))
    result = knots.take(first, axis) * weights[0]
    for tap in (1, 2, 3):
        result += knots.take(first + tap, axis) * weights[tap]
    return result


def _basis(t: Array) -> Array:
    rest = 1 - t
    inner = 4 + t * t * (3 * t - 6), 4 + rest * rest * (3 * rest - 6)
    return np.stack([rest**3, *inner, t**3], axis=-1) / 6
