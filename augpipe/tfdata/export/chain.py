"""Merging crops, pads, flips and resizes by the rules of `render/fusion.py`.

All of these keep the axes upright, so each axis is worked out by itself, in pairs (down, across).
"""

from typing import NamedTuple

import numpy as np

from augpipe.core.matrix import EPSILON
from augpipe.render.fusion import NONE
from augpipe.render.opencv.resample import CONSTANT, MIRROR, REFLECT, REPLICATE, WRAP
from augpipe.tfdata.export.amounts import (
    Amount,
    amount,
    clipped,
    greater,
    is_in,
    lesser,
    some,
    where,
)


class ExportedChain(NamedTuple):
    """Warps that one resample does together. Output point `p` shows `origin + step * p`."""

    size: Amount
    origin: Amount
    step: Amount
    low: Amount
    high: Amount
    """From `low` to `high` is the part of the source that lossless crops have left."""
    first: Amount
    last: Amount
    """From `first` to `last` is the part of the output that is not fill."""
    detail: Amount
    """The smallest scale so far."""
    sampling: Amount
    """Which of the picture's samplings its resizes use. 0 while no size has changed."""
    transposed: Amount
    border: Amount
    """NONE while no window has reached outside."""

    @classmethod
    def start(cls, size: Amount) -> "ExportedChain":
        size, zero, one = amount(size), amount((0, 0)), amount((1, 1))
        return cls(size, zero, one, zero, size, zero, size, one, amount(0), np.False_, amount(NONE))

    @property
    def repeats(self) -> Amount:
        return is_in(self.border, REFLECT, MIRROR, WRAP)

    def window(self, corner: Amount, size: Amount, border: int) -> "ExportedChain":
        held = where(self._leaves(corner, size), amount(border), self.border)
        fills = held <= CONSTANT
        cuts = fills & (self.sampling == 0)
        origin = self.origin + self.step * corner
        low, high = ends(origin, self.step, size)
        low = clipped(low, self.low, self.high)
        first, last = (clipped(end - corner, 0, size) for end in (self.first, self.last))
        return self._replace(
            size=size,
            origin=origin,
            low=where(cuts, low, self.low),
            high=where(cuts, clipped(high, low, self.high), self.high),
            first=where(fills, first, 0),
            last=where(fills, last, size),
            border=held,
        )

    def parts_from_window(self, corner: Amount, size: Amount, border: int) -> Amount:
        """Whether this window's border needs a resample of its own."""
        if border == CONSTANT:
            return self._leaves(corner, size) & (self.border > CONSTANT)
        # Other borders repeat the source, so its edges must be the edges of the current frame.
        low, high = ends(self.origin, self.step, self.size)
        cropped = some((low > self.low + EPSILON) | (high < self.high - EPSILON))
        shifts = (self.sampling != 0) & (border not in (REFLECT, REPLICATE))
        return self._leaves(corner, size) & (cropped | shifts | (self.border != NONE))

    def resize(self, size: Amount, sampling: int) -> "ExportedChain":
        step = self.step * (self.size / size)
        return self._replace(
            size=size,
            step=step,
            first=self.first * size / self.size,
            last=self.last * size / self.size,
            detail=lesser(self.detail, 1 / abs(step)),
            sampling=where(some(size != self.size), amount(sampling), self.sampling),
        )

    def parts_from_resize(self, size: Amount, sampling: int) -> Amount:
        """Whether it samples another way, or would bring back detail that is lost by now."""
        scale = size / self.size / abs(self.step)
        regains = some(lesser(scale, 1) / self.detail > 1 + EPSILON)
        resamples = some(size != self.size) & (self.sampling != 0)
        return resamples & (regains | (self.sampling != sampling))

    def flip(self, axes: Amount) -> "ExportedChain":
        return self._replace(
            origin=where(axes, self.origin + self.step * self.size, self.origin),
            step=where(axes, -self.step, self.step),
            first=where(axes, self.size - self.last, self.first),
            last=where(axes, self.size - self.first, self.last),
        )

    def transpose(self, when: Amount = np.True_) -> "ExportedChain":
        *pairs, sampling, transposed, border = self
        swapped = [where(when, each[::-1], each) for each in pairs]
        return ExportedChain._make([*swapped, sampling, transposed ^ when, border])

    def _leaves(self, corner: Amount, size: Amount) -> Amount:
        return some((corner < 0) | (corner + size > self.size))


def ends(origin: Amount, step: Amount, size: Amount) -> tuple[Amount, Amount]:
    return lesser(origin, origin + step * size), greater(origin, origin + step * size)
