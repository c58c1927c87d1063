"""COCO's `segmentation`: packed when a dataset is opened, and decoded a sample at a time."""

import os
import re
import struct
from array import array
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np

from augpipe.codecs import references
from augpipe.core.buffers import Array
from augpipe.core.limits import limits
from augpipe.datasets import derived
from augpipe.datasets.finding import reading
from augpipe.geometry import rasterizing

Shape: TypeAlias = dict[str, Any] | list["array[float]"]
"""RLE, or the x and y of each polygon."""

_OUTLINES, _RUNS, _SEGMENT = b"o", b"r", b"s"
HELD = b"c"
"""The prefix of a packed object that refers to the result of `as_bits` in a cache."""
_PLACE = struct.Struct("<4I")
# A run's last character is one of the first 32, and pycocotools reads on until it finds one.
_RUN_TEXT = re.compile(rb"[0-o]*[0-O]")
_FARTHEST = 100
"""The largest coordinate of a polygon, as a multiple of the image's longer side."""


def mask_codec() -> Any:
    try:
        from pycocotools import mask
    except ImportError:
        raise ImportError(
            'COCO masks are decoded by pycocotools. Install it: pip install "augpipe[coco]".'
        ) from None
    return mask


def shape_of(segmentation: Any) -> Shape:
    """A segmentation as tools write it, in one form. It is empty if it covers no area."""
    if not segmentation:
        return []
    if isinstance(segmentation, dict):
        return segmentation | {"size": [int(float(side)) for side in segmentation["size"]]}
    problem = "its segmentation must be RLE, or a list of [x, y, x, y, ...] lists."
    if type(segmentation) is not list:
        raise ValueError(problem)
    is_one = type(segmentation[0]) is not list or _are_pairs(segmentation)
    parts = []
    for part in [segmentation] if is_one else segmentation:
        if type(part) is list and part and _are_pairs(part):
            part = [value for pair in part for value in pair]
        if type(part) is not list or len(part) % 2:
            raise ValueError(problem)
        # One or two points cover no pixel, and pycocotools would read two as a box.
        if len(part) >= 6:
            try:
                parts.append(array("d", map(float, part) if type(part[0]) is str else part))
            except (TypeError, ValueError):
                raise ValueError(problem) from None
    return parts


def _are_pairs(values: list[object]) -> bool:
    return all(type(each) is list and len(each) == 2 for each in values)


def packed(shape: Shape, size: tuple[int, int]) -> bytes:
    """One object's polygons or RLE, for `decode_masks`."""
    if isinstance(shape, dict):
        return _RUNS + _compressed(shape, size)
    head = array("d", [len(shape), *map(len, shape)])
    return b"".join([_OUTLINES, head, *shape])


def packed_segment(key: int, path: str) -> bytes:
    """The segment with the id `key` in a panoptic PNG, for `decode_masks`."""
    return _SEGMENT + key.to_bytes(3) + os.fsencode(path)


def decode_masks(objects: Iterable[bytes], size: Array, path: bytes) -> list[Array]:
    """The uint8 masks `[N,H,W]` of the packed objects of the image at `path`."""
    with reading(os.fsdecode(path)):
        return [_decoded(list(objects), *size.tolist())]


def decode_batch(objects: Array, splits: Array, sizes: Array, paths: Array) -> list[Array]:
    """The masks of all samples of a batch, one after the other in a flat array."""
    counts = np.diff(splits) * sizes.prod(axis=1)
    with reading(os.fsdecode(paths[counts.argmax()])):
        limits.check("decoded_pixels", int(counts.max()), "the size of its masks")
    # Zeros that are never written take no memory, and TensorFlow does not copy aligned memory.
    flat, ends = np.zeros(counts.sum() + 64, np.uint8), counts.cumsum()
    flat = flat[-flat.ctypes.data % 64 :][: ends[-1]]
    for row in np.flatnonzero(counts).tolist():
        with reading(os.fsdecode(paths[row])):
            height, width = sizes[row].tolist()
            own = objects[splits[row] : splits[row + 1]].tolist()
            _decoded(own, height, width, flat[ends[row] - counts[row] : ends[row]])
    return [flat]


def as_bits(data: bytes, size: Array) -> Array:
    """One object for a cache: the box around its mask, and a bit for each pixel of that box."""
    mask = _decoded([data], *size.tolist())[0]
    left, top, width, height = cv2.boundingRect(mask)
    bits = np.packbits(mask[top : top + height, left : left + width])
    return np.frombuffer(_PLACE.pack(left, top, width, height) + bits.tobytes(), np.uint8)


def file_of(data: bytes) -> str:
    """The file that a packed object is read from, if any."""
    return os.fsdecode(data[4:]) if data.startswith(_SEGMENT) else ""


def is_held(data: bytes) -> bool:
    return data.startswith(HELD)


def _decoded(objects: Sequence[bytes], height: int, width: int, out: Array | None = None) -> Array:
    planes: dict[bytes, Array] = {}
    what = f"the size of {len(objects)} masks of {height}x{width} pixels"
    limits.check("decoded_pixels", len(objects) * height * width, what)
    shape = len(objects), height, width
    masks = np.zeros(shape, np.uint8) if out is None else out.reshape(shape)
    for mask, data in zip(masks, objects, strict=True):
        if is_held(data):
            held = references.held_bytes(data[1:])
            left, top, wide, high = _PLACE.unpack_from(held.data)
            bits = np.unpackbits(held[_PLACE.size :], count=wide * high)
            mask[top : top + high, left : left + wide] = bits.reshape(high, wide)
            continue
        if data.startswith(_SEGMENT):
            if (path := data[4:]) not in planes:
                planes[path] = derived.segment_ids(Path(os.fsdecode(path)).read_bytes())
            np.equal(planes[path], int.from_bytes(data[1:4]), out=mask.view(bool))
            continue
        codec = mask_codec()
        if data.startswith(_RUNS):
            # pycocotools leaves the pixels after the last run as it found them in memory.
            if _pixels_in(data[1:]) != height * width:
                raise ValueError(f"the counts of an RLE do not add up to {height}x{width} pixels.")
            runs = {"size": [height, width], "counts": data[1:]}
        else:
            numbers = np.frombuffer(data[1:])
            if not (count := int(numbers[0])):
                continue
            # It also walks along every edge, and keeps each step in memory.
            _check_reach(corners := numbers[1 + count :], (height, width))
            parts = np.split(corners, numbers[1:count].cumsum().astype(int))
            runs = codec.merge(codec.frPyObjects([part.tolist() for part in parts], height, width))
        cv2.transpose(codec.decode(runs).T, mask)
    return masks


def _pixels_in(text: bytes) -> int:
    """The sum of a compressed RLE's runs, or -1 if one is negative.

    A character holds five bits, lowest first, and a sixth that says if more follow. From the fourth
    on, a number is the signed difference from the run two before it.
    """
    digits = np.frombuffer(text, np.uint8).astype(np.int64) - ord("0")
    ends = np.flatnonzero(digits < 32)
    starts = np.concatenate([[0], ends[:-1] + 1])
    digits[ends] -= (digits[ends] & 16) * 2
    digits[digits >= 32] -= 32
    places = np.arange(len(digits)) - starts.repeat(ends + 1 - starts)
    numbers = np.add.reduceat(digits << 5 * places, starts)
    runs = np.concatenate([numbers[:1], numbers[1::2].cumsum(), numbers[2::2].cumsum()])
    return int(runs.sum()) if runs.min() >= 0 else -1


def box_around(shape: Shape) -> Sequence[float]:
    """x, y, width and height, for an object that has no `bbox`."""
    if isinstance(shape, dict):
        size = tuple(shape["size"])
        return cv2.boundingRect(_decoded([packed(shape, size)], *size)[0])
    corners = np.concatenate(shape).reshape(-1, 2)
    return [*corners.min(axis=0).tolist(), *np.ptp(corners, axis=0).tolist()]


def outline(shape: Shape, size: tuple[int, int]) -> bytes:
    """One object as one polygon of float32 (x, y). RLE is traced along the edges of its pixels."""
    if isinstance(shape, dict):
        mask = _decoded([packed(shape, size)], *size)[0]
        return (
            rasterizing.traced(mask.view(bool)).astype(np.float32).tobytes() if mask.any() else b""
        )
    if len(shape) == 1:
        return array("f", shape[0]).tobytes()
    parts = [np.asarray(part).reshape(-1, 2) for part in shape]
    _check_reach(np.concatenate(parts), size)
    limits.check("decoded_pixels", size[0] * size[1], "the size of its image")
    return rasterizing.united(parts, size).astype(np.float32).tobytes()


def _check_reach(corners: Array, size: tuple[int, int]) -> None:
    if not np.abs(corners).max() < _FARTHEST * max(size):
        raise ValueError("a polygon has a corner that lies far outside the image.")


def _compressed(runs: dict[str, Any], size: tuple[int, int]) -> bytes:
    if tuple(runs["size"]) != size:
        raise ValueError(
            f"its RLE has the height and width {runs['size']}, but its image has {list(size)}."
        )
    counts = runs["counts"]
    if isinstance(counts, str):
        if not _RUN_TEXT.fullmatch(text := counts.encode()):
            raise ValueError("the counts of its RLE are damaged.")
        return text
    counts = [int(float(count)) for count in counts]
    if sum(counts) != size[0] * size[1] or min(counts) < 0:
        raise ValueError(f"the counts of its RLE do not add up to {size[0]}x{size[1]} pixels.")
    return mask_codec().frPyObjects(runs | {"counts": counts}, *size)["counts"]
