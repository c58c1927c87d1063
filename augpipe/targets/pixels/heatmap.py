"""Values that are interpolated like an image's, and never recolored."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from augpipe.core import params
from augpipe.core.buffers import Array
from augpipe.core.levels import Levels, fill_values
from augpipe.core.params import Param
from augpipe.core.spec import Field, Shape
from augpipe.core.target import Effect
from augpipe.render.motion import Motion
from augpipe.targets.objects.keypoint_track import mirrored_order
from augpipe.targets.objects.keypoints import Pairs, read_pairs
from augpipe.targets.pixels.base import FillValue, read_fill
from augpipe.targets.pixels.quantity import Quantity, QuantityTrack, read_missing
from augpipe.targets.pixels.scaled import Scalable
from augpipe.targets.target import central_ellipse

_DTYPES = ("uint8", "uint16", "int16", "float16", "float32", "float64")


def _read_fill(value: object) -> FillValue | None:
    return read_fill(value) if params.is_sequence(value) else read_missing(value)


class Heatmap(Scalable, Quantity, builtin=True):
    """A depth map, a density or soft labels: interpolated like the image, but never recolored.

    A pipeline that may pad raises an error unless `fill`, `missing` or `flip_pairs` is given.

    Args:
        fill: The value of padding. None uses `missing`, or else 0 if there are `flip_pairs`.
        scale: Its size as a multiple of the image's: 0.25 is a quarter of each side.
        missing: The value, such as 0 or NaN, that marks a missing pixel. It is never interpolated.
        flip_pairs: Pairs of channels that swap when the image is mirrored. `()` says that there are
            none. With None, a pipeline that may mirror two or more channels raises an error.
    """

    fill: Param[float | Sequence[float] | None, FillValue | None] = params.custom(
        _read_fill, default=None
    )
    missing: float | None = params.custom(read_missing, default=None, kw_only=True)
    flip_pairs: Pairs = params.custom(read_pairs, default=None, kw_only=True)

    track_class = QuantityTrack
    once_implied = (("flip_pairs", ()),)

    def _validate(self) -> None:
        if self.fill is None and (self.missing, self.flip_pairs) != (None, None):
            vars(self)["fill"] = 0 if self.missing is None else self.missing

    @property
    def padding_value(self) -> float | tuple[float, ...]:
        return 0 if self.fill is None else self.fill

    @property
    def _is_plain(self) -> bool:
        return self.missing is None and not self.flip_pairs

    def _check(self, field: Field, shape: Shape) -> None:
        if field.dtype.name not in _DTYPES:
            raise ValueError(
                f"Heatmap cannot be {field.dtype}. Cast it to float32, or use a Mask for ids."
            )
        if field.channels:
            self._check_channels(field.channels)

    def levels_for(self, dtype: np.dtype) -> Levels:
        try:
            fill_values((self.missing or 0,), dtype, 1)
        except ValueError:
            raise ValueError(
                f"missing={self.missing} does not fit {dtype}. Give the missing value as it is "
                "in this field, or cast the field to float32."
            ) from None
        return super().levels_for(dtype)

    def _check_channels(self, channels: int) -> None:
        for pair in self.flip_pairs or ():
            if max(pair) >= channels:
                raise ValueError(
                    f"flip_pairs {pair} names channel {max(pair)}, but there are {channels} "
                    f"(0 to {channels - 1}). Channels are the last axis."
                )

    def objections(self, field: Field) -> dict[Effect, str]:
        found = {}
        if self.fill is None:
            found[Effect.PAD] = found[Effect.ERASE] = (
                "and the value for those pixels is not given. For depth write "
                "ap.Heatmap(missing=0), which never blends into its neighbors, and leave 0 out of "
                "the loss. For scores or a density write ap.Heatmap(fill=0)."
            )
        if self.flip_pairs is None and field.channels != 1:
            found[Effect.MIRROR] = (
                "where left and right channels, such as those of joints, must be swapped. Give "
                "them, as in ap.Heatmap(flip_pairs=[(1, 2), (3, 4)]). If no channel has a side, "
                "write flip_pairs=()."
            )
        return found

    def carried(self, values: Array, motion: Motion) -> Array:
        if not self.flip_pairs or not np.any(mirrored := motion.mirrored()):
            return values
        order = mirrored_order(self.flip_pairs, values.shape[-1])
        swapped = values.take(order, axis=-1)
        return (
            np.where(np.expand_dims(mirrored, -1), swapped, values)
            if np.ndim(mirrored)
            else swapped
        )

    def for_tta(self) -> Quantity:
        return replace(self, fill=self.missing or 0)

    def stand_in(self, size: tuple[int, int]) -> Array | int:
        plane = central_ellipse(size).astype(np.float32)
        channels = max((max(pair) + 1 for pair in self.flip_pairs or ()), default=0)
        return np.dstack([plane] * channels) if channels else plane
