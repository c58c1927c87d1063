"""PNG files that hold pixels and nothing else, which OpenCV reads faster than Pillow."""

import struct
import zlib

import cv2
import numpy as np

from augpipe.codecs.stored import DAMAGED, Unreadable, check_size
from augpipe.core.buffers import Array, with_channels

_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_AFTER_HEADER = 33
# Other chunks may rotate the image, make a color transparent, or make OpenCV print a warning.
_HARMLESS = (b"IDAT", b"pHYs", b"tIME")
_PIXEL_CHUNKS = (b"PLTE", b"tRNS", b"IDAT")
_GRAY, _RGB, _PALETTE, _GRAY_ALPHA, _RGBA = 0, 2, 3, 4, 6
_KIND_AT = 25
_PLAIN = {(8, _GRAY), (16, _GRAY), (8, _RGB), (8, _GRAY_ALPHA), (8, _RGBA)}
_AS_RGB = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION


def plain_png(data: bytes, colors: bool) -> Array | None:
    """The stored bands, or None for any other file. Without `colors`, also a palette's indices."""
    if not data.startswith(_START) or len(data) < _AFTER_HEADER:
        return None
    width, height, bits, kind = struct.unpack_from(">IIBB", data, len(_START))
    intact = zlib.crc32(data[12:29]).to_bytes(4) == data[29:_AFTER_HEADER]
    if indexed := kind == _PALETTE and intact and not colors:
        data = _without_palette(data)
    elif (bits, kind) not in _PLAIN:
        return None
    at = _AFTER_HEADER
    while data[at + 4 : at + 8] in _HARMLESS:
        at += 12 + int.from_bytes(data[at : at + 4])
    if data[at + 4 : -4] != b"IEND":
        return None
    check_size(height, width)
    flags = _AS_RGB if kind == _RGB else cv2.IMREAD_UNCHANGED
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:  # OpenCV has its own limit on the length of a side.
        return None
    if pixels is None:
        return None
    if indexed and bits < 8:
        # OpenCV has stretched them to 0..255, by repeating their bits.
        pixels = np.right_shift(pixels, 8 - bits)
    if kind == _GRAY_ALPHA:
        bands = np.empty((height, width, 2), np.uint8)
        cv2.mixChannels([pixels], [bands], (0, 0, 3, 1))
        return bands
    return cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA) if kind == _RGBA else with_channels(pixels)


def check_png(data: bytes) -> None:
    """Refuse a PNG whose pixels do not match their checksums. Pillow does not compare them."""
    at, view = _AFTER_HEADER, memoryview(data)
    while data.startswith(_START) and (kind := data[at + 4 : at + 8]) not in (b"IEND", b""):
        end = at + 8 + int.from_bytes(data[at : at + 4])
        checked = kind in _PIXEL_CHUNKS
        if checked and zlib.crc32(view[at + 4 : end]).to_bytes(4) != data[end : end + 4]:
            raise Unreadable(DAMAGED)
        if not kind.isalpha():
            return  # If the pixel data is incomplete, the decoder reports it.
        at = end + 4


def _without_palette(data: bytes) -> bytes:
    """The same pixels as a grayscale file, because OpenCV would replace indices by their colors."""
    header, at = data[12:_KIND_AT] + bytes([_GRAY]) + data[_KIND_AT + 1 : 29], _AFTER_HEADER
    while data[at + 4 : at + 8] in (b"PLTE", b"tRNS", b"pHYs"):
        at += 12 + int.from_bytes(data[at : at + 4])
    return b"".join((data[:12], header, zlib.crc32(header).to_bytes(4), memoryview(data)[at:]))
