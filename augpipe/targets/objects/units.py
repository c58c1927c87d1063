"""Noticing relative coordinates in a field whose format says pixels.

A sample is refused if none of its coordinates is above 1.25, as with the single point (0.3, 0.8). A
crop can produce such a sample too. Its coordinates are then moved by less than a pixel to ones that
are accepted, here (0.5, 0.5), so that one pipeline never refuses the output of another.
"""

import numpy as np

from augpipe.core.buffers import Array
from augpipe.geometry import outlines
from augpipe.targets.track import Sides

LARGEST_FRACTION = 1.25
"""Relative labels may reach a little past the edge."""
LARGEST_RELATIVE = 2.0
"""Coordinates in a relative format never exceed this, and those in pixels nearly always do."""


def relative_outlines(polygons: Array, samples: Array, size: Sides) -> Array:
    """Which of `[N,P,2]` polygons look relative. One that starts at (0, 0) is accepted."""
    small = _in_first_pixel(polygons, samples, size)
    if small.any():
        small &= (polygons % 1 != 0).any(axis=(1, 2))
        small &= (outlines.bounds(polygons)[:, :2] > 1e-3).any(axis=1)
    return small


def relative_points(points: Array, axes: int, samples: Array, size: Sides) -> Array:
    """Which of `[N,...,C]` points look relative. After `axes` coordinates comes a visibility.

    Whole numbers and the center of the first pixel are accepted.
    """
    places = points[..., :axes]
    small = _in_first_pixel(places, samples, size)
    if not small.any():
        return np.zeros(points.shape[:-1], bool)
    shown = (places >= 0).all(axis=-1) & (points[..., axes:] > 0).all(axis=-1)
    return (small & (shown & (places % 0.5 != 0).any(axis=-1)).T).T


def center_relative_points(points: Array, axes: int, samples: Array, size: Sides) -> None:
    """Move the points that would be refused to the centers of their pixels."""
    if (doubtful := relative_points(points, axes, samples, size)).any():
        points[doubtful, :axes] = np.floor(points[doubtful, :axes]) + 0.5


def looks_relative(format: str) -> str:
    return f"looks relative, but {format!r} is pixels. Declare format='rel_{format}'."


def looks_like_pixels(format: str) -> str:
    return f"looks like pixels, but {format!r} is 0..1. Drop the 'rel_'."


def _in_first_pixel(coordinates: Array, samples: Array, size: Sides) -> Array:
    """The objects of samples with no coordinate above 1.25, in images with sides over 8 pixels."""
    inner = tuple(range(1, coordinates.ndim))
    large = np.asarray((np.abs(coordinates) > LARGEST_FRACTION).any(axis=inner))
    if large.all():
        return ~large
    return ~np.isin(samples, samples[large]) & (np.minimum(size[0], size[1]) > 8)
