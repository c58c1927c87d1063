"""Pixels whose values cannot simply be blended: some are missing, or depend on the geometry."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from augpipe.core.buffers import Array, read_only
from augpipe.core.dtypes import quantize
from augpipe.core.errors import located
from augpipe.core.levels import Levels
from augpipe.core.steps import Erase, Step
from augpipe.render.motion import Motion, first_motion
from augpipe.render.overlay import Superimpose
from augpipe.render.raster import Raster

_PLACES = Levels(np.dtype(np.int32), (-1,))


class Meaning(Protocol):
    """What a kind of target says about its values."""

    blends_fill: bool
    """Whether values may blend with a fill that is not missing."""

    def missing_pixels(self, values: Array) -> Array | None:
        """Which of `[..., C]` values are missing, in that shape. None if none can be."""

    def carried(self, values: Array, motion: Motion) -> Array:
        """The values that `motion` has resampled, converted to the coordinates of its output."""


class Quantities(Raster):
    """Values are interpolated, except next to a missing value, where the nearest is taken.

    So missing regions neither grow nor shrink, and they move exactly as a mask of them would.
    """

    __slots__ = ("meaning",)

    def __init__(self, raster: Raster, meaning: Meaning) -> None:
        super().__init__(raster.style, raster.pixels, raster.levels)
        self.pending, self.meaning = raster.pending, meaning

    def copy(self) -> Raster:
        return Quantities(super().copy(), self.meaning)

    def peek(self) -> Raster:
        twin = Quantities(Raster(self.style, read_only(self._array()), self.levels), self.meaning)
        twin.pending = list(self.pending)
        twin.render()
        return twin

    def render(self, out: Array | None = None) -> Array:
        steps, self.pending = self.pending, []
        while steps:
            height, width = self.pixels.shape[-3:-1]
            motion = first_motion(steps, (height, width), self.style.fused)
            steps = steps[len(motion.steps) :]
            if isinstance(motion.steps[0], Erase | Superimpose):
                self.pixels = self._after(motion.steps, self._array(), self.levels)
                continue
            try:
                self.pixels = self.meaning.carried(self._resampled(motion), motion)
            except ValueError as error:
                origin = " or ".join(dict.fromkeys(step.origin for step in motion.steps))
                raise located(error, self.style.name, origin) from error
        return super().render(out)

    def _resampled(self, motion: Motion) -> Array:
        pixels, find_missing = self._array(), self.meaning.missing_pixels
        if motion.copies or (missing := find_missing(pixels)) is None:
            return self._after(motion.steps, pixels, self.levels)
        wide = np.dtype(np.float64 if pixels.dtype == np.float64 else np.float32)
        fill = self.fill(pixels.shape[-1])
        # NaN spreads to every pixel that reads a missing value, and so marks those pixels.
        apart = np.logical_or(find_missing(fill), not self.meaning.blends_fill)  # type: ignore[arg-type]
        marked_fill = tuple(np.where(apart, np.nan, fill).tolist())
        marked = read_only(np.asarray(pixels, wide))
        if sparse := missing.any():
            marked = np.where(missing, wide.type("nan"), marked)
        blended = self._after(motion.steps, marked, Levels(wide, marked_fill))
        if not sparse and pixels.dtype == wide and not np.any(find_missing(blended)):
            return blended
        nearest = self._nearest(motion.steps, pixels, fill)
        spoilt = ~np.isfinite(blended) | find_missing(nearest)
        blended = np.where(spoilt, nearest, blended)
        if pixels.dtype != wide:
            blended = quantize(blended, pixels.dtype)
        # A blend of two valid values must not happen to equal the missing value either.
        np.copyto(blended, nearest, where=find_missing(blended))
        return blended

    def _nearest(self, steps: Sequence[Step], pixels: Array, fill: Array) -> Array:
        """Move each pixel's index as a mask is moved, so that both break ties the same way."""
        count = math.prod(pixels.shape[:-1])
        numbers = np.arange(count, dtype=np.int32).reshape(*pixels.shape[:-1], 1)
        places = self._after(steps, numbers, _PLACES, smooth=False)[..., 0]
        return np.concatenate([pixels.reshape(count, -1), fill[None]]).take(places, axis=0)

    def _after(
        self, steps: Sequence[Step], pixels: Array, levels: Levels, smooth: bool = True
    ) -> Array:
        plain = Raster(self.style._replace(smooth=smooth), pixels, levels)
        plain.pending = list(steps)
        return plain.render()
