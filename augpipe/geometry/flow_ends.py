"""Where the vectors of a flow field end under a displacement field."""

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.geometry import inversion


def follow_vectors(offsets: Array, vectors: Array, tiled: bool) -> Array:
    """For each output pixel, the vector to where its source's vector ends in the output.

    It is NaN where that end is not found. A `tiled` field only rearranges whole pixels.
    """
    own = np.dstack(list(np.indices(offsets.shape[:2], np.float32)[::-1]))
    ends = own + offsets + vectors
    if tiled:
        return _with_their_pixels(offsets, own, ends) - own
    centers = own.reshape(-1, 2) + 0.5
    starts = centers + vectors.reshape(-1, 2)
    places, found = inversion.follow_points(offsets, ends.reshape(-1, 2) + 0.5, starts)
    places[~found] = np.nan
    return (places.astype(np.float32) - centers).reshape(vectors.shape)


def _with_their_pixels(offsets: Array, own: Array, ends: Array) -> Array:
    """Move each end with the pixel that it lies on. An end outside the image does not move."""
    height, width = offsets.shape[:2]
    x, y = np.rint(own + offsets).astype(np.intp).reshape(-1, 2).T
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    back = np.zeros_like(offsets)
    back[y[inside], x[inside]] = offsets.reshape(-1, 2)[inside]
    return ends - cv2.remap(back, ends, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_CONSTANT)
