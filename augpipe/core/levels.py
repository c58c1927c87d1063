"""What an image's numbers mean: its dtype, its value range (black to white), and its fill."""

import math
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import DTypeLike

from augpipe.core.buffers import Array, read_only
from augpipe.core.dtypes import integer_range, quantize

ImageDtype: TypeAlias = Literal["uint8", "uint16", "int16", "float16", "float32", "float64"]
IMAGE_DTYPES = get_args(ImageDtype)
# Cubic resizing overshoots, so values may lie outside the range by this fraction of it.
_OVERSHOOT = 0.3
# Our results are clipped a little inside that, so that later rounding cannot pass it.
_OWN_OVERSHOOT = 0.29


def full_range(dtype: np.dtype) -> tuple[int, int]:
    """The default values of black and white for `dtype`."""
    return (0, 1) if dtype.kind == "f" else integer_range(dtype)


def full_white(dtype: np.dtype) -> int:
    return full_range(dtype)[1]


class Levels(NamedTuple):
    dtype: np.dtype
    fill: tuple[float, ...] = (0,)
    black: float = 0
    span: float = 1
    """White minus black."""
    normalized: bool = False
    known: bool = True
    """Whether the value range is known. Signed integers have none, unless it is declared."""

    @classmethod
    def full(cls, dtype: np.dtype) -> "Levels":
        black, white = full_range(dtype)
        return cls(dtype, black=black, span=white - black)

    @property
    def is_full(self) -> bool:
        return (self.black, self.black + self.span) == full_range(self.dtype)

    @property
    def saturates(self) -> bool:
        """Whether the dtype can hold nothing outside the range."""
        return self.dtype.kind != "f" and self.is_full

    @property
    def is_bytes(self) -> bool:
        return self.span == 255 and self.dtype.itemsize == 1

    def retyped(self, dtype: np.dtype) -> "Levels":
        """The levels after user code has changed the dtype."""
        levels = Levels.full(dtype) if self.normalized else converted(self, dtype, None, None)
        return levels._replace(known=dtype.kind != "i")

    def require_known(self) -> None:
        if not self.known:
            raise ValueError(
                "it needs to know black and white, and int16 does not say where they are. "
                "Put ap.Window(low, high) before it, or declare "
                "targets=ap.Image(value_range=(black, white)), or likewise ap.Video or ap.Volume. "
                "For recipes.nnunet, give window=(low, high)."
            )

    def to_unit(self, pixels: Array, dtype: DTypeLike = np.float32) -> Array:
        """Floats with black at 0 and white at 1."""
        values = pixels.astype(np.float64 if pixels.dtype == np.float64 else dtype)
        if self.black:
            values -= self.black
        if self.span != 1:
            values /= self.span
        return values.astype(dtype, copy=False)

    def from_unit(self, values: Array) -> Array:
        if self.span != 1 or self.black:
            wide = values.astype(np.float64) if self.dtype == np.float64 else values
            values = wide * self.span + self.black
            # Rounding to float16 could otherwise give a value just above white.
            if self.dtype == np.float16:
                values.clip(self.black, self.black + self.span, out=values)
        return self.clip(quantize(values, self.dtype))

    def clip(self, pixels: Array) -> Array:
        if self.saturates:
            return pixels
        kind = self.dtype.type
        out = pixels if pixels.flags.writeable else None
        return pixels.clip(kind(self.black), kind(self.black + self.span), out=out)

    def scaling(
        self, dtype: np.dtype, mean: tuple[float, ...] = (0,), std: tuple[float, ...] = (1,)
    ) -> tuple[list[float], list[float]]:
        """The scales and offsets that give `(unit - mean) / std` on the full range of `dtype`."""
        black, white = full_range(dtype)
        scales = [(white - black) / (self.span * s) for s in std]
        offsets = [
            black - (white - black) * (self.black / self.span + m) / s
            for m, s in zip(mean, std, strict=True)
        ]
        return scales, offsets

    def check(self, pixels: Array) -> None:
        """Refuse pixels that are clearly outside the range. NaN is a missing value, and passes."""
        if self.saturates or self._holds(pixels, _OVERSHOOT):
            return
        low, high = _extremes(pixels)
        if math.isinf(low) or math.isinf(high):
            raise ValueError("the image holds infinite values. Replace them, by NaN for no data.")
        likely = "0, 255" if 0 <= low <= high <= 255 * (1 + _OVERSHOOT) else "black, white"
        raise ValueError(
            f"the values run from {low:g} to {high:g}, but the value range is "
            f"{self.black:g}..{self.black + self.span:g}. Declare the true one: "
            f"targets=ap.Image(value_range=({likely})), or likewise ap.Video or ap.Volume. For a "
            "scanner's raw values, put ap.Window(low, high) first."
        )

    def contain(self, result: Array, source: Array | None) -> Array:
        """Clip a filter's result to the range that `check` accepts, if `source` was within it."""
        if self.saturates or self.normalized or self._holds(result, _OWN_OVERSHOOT):
            return result
        if source is not None and not self._holds(source, _OVERSHOOT):
            return result  # The image was outside the range already, which only recoloring refuses.
        return result.clip(*self.overshoots[1], out=result if result.flags.writeable else None)

    @property
    def overshoots(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """The bounds that `check` accepts, and those that `contain` clips at."""
        low, high = self._bounds(_OWN_OVERSHOOT)
        if self.dtype.kind != "f":
            least, most = integer_range(self.dtype)
            low, high = max(math.ceil(low), least), min(math.floor(high), most)
        return self._bounds(_OVERSHOOT), (low, high)

    def _bounds(self, slack: float) -> tuple[float, float]:
        return self.black - slack * self.span, self.black + (1 + slack) * self.span

    def _holds(self, pixels: Array, slack: float) -> bool:
        if not pixels.size:
            return True
        lowest, highest = self._bounds(slack)
        # A one-pass test: as integers, positive floats keep their order, and negative ones and NaN
        # are larger.
        quick = pixels.dtype == np.float32 and lowest <= 0 < highest < 1e38
        if quick and pixels.view(np.uint32).max() < np.float32(highest).view(np.uint32):
            return True
        low, high = _extremes(pixels)
        return not (low < lowest or high > highest)


def _extremes(pixels: Array) -> tuple[float, float]:
    """The lowest and the highest value that is not NaN, if there is one."""
    low = float(pixels.min())
    if not math.isnan(low):
        return low, float(pixels.max())
    return float(np.fmin.reduce(pixels, None)), float(np.fmax.reduce(pixels, None))


@lru_cache(256)
def converted(
    levels: Levels, dtype: np.dtype, mean: tuple[float, ...] | None, std: tuple[float, ...] | None
) -> Levels:
    """The levels after a conversion. A fill keeps its color, except that 0 stays 0."""
    result = Levels.full(dtype)._replace(normalized=mean is not None)
    if not any(levels.fill):
        return result
    scales, offsets = levels.scaling(dtype, mean or (0,), std or (1,))
    fill = np.array(levels.fill, np.float64)
    if dtype.kind != "f" and np.isnan(fill).any():
        raise ValueError(f"the fill is NaN, which {dtype} cannot hold. Keep a float dtype.")
    if len(fill) == len(scales) + 1 == 4:
        scales, offsets = [*scales, 1 / levels.span], [*offsets, -levels.black / levels.span]
    return result._replace(fill=tuple(quantize(fill * scales + offsets, dtype).tolist()))


@lru_cache(256)
def fill_values(fill: tuple[float, ...], dtype: np.dtype, channels: int) -> Array:
    """One value for each channel, refusing a fill that the dtype cannot hold."""
    if len(fill) == 3 and channels == 1 and len(set(fill)) == 1:
        fill = fill[:1]
    if len(fill) not in (1, channels):
        raise ValueError(
            f"fill has {len(fill)} values for {channels} channels. Give one, or one per channel."
        )
    if dtype.kind != "f":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not all(low <= value <= high and value % 1 == 0 for value in fill):
            raise ValueError(
                f"fill {fill[0] if len(fill) == 1 else fill} does not fit {dtype}. Give a whole "
                f"number within {low}..{high}, or cast the field to a wider type."
            )
    return read_only(np.array(fill * (channels // len(fill)), dtype))
