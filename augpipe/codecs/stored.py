"""What an image file holds, in one form for all formats."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import PIL.Image

from augpipe.core.buffers import Array
from augpipe.core.limits import limits

ORIENTATION_TAG = 0x0112
DAMAGED = 'the file is truncated or damaged. Replace it, or batch and use Decode(errors="skip").'

ORIENTATIONS = {
    1: (False, False, False),
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}
"""For each EXIF orientation: whether to transpose, and then to flip vertically and horizontally."""
_RGBA = 4


@dataclass(slots=True)
class Stored:
    """The numbers in a file, and what the file says that they mean."""

    bands: Array
    """`[H,W,C]`, in the file's order."""
    colors: int
    """How many of the first bands are the gray or RGB image."""
    alpha: int | None = None
    """The position of the band that the file calls alpha."""
    white: int | None = None
    """The maximum value of the file's bit depth, if that is not the dtype's."""
    orientation: int = 1
    lossy: str = ""
    """The name of the compression, if it changes values."""


def alpha_last(
    bands: Array, white: int | None = None, orientation: int = 1, lossy: str = ""
) -> Stored:
    """For the formats in which a second or a fourth band is always alpha."""
    count = bands.shape[2]
    alpha = count - 1 if count in (2, 4) else None
    return Stored(bands, alpha or count, alpha, white, orientation, lossy)


class Unreadable(ValueError):
    """An error that already names its cause."""


@contextmanager
def damage_reported() -> Iterator[None]:
    """Report any error as a damaged file. Parsers raise errors of every type on such files."""
    try:
        yield
    except (Unreadable, Warning):
        raise
    except Exception as error:
        raise Unreadable(DAMAGED) from error


def check_size(height: int, width: int, bands: int = 1, pages: int = 1) -> None:
    """Check the pixel limit. Each band counts as a pixel, except in an ordinary image."""
    what, planes = f"the file's size of {height}x{width} pixels", 1
    if bands > _RGBA or pages > 1:
        planes = bands * pages
        what += f" in {bands} bands" * (bands > 1) + f" on {pages} pages" * (pages > 1)
    try:
        limits.check("decoded_pixels", height * width * planes, what)
    except ValueError as error:
        raise Unreadable(*error.args) from None


def exif_orientation(block: bytes) -> int:
    exif = PIL.Image.Exif()
    try:
        exif.load(block)
        return valid_orientation(exif.get(ORIENTATION_TAG))
    except (SyntaxError, ValueError, OSError, struct.error):
        # Viewers show a file with damaged EXIF as it is stored, so that is how it was labeled.
        return 1


def valid_orientation(value: object) -> int:
    return int(value) if isinstance(value, int) and value in ORIENTATIONS else 1


def upright(pixels: Array, orientation: int) -> Array:
    transposed, vertical, horizontal = ORIENTATIONS[orientation]
    pixels = pixels.swapaxes(0, 1) if transposed else pixels
    return pixels[:: -1 if vertical else 1, :: -1 if horizontal else 1]


def as_stored(pixels: Array, orientation: int) -> Array:
    """The inverse of `upright`. Only the two 90-degree rotations are not their own inverses."""
    return upright(pixels, {6: 8, 8: 6}.get(orientation, orientation))
