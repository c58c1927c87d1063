"""The objects of a mask."""

from typing import NamedTuple

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.transforms.kernels.labeled import Ignored


class Region(NamedTuple):
    top: int
    left: int
    inside: Array
    """A bool mask of the region within its bounding rectangle."""


def regions(mask: Array, ignore: Ignored) -> list[Region]:
    """The 8-connected areas of one value that is not in `ignore`, in each channel of `mask`.

    The frames of a clip are laid over each other.
    """
    found = []
    for channel, plane in enumerate(np.moveaxis(mask.reshape(-1, *mask.shape[-3:]), -1, 0)):
        own = [each[channel % len(each)] if isinstance(each, tuple) else each for each in ignore]
        # Every value starts a run of equal pixels, and there are far fewer runs than pixels.
        flat = plane.ravel()
        values = np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0]))
        for value in values.tolist():
            if value not in own:
                found += _components((plane == value).any(axis=0).view(np.uint8))
    return found


def _components(where: Array) -> list[Region]:
    left, top, width, height = cv2.boundingRect(where)
    if not width:
        return []
    count, labels = cv2.connectedComponents(where[top : top + height, left : left + width])
    if count == 2:
        return [Region(top, left, labels > 0)]
    _, labels, stats, _ = cv2.connectedComponentsWithStats(
        where[top : top + height, left : left + width]
    )
    return [
        Region(top + y, left + x, labels[y : y + rows, x : x + columns] == label)
        for label, (x, y, columns, rows, _) in enumerate(stats[1:].tolist(), 1)
    ]
