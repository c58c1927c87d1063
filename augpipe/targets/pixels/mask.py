"""Masks of class or instance ids."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from augpipe.codecs.palettes import Palette
from augpipe.core import params
from augpipe.core.buffers import Array
from augpipe.core.levels import Levels
from augpipe.core.params import Param
from augpipe.core.reader import Reader
from augpipe.core.spec import Field, Shape, Spec
from augpipe.core.target import Effect, Event, MaskKind
from augpipe.render.style import Style
from augpipe.targets.pixels import files
from augpipe.targets.pixels.base import FillValue, PixelTrack, read_fill
from augpipe.targets.pixels.scaled import Scalable
from augpipe.targets.target import Target, central_ellipse
from augpipe.targets.track import Sketch


class MaskTrack(PixelTrack):
    def mask(self, row: int) -> Array:
        return self.rasters.raster(row).lend()

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        return Sketch(regions=self.rasters.raster(row).peek())


def _read_palette(value: object) -> Palette | None:
    if value is None:
        return None
    colors = list(value) if params.is_sequence(value) else []
    lengths = {len(color) if params.is_sequence(color) else 0 for color in colors}
    if lengths not in ({3}, {4}):
        raise ValueError(
            f"must be a list of colors, all (r, g, b) or all (r, g, b, a), got {value!r}."
        )
    palette = tuple(tuple(params.read_number(v, 0, 255, True) for v in each) for each in colors)
    color, count = Counter(palette).most_common(1)[0]
    if count > 1:
        raise ValueError(f"lists {color} {count} times. Each color stands for one id.")
    return palette


class Mask(Scalable, MaskKind, builtin=True):
    """A segmentation mask of class or instance ids, `[H,W]` or `[H,W,C]`. It is never interpolated.

    Args:
        fill: The id of padding: the one that the loss ignores, or the background's. With None, a
            pipeline that may pad raises an error. Crops, flips and resizes need no `fill`, and a
            bool mask is padded with False.
        scale: Its size as a multiple of the first image's.
        palette: For a color-coded file: the colors as (r, g, b) or (r, g, b, a) in 0..255. An id is
            a color's position in the list. With None, `Decode` gives the stored numbers.
    """

    fill: Param[float | Sequence[float] | None, FillValue | None] = params.custom(
        lambda value: None if value is None else read_fill(value), default=None
    )
    palette: Param[Sequence[Sequence[int]] | None, Palette | None] = params.custom(
        _read_palette, default=None, kw_only=True
    )

    track_class = MaskTrack
    is_exportable = True
    _file_dtype = np.int32

    @property
    def padding_value(self) -> float | tuple[float, ...]:
        return 0 if self.fill is None else self.fill

    @property
    def ignored_value(self) -> float | tuple[float, ...] | None:
        return self.fill

    def _check(self, field: Field, shape: Shape) -> None:
        super()._check(field, shape)
        if self.palette and field.channels in (3, 4):
            raise ValueError(
                f"palette= is applied by Decode, and this is an array of shape {shape}. Pass the "
                "file's bytes, or an array of ids."
            )

    @property
    def reads_colors(self) -> bool:
        return bool(self.palette)

    def read_file(self, data: files.File, reader: Reader, levels: Levels) -> files.Opened:
        if self.palette:
            return files.read_color_codes(data, self.palette)
        return files.read_numbers(data, reader)

    def render_style(self, field: Field, fused: bool) -> Style:
        return Style(field.name, fused, smooth=False, flat=not field.tail)

    def check_event(self, event: Event, field: Field, spec: Spec) -> None:
        if event is Event.BLEND:
            raise ValueError(
                "ids cannot be blended. Use CutMix, or give one-hot masks declared as "
                "ap.Heatmap(flip_pairs=())."
            )

    def objections(self, field: Field) -> dict[Effect, str]:
        if self.fill is not None or field.dtype.kind == "b":
            return {}
        return dict.fromkeys(
            (Effect.PAD, Effect.ERASE),
            "and the mask's class for those pixels is not given. Declare it as ap.Mask(fill=255), "
            "with the id that your loss ignores, or as ap.Mask(fill=0) if they are background.",
        )

    def for_tta(self) -> Target:
        return Mask(0, scale=self.scale)

    def stand_in(self, size: tuple[int, int]) -> Array | int:
        return central_ellipse(size).astype(np.int32)
