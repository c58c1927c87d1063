"""What a picture's numbers mean: its dtype, its black and white, and its fill."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from augpipe.kernels.buffers import Array, read_only
from augpipe.kernels.pointwise import quantize

IMAGE_DTYPES = ("uint8", "uint16", "float32")
# Cubic resizing overshoots by up to about a quarter of the range.
_OVERSHOOT = 0.3


def full_white(dtype: np.dtype) -> int:
    return 1 if dtype.kind == "f" else 256**dtype.itemsize - 1


class Levels(NamedTuple):
    dtype: np.dtype
    fill: tuple[Any, ...] = (0,)
    black: float = 0
    span: float = 1
    """White minus black."""
    normalized: bool = False

    @classmethod
    def full(cls, dtype: np.dtype) -> "Levels":
        return cls(dtype, span=full_white(dtype))

    @property
    def is_full(self) -> bool:
        return self.black == 0 and self.span == full_white(self.dtype)

    @property
    def is_bytes(self) -> bool:
        return self.span == 255 and self.dtype.itemsize == 1

    def retyped(self, dtype: np.dtype) -> "Levels":
        """The levels after user code has changed the dtype."""
        return converted(self, dtype, None, None) if not self.normalized else Levels.full(dtype)

    def to_unit(self, pixels: Array) -> Array:
        """float32 values with black at 0 and white at 1."""
        values = pixels.astype(np.float32)
        if self.black:
            values -= self.black
        if self.span != 1:
            values /= self.span
        return values

    def from_unit(self, values: Array) -> Array:
        if self.span != 1 or self.black:
            values = values * self.span + self.black
        return self.clip(quantize(values, self.dtype))

    def clip(self, pixels: Array) -> Array:
        if self.dtype.kind == "u" and self.is_full:
            return pixels
        kind = self.dtype.type
        out = pixels if pixels.flags.writeable else None
        return pixels.clip(kind(self.black), kind(self.black + self.span), out=out)

    def scaling(
        self, dtype: np.dtype, mean: tuple[float, ...] = (0,), std: tuple[float, ...] = (1,)
    ) -> tuple[list[float], list[float]]:
        """The scales and offsets that give `(unit - mean) / std` on the full range of `dtype`."""
        white = full_white(dtype)
        scales = [white / (self.span * s) for s in std]
        offsets = [
            -white * (self.black / self.span + m) / s for m, s in zip(mean, std, strict=True)
        ]
        return scales, offsets

    def check(self, pixels: Array) -> None:
        """Refuse pixels that are clearly outside the range."""
        if (self.dtype.kind == "u" and self.is_full) or not pixels.size:
            return
        low, high = float(pixels.min()), float(pixels.max())
        slack = _OVERSHOOT * self.span
        if not (math.isfinite(low) and math.isfinite(high)):
            raise ValueError("the image holds NaN or infinite values. Replace them first.")
        if low < self.black - slack or high > self.black + self.span + slack:
            likely = "0, 255" if 0 <= low <= high <= 255 * (1 + _OVERSHOOT) else "black, white"
            raise ValueError(
                f"the values run from {low:g} to {high:g}, but the value range is "
                f"{self.black:g}..{self.black + self.span:g}. Declare the true one: "
                f"targets=ap.Image(value_range=({likely}))."
            )


@lru_cache(256)
def converted(
    levels: Levels, dtype: np.dtype, mean: tuple[float, ...] | None, std: tuple[float, ...] | None
) -> Levels:
    """The levels after a conversion. A fill keeps its colour, except that 0 stays 0."""
    result = Levels.full(dtype)._replace(normalized=mean is not None)
    if not any(levels.fill):
        return result
    scales, offsets = levels.scaling(dtype, mean or (0,), std or (1,))
    fill = np.array(levels.fill, np.float64)
    if len(fill) == len(scales) + 1 == 4:
        scales, offsets = [*scales, 1 / levels.span], [*offsets, 0]
    return result._replace(fill=tuple(quantize(fill * scales + offsets, dtype).tolist()))


@lru_cache(256)
def fill_values(fill: tuple[Any, ...], dtype: np.dtype, channels: int) -> Array:
    """One value for each channel, refusing a fill that the dtype cannot hold."""
    if len(fill) == 3 and channels == 1 and len(set(fill)) == 1:
        fill = fill[:1]
    if len(fill) not in (1, channels):
        raise ValueError(
            f"fill has {len(fill)} values for {channels} channels. Give one, or one a channel."
        )
    if dtype.kind != "f":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not all(low <= value <= high and value % 1 == 0 for value in fill):
            raise ValueError(
                f"fill {fill[0] if len(fill) == 1 else fill} does not fit {dtype}. Give a whole "
                f"number within {low}..{high}, or cast the field to a wider type."
            )
    return read_only(np.array(fill * (channels // len(fill)), dtype))
