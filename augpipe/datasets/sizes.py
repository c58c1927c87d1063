"""The sizes of images, compared with those in annotations, and the corners of rotated boxes."""

import cmath
import math
from collections.abc import Sequence

from augpipe.codecs.decode import read_header
from augpipe.datasets.finding import some

Size = tuple[int, int]


def decoded_size(path: str, orient: bool) -> Size | None:
    """The height and width that `Decode(orient=orient)` gives, or None for a damaged file."""
    header = read_header(path)
    return None if header is None else _size(header, orient)


def _size(header: tuple[int, int, int], orient: bool) -> Size:
    height, width, orientation = header
    return (width, height) if orient and orientation > 4 else (height, width)


def check_sizes(
    source: str, paths: Sequence[str], sizes: Sequence[Size | None], orient: bool
) -> bool | None:
    """The `orient` that `Decode` needs, or None if any will do.

    A file that cannot be read is left to `Decode`, which can skip it.
    """
    rotated, resized, matters = [], [], not orient
    for path, size in zip(paths, sizes, strict=True):
        if size is None or (header := read_header(path)) is None:
            continue
        matters |= header[2] != 1
        if (real := _size(header, orient)) == size:
            continue
        if _size(header, not orient) == size:
            rotated.append(path)
        else:
            resized.append(f"{path} ({real[0]}x{real[1]}, labeled as {size[0]}x{size[1]})")
    if rotated and orient:
        raise ValueError(
            f"{source}: the labels of {some(rotated)} are for the pixels as they are stored, but "
            "Decode rotates such a photo by its EXIF orientation. Pass orient=False both "
            "here and to Decode."
        )
    if rotated:
        raise ValueError(
            f"{source}: the labels of {some(rotated)} are for the photo as its EXIF orientation "
            "shows it, not for its stored pixels. Leave out orient=False both here and in Decode."
        )
    if resized:
        raise ValueError(
            f"{source} gives another height and width than the file has for {some(resized)}. If an "
            "image was resized or rotated after labeling, its labels are misplaced, so use the "
            "image that was labeled. If they are right, correct the size in the annotation."
        )
    return orient if matters else None


def rotated_corners(box: Sequence[float], degrees: float) -> list[float]:
    """The x and y of each corner of an `xyxy` box that is rotated clockwise about its center.

    CVAT exports a rotated rectangle as the unrotated one, with a "rotation" among its attributes.
    """
    left, top, right, bottom = box
    if not math.isfinite(degrees):
        raise ValueError(f"its rotation must be a number of degrees, got {degrees}.")
    center, rotation = complex(left + right, top + bottom) / 2, cmath.rect(1, math.radians(degrees))
    upright = (
        complex(*each) for each in ((left, top), (right, top), (right, bottom), (left, bottom))
    )
    corners = [center + (corner - center) * rotation for corner in upright]
    return [value for corner in corners for value in (corner.real, corner.imag)]


def around_rotated(box: Sequence[float], degrees: float) -> list[float]:
    """The `xyxy` box around `rotated_corners`."""
    corners = rotated_corners(box, degrees)
    return [min(corners[::2]), min(corners[1::2]), max(corners[::2]), max(corners[1::2])]
