"""Running a `Windowing` step."""

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.levels import Levels
from augpipe.core.volume_steps import Windowing

_FLOAT32 = np.dtype(np.float32)
# This many values at a time stay in the cache from one pass to the next.
_CHUNK = 2**16


def windowed(
    pixels: Array, step: Windowing, levels: Levels, alpha: bool, out: Array | None
) -> tuple[Array, Levels]:
    """The pixels as float32, perhaps in `out`, and their levels."""
    if out is None or (out.shape, out.dtype) != (pixels.shape, _FLOAT32):
        ours = pixels.flags.writeable and pixels.dtype == _FLOAT32
        out = pixels if ours else np.empty(pixels.shape, _FLOAT32)
    real = np.result_type(pixels.dtype, _FLOAT32)
    low, high = _ends(step, levels, pixels.shape[-1], alpha)
    low, width = (each.astype(real)[None].repeat(pixels.shape[-2], 0) for each in (low, high - low))
    some = max(1, _CHUNK // pixels[0].size)
    for first in range(0, len(pixels), some):
        values = np.subtract(pixels[first : first + some], low, dtype=real)
        values /= width
        values.clip(0, 1, out=out[first : first + some])
    return out, levels_after(step, levels, pixels.shape[-1], alpha)


def levels_after(step: Windowing, levels: Levels, channels: int, alpha: bool) -> Levels:
    """The levels after windowing. A fill keeps its gray level, except that 0 stays 0."""
    if not any(levels.fill):
        return Levels.full(_FLOAT32)
    low, high = _ends(step, levels, channels, alpha)
    fill = ((levels.fill - low) / (high - low)).clip(0, 1).astype(_FLOAT32).tolist()
    return Levels.full(_FLOAT32)._replace(fill=tuple(fill if len(set(fill)) > 1 else fill[:1]))


def _ends(step: Windowing, levels: Levels, channels: int, alpha: bool) -> tuple[Array, Array]:
    """The value that becomes 0, and the one that becomes 1, for each channel."""
    colors = channels - alpha
    if len(step.low) not in (1, colors):
        raise ValueError(
            f"low and high are for {len(step.low)} channels, but the image has {colors}. "
            "Give one of each, or one for each channel."
        )
    low, high = ((ends * colors)[:colors] for ends in (step.low, step.high))
    white = levels.black + levels.span
    return np.array(low + (levels.black,) * alpha), np.array(high + (white,) * alpha)
