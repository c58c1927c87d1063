"""Taking a covered region away from a sample's objects."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from augpipe.core.boxes import Outlines
from augpipe.core.points import Points
from augpipe.core.raster import Raster
from augpipe.kernels.buffers import Array


def cut_objects(parts: Sequence[Any], covered: Array) -> None:
    """Instance masks lose the bool mask `covered`, and their boxes shrink to what is left.

    Other boxes lose the covered share of their visibility, and covered keypoints are hidden.
    """
    measured = set()
    for part in parts:
        if not isinstance(part, Raster) or (owner := part.field.owner) is None:
            continue
        masks = part.writable()[..., 0]
        before = np.count_nonzero(masks, axis=(1, 2))
        masks[:, covered] = 0
        after = np.count_nonzero(masks, axis=(1, 2))
        rows = np.flatnonzero(after < before)
        if owner not in measured:
            parts[owner].set_rows(rows, _extents(masks[rows]), after[rows] / before[rows])
            measured.add(owner)
    for index, part in enumerate(parts):
        if index not in measured and isinstance(part, Outlines | Points):
            part.cover(covered)


def _extents(masks: Array) -> Array:
    columns, rows = (np.logical_or.reduce(masks, axis=axis) for axis in (1, 2))
    starts = [axis.argmax(axis=1) for axis in (columns, rows)]
    ends = [axis.shape[1] - axis[:, ::-1].argmax(axis=1) for axis in (columns, rows)]
    return np.stack(starts + ends, axis=1).astype(np.float64)
