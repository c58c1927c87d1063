"""JPEG files. They are decoded only at the resolution needed, by a library that reports damage."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np
import PIL.Image
import simplejpeg

from augpipe.codecs.source import Box, Sides, Source
from augpipe.codecs.stored import DAMAGED, Unreadable, check_size, exif_orientation
from augpipe.core.buffers import Array, read_only, with_channels

_START, _END = b"\xff\xd8", b"\xff\xd9"
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]..", re.DOTALL)
_BASELINE, _PROGRESSIVE, _SCAN, _APP1, _APP2 = 0xC0, 0xC2, 0xDA, 0xE1, 0xE2
_JFIF = b"JFIF\0"
_WHOLE_BLOCKS = bytes([0, 63, 0])
"""How the header of every scan that is not progressive should end."""
_AFTER_DATA = re.compile(rb"\xff+[\xc4\xd0-\xda]")
_RESTART = re.compile(rb"\xff[\xd0-\xd7\xda]")
_JUNK = bytes(range(101, 165))
_OPENCV_REDUCTIONS = {
    1: 0,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}


@dataclass(slots=True)
class Jpeg(Source):
    """An 8-bit JPEG that has not been decoded yet."""

    data: bytes
    shape: tuple[int, int, int]
    orientation: int
    cmyk: bool
    gray: bool = False
    """Whether the file has no color, whatever it is decoded as."""
    decoded: dict[int, Array] | None = None
    """The decoded pixels for each reduction, if they are kept for several readers."""

    def read(self, box: Box, sides: Sides) -> Array:
        return self.decode()[box]

    def decode(self, reduction: int = 1) -> Array:
        """The pixels at `1 / reduction` of the size, rounded up."""
        if self.decoded is None:
            return self._decode(reduction)
        if reduction not in self.decoded:
            self.decoded[reduction] = read_only(self._decode(reduction))
        return self.decoded[reduction]

    def _decode(self, reduction: int) -> Array:
        try:
            pixels = self._strictly(self.data, reduction)
        except ValueError as error:
            pixels = self._in_spite_of(str(error), reduction)
        if pixels.shape[2] == 4:
            inks = PIL.Image.frombytes("CMYK", pixels.shape[1::-1], pixels, "raw", "CMYK;I")
            return np.array(inks.convert("RGB"))
        return pixels

    def _strictly(self, data: bytes, reduction: int) -> Array:
        height, width, channels = self.shape
        return simplejpeg.decode_jpeg(
            data,
            "CMYK" if self.cmyk else "RGB" if channels == 3 else "GRAY",
            min_height=-(-height // reduction),
            min_width=-(-width // reduction),
            strict=True,
        )

    def _in_spite_of(self, complaint: str, reduction: int) -> Array:
        """Decode again after the decoder's `complaint`, if its cause does not affect the pixels."""
        for data in _tidied(self.data):
            with suppress(ValueError):
                return self._strictly(data, reduction)
        if "subsampling" in complaint and _ends_with_its_pixels(self.data):
            # simplejpeg knows only the six usual ratios of chroma to luma.
            color = cv2.IMREAD_COLOR_RGB if self.shape[2] == 3 else cv2.IMREAD_GRAYSCALE
            flags = color | cv2.IMREAD_IGNORE_ORIENTATION | _OPENCV_REDUCTIONS[reduction]
            if (pixels := cv2.imdecode(np.frombuffer(self.data, np.uint8), flags)) is not None:
                return with_channels(pixels)
        cause = "" if "subsampling" in complaint else f" The decoder says: {complaint}."
        raise Unreadable(DAMAGED + cause) from None


def open_jpeg(data: bytes, channels: int) -> Jpeg | None:
    """Read the header. None for other formats, and for lossless and arithmetic coding."""
    if not data.startswith(_START):
        return None
    orientation, frame = None, None
    for marker, at, end in _segments(data):
        if _BASELINE <= marker <= _PROGRESSIVE and end - at >= 10:
            frame = struct.unpack_from(">BHHB", data, at + 4)
        elif marker == _APP1 and orientation is None and data.startswith(b"Exif\0\0", at + 4):
            orientation = exif_orientation(data[at + 4 : end])
        elif marker == _SCAN and frame:
            bits, height, width, components = frame
            if bits == 12:
                raise Unreadable(
                    "the file is a 12-bit JPEG, which Decode does not read. Read it with "
                    "imagecodecs.jpeg8_decode and pass the array, or save it as a 16-bit PNG."
                )
            if components in (1, 3, 4) and height * width:
                check_size(height, width)
                cmyk = components == 4
                shape = height, width, 3 if cmyk else channels
                return Jpeg(data, shape, orientation or 1, cmyk, components == 1)
    return None


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The marker, start and end of each segment, up to the header of the first scan."""
    end, marker = len(_START), None
    while marker != _SCAN and (found := _MARKER.search(data, end)):
        at, marker = found.start(), found[0][1]
        end = at + 2 + int.from_bytes(found[0][2:])
        if end <= len(data):
            yield marker, at, end


def _ends_with_its_pixels(data: bytes) -> bool:
    """Whether the coded data is exactly as long as the image needs. OpenCV does not report this.

    If so, junk after the data changes no pixel, and junk in place of its last bytes does.
    """
    start = max(end for _, _, end in _segments(data))
    scans, ended, _ = data[start:].partition(_END)
    expected = 0
    for _, marker in _RESTART.findall(scans):
        if marker not in (_SCAN, 0xD0 + expected % 8):
            return False
        expected = 0 if marker == _SCAN else expected + 1

    def pixels(coded: bytes) -> Array:
        found = cv2.imdecode(np.frombuffer(data[:start] + coded + _END, np.uint8), cv2.IMREAD_COLOR)
        return np.zeros(0) if found is None else found

    scans = scans.rstrip(b"\xff")
    for coded in (scans, scans[: len(scans.rstrip(scans[-1:])) + 2]) if ended else ():
        whole = pixels(coded)
        longer = _AFTER_DATA.sub(lambda found: _JUNK + found[0], coded) + _JUNK
        if whole.size and np.array_equal(whole, pixels(longer)):
            # If the last row is flat, junk may decode to the same pixels.
            flat = (whole[-1] == whole[-1, -1]).all()
            if flat or not np.array_equal(whole, pixels(coded[: -len(_JUNK)] + _JUNK)):
                return True
    return False


def _tidied(data: bytes) -> Iterator[bytes]:
    """The file without the harmless flaws that cameras and editors leave.

    Padding is one byte repeated before the end marker. It is removed, and not just tolerated, so
    that the decoder notices if it has replaced real data.
    """
    header, progressive, end = _START, False, 0
    for marker, at, end in _segments(data):
        segment = data[at:end]
        progressive |= marker == _PROGRESSIVE
        if segment.startswith(_JFIF, 4):
            segment = segment[:9] + b"\1" + segment[10:]  # Version 1 is the only one that exists.
        elif marker == _SCAN and not progressive:
            segment = segment[:-3] + _WHOLE_BLOCKS
        header += segment * (marker != _APP2)  # This segment is a color profile, which is not used.
    scans, ended, _ = data[end:].partition(_END)
    if progressive and not ended:
        return  # Whole scans may be missing, which no decoder would notice.
    scans = scans.rstrip(b"\xff")
    unpadded = len(scans.rstrip(scans[-1:]))
    # The real data may end with one or two bytes that are like the padding.
    for length in dict.fromkeys([len(scans), unpadded, unpadded + 1, unpadded + 2]):
        if (tidy := header + scans[:length] + _END) != data:
            yield tidy
