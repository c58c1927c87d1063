"""Decoding a dataset's files once.

An entry holds the numbers as its file stores them. `Decode`'s options are applied when it is read,
so one cache serves them all.
"""

import hashlib
import math
import os
import shutil
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import simplejpeg

from augpipe.codecs import cache_folder, decode, references, scans, tiff, tiff_windows
from augpipe.codecs.cache_folder import CacheEntry
from augpipe.codecs.source import whole
from augpipe.codecs.stored import Stored
from augpipe.core.buffers import Array, with_channels
from augpipe.core.limits import limits
from augpipe.core.progress import Progress
from augpipe.core.target import ImageKind
from augpipe.datasets import parallel
from augpipe.datasets.formats import coco_segmentation
from augpipe.datasets.table import Table
from augpipe.targets.pixels import derived_files

_FORMAT = 1
_LARGEST_TIFF = 2**26
"""A TIFF of more pixels stays in its file, where it is read by windows."""
_MEASURED = 500
"""The disk space is estimated from the headers of about this many files."""
_JPEG_RATIO = 5


@dataclass(frozen=True, slots=True)
class _File:
    text: bytes
    colors: bool
    max_side: int | None
    quality: int | None

    @property
    def name(self) -> str:
        return references.file_of(self.text)[0]

    def key(self) -> bytes:
        version = _version(derived_files.file_of(*references.file_of(self.text)))
        return _digest(self.text, version, self.colors, self.max_side, self.quality)

    def stays(self) -> bool:
        """Whether it is a TIFF that is too large, or has pages that `Decode` chooses from."""
        path, derivation = references.file_of(self.text)
        if path.lower().endswith(tiff_windows.ENDINGS) and not derivation:
            with suppress(OSError):
                if large := tiff_windows.open_large(self.name, self.colors):
                    return math.prod(large.shape[:2]) > min(_LARGEST_TIFF, limits.decoded_pixels)
                return tiff.has_pages(self.name)
        return False

    def estimate(self) -> float:
        with suppress(OSError, ValueError):
            if self.name.lower().endswith(scans.ENDINGS):
                scan = scans.Scan(self.name)
                return math.prod(scan.shape) * scan.dtype.itemsize
            if header := decode.read_header(self.name) or self._header_of_part():
                size = math.prod(self._sides(*header[:2])) * (3 if self.colors else 1)
                return size / (_JPEG_RATIO if self.quality else 1)
        return 0

    def _header_of_part(self) -> tuple[int, ...] | None:
        jpeg = decode.lazy_jpeg(derived_files.read(*references.file_of(self.text)), 3)
        return jpeg.shape if jpeg else None

    def encode(self) -> tuple[CacheEntry, Array]:
        stored, (height, width) = self._read()
        bands = stored.bands
        if bands.ndim == 3 and (sides := self._sides(height, width)) != bands.shape[:2]:
            bands = _shrunk(stored, sides)
        data = bands = np.ascontiguousarray(bands, bands.dtype.newbyteorder("="))
        plain = bands.ndim == 3 and bands.dtype == np.uint8 and stored.white in (None, 255)
        if as_jpeg := bool(self.quality) and plain and bands.shape[2] == stored.colors:
            space, chroma = ("RGB", "420") if stored.colors == 3 else ("GRAY", "Gray")
            data = np.frombuffer(simplejpeg.encode_jpeg(bands, self.quality, space, chroma), "B")
        depth, high, wide, count = (0, *bands.shape)[-4:]
        entry = CacheEntry(0, 0, depth, high, wide, count, height, width)._replace(
            dtype=bands.dtype.char.encode(),
            colors=stored.colors,
            alpha=-1 if stored.alpha is None else stored.alpha,
            white=stored.white or 0,
            orientation=stored.orientation,
            lossy=stored.lossy.encode(),
            as_colors=self.colors,
            as_jpeg=as_jpeg,
        )
        return entry, data

    def _read(self) -> tuple[Stored, tuple[int, ...]]:
        """The stored values, and the file's height and width. A JPEG may be decoded smaller."""
        data = references.opened(self.text, 0, self.colors, derived_files.read)
        if not isinstance(data, bytes):
            return data.stored(whole(data.shape[:-1]), data.shape[:-1]), data.shape[-3:-1]
        if not (jpeg := decode.lazy_jpeg(data, 3)):
            stored = decode.read_stored(data, 0, self.colors)
            return stored, stored.bands.shape[:2]
        height, width, _ = jpeg.shape
        if jpeg.gray:
            jpeg.shape = height, width, 1
        most = max(height, width) / max(self._sides(height, width))
        # A reduction that does not divide the sides would shift the pixels.
        reduction = next(n for n in (8, 4, 2, 1) if n <= most and not (height % n or width % n))
        stored = Stored(jpeg.decode(reduction), jpeg.shape[2], None, None, jpeg.orientation, "JPEG")
        return stored, (height, width)

    def _sides(self, height: int, width: int) -> tuple[int, int]:
        scale = min((self.max_side or math.inf) / max(height, width), 1)
        return max(round(height * scale), 1), max(round(width * scale), 1)


@dataclass(frozen=True, slots=True)
class _InstanceMask:
    packed: bytes
    size: Array
    name: str

    def key(self) -> bytes:
        return _digest(
            self.packed, self.size.tolist(), _version(coco_segmentation.file_of(self.packed))
        )

    def estimate(self) -> float:
        return self.size.prod() / 50

    def encode(self) -> tuple[CacheEntry, Array]:
        return CacheEntry(0, 0), coco_segmentation.as_bits(self.packed, self.size)


_Work = _File | _InstanceMask


def cached(
    table: Table,
    rows: Array,
    targets: dict[str, Any],
    folder: Path,
    max_side: int | None,
    quality: int | None,
) -> Table:
    """`table` with `rows` pointing into the cache. Files that it lacks are decoded first."""
    works: dict[bytes, _Work] = {}
    files: list[tuple[str, bytes, bytes]] = []
    places: list[tuple[int, bytes]] = []
    for name, paths in table.files.items():
        target, derivations = targets[name], table.derivations_of(name)
        options = (max_side, quality) if isinstance(target, ImageKind) else (None, None)
        for row in np.unique(rows).tolist():
            text = references.to_file(paths[row], derivations[row])
            if not (file := _File(text, target.reads_colors, *options)).stays():
                works[key := file.key()] = file
                files.append((name, text, key))
    if (objects := table.objects) and objects.sizes is not None:
        masks = objects.columns["masks"].copy()
        for row in np.unique(rows).tolist():
            for at in range(*objects.starts[row : row + 2]):
                mask = _InstanceMask(masks[at], objects.sizes[row], table.files["image"][row])
                if not coco_segmentation.is_held(mask.packed):
                    works[key := mask.key()] = mask
                    places.append((at, key))
        objects = replace(objects, columns=objects.columns | {"masks": masks})

    folder.mkdir(parents=True, exist_ok=True)
    with cache_folder.locked(folder):
        held = cache_folder.entries(folder)
        if missing := {key: work for key, work in works.items() if key not in held}:
            _check_space(list(missing.values()), folder)
            _build(missing, folder)
            held = cache_folder.entries(folder)
    texts: dict[str, dict[bytes, bytes]] = {name: {} for name in table.files}
    for name, text, key in files:
        texts[name][text] = references.to_cache(*held[key], text)
    for at, key in places:
        masks[at] = coco_segmentation.HELD + references.to_cache(*held[key])
    return replace(table, cached=texts, objects=objects)


def _version(path: str) -> tuple[int, ...]:
    """A file's size and times. `ctime` reveals a file that was copied in with its old `mtime`."""
    try:
        status = os.stat(path)
    except OSError:
        return ()  # It is reported later, with the other unreadable files.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(data: bytes, *more: object) -> bytes:
    text = repr((_FORMAT, *more)).encode() + data
    return hashlib.blake2b(text, digest_size=cache_folder.KEY_BYTES).digest()


def _shrunk(stored: Stored, sides: tuple[int, int]) -> Array:
    """Shrink by averaging, with the colors weighted by alpha."""
    bands, alpha = stored.bands, stored.alpha
    if alpha is None and bands.dtype.char in "BHhfd" and bands.shape[2] <= 4:
        return with_channels(cv2.resize(bands, sides[::-1], interpolation=cv2.INTER_AREA))

    def averaged(band: Array) -> Array:
        return cv2.resize(band, sides[::-1], interpolation=cv2.INTER_AREA)

    weight = np.ones(bands.shape[:2]) if alpha is None else bands[..., alpha] + 1e-6
    result = np.dstack([averaged(band * weight) for band in np.moveaxis(bands, 2, 0)])
    result /= (total := averaged(weight))[..., None]
    if alpha is not None:
        result[..., alpha] = total
    return (result if bands.dtype.kind == "f" else np.rint(result)).astype(bands.dtype)


def _check_space(works: list[_Work], folder: Path) -> None:
    measured = works[:: 1 + len(works) // _MEASURED]
    needed = sum(work.estimate() for work in measured) / len(measured) * len(works)
    if needed > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"cached: {folder} needs about {needed / 1e6:,.1f} MB, and its disk has "
            f"{free / 1e6:,.1f} MB of free space. Choose another folder, or store less with "
            "max_side= or quality=."
        )


def _build(works: dict[bytes, _Work], folder: Path) -> None:
    pack, complete = cache_folder.Pack(folder), False

    def store(key: bytes) -> str | None:
        try:
            entry, data = works[key].encode()
        except ValueError as error:
            return f"{works[key].name}: {str(error).partition(' Replace it, or batch')[0]}"
        pack.add(key, entry, data.reshape(-1).view(np.uint8).data)
        return None

    faults: list[str] = []
    try:
        with (
            closing(parallel.in_order(store, works)) as done,
            Progress("Caching", len(works)) as bar,
        ):
            for fault in done:
                faults += [fault] if fault else []
                bar.advance()
        complete = True
    finally:
        pack.close(complete)
    if faults:
        raise ValueError(
            f"cached: {len(faults):,} file(s) cannot be read. Replace or remove them, and the "
            "build goes on from here.\n" + "\n".join(faults)
        )
