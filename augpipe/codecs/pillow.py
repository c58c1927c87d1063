"""The formats that Pillow reads. OpenCV reads those whose bit depth Pillow would reduce."""

import io
from collections.abc import Sequence
from typing import IO

import cv2
import numpy as np
import PIL.Image
import PIL.ImageFile

from augpipe.codecs.foreign import why_unknown
from augpipe.codecs.stored import (
    DAMAGED,
    Stored,
    Unreadable,
    alpha_last,
    check_size,
    damage_reported,
    exif_orientation,
)
from augpipe.core.buffers import Array, with_channels

_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "PPM", "AVIF", "JPEG2000", "HEIF", "HEIC")
_LOSSY = {"JPEG": "JPEG", "MPO": "JPEG", "AVIF": "AVIF", "HEIF": "HEIC", "HEIC": "HEIC"}
_JPEG2000_HEADER, _JPEG2000_DEPTH = b"\xff\x4f\xff\x51", 42
_JPEG2000_CODING, _JPEG2000_REVERSIBLE = b"\xff\x52", 13
_PNG_TAIL = 2**16
_START_LENGTH, _LOST_TAIL = 32, bytes(256)
_RAW_EXIF = "Raw profile type exif"
"""The key of the text chunk in which ImageMagick stores a PNG's EXIF."""

File = PIL.ImageFile.ImageFile


def read(data: bytes, colors: bool) -> Stored:
    """Read a file. With `colors`, a palette is looked up and a transparent color becomes alpha."""
    with damage_reported():
        file = opened(data, ["PNG"] if data.startswith(b"\x89PNG") else _FORMATS)
        _check_whole(file, data)
        white = _white(file, data, colors)
        if white:
            bands = _by_opencv(data)
            bands = bands[..., ::3].copy() if _raw_mode(file).startswith("LA") else bands
        else:
            bands = _colors(file) if colors else _numbers(file)
        if file.tile:
            _find_late_exif(file, data[-_PNG_TAIL:])
        return alpha_last(bands, white, _orientation(file), _lossy(file, data))


def header(stream: IO[bytes]) -> tuple[int, int, int]:
    with PIL.Image.open(stream, formats=_registered(_FORMATS)) as file:
        stream.seek(max(0, stream.seek(0, io.SEEK_END) - _PNG_TAIL))
        _find_late_exif(file, stream.read())
        return file.height, file.width, _orientation(file)


def from_pillow(image: PIL.Image.Image, colors: bool) -> Array:
    """A Pillow image as an array. With `colors`, palettes and other color spaces become RGB."""
    if colors and image.mode not in ("L", "RGB", "RGBA", "F") and "I" not in image.mode:
        alpha = image.has_transparency_data
        image = image.convert("L" if image.mode == "1" else "RGBA" if alpha else "RGB")
    array = np.asarray(image)
    return array.view(np.uint8) > 0 if array.dtype == bool else array


def _check_whole(file: File, data: bytes) -> None:
    """Refuse a truncated file, in the formats whose decoders would not notice."""
    again = data.find(data[:_START_LENGTH], 1, len(data) // 2 + _START_LENGTH - 1)
    restarted = again > 0 and data.startswith(data[:again], again)
    zeroed = file.format in ("AVIF", "JPEG2000") and data.endswith(_LOST_TAIL, 0, -2)
    if restarted or zeroed:
        raise Unreadable(DAMAGED)

    def read_more(count: int) -> bytes:
        if more := file.fp.read(count):  # type: ignore[union-attr]
            return more
        raise Unreadable(DAMAGED)

    # Many programs set LOAD_TRUNCATED_IMAGES, with which Pillow would pad the image with black.
    if PIL.ImageFile.LOAD_TRUNCATED_IMAGES and not hasattr(file, "load_read"):
        file.load_read = read_more  # type: ignore[attr-defined]


def _by_opencv(data: bytes) -> Array:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise OSError("OpenCV cannot read it")
    if pixels.ndim == 2:
        return with_channels(pixels)
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)


def opened(data: bytes, formats: Sequence[str]) -> File:
    try:
        file = PIL.Image.open(io.BytesIO(data), formats=_registered(formats))
    except PIL.Image.DecompressionBombError as error:
        raise Unreadable(
            f"{error} If that is intended, raise PIL.Image.MAX_IMAGE_PIXELS."
        ) from None
    except OSError:
        raise Unreadable(why_unknown(data)) from None
    check_size(file.height, file.width)
    return file


def _registered(formats: Sequence[str]) -> list[str]:
    PIL.Image.init()
    return [name for name in formats if name in PIL.Image.OPEN]


def _raw_mode(file: File) -> str:
    arguments = file.tile[0][3] if file.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def _stretch(file: File) -> int:
    """The factor by which Pillow scales gray of 2 or 4 bits to 0..255. Call it before loading."""
    return {"L;2": 85, "L;4": 17}.get(_raw_mode(file)[:3], 1)


def _array(file: File, colors: bool) -> Array:
    pixels = with_channels(from_pillow(file, colors))
    native = np.uint8 if pixels.dtype == bool else pixels.dtype.newbyteorder("=")
    return pixels.astype(native, copy=False)


def _find_late_exif(file: File, tail: bytes) -> None:
    """Find EXIF that follows a PNG's pixels, which Pillow sees only after decoding them."""
    if file.format == "PNG" and (b"eXIf" in tail or _RAW_EXIF.encode() in tail):
        file.load()


def _colors(file: File) -> Array:
    clear = file.info.get("transparency") if file.mode in ("L", "RGB", "I;16") else None
    stretch = _stretch(file)
    pixels = _array(file, colors=file.mode != "LA")
    if clear is None:
        return pixels
    if stretch > 1 and clear * stretch <= 255:
        clear *= stretch
    alpha = (pixels != clear).any(axis=2, keepdims=True) * np.iinfo(pixels.dtype).max
    return np.dstack([pixels, alpha.astype(pixels.dtype)])


def _numbers(file: File) -> Array:
    stretch = _stretch(file)
    values = _array(file, colors=file.mode in ("CMYK", "YCbCr", "LAB"))
    return values // stretch if stretch > 1 else values


def _white(file: File, data: bytes, colors: bool) -> int | None:
    """The maximum value of a file of more than 8 bits, whose values Pillow would rescale."""
    white = 255
    if file.format == "PNG" and "RGB" in file.mode and ";16" in _raw_mode(file):
        white = 65535
    elif file.format == "PPM" and file.mode == "1":
        white = 1
    elif file.format == "PPM" and file.mode != "F":
        decoder, _, _, arguments = file.tile[0]
        full = 65535 if file.mode == "I" else 255
        white = full if decoder == "raw" else int(arguments[-1])  # type: ignore[index]
    elif file.format == "JPEG2000":
        signed, depth = divmod(data[data.index(_JPEG2000_HEADER) + _JPEG2000_DEPTH], 128)
        white = 2 ** (depth + 1) - 1
        if signed or white > 65535:
            raise Unreadable(
                "Decode reads JPEG 2000 files of up to 16 bits without a sign. Read this one with "
                "imagecodecs.jpeg2k_decode and pass the array, or save it as TIFF."
            )
    if white < 255 and not colors:
        raise Unreadable(
            f"this {'Netpbm' if file.format == 'PPM' else 'JPEG 2000'} file's numbers run to "
            f"{white}, and are read only as levels of gray. Save it as PNG, or list its grays, as "
            "in Mask(palette=[(0, 0, 0), (255, 255, 255)])."
        )
    return white if white > 255 else None


def _orientation(file: File) -> int:
    """The EXIF orientation. Pillow's `getexif` adds XMP's, which browsers and OpenCV ignore."""
    if "exif" in file.info:
        return exif_orientation(file.info["exif"] or b"")
    if text := file.info.get(_RAW_EXIF):
        return exif_orientation(bytes.fromhex("".join(text.split("\n")[3:])))
    return 1


def _lossy(file: File, data: bytes) -> str:
    if file.format == "JPEG2000":
        coding = data.index(_JPEG2000_CODING, data.index(_JPEG2000_HEADER))
        return "" if data[coding + _JPEG2000_REVERSIBLE] else "lossy JPEG 2000"
    if file.format != "WEBP":
        return _LOSSY.get(file.format or "", "")
    at = 12
    while at < len(data) and data[at : at + 4] not in (b"VP8 ", b"VP8L"):
        at += 8 + (int.from_bytes(data[at + 4 : at + 8], "little") + 1) // 2 * 2
    return "lossy WebP" if data[at : at + 4] == b"VP8 " else ""
