"""The labels of a whole data set in a few flat arrays, of which a sample is a slice."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from augpipe.core import mask_files
from augpipe.core.buffers import Array
from augpipe.datasets.formats.coco_segmentation import decode_masks
from augpipe.targets.objects.base import PADDING


@dataclass(frozen=True, eq=False)
class Objects:
    starts: Array
    """Sample `i` has the rows from `starts[i]` to `starts[i + 1]`."""
    columns: dict[str, Array]
    """A row for each object. Those of "masks" are packed, for `decode_masks`."""
    outlines: tuple[Array, Array] | None
    """The corners of all polygons, and where each object's start."""
    sizes: Array | None
    """The height and width of each sample's masks."""

    def of(self, sample: int, path: bytes) -> dict[str, Array]:
        start, end = self.starts[sample : sample + 2]
        found = {name: column[start:end].copy() for name, column in self.columns.items()}
        if self.sizes is not None:
            (found["masks"],) = decode_masks(found["masks"], self.sizes[sample], path)
        if self.outlines is not None:
            corners, starts = self.outlines
            lengths = np.diff(starts[start : end + 1])
            real = np.arange(lengths.max(initial=0)) < lengths[:, None]
            found["polygons"] = np.full((*real.shape, 2), PADDING, np.float32)
            found["polygons"][real] = corners[starts[start] : starts[end]]
        return found


def grouped(
    count: int,
    owners: Sequence[int],
    columns: Mapping[str, Array],
    outlines: Sequence[bytes] | None = None,
    sizes: Array | None = None,
) -> Objects:
    """Objects, given in any order, by their `owners` among `count` samples.

    Each of `outlines` holds one polygon's float32 x and y.
    """
    samples = np.asarray(owners, np.int64)
    order, polygons = samples.argsort(kind="stable"), None
    if outlines is not None:
        ordered = [outlines[row] for row in order.tolist()]
        corners = np.frombuffer(b"".join(ordered), np.float32).reshape(-1, 2)
        polygons = corners, np.cumsum([0, *map(len, ordered)]) // corners.strides[0]
    starts = np.searchsorted(samples[order], np.arange(count + 1)).astype(np.int64)
    return Objects(starts, {name: each[order] for name, each in columns.items()}, polygons, sizes)


@dataclass(frozen=True, eq=False)
class Table:
    files: dict[str, list[str]]
    """The absolute paths of each sample's "image", and perhaps of its "mask"."""
    values: dict[str, Array] = field(default_factory=dict)
    objects: Objects | None = None

    def __post_init__(self) -> None:
        if "mask" in self.files:
            mask_files.remember(self.files["image"], self.files["mask"])

    def sample(self, row: int) -> dict[str, Any]:
        found: dict[str, Any] = {k: Path(each[row]).read_bytes() for k, each in self.files.items()}
        found["path"] = os.fsencode(self.files["image"][row])
        found |= {name: column[row] for name, column in self.values.items()}
        if self.objects is not None:
            found["objects"] = self.objects.of(row, found["path"])
        return found
