"""The base of heatmaps, flow and disparity: measured values, some of which may be missing."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from augpipe.core import params
from augpipe.core.buffers import Array, read_only
from augpipe.core.effects import effects_of_all
from augpipe.core.spec import Field, Shape
from augpipe.core.steps import Step
from augpipe.core.target import Effect, PlaneKind
from augpipe.render.image_batch import ImageBatch
from augpipe.render.motion import Motion
from augpipe.render.quantities import Quantities
from augpipe.render.raster import Raster
from augpipe.targets.pixels.base import Pixels, PixelTrack, read_fill
from augpipe.targets.track import Extent, Inlet, Mix, Sketch, Values


def read_missing(value: object) -> float | None:
    if value is None:
        return None
    if isinstance(value, float | np.floating) and math.isinf(value):
        return float(value)
    if isinstance(value := read_fill(value), tuple):
        raise TypeError(f"must be one number, such as 0 or float('nan'), got {value!r}.")
    return value


class QuantityTrack(PixelTrack):
    def __init__(self, inlet: Inlet, values: Values, extent: Extent) -> None:
        PixelTrack.__init__(self, inlet, values, extent)
        target = self.target = self.field.target_as(Quantity)
        if not target._is_plain:
            rasters = list(map(self.rasters.raster, range(self.rasters.count)))
            for raster in rasters:
                target._check_channels(raster.pixels.shape[-1])
            self.rasters = ImageBatch([Quantities(raster, target) for raster in rasters])

    def merge(self, other: Self, mix: Mix, extent: Extent) -> None:
        target = self.target
        if target.missing is None or mix.regions is not None or mix.corners is not None:
            return super().merge(other, mix, extent)
        missing = [
            target.where_missing(self.rasters.raster(row).render())
            | target.where_missing(other.rasters.raster(index).render())
            for index, row in enumerate(mix.rows.tolist())
        ]
        with np.errstate(invalid="ignore"):
            super().merge(other, mix, extent)
        for row, where in zip(mix.rows.tolist(), missing, strict=True):
            self.rasters.raster(row).writable()[where] = target.missing

    def sketch(self, row: int, size: tuple[int, int]) -> Sketch:
        raster = self.rasters.raster(row).peek()
        if (missing := self.target.missing_pixels(values := raster.render())) is not None:
            raster = Raster(raster.style, np.where(missing, np.nan, values), raster.levels)
        return Sketch(image=raster)


class Quantity(Pixels, PlaneKind):
    """Pixels that measure something. A subclass has a `missing` value and a `fill`."""

    blends_fill = True

    if TYPE_CHECKING:

        @property
        def missing(self) -> float | None: ...

    @property
    def _is_plain(self) -> bool:
        """Whether its values are resampled just like an image's."""
        return False

    def _check_channels(self, channels: int) -> None:
        """Refuse a wrong number of channels, which may be known only once there are values."""

    def missing_pixels(self, values: Array) -> Array | None:
        return None if self.missing is None else self.where_missing(values)

    def where_missing(self, values: Array) -> Array:
        """Which of `[..., C]` values are missing, for a target that can have missing values."""
        return (values == self.missing) | ~np.isfinite(values)

    def carried(self, values: Array, motion: Motion) -> Array:
        return values

    def invert_value(
        self, value: ArrayLike, steps: Sequence[Step], extent: tuple[int, ...]
    ) -> Array:
        if self._is_plain:
            return super().invert_value(value, steps, extent)
        value = super().invert_value(value, (), extent)
        field = Field("the prediction", self, value.dtype, value.shape[len(extent) :])
        self._check(field, value.shape)
        field.allow(effects_of_all(steps, extent))
        pixels = read_only(value if field.tail else value[..., None])
        raster = Raster(self.render_style(field, True), pixels, self.levels_for(value.dtype))
        raster.pending = list(steps)
        result = np.array(Quantities(raster, self).render())
        return result if field.tail else result[..., 0]


class Shifts(Quantity):
    """Distances in pixels, from each pixel to its match in another image."""

    missing: float | None = params.custom(read_missing, default=None, kw_only=True)
    fill: float | None = params.custom(read_missing, default=None, kw_only=True)

    blends_fill = False

    def _validate(self) -> None:
        if self.fill and math.isfinite(self.fill) and self.fill != self.missing:
            raise ValueError(
                f"fill={self.fill} would be taken for a distance. Give 0 or float('nan'), or write "
                f"missing={self.fill}."
            )

    @property
    def padding_value(self) -> float:
        return self._marker if self.fill is None else self.fill

    @property
    def _marker(self) -> float:
        """The value that marks a distance as missing."""
        return math.nan if self.missing is None else self.missing

    def objections(self, field: Field) -> dict[Effect, str]:
        if self.fill is not None or self.missing is not None:
            return {}
        kind = type(self).__name__
        return dict.fromkeys(
            (Effect.PAD, Effect.ERASE),
            f"and the value for those pixels is not given. Write ap.{kind}(fill=float('nan')) and "
            f"leave NaN out of the loss, or ap.{kind}(fill=0) beside an ap.Mask(fill=0) of the "
            f"valid pixels. If 0 marks a missing value in your data, write ap.{kind}(missing=0).",
        )

    def for_tta(self) -> Quantity:
        return replace(self, fill=None, missing=self._marker)

    def _check(self, field: Field, shape: Shape) -> None:
        if field.dtype.kind != "f":
            raise ValueError(
                f"{type(self).__name__} cannot be {field.dtype}, since a resize makes fractions of "
                "a pixel. Cast it to float32."
            )
        if field.channels:
            self._check_channels(field.channels)

    def missing_pixels(self, values: Array) -> Array:
        return self.where_missing(values)

    def _mapped(self, values: Array, motion: Motion) -> Array:
        """Finite `values` after `motion`, with NaN for those that are no longer valid."""
        raise NotImplementedError

    def carried(self, values: Array, motion: Motion) -> Array:
        missing = self.where_missing(values)
        known = np.where(missing, 0, values) if missing.any() else values
        wide = known.astype(np.result_type(values, np.float32), copy=False)
        with np.errstate(all="ignore"):
            mapped = self._mapped(wide, motion).astype(values.dtype, copy=False)
        np.copyto(mapped, values.dtype.type(self._marker), where=~np.isfinite(mapped))
        np.copyto(mapped, values, where=missing)
        return mapped
