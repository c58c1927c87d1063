"""A batch of images of different sizes, which the fused kernel renders in one call."""

from collections.abc import Callable, Sequence

import numpy as np

from augpipe.codecs.source import Shrunk
from augpipe.core.buffers import Array, read_only
from augpipe.core.levels import Levels
from augpipe.render.image_batch import ImageBatch, ProgramBatch
from augpipe.render.program import suits, within_reach
from augpipe.render.raster import Raster
from augpipe.render.row_sources import RowSources
from augpipe.render.style import Style

_BYTES = np.dtype(np.uint8)


class RaggedBatch(ProgramBatch):
    """Each row has its own source, and gives exactly the result that it would as a `Raster`.

    Ids may be stored as bytes, whatever their dtype. They are then widened last.
    """

    __slots__ = ("open", "opened", "sources")

    def __init__(
        self,
        style: Style,
        sources: RowSources,
        levels: Levels,
        channels: int,
        open: Callable[[int], Raster],
    ) -> None:
        """`open` returns a row of `sources` as a new `Raster`, if it must be rendered alone."""
        narrow = sources.depth < channels * levels.dtype.itemsize
        stored = levels._replace(dtype=_BYTES) if narrow else levels
        super().__init__(style, len(sources), stored, channels)
        self.levels, self.sources, self.open = levels, sources, open
        self.opened: dict[int, Raster] = {}

    def adopt(self, row: int, raster: Raster) -> None:
        """Make `raster` a row, which the kernel reads with the others if it can."""
        pixels = _at_hand(raster)
        if pixels is None or pixels.shape[2] * pixels.itemsize != self.sources.depth:
            self.rasters[row] = raster
            return
        self.opened[row] = raster
        self.sources.put(row, pixels)
        if isinstance(raster.pixels, Shrunk):
            self.sources.frames[row] = raster.pixels.shape[:2]
        for step in raster.pending:
            self.program.add(step, row)

    def _unrendered(self, row: int) -> Raster:
        return self.opened.pop(row, None) or self.open(row)

    def _render_together(self, out: Array, rows: Array) -> None:
        if self.program.given is self.levels:
            self.program.run_rows(self.sources, out, rows)
        else:
            self.program.run_rows(self.sources, narrow := np.empty(out.shape, _BYTES), rows)
            out[...] = narrow

    def settled(self, extent: tuple[int, ...], rows: Sequence[int]) -> ImageBatch:
        # The rows that are not taken keep their steps, which may yet merge with later ones.
        whole = len(set(rows)) == self.count and any(len(s.rows) == self.count for s in self.shared)
        # A `Raster` keeps its conversion to floats for last, which is faster.
        if self.rasters or not whole or self.program.levels is not self.program.given:
            return self
        out = np.empty((self.count, *extent, self.program.channels), self.levels.dtype)
        self.render(out)
        return of_rasters([Raster(self.style, each, self.levels) for each in read_only(out)])

    def take(self, rows: Sequence[int]) -> ImageBatch:
        oriented = any(raster.pending for raster in self.opened.values())
        if self.rasters or self.pushed or oriented or rows != range(self.count):
            return super().take(rows)
        twin = RaggedBatch(self.style, self.sources, self.levels, self.program.channels, self.open)
        twin.opened = {row: raster.copy() for row, raster in self.opened.items()}
        return twin


def of_rasters(rasters: list[Raster]) -> ImageBatch:
    """The batch of images whose only pending step, if any, is their EXIF orientation."""
    style, levels, channels = rasters[0].style, rasters[0].levels, rasters[0].pixels.shape[-1]
    fused = len(rasters) > 1 and not style.instances and suits(style, levels.dtype, channels)
    if not fused or all(_at_hand(each) is None for each in rasters):
        return ImageBatch(rasters)
    sources = RowSources(len(rasters), channels * levels.dtype.itemsize)
    batch = RaggedBatch(style, sources, levels, channels, rasters.__getitem__)
    for row, raster in enumerate(rasters):
        batch.adopt(row, raster)
    return batch


def _at_hand(raster: Raster) -> Array | None:
    """The pixels, if they are a still image in memory that the kernel can address."""
    given = raster.pixels
    pixels = given.pixels if isinstance(given, Shrunk) else given
    if not isinstance(pixels, np.ndarray) or pixels.ndim != 3:
        return None
    return pixels if within_reach(*given.shape[:2]) else None
