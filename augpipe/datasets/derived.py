"""Fields whose bytes are not simply a file's: a part of one, or a mask with other ids.

A *derivation* is the JSON that says how to make them. An empty one means the file as it is.
"""

import io
import json
import os
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
import tifffile

from augpipe.codecs.decode import read_stored
from augpipe.codecs.palettes import Palette
from augpipe.core.buffers import Array
from augpipe.core.reader import Reader
from augpipe.datasets.finding import reading
from augpipe.targets.pixels import files

_IDS = Reader(1, np.dtype(np.int32), True, "raise", None)
_ORIENTATION = 274
"""TIFF's tag."""


def part(offset: int, length: int) -> bytes:
    """For a path such as "train.tfrecord#7", which is a file's name and a record's number."""
    return b'{"part":[%d,%d]}' % (offset, length)


def segments(classes: Mapping[int, int]) -> bytes:
    """For a panoptic PNG, given the class of each of its segments."""
    return json.dumps({"segments": True, "ids": list(classes.items())}).encode()


def remapped(derivation: bytes, mapping: Mapping[int, int], palette: Palette | None) -> bytes:
    """`derivation` followed by `mapping`. `palette` is the one that the files were read with."""
    how = json.loads(derivation) if derivation else {"palette": palette, "ids": []}
    ids = {old: mapping.get(new, new) for old, new in how["ids"]}
    ids = ids if "segments" in how else {**mapping, **ids}
    return json.dumps(how | {"ids": list(ids.items())}).encode()


def read(path: str | bytes, derivation: bytes) -> bytes:
    path, how = os.fsdecode(path), json.loads(derivation) if derivation else {}
    if "part" in how:
        with open(path.rpartition("#")[0], "rb") as file:
            file.seek(how["part"][0])
            return file.read(how["part"][1])
    data = Path(path).read_bytes()
    if not how:
        return data
    try:
        return _encoded(*_ids(path, data, derivation, None))
    except ValueError:
        if _is_damaged(data):
            return data  # For Decode, which can skip it.
        raise


def for_tensorflow(path: bytes, derivation: bytes) -> list[bytes]:
    return [read(path, derivation)]


def ids_in(path: str, derivation: bytes, palette: Palette | None) -> Array:
    """The distinct ids of a mask."""
    if "segments" in (how := json.loads(derivation) if derivation else {}):
        return np.unique([new for _, new in how["ids"]])
    ids = _ids(path, Path(path).read_bytes(), derivation, palette)[0].ravel()
    # Neighbours are mostly equal, which leaves little to sort.
    return np.unique(ids[np.append(True, ids[1:] != ids[:-1])])


def segment_ids(data: bytes) -> Array:
    """A panoptic PNG's ids: R + 256 G + 256^2 B."""
    stored = read_stored(data, 0, True)
    bands = stored.bands[..., : stored.colours].astype(np.int32)
    return sum((bands[..., band] << 8 * band for band in range(1, stored.colours)), bands[..., 0])


def _ids(path: str, data: bytes, derivation: bytes, palette: Palette | None) -> tuple[Array, int]:
    how = json.loads(derivation) if derivation else {"palette": palette, "ids": []}
    with reading(path):
        if "segments" in how:
            ids, orientation = segment_ids(data), 1
        elif how["palette"]:
            ids, orientation = files.read_colour_codes(data, tuple(map(tuple, how["palette"])))
        else:
            ids, orientation = files.read_numbers(data, _IDS)
        ids = ids.reshape(ids.shape[:2])
        if not how["ids"]:
            return ids, orientation
        old, new = np.array(sorted(how["ids"]), np.int32).T
        if "segments" not in how and ids.dtype.kind == "u" and ids.itemsize <= 2:
            table = np.arange(256**ids.itemsize, dtype=np.int32)
            inside = (old >= 0) & (old < len(table))
            table[old[inside]] = new[inside]
            return table[ids], orientation
        places = np.searchsorted(old[:-1], ids)
        is_listed = old[places] == ids
        if "segments" in how and not is_listed.all():
            raise ValueError(f"its segment {ids[~is_listed][0]} is not in segments_info.")
        return np.where(is_listed, new[places], ids), orientation


def _encoded(ids: Array, orientation: int) -> bytes:
    if orientation == 1 and ids.min() >= 0 and ids.max() < 2**16:
        small = ids.astype(np.uint8 if ids.max() < 2**8 else np.uint16)
        return cv2.imencode(".png", small)[1].tobytes()
    tags = [(_ORIENTATION, "H", 1, orientation, True)]
    tifffile.imwrite(file := io.BytesIO(), ids.astype(np.int32), extratags=tags, metadata=None)
    return file.getvalue()


def _is_damaged(data: bytes) -> bool:
    try:
        read_stored(data, 0, False)
    except ValueError:
        return True
    return False
