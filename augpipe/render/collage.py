"""A mosaic that is not painted until its last warp is known, so each tile is resampled once."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from augpipe.codecs.jpeg import Jpeg
from augpipe.codecs.source import Box, Sides, Source
from augpipe.core import matrix as mx
from augpipe.core.buffers import Array, read_only
from augpipe.core.levels import Levels, fill_values
from augpipe.core.limits import check_growth
from augpipe.core.params import Interpolation
from augpipe.core.steps import Step, Warp
from augpipe.render.fusion import INCIDENTAL_SHRINK, regains_detail
from augpipe.render.raster import Raster
from augpipe.render.style import Style


class _Tile(NamedTuple):
    pixels: Array | Source
    across: float = 1
    down: float = 1
    x: float = 0
    y: float = 0
    """A point (u, v) of `pixels` lies at (across * u + x, down * v + y)."""
    rect: mx.Rect = (0, 0, 0, 0)
    """The part of the collage that it covers."""
    resampler: Warp | None = None
    """The last warp that has resampled it."""


@dataclass(slots=True)
class Collage(Source):
    """Upright tiles on a background of fill. A pixel shows the tile that its center lies in."""

    style: Style
    levels: Levels
    shape: tuple[int, ...]
    tiles: tuple[_Tile, ...]

    def read(self, box: Box, sides: Sides) -> Array:
        rows, columns = box
        height, width, channels = (
            rows.stop - rows.start,
            columns.stop - columns.start,
            self.shape[2],
        )
        check_growth((height, width, channels), (1, 1, channels))
        out = np.empty((height, width, channels), self.levels.dtype)
        out[:1] = fill_values(self.levels.fill, out.dtype, channels)
        out[1:] = out[:1]  # Many times faster than spreading one pixel over it all.
        for pixels, across, down, x, y, rect, resampler in self.tiles:
            left, top = _pixel(rect[0], columns), _pixel(rect[1], rows)
            right, bottom = _pixel(rect[2], columns), _pixel(rect[3], rows)
            if left < right and top < bottom:
                x, y = x - left - columns.start, y - top - rows.start
                step = Warp((across, 0, x, 0, down, y, 0, 0, 1), (bottom - top, right - left))
                if resampler:
                    step.interpolation, step.antialias = _sampling(resampler)
                # An enlargement has nothing to antialias, and that filter is the faster kernel.
                enlarges = min(abs(across), abs(down)) >= 1 and step.interpolation == "linear"
                step.antialias = step.antialias or enlarges
                if not (step.antialias and step.interpolation != "nearest" and _is_clear(rect)):
                    step.border = "replicate"
                tile = Raster(self.style, pixels, self.levels)
                tile.pending.append(step)
                tile.render(out[top:bottom, left:right])
        return out

    def absorb(self, steps: list[Step]) -> tuple["Collage", list[Step]]:
        for done, step in enumerate(steps):
            if not isinstance(step, Warp) or (warped := self._warped(step)) is None:
                return self, steps[done:]
            self = warped
        return self, []

    def beside(self, other: "Collage", top: int, left: int) -> "Collage":
        """With the tiles of `other` too, whose corner is put at `top`, `left`."""
        shifted = other._warped(Warp(mx.translation(left, top), (self.shape[0], self.shape[1])))
        assert shifted is not None
        return replace(self, tiles=self.tiles + shifted.tiles)

    def _warped(self, step: Warp) -> "Collage | None":
        """The collage after `step`, or None if the rules of fusion require painting it first."""
        a, b, c, d, e, f, g, h, i = step.matrix
        if b or d or g or h or i != 1 or step.border != "constant" or step.interpolation == "area":
            return None
        resamples, (height, width), tiles = not mx.is_lossless(step.matrix), step.size, []
        for pixels, across, down, x, y, (left, top, right, bottom), before in self.tiles:
            if (
                resamples
                and before
                and (
                    _sampling(before) != _sampling(step)
                    or regains_detail(abs(a * across), abs(across), INCIDENTAL_SHRINK)
                    or regains_detail(abs(e * down), abs(down), INCIDENTAL_SHRINK)
                )
            ):
                return None
            left, right = _within(a * left + c, a * right + c, width)
            top, bottom = _within(e * top + f, e * bottom + f, height)
            if left < right and top < bottom:
                placed = a * across, e * down, a * x + c, e * y + f, (left, top, right, bottom)
                tiles.append(_Tile(pixels, *placed, step if resamples else before))
        return Collage(self.style, self.levels, (height, width, self.shape[2]), tuple(tiles))


def as_collage(raster: Raster) -> Collage:
    """Make the pixels of `raster` a collage, which takes over all of its pending steps."""
    collage, rest = _wrapped(raster).absorb(raster.pending)
    if rest:
        raster.render()
        collage = _wrapped(raster)
    raster.pixels, raster.pending = collage, []
    return collage


def _wrapped(raster: Raster) -> Collage:
    pixels = raster.pixels
    if isinstance(pixels, Collage):
        return pixels
    if isinstance(pixels, np.ndarray):
        pixels = read_only(pixels)
    elif isinstance(pixels, Jpeg) and pixels.decoded is None:
        pixels.decoded = {}  # Keep its pixels, as it will be a tile of several mosaics.
    tile = _Tile(pixels, rect=mx.frame(pixels.shape[:2]))
    return Collage(raster.style._replace(reformed=False), raster.levels, pixels.shape, (tile,))


def _sampling(step: Warp) -> tuple[Interpolation, bool]:
    return step.interpolation, step.antialias


def _within(first: float, second: float, side: int) -> tuple[float, float]:
    if first > second:
        first, second = second, first
    return first if first > 0 else 0, second if second < side else side


def _is_clear(rect: mx.Rect) -> bool:
    """Whether no edge runs through pixel centers, which a filter could then count as outside."""
    return all(abs(edge % 1 - 0.5) > 1e-3 for edge in rect)


def _pixel(edge: float, window: slice) -> int:
    """The first pixel of `window` whose center is not before `edge`."""
    return min(max(math.ceil(edge - 0.5), window.start), window.stop) - window.start
