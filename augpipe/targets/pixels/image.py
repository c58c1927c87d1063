"""Images: the only fields that color steps apply to."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from augpipe.core import params
from augpipe.core.levels import IMAGE_DTYPES, Levels, full_range
from augpipe.core.params import Param
from augpipe.core.reader import Reader
from augpipe.core.spec import Field, Shape, Spec
from augpipe.core.target import ClipKind, ImageKind
from augpipe.render.style import Style
from augpipe.targets.pixels import files
from augpipe.targets.pixels.base import Fill, PixelTrack, read_fill
from augpipe.targets.pixels.scaled import Scalable
from augpipe.targets.target import Place
from augpipe.targets.track import Extent, Inlet, Sketch, Values

MOST_CHANNELS = 16


class ImageTrack(PixelTrack):
    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        levels = inlet.field.levels
        if levels and levels.dtype.itemsize > 1:
            values = _in_c_order(values)
        PixelTrack.__init__(self, inlet, values, extent)
        if reader := inlet.final.reader:
            levels = self.field.target_as(Image).levels_for(reader.dtype)
        if inlet.ranged_by and not (levels and levels.is_bytes):
            self.rasters.check_range(self.field.name, inlet.ranged_by)

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        return Sketch(image=self.rasters.raster(row).peek())


def _in_c_order(values: Values) -> Values:
    """Make the images contiguous, because OpenCV and NumPy round differently for other strides."""
    if isinstance(values, np.ndarray) and values.dtype.kind != "O":
        return np.ascontiguousarray(values)
    return [np.ascontiguousarray(value) for value in values]


class Image(Scalable, ImageKind, builtin=True):
    """An image: `[H,W]`, `[H,W,C]`, a batch `[B,H,W,C]`, or encoded bytes before `Decode`.

    It is uint8, uint16, int16, float16, float32 or float64, and keeps its dtype. NaN is a missing
    value.

    Args:
        fill: The color of padding, in the image's own units: one number, or one for each channel.
        value_range: The values of (black, white). None is the whole range of an unsigned dtype, and
            0..1 for floats. int16 has no default.
        channels: Number of channels. It is needed only to confirm more than 16.
        scale: Its size as a multiple of the other fields': 4 is four times as high and as wide.
        alpha: Whether the fourth of four channels is alpha, and not a color like the others.
        orient: The `orient` that `Decode` must have for the labels to fit. Dataset readers set it.
    """

    fill: Fill = params.custom(read_fill, default=0)
    value_range: Param[Sequence[float] | None, tuple[float, float] | None] = params.span(
        default=None, pair_only=True
    )
    channels: int | None = params.number(default=None, low=1, whole=True)
    alpha: bool = params.flag(default=True, kw_only=True)
    orient: Literal[True, False] | None = params.choice(default=None, kw_only=True)

    track_class = ImageTrack
    is_exportable = True

    def _validate(self) -> None:
        if self.value_range and self.value_range[0] == self.value_range[1]:
            raise ValueError(f"value_range {self.value_range} is empty. Give (black, white).")

    @property
    def has_alpha(self) -> bool:
        return self.alpha

    @property
    def padding_value(self) -> float | tuple[float, ...]:
        return self.fill

    def assumed_shape(self, dtype: np.dtype, spec: Spec) -> Shape:
        return () if dtype.kind == "O" else (*spec.frames, None, None, self.channels)

    def describe_field(
        self, field: Field, shape: Shape, spec: Spec, place: Place
    ) -> tuple[Field, Spec]:
        if isinstance(self, ClipKind) != bool(spec.frames):
            raise ValueError("still images and clips cannot share a draw. Use a pipeline for each.")
        return super().describe_field(field, shape, spec, place)

    def _check(self, field: Field, shape: Shape) -> None:
        if field.dtype.name not in IMAGE_DTYPES:
            raise ValueError(
                f"an image must be one of {', '.join(IMAGE_DTYPES)}, got {field.dtype}. Cast it, "
                "or declare it a Mask if it holds ids."
            )
        if field.channels is None or field.channels == self.channels:
            return
        if self.channels is not None:
            raise ValueError(f"channels={self.channels} was declared, but the shape is {shape}.")
        if field.channels > MOST_CHANNELS:
            raise ValueError(
                f"shape {shape} would mean {field.channels} channels. If it is channels-first, "
                "move the channels last; if it is a batch of gray images, add a last axis of 1. "
                "If the count is right, say so: "
                f"targets=ap.{type(self).__name__}(channels={field.channels})."
                + " A scan [D,H,W] is declared as ap.Volume()."
                * (not isinstance(self, ClipKind))
            )

    def levels_for(self, dtype: np.dtype) -> Levels:
        low, high = full_range(dtype)
        black, white = self.value_range or (low, high)
        if dtype.kind != "f" and not (low <= black < white <= high and not white % 1):
            raise ValueError(
                f"value_range {self.value_range} does not fit {dtype}. Leave it out, or give whole "
                f"numbers within {low}..{high}."
            )
        known = dtype.kind != "i" or self.value_range is not None
        return Levels(dtype, super().levels_for(dtype).fill, black, white - black, known=known)

    def render_style(self, field: Field, fused: bool) -> Style:
        return Style(field.name, fused, colors=True, alpha=self.has_alpha, flat=not field.tail)

    def after_decoding(self, field: Field, reader: Reader) -> Field:
        if self.orient not in (None, reader.orient):
            pixels = "the upright image" if self.orient else "the pixels as they are stored"
            raise ValueError(f"its labels are for {pixels}. Write Decode(orient={self.orient}).")
        return self._as_read(field, reader, (reader.channels,))

    @property
    def reads_colors(self) -> bool:
        return True

    def read_file(self, data: files.File, reader: Reader, levels: Levels) -> files.Opened:
        return files.read_image(data, reader, levels)
