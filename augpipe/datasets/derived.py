"""Fields that are made from a file: a record in a TFRecord file, or a mask with remapped ids.

A *derivation* is the JSON that says how to make them. An empty one means the file as it is.
"""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from augpipe.codecs import scans
from augpipe.codecs.palettes import Palette
from augpipe.codecs.source import whole
from augpipe.core.buffers import Array
from augpipe.datasets.finding import reading
from augpipe.targets.pixels.derived_files import mask_ids
from augpipe.targets.pixels.derived_files import read as read
from augpipe.targets.pixels.derived_files import segment_ids as segment_ids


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


def for_tensorflow(path: bytes, derivation: bytes) -> list[bytes]:
    return [read(path, derivation)]


def ids_in(path: str, derivation: bytes, palette: Palette | None) -> Array:
    """The distinct ids of a mask."""
    if "segments" in (how := json.loads(derivation) if derivation else {}):
        return np.unique([new for _, new in how["ids"]])
    with reading(path):
        if path.lower().endswith(scans.ENDINGS):
            scan = scans.Scan(path, derivation)
            ids = scan.stored(whole(scan.shape[:-1]), scan.shape[:-1]).bands.ravel("K")
        else:
            ids = mask_ids(Path(path).read_bytes(), derivation, palette)[0].ravel()
    # Neighbors are mostly equal, which leaves little to sort.
    return np.unique(ids[np.append(True, ids[1:] != ids[:-1])])
