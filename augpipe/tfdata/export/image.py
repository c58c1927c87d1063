"""One field of an exported pipeline: the TensorFlow counterpart of `render/raster.py`."""

from functools import partial

import numpy as np
import tensorflow as tf

from augpipe.codecs.stored import ORIENTATIONS
from augpipe.core.dtypes import quantize
from augpipe.core.levels import Levels, fill_values
from augpipe.core.limits import limits
from augpipe.core.reader import Reader
from augpipe.core.spec import Field
from augpipe.core.steps import Convert
from augpipe.core.target import ImageKind, PixelKind
from augpipe.render.opencv.recoloring import conversion
from augpipe.render.opencv.resample import BORDERS
from augpipe.tfdata.export import files
from augpipe.tfdata.export.amounts import (
    Amount,
    amount,
    branch,
    checked,
    is_in,
    require,
    size_of,
    switch,
)
from augpipe.tfdata.export.chain import ExportedChain
from augpipe.tfdata.export.warps import ExportedSource, is_filtered, render

_COPY = ("nearest", False)
_OVERSHOOT = 0.3


class ExportedImage:
    """Pixels `[B,H,W,C]` and the warps that have not been applied to them yet."""

    source: ExportedSource
    chain: ExportedChain
    moved: bool
    """Whether any warp is waiting."""
    borders: set[str]
    samplings: list[tuple[str, bool]]
    """A copy, and then each interpolation and antialiasing that a waiting resize may have."""

    def __init__(self, field: Field, levels: Levels, source: ExportedSource, fused: bool) -> None:
        self.field, self.levels, self.fused = field, levels, fused
        self.is_image = isinstance(field.target, ImageKind)
        self._restart(source)

    @classmethod
    def open(cls, field: Field, reader: Reader, data: tf.Tensor, fused: bool) -> "ExportedImage":
        data = files.within_limit(data, field.name)
        levels = field.target_as(PixelKind).levels_for(reader.dtype)

        def decoded() -> tuple[ExportedSource, tf.Tensor]:
            pixels = files.read_image(data, reader)
            if reader.dtype.kind == "f" and not levels.is_full:
                pixels = pixels * levels.span + levels.black
            return ExportedSource(pixels[None], tf.constant(b"")), amount(tf.shape(pixels)[:2])

        def deferred() -> tuple[ExportedSource, tf.Tensor]:
            nothing = tf.zeros((1, 1, 1, reader.channels), tf.uint8)
            return ExportedSource(nothing, data), amount(files.jpeg_shape(data)[:2])

        if fused and reader.dtype == np.uint8 and reader.channels < 4 and levels.is_full:
            source, size = tf.cond(files.is_plain_jpeg(data), deferred, decoded)
        else:
            source, size = decoded()
            source = ExportedSource(source.pixels)
        image = cls(field, levels, source, fused)
        chain = ExportedChain.start(size)
        if reader.orient:
            orientation = tf.gather(list(ORIENTATIONS.values()), files.orientation(data) - 1)
            chain = chain.transpose(orientation[0]).flip(orientation[1:])
        image._move(chain)
        return image

    @property
    def size(self) -> Amount:
        return self.chain.size

    def pixels(self) -> tf.Tensor:
        if self.moved:
            self._restart(ExportedSource(self._rendered()))
        return self.source.pixels

    def flip(self, down: bool, across: bool) -> None:
        self._move(self.chain.flip(np.array([down, across])))

    def transpose(self) -> None:
        self._move(self.chain.transpose())

    def window(self, corner: Amount, size: Amount, border: str = "constant") -> None:
        size, code = self._within_limit(size), list(BORDERS).index(border)
        self.borders.add(border)
        if self.moved and self.borders != {"constant"}:
            wide = [number for number, way in enumerate(self.samplings) if is_filtered(*way)]
            filtered = is_in(self.chain.sampling, -1, *wide)
            self._render_if(self.chain.splits_at_window(corner, size, code, filtered))
        self._move(self.chain.window(corner, size, code))

    def resize(self, size: Amount, interpolation: str, antialias: bool) -> None:
        size, sampling = self._within_limit(size), (interpolation, antialias)
        waiting = self.samplings[1:]
        code = 1 + [*waiting, sampling].index(sampling)
        filtered = is_filtered(*sampling)
        if waiting or (filtered and self.borders):
            self._render_if(self.chain.splits_at_resize(size, code, filtered))
        self.samplings[code : code + 1] = [sampling]
        self._move(self.chain.resize(size, code))

    def convert(self, step: Convert) -> None:
        if not self.is_image:
            return
        pixels = self.pixels()
        channels = pixels.shape[3]
        alpha = self.field.target.has_alpha
        scales, offsets, _, after = conversion(
            self.levels, step.dtype, step.mean, step.std, channels, alpha
        )
        wide = tf.float64 if tf.float64 in (pixels.dtype, step.dtype) else tf.float32
        values = tf.cast(pixels, wide) * np.array(scales) + np.array(offsets)
        if pixels.dtype.is_floating and tf.as_dtype(step.dtype).is_integer:
            message = f"{self.field.name}: the image holds NaN, which {step.dtype} cannot."
            values = checked(values, ~tf.reduce_any(tf.math.is_nan(values)), message)
        self.levels = after
        self._restart(ExportedSource(files.quantize(values, step.dtype)))

    def check_range(self, name: str) -> None:
        """Refuse pixels that are clearly outside the value range, which `name` needs."""
        levels = self.levels
        if not self.is_image or levels.saturates:
            return
        values = tf.cast(self.source.pixels, tf.float32)
        outside = self._outside(values)
        message = (
            f"{name} on {self.field.name}: the values are outside the value range "
            f"{levels.black:g}..{levels.black + levels.span:g}. Declare the true one, as in "
            "targets=ap.Image(value_range=(0, 255)). Their minimum and maximum are:"
        )
        pixels = self.source.pixels
        if pixels.dtype.is_floating:
            # XLA leaves out assertions. There, such an image becomes NaN.
            refused = tf.reduce_any(outside, (1, 2, 3), keepdims=True)
            pixels = tf.where(refused, tf.constant(np.nan, pixels.dtype), pixels)
        with require(
            ~tf.reduce_any(outside), message, tf.reduce_min(values), tf.reduce_max(values)
        ):
            self.source = ExportedSource(tf.identity(pixels))

    def _restart(self, source: ExportedSource) -> None:
        self.source = source
        self.chain = ExportedChain.start(size_of(source.pixels))
        self.moved = False
        self.borders = set()
        self.samplings = [_COPY]

    def _move(self, chain: ExportedChain) -> None:
        self.chain, self.moved = chain, True
        if not self.fused:
            self.pixels()

    def _rendered(self) -> tf.Tensor:
        fill = fill_values(self.levels.fill, self.levels.dtype, self.source.pixels.shape[3])
        if not self.is_image or len(self.samplings) == 1:
            return render(self.source, self.chain, *_COPY, fill)
        ways = [partial(self._resampled, *way, fill) for way in self.samplings]
        return switch(self.chain.sampling, ways)

    def _resampled(self, interpolation: str, antialias: bool, fill: np.ndarray) -> tf.Tensor:
        """As in `Levels.contain`, an overshoot is clipped to what the range check accepts."""
        pixels, levels = (
            render(self.source, self.chain, interpolation, antialias, fill),
            self.levels,
        )
        if interpolation not in ("cubic", "lanczos") or levels.saturates or levels.normalized:
            return pixels
        ends = levels.contain(np.array([-np.inf, np.inf]), None)
        low, high = quantize(ends, levels.dtype)
        held = tf.where(pixels < low, low, tf.where(pixels > high, high, pixels))
        foreign = tf.reduce_any(self._outside(self.source.pixels), (1, 2, 3), keepdims=True)
        return tf.where(foreign, pixels, held)

    def _outside(self, pixels: tf.Tensor) -> tf.Tensor:
        """Which values lie clearly outside the value range. NaN is "no data", and does not."""
        middle, span = self.levels.black + self.levels.span / 2, self.levels.span
        return abs(tf.cast(pixels, tf.float32) - middle) > (0.5 + _OVERSHOOT) * span

    def _render_if(self, apart: Amount) -> None:
        """Whether two warps merge depends on sizes, which may be known only when it runs."""

        def done() -> tuple[ExportedSource, ExportedChain]:
            jpeg = None if self.source.jpeg is None else tf.constant(b"")
            return ExportedSource(self._rendered(), jpeg), ExportedChain.start(self.size)

        self.source, self.chain = branch(apart, done, lambda: (self.source, self.chain))

    def _within_limit(self, size: Amount) -> Amount:
        message = (
            f"{self.field.name}: the output is past the limit of {limits.output_pixels:,} pixels. "
            "If that is intended, raise augpipe.limits.output_pixels and export again."
        )
        return checked(size, size[0] * size[1] <= limits.output_pixels, message, size)
