"""Scans: images with a leading axis of slices."""

from typing import Any

import numpy as np

from augpipe.core import params
from augpipe.core.buffers import Array
from augpipe.core.errors import located
from augpipe.core.reader import Reader
from augpipe.core.spec import Field
from augpipe.core.target import ClipKind
from augpipe.render.style import Style
from augpipe.targets.pixels.base import PixelTrack
from augpipe.targets.pixels.image import Image, ImageTrack
from augpipe.targets.track import Extent, Inlet, Values

_CHECKED_WHOLE = 2**21
_CHECKED_SIDE = 32


class VolumeTrack(ImageTrack):
    """A scan may be far larger than its patch, so it is never copied or read whole."""

    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        PixelTrack.__init__(self, inlet, values, extent)
        for row in range(len(values) if inlet.ranged_by and not inlet.final.reader else 0):
            raster = self.rasters.raster(row)
            scan: Any = raster.pixels
            try:
                if scan.size <= _CHECKED_WHOLE:
                    raster.check_range()
                else:
                    # A subsample finds a wrong range early. The part that is recolored is checked
                    # in full.
                    steps = (slice(None, None, 1 + n // _CHECKED_SIDE) for n in scan.shape[:3])
                    raster.levels.check(scan[*steps])
            except ValueError as error:
                raise located(error, self.field.name, inlet.ranged_by, row) from error


class Volume(Image, ClipKind, builtin=True):
    """A 3D scan, `[D,H,W]` or `[D,H,W,C]`. Masks and heatmaps have the same leading axis.

    All slices get the same random values, except that every voxel gets its own noise.

    Args:
        fill: The value of padding, in the scan's own units: one number, or one for each channel.
        value_range: The values of (black, white), as in `Image`.
        channels: Number of channels, or modalities. It is needed only to confirm more than 16.
        scale: Its height and width as a multiple of the other fields'.
        alpha: Whether the fourth of four channels is alpha.
        orient: As in `Image`.
    """

    alpha: bool = params.flag(default=False, kw_only=True)

    track_class = VolumeTrack
    is_exportable = False

    def after_decoding(self, field: Field, reader: Reader) -> Field:
        """A scan keeps its values, so it is float32 where `Decode` has its default of uint8."""
        dtype = np.dtype(np.float32) if reader.dtype == np.uint8 else reader.dtype
        return self._as_read(field, reader._replace(dtype=dtype), (self.channels or 1,))

    def render_style(self, field: Field, fused: bool) -> Style:
        return super().render_style(field, fused)._replace(voxels=True)

    def stand_in(self, size: tuple[int, int]) -> Array | int:
        raise ValueError("the pipeline is for clips or volumes. Preview it with ap.show.")
