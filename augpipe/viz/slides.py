"""Previews of an image that is too large to read at once, such as a whole-slide image."""

import math
from collections.abc import Sequence

import numpy as np

from augpipe.codecs.jpeg import Jpeg
from augpipe.codecs.source import Source
from augpipe.core import matrix as mx
from augpipe.core.limits import limits
from augpipe.core.steps import Warp
from augpipe.render.raster import Raster

_MOST_PIXELS = 2**24
_OVERVIEW = 1024
_PATCHES, _PATCH = 4, 32


def is_large(size: Sequence[int]) -> bool:
    return len(size) == 2 and math.prod(size) > min(_MOST_PIXELS, limits.decoded_pixels)


def is_slide(raster: Raster) -> bool:
    """Whether the image is not decoded yet, and is still very large after its pending steps."""
    unread = isinstance(raster.pixels, Source) and not isinstance(raster.pixels, Jpeg)
    return unread and len(raster.pixels.shape) == 3 and is_large(_size(raster))


def overview(raster: Raster) -> Raster:
    """The whole slide, downscaled. It is read in tiles, from its pyramid if it has one."""
    height, width = _size(raster)
    shrink = math.ceil(max(height, width) / _OVERVIEW)
    side = max(int(min(_MOST_PIXELS, limits.decoded_pixels / 2) ** 0.5 / shrink), 1) * shrink

    def part(top: int, left: int) -> list[Warp]:
        high, wide = min(side, height - top), min(side, width - left)
        rows, columns = math.ceil(high / shrink), math.ceil(wide / shrink)
        small = Warp(mx.scaling(columns / wide, rows / high), (rows, columns))
        return [Warp(mx.translation(-left, -top), (high, wide)), small]

    lefts = range(0, width, side)
    return _joined(raster, [[part(top, left) for left in lefts] for top in range(0, height, side)])


def patches(raster: Raster) -> Raster:
    """Small patches from all over a slide, at its full resolution."""
    size = min(_PATCH, _size(raster)[0]), min(_PATCH, _size(raster)[1])
    tops, lefts = (
        [(2 * at + 1) * (side - own) // (2 * _PATCHES) for at in range(_PATCHES)]
        for side, own in zip(_size(raster), size, strict=True)
    )
    return _joined(raster, [[[Warp(mx.translation(-x, -y), size)] for x in lefts] for y in tops])


def _joined(raster: Raster, parts: list[list[list[Warp]]]) -> Raster:
    def rendered(steps: list[Warp]) -> Raster:
        twin = Raster(raster.style, raster.pixels, raster.levels)
        twin.pending = [*raster.pending, *steps]
        twin.render()
        return twin

    done = [list(map(rendered, row)) for row in parts]
    pixels = np.vstack([np.hstack([part.render() for part in row]) for row in done])
    return Raster(raster.style, pixels, done[0][0].levels)


def _size(raster: Raster) -> tuple[int, ...]:
    sizes = (step.size for step in reversed(raster.pending) if isinstance(step, Warp) and step.size)
    return tuple(next(sizes, raster.pixels.shape[:-1]))
