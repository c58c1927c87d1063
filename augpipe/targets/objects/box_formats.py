"""Converting the formats of axis-aligned bounding boxes to and from float64 `xyxy` pixels."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, TypeAlias, get_args

import numpy as np

from augpipe.core.buffers import Array, read_only
from augpipe.targets.objects.dtypes import as_dtype
from augpipe.targets.objects.units import LARGEST_FRACTION
from augpipe.targets.track import Sides

BoxFormat: TypeAlias = Literal[
    "xyxy", "yxyx", "xywh", "center_xywh", "rel_xyxy", "rel_yxyx", "rel_xywh", "rel_center_xywh"
]
BOX_FORMATS = get_args(BoxFormat)

FIRST_PIXELS = 2 * LARGEST_FRACTION
"""In any format, a box whose numbers all look like fractions ends before this coordinate."""

NO_3D_BOXES = (
    "3D boxes, which Boxes cannot hold. In a volume, give their corners as "
    "ap.Keypoints(format='xyz'), or the objects as ids in an ap.Mask(). If the rest of each row "
    "is labels, move them to a field of their own, declared ap.PerBox()."
)
_SWAP_AXES = np.array([1, 0, 3, 2])


def advice_for(shape: Sequence[int | None]) -> str:
    """What boxes of a wrong `shape` may be, as a sentence to append to the error."""
    width = shape[-1] if shape else None
    if width in (6, 7):
        return f" Rows of {width} numbers may be {NO_3D_BOXES}"
    if width == 8 or tuple(shape[-2:]) == (4, 2):
        return " If they are the corners of rotated boxes, declare ap.OrientedBoxes('corners')."
    if width == 5:
        return (
            " If the fifth number is an angle, declare ap.OrientedBoxes('center_xywha', angle=...)."
            " If a class or a score comes first or last, move it to a field of its own, declared "
            "ap.PerBox()."
        )
    return " Put labels in a field of their own, declared ap.PerBox()." if (width or 0) > 4 else ""


def to_corners(boxes: Array, format: str, size: Sides) -> Array:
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
        corners *= sides(size)
    return corners


def from_corners(corners: Array, format: str, size: Sides, dtype: np.dtype) -> Array:
    """`xyxy` pixels in `format`.

    Integers are rounded only once: the corners, or for `center_xywh` the center and the sides.
    """
    layout = format.removeprefix("rel_")
    if layout != format:
        boxes = corners / sides(size)
    else:
        boxes = np.rint(corners) if dtype.kind != "f" and layout == "xywh" else corners.copy()
    if layout == "yxyx":
        boxes = boxes.take(_SWAP_AXES, axis=1)
    elif layout != "xyxy":
        boxes[:, 2:] -= boxes[:, :2]
        if layout == "center_xywh":
            boxes[:, :2] += boxes[:, 2:] / 2
    return as_dtype(boxes, dtype)


def unmoved(boxes: Array, format: str, size: Sides, corners: Array) -> Array:
    """Which `boxes` still match `corners`, as exactly as their format and dtype can.

    Rounding lets a box at the image's edge reach past it, so clipping that off does not count as a
    change.
    """
    own, whole = to_corners(boxes, format, size), sides(size)
    if boxes.dtype.kind == "f":
        slack = whole * max(float(np.finfo(boxes.dtype).eps), 1e-6)
    else:
        slack = np.array(0.5)
    inside = np.minimum(np.maximum(own, 0), whole)
    return ((np.abs(corners - inside) < 1e-9) & (np.abs(own - inside) <= slack)).all(axis=1)


def look_relative(boxes: Array, corners: Array, samples: Array, size: Sides) -> Array:
    """Which boxes look like fractions, though their format is pixels.

    No number in their sample is above 1.25, as with (0.2, 0.3, 0.6, 0.9). A crop can leave such a
    box too. It is then output starting at (0, 0), which is accepted.
    """
    tiny = (corners[:, 2] > 0) & ~np.isin(samples, samples[(boxes > LARGEST_FRACTION).any(axis=1)])
    tiny &= (boxes % 1 != 0).any(axis=1) & (corners[:, :2] > 1e-3).any(axis=1)
    return tiny & (np.minimum(size[0], size[1]) > 8)


def sides(size: Sides) -> Array:
    """The width, height, width and height, for all boxes or for each."""
    height, width = size
    if type(height) is type(width) is int:
        return _plain_sides(height, width)
    height, width = np.broadcast_arrays(height, width)
    return np.array((width, height, width, height)).T


@lru_cache(1024)
def _plain_sides(height: int, width: int) -> Array:
    return read_only(np.array((width, height, width, height), np.float64))
