"""Float images in which NaN is a missing value."""

import math

import cv2
import numpy as np

from augpipe.core.buffers import Array


def gaps_of(pixels: Array) -> Array | None:
    """A bool mask of the NaN values, or None if there are none."""
    if pixels.dtype.kind != "f" or not pixels.size or not math.isnan(pixels.max()):
        return None
    return np.isnan(pixels)


def bridged(pixels: Array, gaps: Array, otherwise: float) -> Array:
    """Each NaN replaced by its channel's nearest value, or by `otherwise` if there is none."""
    result = pixels.copy()
    for plane, gap in zip(np.moveaxis(result, 2, 0), np.moveaxis(gaps, 2, 0), strict=True):
        if gap.all():
            plane[...] = otherwise
        elif gap.any():
            # The pixels that hold data are numbered from 1, row by row.
            _, nearest = cv2.distanceTransformWithLabels(
                gap.astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
            )
            plane[gap] = plane[~gap][nearest[gap] - 1]
    return result


def present(pixels: Array) -> Array:
    """The `[H,W,C]` pixels that have no NaN, ignoring channels that are all NaN."""
    gaps = gaps_of(pixels)
    if gaps is None:
        return pixels
    whole = ~(gaps & ~gaps.all(axis=(0, 1))).any(axis=2)
    known = pixels[whole][None] if whole.any() else bridged(pixels, gaps, 0)
    return np.nan_to_num(known)
