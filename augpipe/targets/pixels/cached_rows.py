"""Opening a batch of cache entries at once, with no Python loop over the ordinary ones."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from augpipe.codecs import references
from augpipe.core.levels import Levels, fill_values
from augpipe.core.limits import limits
from augpipe.render.image_batch import ImageBatch
from augpipe.render.program import suits, within_reach
from augpipe.render.ragged_batch import RaggedBatch
from augpipe.render.raster import Raster
from augpipe.render.row_sources import ADDRESS, DEPTH, HEIGHT, RowSources
from augpipe.render.style import Style
from augpipe.targets.track import Extent

Opened: TypeAlias = tuple[ImageBatch, list[Extent]]


def open_batch(
    texts: Sequence[bytes],
    style: Style,
    levels: Levels,
    channels: int,
    open_rows: Callable[[list[int]], Iterator[tuple[Raster, Extent]]],
) -> Opened | None:
    """The batch and each row's size, or None if no entry is plain. `open_rows` opens any other."""
    if not suits(style, levels.dtype, channels) or not _fits_bytes(style, levels, channels):
        return None
    sources = RowSources(len(texts), channels)
    for rows, pack, offsets, sides in references.plain_bytes(texts, channels, style.colors):
        height, width = sides.max(axis=0).tolist()
        if within_reach(height, width) and height * width <= limits.decoded_pixels:
            sources.put_packed(rows, pack, offsets, sides)
    if not sources.memory:
        return None
    batch = RaggedBatch(style, sources, levels, channels, lambda row: next(open_rows([row]))[0])
    extents: list[Extent] = list(zip(*sources.table[:, HEIGHT:DEPTH].T.tolist(), strict=True))
    if others := np.flatnonzero(sources.table[:, ADDRESS] == 0).tolist():
        for row, (raster, extents[row]) in zip(others, open_rows(others), strict=True):
            batch.adopt(row, raster)
    return batch, extents


def _fits_bytes(style: Style, levels: Levels, channels: int) -> bool:
    """Whether the pixels, and their fill, fit uint8 while they are moved."""
    if style.colors:
        return levels.dtype == np.uint8 and channels != 4
    return all(0 <= each <= 255 for each in fill_values(levels.fill, levels.dtype, 1).tolist())
