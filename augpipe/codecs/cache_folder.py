"""A cache's folder. Each build adds one pack: a file of pixels, its index, and a seal.

An entry is listed in the index once it is written, so an interrupted build loses nothing. The seal
records the state of both files when all checksums were last verified. If either file has changed,
all checksums are verified again, and damaged entries are left out. Only the index and the seal are
ever deleted or overwritten.
"""

import mmap
import os
import struct
import sys
import threading
import time
import uuid
import zlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.progress import Progress

KEY_BYTES = 16
ENTRY = struct.Struct("<QQ6IcHhQB8s??")
"""The fields of a `CacheEntry`."""
_RECORD = struct.Struct(f"<{KEY_BYTES}s{ENTRY.size}sII")
"""A key, an entry, the checksum of its pixels, and the checksum of those three."""
_PLACE = struct.Struct("<QQ")
_ALIGNMENT = 64
_SYNC_EVERY = 2**24
"""After this many bytes a flush starts, so that the disk writes while the next files decode."""
_CLOCK_TICK = 4 * 10**9
"""More than the time resolution of any file system, in nanoseconds."""


class CacheEntry(NamedTuple):
    """One file's numbers in a cache."""

    offset: int
    length: int
    depth: int = 0
    """0 unless it is a scan."""
    height: int = 0
    width: int = 0
    bands: int = 0
    full_height: int = 0
    full_width: int = 0
    dtype: bytes = b"B"
    colors: int = 0
    alpha: int = -1
    white: int = 0
    orientation: int = 1
    lossy: bytes = b""
    as_colors: bool = False
    """Whether the file was read as an image, and not as ids or values."""
    as_jpeg: bool = False


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lock the folder, so that other builders wait and then find the work done.

    Where locks are not supported, each builder writes its own pack.
    """
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                fcntl.flock(stack.enter_context(open(folder / "augpipe.lock", "a")), fcntl.LOCK_EX)
        yield


def entries(folder: Path) -> dict[bytes, tuple[bytes, bytes]]:
    """Each undamaged entry and its pack, by key, for `references.to_cache`."""
    found: dict[bytes, tuple[bytes, bytes]] = {}
    for pixels in sorted(folder.glob(f"augpipe-{'[0-9a-f]' * 32}.pixels")):
        with suppress(FileNotFoundError):
            records = _sound_records(pixels)
            pack = b"%d %d %s\0" % (len(records), zlib.crc32(records), os.fsencode(pixels))
            found |= {key: (entry, pack) for key, entry, _, _ in _RECORD.iter_unpack(records)}
    return found


@lru_cache(64)
def mapped(pack: bytes) -> Array:
    """The pixels of a `pack` that `entries` gave, perhaps long ago or to another process."""
    length, checksum, path = pack.split(b" ", 2)
    with open(pixels := Path(os.fsdecode(path)), "rb") as file:
        if _checksum(pixels, int(length), pixels.stat().st_ctime_ns) != int(checksum):
            raise RuntimeError(f"{pixels} has changed since it was opened. Call cached() again.")
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)


@lru_cache(4096)
def _checksum(pixels: Path, length: int, version: int) -> int:
    """The checksum of the first `length` bytes of the undamaged records."""
    return zlib.crc32(_sound_records(pixels)[:length])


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
    # The modification time is set back, so that a write in this same clock tick is noticed.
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
        self._size = self._synced = 0
        self._syncing: Future[None] | None = None

    def add(self, key: bytes, entry: CacheEntry, data: memoryview) -> None:
        checksum = zlib.crc32(data)
        with self._lock:
            if not self._size:
                self._pixels = self._files.enter_context(self._path.open("xb"))
                self._index = self._files.enter_context(self._path.with_suffix(".index").open("xb"))
                self._disk = self._files.enter_context(ThreadPoolExecutor(1))
            offset = self._size + -self._size % _ALIGNMENT
            self._size = offset + data.nbytes
            self._pixels.seek(offset)
            self._pixels.write(data)
            self._pixels.flush()
            packed = ENTRY.pack(offset, data.nbytes, *entry[2:])
            record = _RECORD.pack(key, packed, checksum, 0)[:-4]
            self._index.write(record + zlib.crc32(record).to_bytes(4, "little"))
            self._index.flush()
            idle = self._syncing is None or self._syncing.done()
            if idle and self._size > self._synced + _SYNC_EVERY:
                self._sync()

    def _sync(self) -> Future[None]:
        if self._syncing:
            self._syncing.result()  # The system reports a failed write only once.
        self._syncing = self._disk.submit(os.fsync, self._pixels.fileno())
        self._synced = self._size
        return self._syncing

    def close(self, complete: bool) -> None:
        """Finish the pack. Unless it is `complete` it gets no seal, so the next build checks it."""
        with self._files:
            if complete and self._size:
                self._sync().result()
        if complete and self._size:
            _seal(self._path)
