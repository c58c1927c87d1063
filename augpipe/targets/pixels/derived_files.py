"""Reading a field that a dataset derives from a file: a part of it, or a mask with other ids."""

import io
import json
import os

import cv2
import numpy as np
import tifffile

from augpipe.codecs.decode import read_stored
from augpipe.codecs.palettes import Palette
from augpipe.codecs.source import Source
from augpipe.codecs.stored import ORIENTATION_TAG
from augpipe.core.buffers import Array
from augpipe.core.reader import Reader
from augpipe.targets.pixels import files

_IDS = Reader(1, np.dtype(np.int32), True, "raise", None)


def file_of(path: str, derivation: bytes) -> str:
    """The file on disk. The path of a part ends with its number."""
    return path.rpartition("#")[0] if derivation.startswith(b'{"part"') else path


def read(path: str | bytes, derivation: bytes) -> bytes:
    path, how = os.fsdecode(path), json.loads(derivation) if derivation else {}
    if "part" in how:
        with open(file_of(path, derivation), "rb") as file:
            file.seek(how["part"][0])
            return file.read(how["part"][1])
    with open(path, "rb", buffering=0) as raw:
        data = raw.read()
    if not how:
        return data
    try:
        return _encoded(*mask_ids(data, derivation, None))
    except ValueError as error:
        if _is_damaged(data):
            return data  # Left for Decode to report, since it can skip the sample.
        raise ValueError(f"{path}: {error}") from None


def segment_ids(data: bytes) -> Array:
    """A panoptic PNG's ids: R + 256 G + 256^2 B."""
    stored = read_stored(data, 0, True)
    bands = stored.bands[..., : stored.colors].astype(np.int32)
    return sum((bands[..., band] << 8 * band for band in range(1, stored.colors)), bands[..., 0])


def mask_ids(data: bytes, derivation: bytes, palette: Palette | None) -> tuple[Array, int]:
    how = json.loads(derivation) if derivation else {"palette": palette, "ids": []}
    ids: Array | Source
    if "segments" in how:
        ids, orientation = segment_ids(data), 1
    elif how["palette"]:
        ids, orientation = files.read_color_codes(data, tuple(map(tuple, how["palette"])))
    else:
        ids, orientation = files.read_numbers(data, _IDS)
    assert isinstance(ids, np.ndarray)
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
        small: Array = ids.astype(np.uint8 if ids.max() < 2**8 else np.uint16)
        return cv2.imencode(".png", small)[1].tobytes()
    tags = [(ORIENTATION_TAG, "H", 1, orientation, True)]
    tifffile.imwrite(file := io.BytesIO(), ids.astype(np.int32), extratags=tags, metadata=None)
    return file.getvalue()


def _is_damaged(data: bytes) -> bool:
    try:
        read_stored(data, 0, False)
    except ValueError:
        return True
    return False
