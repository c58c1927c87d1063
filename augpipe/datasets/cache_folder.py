"""A cache's folder. Each build adds one pack: a file of pixels, its index, and a seal.

An entry is listed in the index once it is written, so an interrupted build loses nothing. The seal
says how both files stood when every checksum was last right. If either has changed, all are read
again, and what is damaged is forgotten. Nothing is ever deleted or written over but index and seal.
"""

import os
import struct
import sys
import threading
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from augpipe.codecs import references
from augpipe.codecs.references import ENTRY, CacheEntry
from augpipe.core.progress import Progress

KEY_BYTES = 16
_RECORD = struct.Struct(f"<{KEY_BYTES}s{ENTRY.size}sII")
"""A key, an entry, the checksum of its pixels, and the checksum of those three."""
_PLACE = struct.Struct("<QQ")
_ALIGNMENT = 64
_CLOCK_TICK = 4 * 10**9
"""Longer than any file system's clock stands still, in nanoseconds."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Other builders wait, and then find the work done. Without locks, each writes its own pack."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                fcntl.flock(stack.enter_context(open(folder / "augpipe.lock", "a")), fcntl.LOCK_EX)
        yield


def entries(folder: Path) -> dict[bytes, tuple[bytes, bytes]]:
    """By its key, each sound entry and its pack, for `references.to_cache`."""
    found: dict[bytes, tuple[bytes, bytes]] = {}
    for pixels in sorted(folder.glob(f"augpipe-{'[0-9a-f]' * 32}.pixels")):
        with suppress(FileNotFoundError):
            records = _sound_records(pixels)
            pack = references.to_pack(os.fspath(pixels), pixels.stat().st_mtime_ns)
            found |= {key: (entry, pack) for key, entry, _, _ in _RECORD.iter_unpack(records)}
    return found


def _sound_records(pixels: Path) -> bytes:
    index, seal = pixels.with_suffix(".index"), pixels.with_suffix(".seal")
    listed = index.read_bytes()
    if seal.exists() and seal.read_bytes() == _stamp(pixels, listed):
        return listed
    starts, sound = range(0, len(listed) - _RECORD.size + 1, _RECORD.size), []
    with open(pixels, "rb") as file, Progress("Checking the cache", len(starts)) as bar:
        for record in (listed[start : start + _RECORD.size] for start in starts):
            _, entry, of_pixels, of_record = _RECORD.unpack(record)
            if zlib.crc32(record[:-4]) == of_record:
                offset, length = _PLACE.unpack_from(entry)
                file.seek(offset)
                if len(data := file.read(length)) == length and zlib.crc32(data) == of_pixels:
                    sound.append(record)
            bar.advance()
    records = b"".join(sound)
    if records:
        with suppress(OSError):  # A folder that cannot be written is checked each time.
            if records != listed:
                index.write_bytes(records)
            _seal(pixels)
    return records


def _stamp(pixels: Path, records: bytes) -> bytes:
    status = pixels.stat()
    return b"%d %d %d %d" % (
        status.st_size,
        status.st_mtime_ns,
        status.st_ctime_ns,
        zlib.crc32(records),
    )


def _seal(pixels: Path) -> None:
    # With its time set back, a write in this same instant still shows.
    if pixels.stat().st_mtime_ns > (earlier := time.time_ns() - _CLOCK_TICK):
        with suppress(OSError):
            os.utime(pixels, ns=(earlier, earlier))
    stamp = _stamp(pixels, pixels.with_suffix(".index").read_bytes())
    pixels.with_suffix(".seal").write_bytes(stamp)


class Pack:
    """A new pack, which several threads add to."""

    def __init__(self, folder: Path) -> None:
        self._path, self._lock = folder / f"augpipe-{uuid.uuid4().hex}.pixels", threading.Lock()
        self._files = ExitStack()
        self._size = 0

    def add(self, key: bytes, entry: CacheEntry, data: memoryview) -> None:
        checksum = zlib.crc32(data)
        with self._lock:
            if not self._size:
                self._pixels = self._files.enter_context(self._path.open("xb"))
                self._index = self._files.enter_context(self._path.with_suffix(".index").open("xb"))
            offset = self._size + -self._size % _ALIGNMENT
            self._size = offset + data.nbytes
            self._pixels.seek(offset)
            self._pixels.write(data)
            self._pixels.flush()
            packed = ENTRY.pack(offset, data.nbytes, *entry[2:])
            record = _RECORD.pack(key, packed, checksum, 0)[:-4]
            self._index.write(record + zlib.crc32(record).to_bytes(4, "little"))
            self._index.flush()

    def close(self, complete: bool) -> None:
        """A pack that is not `complete` stays unsealed, so the next build checks it."""
        with self._files:
            if complete and self._size:
                os.fsync(self._pixels.fileno())
        if complete and self._size:
            _seal(self._path)
