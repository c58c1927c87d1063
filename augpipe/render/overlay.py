"""The step by which a sample's pixels are mixed with those of another."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.steps import Step
from augpipe.render.opencv import pointwise, resample


@dataclass(repr=False, eq=False)
class Superimpose(Step):
    """Copy what `other()` renders within a `region` or to a `corner`, or blend in a `fraction`."""

    other: Callable[[], Array]
    region: Array | None = None
    corner: tuple[int, int] | None = None
    fraction: float = 0

    def onto(self, pixels: Array) -> Array:
        """The result, which is `pixels` itself if they are writable."""
        theirs = self.other()
        if self.region is None and self.corner is None:
            return _blended(pixels, theirs, 1 - self.fraction)
        pixels = pixels if pixels.flags.writeable else pixels.copy()
        if self.region is not None:
            resample.copy_where(pixels, theirs, self.region)
        elif self.corner is not None:
            (top, left), (height, width) = self.corner, theirs.shape[-3:-1]
            pixels[..., top : top + height, left : left + width, :] = theirs
        return pixels


def _blended(pixels: Array, theirs: Array, weight: float) -> Array:
    wide = np.float32 if pixels.dtype == np.float16 else pixels.dtype
    mine, theirs = np.asarray(pixels, wide), np.asarray(theirs, wide)
    if mine.flags.writeable and mine.flags.c_contiguous:
        rows = mine.reshape(-1, mine.shape[-2] * mine.shape[-1])
        cv2.addWeighted(rows, weight, theirs.reshape(rows.shape), 1 - weight, 0, rows)
    else:
        mine = pointwise.blend(mine, theirs, weight)
    return mine.astype(pixels.dtype, copy=False)
