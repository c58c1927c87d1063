"""Encoded files to images. The EXIF orientation comes with them, still to be applied."""

import os

import numpy as np

from augpipe.codecs import pillow, tiff
from augpipe.codecs.bands import arrange, scaled, unsigned
from augpipe.codecs.jpeg import Jpeg, open_jpeg
from augpipe.codecs.pillow import from_pillow as from_pillow
from augpipe.codecs.png import check_png, plain_png
from augpipe.codecs.stored import Stored, alpha_last, damage_reported
from augpipe.core.buffers import Array

_USUAL_HEADER = 2**15


def read_stored(data: bytes, channels: int, colors: bool) -> Stored:
    """Read a file: as an image with `colors`, and otherwise as exactly the numbers that it stores.

    `channels` is how many bands are wanted, or 0 for those of a file of ids or values.
    """
    if not data:
        raise ValueError('the file is empty. Replace it, or batch and use Decode(errors="skip").')
    if jpeg := open_jpeg(data, 1 if channels == 1 else 3):
        pixels = jpeg.decode()
        return Stored(pixels, pixels.shape[2], orientation=jpeg.orientation, lossy="JPEG")
    if data.startswith(tiff.SIGNATURES):
        return tiff.read(data, channels, colors)
    if (bands := plain_png(data, colors)) is not None:
        return alpha_last(bands)
    check_png(data)
    return pillow.read(data, colors)


def read_header(path: str | os.PathLike[str]) -> tuple[int, int, int] | None:
    """A file's stored height and width, and its orientation. None if it cannot be read."""
    try:
        with damage_reported(), open(path, "rb") as file:
            start = file.read(_USUAL_HEADER)
            if jpeg := open_jpeg(start, 3):
                return *jpeg.shape[:2], jpeg.orientation
            file.seek(0)
            return tiff.header(file) if start.startswith(tiff.SIGNATURES) else pillow.header(file)
    except ValueError:
        return None


def lazy_jpeg(data: bytes, channels: int) -> Jpeg | None:
    """A gray or color JPEG, which stays encoded until its pixels are needed."""
    jpeg = open_jpeg(data, channels) if channels in (1, 3) else None
    return None if jpeg is None or jpeg.cmyk else jpeg


def read_rgba(data: bytes) -> tuple[Array, int]:
    """An image as uint8 RGBA, and its orientation."""
    stored, byte = read_stored(data, 4, True), np.dtype(np.uint8)
    unsigned(stored)
    arrange(stored, 4)
    return scaled(stored, byte, 255), stored.orientation
