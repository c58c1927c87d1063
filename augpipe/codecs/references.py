"""References: what a dataset gives in place of a file's bytes.

Their text names a file to read, so it is trusted only inside a `Reference`. Bytes from anywhere
else, such as an upload, cannot have that type, and are only ever decoded.
"""

import os
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import simplejpeg

from augpipe.codecs import scans, tiff_windows
from augpipe.codecs.cache_folder import ENTRY, mapped
from augpipe.codecs.source import Mapped, StoredSource
from augpipe.codecs.stored import Stored, Unreadable
from augpipe.core.buffers import Array

_FILE, _CACHED = b"\0\1file", b"\0\1held"
_PART = struct.Struct("<QQ")
_ENTRY_END = len(_CACHED) + ENTRY.size
_ENTRIES = np.dtype(f"S{len(_CACHED)},<i8,<i8,<u4,(2,)<u4,<u4,(2,)<u4,S1,<u2,<i2,<u8,u1,S8,?,?")
"""The NumPy dtype of the start of a cache entry's text."""
_ENTRIES.names = (
    "mark", "offset", "length", "depth", "sides", "bands", "full", "dtype", "colors", "alpha",
    "white", "orientation", "lossy", "as_colors", "as_jpeg",
)  # fmt: skip


class Reference(NamedTuple):
    """Where the pixels of a sample or a batch are. `Decode` opens it as it opens bytes."""

    text: Any


def to_file(path: str, derivation: bytes = b"") -> bytes:
    """The text for a file, or for what a dataset derives from it."""
    return b"".join((_FILE, derivation, b"\0", os.fsencode(path)))


def to_cache(entry: bytes, pack: bytes, file: bytes = b"") -> bytes:
    """The text for a packed `entry` that was made from the text `file`."""
    return b"".join((_CACHED, entry, pack, file))


def file_of(text: bytes) -> tuple[str, bytes]:
    """What `to_file` was given, also for a cache entry. The path is empty for any other text."""
    text = text[_ENTRY_END:].partition(b"\0")[2] if text.startswith(_CACHED) else text
    if not text.startswith(_FILE):
        return "", b""
    derivation, _, path = text[len(_FILE) :].partition(b"\0")
    return os.fsdecode(path), derivation


def held_bytes(text: bytes) -> Array:
    """What a cache holds for `text`."""
    offset, length = _PART.unpack_from(text, len(_CACHED))
    return mapped(text[_ENTRY_END : text.index(0, _ENTRY_END)])[offset : offset + length]


def opened(
    text: bytes, channels: int, colors: bool, read: Callable[[str, bytes], bytes]
) -> bytes | StoredSource:
    """A source, or else the bytes that `read` gives for a path and a derivation.

    `channels` and `colors` are those of `read_stored`.
    """
    try:
        if text.startswith(_CACHED) and (held := _held(text, channels, colors)) is not None:
            return held
        path, derivation = file_of(text)
        if not path:
            return text  # An iterator's checkpoint may hold the file itself.
        if path.lower().endswith(scans.ENDINGS):
            os.stat(path)
            return scans.Scan(path, derivation)
        is_tiff = path.lower().endswith(tiff_windows.ENDINGS) and not derivation
        return (is_tiff and tiff_windows.open_large(path, colors)) or read(path, derivation)
    except OSError as error:
        raise Unreadable(f"{error.filename} cannot be read: {error.strerror}.") from None


def plain_bytes(
    texts: Sequence[bytes], channels: int, colors: bool
) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Find the `texts` that a cache holds as upright, full-size uint8, which needs no conversion.

    For each file of the cache, it yields their positions, its bytes, their offsets and their sides.
    """
    heads = np.array(texts, f"S{_ENTRY_END}").view(_ENTRIES)
    plain = heads["mark"] == _CACHED
    if not plain.any():
        return
    plain &= (heads["dtype"] == b"B") & (heads["bands"] == channels) & (heads["alpha"] < 0)
    plain &= (heads["depth"] == 0) & (heads["white"] == 0) & (heads["orientation"] == 1)
    plain &= (heads["as_colors"] == colors) & ~heads["as_jpeg"]
    plain &= (heads["sides"] == heads["full"]).all(axis=1)
    if not colors:
        plain &= heads["lossy"] == b""
    packs: dict[bytes, list[int]] = {}
    for row in plain.nonzero()[0].tolist():
        text = texts[row]
        packs.setdefault(text[_ENTRY_END : text.index(0, _ENTRY_END)], []).append(row)
    for pack, listed in packs.items():
        try:
            held, rows = mapped(pack), np.array(listed)
        except OSError:
            continue  # `opened` reports the error later.
        yield rows, held, heads["offset"][rows], heads["sides"][rows].astype(np.int64)


def _held(text: bytes, channels: int, colors: bool) -> Mapped | None:
    """The cache entry for `text`, or None if it would give other pixels than the file does."""
    offset, length, depth, height, width, count, full_height, full_width, *rest = ENTRY.unpack_from(
        text, len(_CACHED)
    )
    dtype, own_colors, alpha, white, orientation, lossy, as_colors, as_jpeg = rest
    if as_colors != colors and not depth:
        return None
    pack, lossy = (
        mapped(text[_ENTRY_END : text.index(0, _ENTRY_END)]),
        lossy.rstrip(b"\0").decode(),
    )
    shape = (depth, height, width, count) if depth else (height, width, count)
    shrunk = height != full_height or width != full_width
    if as_jpeg:
        data = pack[offset : offset + length].data
        bands = simplejpeg.decode_jpeg(data, "RGB" if count == 3 else "GRAY", strict=True)
    elif channels == 1 < count and lossy == "JPEG" and not shrunk:
        return None  # Decoding a JPEG as gray does not give exactly the gray of its decoded colors.
    else:
        bands = np.ndarray(shape, dtype, pack, offset)
    stored = Stored(
        bands, own_colors, None if alpha < 0 else alpha, white or None, orientation, lossy
    )
    return Mapped(stored, (full_height, full_width, count) if shrunk else shape, orientation)
