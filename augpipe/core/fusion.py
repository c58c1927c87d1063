"""Merging neighbouring warps into as few resamples as leave the picture the same."""

import math
from collections.abc import Iterable

from augpipe.core import matrix as mx
from augpipe.core.matrix import Matrix
from augpipe.core.steps import Warp

# A warp may shrink by this much on the way to a larger result before the blur counts as intended.
_INCIDENTAL_SHRINK = 1.5


class Chain:
    """Warps that one resample can do together."""

    __slots__ = (
        "antialias", "border", "cuts", "detail", "enlarged", "interpolation", "matrix", "resized",
        "size", "window",
    )  # fmt: skip

    def __init__(self, size: tuple[int, int]) -> None:
        self.matrix: Matrix = mx.IDENTITY
        self.size = size
        self.window = (0, 0, size[1], size[0])
        """The part of the source that lossless crops have left."""
        self.cuts: list[tuple[Matrix, tuple[int, int]]] = []
        """Frames on the way (their matrix and size) outside which the output shows fill."""
        self.interpolation: str | None = None
        """None while every warp is lossless."""
        self.antialias = False
        self.border: str | None = None
        """None while no warp has read outside its input."""
        self.detail = (1.0, 1.0)
        """The smallest scale so far along the source's x and y."""
        self.resized = False
        self.enlarged = False
        """Whether the source was enlarged before it was first turned."""

    def absorb(self, warp: Warp) -> bool:
        """Add `warp` and return True, or return False if it needs a resample of its own."""
        step, first = warp.matrix, self.matrix is mx.IDENTITY
        if not first and "area" in (self.interpolation, warp.interpolation):
            return False  # Only a resize of the whole picture can average areas.
        reads = mx.bounds(mx.inverse(step), (0, 0, warp.size[1], warp.size[0]))
        outside = not mx.fits(reads, self.size)
        cropped = outside and not mx.fits(mx.bounds(self.matrix, self.window), self.size)
        if outside and not self._takes_border(warp.border, cropped):
            return False
        total = step if first else mx.product(step, self.matrix)
        if not mx.is_lossless(step) and not self._takes_resample(warp, total):
            return False
        if outside:
            self.border = warp.border
            if cropped:
                self.cuts.append((self.matrix, self.size))
        self.matrix, self.size = total, warp.size
        if self.interpolation is None and self.border in (None, "constant"):
            self._narrow(reads if first else mx.bounds(mx.inverse(total), mx.frame(self.size)))
        return True

    def _takes_border(self, border: str, cropped: bool) -> bool:
        if border == "constant":
            return self.border in (None, "constant")
        # Other borders repeat the source, so its edges must be the edges of the current frame.
        if self.border or cropped:
            return False
        return self.interpolation is None or border in ("reflect", "replicate")

    def _takes_resample(self, warp: Warp, total: Matrix) -> bool:
        a, b, _, d, e, _, _, _, w = total
        across, down = math.hypot(a, d) / abs(w or 1), math.hypot(b, e) / abs(w or 1)
        resizes = warp.size != self.size and mx.keeps_axes(warp.matrix)
        least_across, least_down = self.detail
        if self.interpolation is not None:
            if (self.interpolation, self.antialias) != (warp.interpolation, warp.antialias):
                return False
            regained = max(min(across, 1) / least_across, min(down, 1) / least_down)
            if regained > (1 + mx.EPSILON if resizes and self.resized else _INCIDENTAL_SHRINK):
                return False
        self.interpolation, self.antialias = warp.interpolation, warp.antialias
        self.detail = (min(across, least_across), min(down, least_down))
        self.resized |= resizes and self.detail != (least_across, least_down)
        self.enlarged |= max(across, down) > _INCIDENTAL_SHRINK and mx.keeps_axes(total)
        return True

    def _narrow(self, shown: mx.Rect) -> None:
        x0, y0, x1, y1 = map(int, shown)
        if self.border is None:
            self.window = (x0, y0, x1, y1)
            return
        left, top, right, bottom = self.window
        left, top = max(left, x0), max(top, y0)
        self.window = (left, top, max(left, min(right, x1)), max(top, min(bottom, y1)))


def fuse(size: tuple[int, int], warps: Iterable[Warp]) -> list[Chain]:
    chains = [Chain(size)]
    for warp in warps:
        if not chains[-1].absorb(warp):
            chains.append(Chain(chains[-1].size))
            chains[-1].absorb(warp)
    return chains
