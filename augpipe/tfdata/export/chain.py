"""Merging crops, pads, flips and resizes by the rules of `render/fusion.py`.

All of these are axis-aligned, so each axis is computed separately, in pairs (down, across).
The rules are typed for numbers, and use only operators, so they work on amounts too.
"""

from typing import NamedTuple

import numpy as np

from augpipe.core.matrix import EPSILON
from augpipe.render.fusion import (
    BETWEEN_RESIZES,
    NONE,
    border_conflicts,
    only_fills,
    regains_detail,
)
from augpipe.render.opencv.resample import CONSTANT
from augpipe.render.sampling import repeats
from augpipe.tfdata.export.amounts import (
    Amount,
    amount,
    clipped,
    greater,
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
    """The index in `ExportedImage.samplings` of its resizes. 0 while no size has changed."""
    transposed: Amount
    transposed_first: Amount
    """Whether the source was transposed before it was first resized."""
    border: Amount
    """NONE while no window has reached outside."""

    @classmethod
    def start(cls, size: Amount) -> "ExportedChain":
        size, zero, one = amount(size), amount((0, 0)), amount((1, 1))
        flags = amount(0), np.False_, np.False_, amount(NONE)
        return cls(size, zero, one, zero, size, zero, size, one, *flags)

    @property
    def repeats(self) -> Amount:
        return repeats(self.border)  # type: ignore[arg-type]

    def window(self, corner: Amount, size: Amount, border: int) -> "ExportedChain":
        held = where(self._leaves(corner, size), amount(border), self.border)
        fills = only_fills(held)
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

    def splits_at_window(
        self, corner: Amount, size: Amount, border: int, filtered: Amount
    ) -> Amount:
        """Whether this window's border needs a resample of its own. The last may be `filtered`."""
        low, high = ends(self.origin, self.step, self.size)
        cropped = some((low > self.low + EPSILON) | (high < self.high - EPSILON))
        conflicts = border_conflicts(self.border, border, cropped, self.sampling != 0)  # type: ignore[arg-type]
        return self._leaves(corner, size) & (conflicts | (filtered & (border != CONSTANT)))

    def resize(self, size: Amount, sampling: int) -> "ExportedChain":
        step = self.step * (self.size / size)
        return self._replace(
            size=size,
            step=step,
            first=self.first * size / self.size,
            last=self.last * size / self.size,
            detail=lesser(self.detail, 1 / abs(step)),
            transposed_first=where(self.sampling == 0, self.transposed, self.transposed_first),
            sampling=where(some(size != self.size), amount(sampling), self.sampling),
        )

    def splits_at_resize(self, size: Amount, sampling: int, filtered: bool) -> Amount:
        """Whether this resize differs in sampling, undoes an earlier blur, or filters padding."""
        scale = size / self.size / abs(self.step)
        regains = some(regains_detail(scale, self.detail, BETWEEN_RESIZES))  # type: ignore[arg-type]
        differs = (self.sampling != 0) & (regains | (self.sampling != sampling))
        pads = (self.sampling == 0) & (self.border != NONE) & filtered
        return some(size != self.size) & (differs | pads)

    def flip(self, axes: Amount) -> "ExportedChain":
        return self._replace(
            origin=where(axes, self.origin + self.step * self.size, self.origin),
            step=where(axes, -self.step, self.step),
            first=where(axes, self.size - self.last, self.first),
            last=where(axes, self.size - self.first, self.last),
        )

    def transpose(self, when: Amount = np.True_) -> "ExportedChain":
        *pairs, sampling, transposed, transposed_first, border = self
        swapped = [where(when, each[::-1], each) for each in pairs]
        return ExportedChain._make(
            [*swapped, sampling, transposed ^ when, transposed_first, border]
        )

    def _leaves(self, corner: Amount, size: Amount) -> Amount:
        return some((corner < 0) | (corner + size > self.size))


def ends(origin: Amount, step: Amount, size: Amount) -> tuple[Amount, Amount]:
    return lesser(origin, origin + step * size), greater(origin, origin + step * size)
