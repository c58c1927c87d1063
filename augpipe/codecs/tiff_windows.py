"""Large TIFF files, of which only the tiles or strips under a window are read."""

import itertools
import math
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import tifffile

from augpipe.codecs import tiff
from augpipe.codecs.source import Box, Sides, StoredSource
from augpipe.codecs.stored import DAMAGED, Stored, Unreadable, check_size, damage_reported
from augpipe.core.buffers import Array
from augpipe.core.limits import limits
from augpipe.core.matrix import EPSILON

ENDINGS = (".tif", ".tiff", ".svs", ".btf")
_READ_WHOLE = 2**20
"""An image of up to this many pixels is read whole, because windows would save no time."""


@dataclass(slots=True)
class LargeTiff(StoredSource):
    path: str
    levels: dict[Sides, tiff.Page]
    """The image and its pyramid, by height and width."""
    colors: bool
    shape: tuple[int, ...]
    orientation: int = 1

    def sides_for(self, shrink: float) -> Sides:
        height, width = self.shape[:2]
        shrink = max(shrink, 1) + EPSILON
        # A level's sides are rounded, so it may be a pixel short.
        return min(
            s for s in self.levels if min((s[0] + 1) / height, (s[1] + 1) / width) * shrink > 1
        )

    def stored(self, box: Box, sides: Sides) -> Stored:
        page = self.levels[sides]
        with damage_reported():
            read = self._mapped if page.is_final else self._decoded
            return tiff.interpreted(read(page, *box), page, self.colors)

    def _mapped(self, page: tiff.Page, rows: slice, columns: slice) -> Array:
        dtype = page.dtype.newbyteorder(page.parent.byteorder)
        planes = np.memmap(self.path, dtype, "r", page.dataoffsets[0], page.shaped)
        window = np.moveaxis(planes[:, 0, rows, columns], 0, 2)
        return np.array(window, page.dtype, order="C").reshape(*window.shape[:2], -1)

    def _decoded(self, page: tiff.Page, rows: slice, columns: slice) -> Array:
        planes, _, height, width, samples = page.shaped
        high, wide = (
            (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, width)
        )
        high = high if page.is_tiled else min(high, height)
        downs = range(rows.start // high, math.ceil(rows.stop / high))
        acrosses = range(columns.start // wide, math.ceil(columns.stop / wide))
        check_size(len(downs) * high, len(acrosses) * wide, planes * samples)
        top, left = rows.start, columns.start
        dtype = np.uint8 if page.dtype == bool else page.dtype
        out = np.full((rows.stop - top, columns.stop - left, planes, samples), page.nodata, dtype)
        with open(self.path, "rb") as file:
            for plane, down, across in itertools.product(range(planes), downs, acrosses):
                index = (plane * math.ceil(height / high) + down) * math.ceil(width / wide) + across
                if not (count := page.databytecounts[index]):
                    continue  # A sparse file leaves out its empty tiles.
                file.seek(page.dataoffsets[index])
                if len(data := file.read(count)) < count:
                    raise Unreadable(DAMAGED)
                y, x = down * high - top, across * wide - left
                into = out[max(y, 0) : y + high, max(x, 0) : x + wide, plane]
                part = tiff.decode_segment(data, page, index)[max(-y, 0) :, max(-x, 0) :]
                into[...] = part[: into.shape[0], : into.shape[1]]
        return out.reshape(*out.shape[:2], -1)


def open_large(path: str, colors: bool) -> LargeTiff | None:
    """Open a file for reading by windows. None if it is better decoded whole, or has to be."""
    status = os.stat(path)
    if not (levels := _levels(path, status.st_size, status.st_ctime_ns)):
        return None
    page = levels[sides := max(levels)]
    if math.prod(sides) <= min(_READ_WHOLE, limits.decoded_pixels):
        return None
    return LargeTiff(path, levels, colors, (*sides, page.samplesperpixel), tiff.orientation(page))


@lru_cache(256)
def _levels(path: str, *version: int) -> dict[Sides, tiff.Page]:
    """A file's pyramid. It is cached, as its table of tiles takes longer to read than a window."""
    with suppress(Unreadable), damage_reported(), tifffile.TiffFile(path) as file:
        series = file.series[0]
        if len(series.pages) == 1 and (series.is_pyramidal or len(tiff.main_pages(file)) == 1):
            pages = [level.keyframe for level in series.levels]
            if all(map(tiff.can_be_windowed, pages)):
                return {(page.imagelength, page.imagewidth): page for page in pages}
    return {}
