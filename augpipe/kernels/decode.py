"""Encoded files to pixels. Each reader also gives the EXIF orientation, still to be applied."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
import PIL.Image
import PIL.ImageFile

from augpipe.kernels.buffers import Array, with_channels
from augpipe.kernels.jpeg import DAMAGED, ORIENTATION_TAG, Jpeg, open_jpeg, valid_orientation
from augpipe.kernels.limits import limits
from augpipe.kernels.pointwise import quantize

_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP", "PPM", "AVIF", "JPEG2000")
_CONVERSIONS = {
    (1, 3): cv2.COLOR_GRAY2RGB,
    (1, 4): cv2.COLOR_GRAY2RGBA,
    (3, 1): cv2.COLOR_RGB2GRAY,
    (3, 4): cv2.COLOR_RGB2RGBA,
    (4, 1): cv2.COLOR_RGBA2GRAY,
    (4, 3): cv2.COLOR_RGBA2RGB,
}


def read_picture(data: bytes, channels: int, dtype: np.dtype) -> tuple[Array | Jpeg, int]:
    """A gray, RGB or RGBA picture. An ordinary JPEG stays encoded until its pixels are needed."""
    if jpeg := open_jpeg(data, min(channels, 3)):
        _check_size(*jpeg.shape[:2])
        if dtype == np.uint8 and channels < 4:
            return jpeg, jpeg.orientation
        pixels, orientation = jpeg.decode(), jpeg.orientation
    else:
        with _opened(data) as file:
            pixels, orientation = _colours(file, data), _orientation(file)
    if pixels.dtype.kind == "i" and 0 <= pixels.min() <= pixels.max() <= 65535:
        pixels = pixels.astype(np.uint16)
    if pixels.dtype.kind == "i" or (pixels.dtype.kind == "f" and dtype.kind != "f"):
        raise ValueError(
            f"the file holds {pixels.dtype} values, which have no fixed range. Declare the field "
            'as a Heatmap, or read a float file with Decode(dtype="float32").'
        )
    if pixels.shape[2] != channels:
        pixels = with_channels(cv2.cvtColor(pixels, _CONVERSIONS[pixels.shape[2], channels]))
    if pixels.dtype != dtype:
        white = 1 if dtype.kind == "f" else np.iinfo(dtype).max
        pixels = quantize(pixels * np.float32(white / np.iinfo(pixels.dtype).max), dtype)
    return pixels, orientation


def read_values(data: bytes, dtype: np.dtype) -> tuple[Array, int]:
    """The numbers that a one-channel file stores: palette indices, class ids, depths."""
    with _opened(data) as file:
        stored = _raw_mode(file)
        values = _colours(file, data) if _is_deep_colour(file) else with_channels(np.asarray(file))
        orientation = _orientation(file)
    if stored[:3] in ("L;2", "L;4"):
        values = values // (255 // (2 ** int(stored[2]) - 1))  # Pillow stretches these to 0..255.
    if values.shape[2] >= 3 and (values[..., 1:3] != values[..., :1]).any():
        raise ValueError(
            "the file holds colours, not one number a pixel. Save it as a gray or palette PNG."
        )
    first = values[..., :1]
    result = (first.view(np.uint8) > 0 if first.dtype == bool else first).astype(dtype)
    if first.dtype.kind == "f" and dtype.kind != "f" and (result != first).any():
        raise ValueError("the file holds fractions, not ids. Declare the field as a Heatmap.")
    return result, orientation


def from_pillow(picture: PIL.Image.Image, colours: bool) -> Array:
    """A Pillow image as an array. With `colours`, palettes and other colour spaces become RGB."""
    if colours and picture.mode not in ("L", "RGB", "RGBA", "F") and "I" not in picture.mode:
        alpha = picture.has_transparency_data
        picture = picture.convert("L" if picture.mode == "1" else "RGBA" if alpha else "RGB")
    array = np.asarray(picture)
    return array.view(np.uint8) > 0 if array.dtype == bool else array


@contextmanager
def _opened(data: bytes) -> Iterator[PIL.ImageFile.ImageFile]:
    if not data:
        raise ValueError("the file is empty. Replace it, or skip it with dataset.ignore_errors().")
    PIL.Image.init()
    try:
        formats = [name for name in _FORMATS if name in PIL.Image.OPEN]
        file = PIL.Image.open(io.BytesIO(data), formats=formats)
    except PIL.Image.DecompressionBombError as error:
        raise ValueError(
            f"{error} If that is intended, raise PIL.Image.MAX_IMAGE_PIXELS."
        ) from None
    except OSError:
        raise ValueError(
            f"the {len(data)} bytes starting {data[:24]!r} are not an image file, or its header is "
            "truncated. If this is a path, read it first with tf.io.read_file or ap.read_image."
        ) from None
    with file:
        _check_size(file.height, file.width)
        try:
            yield file
        except (OSError, SyntaxError, EOFError, ValueError, struct.error) as error:
            raise ValueError(DAMAGED) from error


def _check_size(height: int, width: int) -> None:
    limits.check("decoded_pixels", height * width, f"the file's size of {height}x{width} pixels")


def _raw_mode(file: PIL.ImageFile.ImageFile) -> str:
    arguments = file.tile[0][3] if file.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def _is_deep_colour(file: PIL.ImageFile.ImageFile) -> bool:
    return file.format in ("PNG", "TIFF") and "RGB" in file.mode and ";16" in _raw_mode(file)


def _colours(file: PIL.ImageFile.ImageFile, data: bytes) -> Array:
    if _is_deep_colour(file):
        # Pillow would keep only the upper 8 bits.
        deep = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        if deep is None:
            raise OSError("OpenCV cannot read it")
        return cv2.cvtColor(deep, cv2.COLOR_BGR2RGB if deep.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)
    clear = file.info.get("transparency") if file.mode in ("L", "RGB", "I;16") else None
    stored = _raw_mode(file)
    pixels = with_channels(from_pillow(file, colours=True))
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    if clear is None:
        return pixels
    if stored[:3] in ("L;2", "L;4") and clear < 2 ** int(stored[2]):
        clear *= 255 // (2 ** int(stored[2]) - 1)
    alpha = (pixels != clear).any(axis=2, keepdims=True) * np.iinfo(pixels.dtype).max
    return np.dstack([pixels.repeat(3 // pixels.shape[2], axis=2), alpha.astype(pixels.dtype)])


def _orientation(file: PIL.ImageFile.ImageFile) -> int:
    if file.format == "TIFF":
        return 1  # Both decoders have applied it already.
    return valid_orientation(file.getexif().get(ORIENTATION_TAG))
