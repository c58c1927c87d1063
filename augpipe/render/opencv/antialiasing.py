"""The antialiased resize in NumPy, for any dtype and any number of channels. OpenCV has none."""

from collections.abc import Callable

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.dtypes import quantize
from augpipe.render.opencv import resample
from augpipe.render.sampling import Filter, reach

_AT_A_TIME = 2**16
"""This many values stay in the cache between being gathered and being added up."""
_CURVES: dict[int, Callable[[Array], Array]] = {
    resample.LINEAR: lambda x: 1 - x,
    resample.CUBIC: lambda x: np.where(
        x < 1, (1.5 * x - 2.5) * x * x + 1, -0.5 * (x - 1) * (x - 2) ** 2
    ),
    resample.LANCZOS: lambda x: np.sinc(x) * np.sinc(x / 3),
}


def resize(pixels: Array, plan: Filter) -> Array:
    """Resize. uint8 is also rounded and clipped between the two passes, as in Pillow."""
    height, width = plan.size
    left, right, *columns = _taps(
        plan.x, plan.across, plan.scales[0], width, pixels.shape[1], plan.radius
    )
    top, bottom, *rows = _taps(
        plan.y, plan.down, plan.scales[1], height, pixels.shape[0], plan.radius
    )
    pixels = pixels[top:bottom, left:right]
    dtype = pixels.dtype
    between = dtype if dtype == np.uint8 else np.result_type(dtype, np.float32)
    if plan.down_first:
        transposed = resample.transpose(_down(pixels, rows, between))
        return resample.transpose(_down(transposed, columns, dtype))
    transposed = _down(resample.transpose(pixels), columns, between)
    return _down(resample.transpose(transposed), rows, dtype)


def _taps(
    origin: float, step: float, scale: float, count: int, side: int, radius: int
) -> tuple[int, int, Array, Array]:
    """The range of pixels that is read, and each output's pixels in it and their weights."""
    origin, low, high, taps = reach(origin, step, scale, count, side, radius)
    side = high - low
    centers = (origin + step * (np.arange(count)[:, None] + 0.5)).clip(0, side)
    places = np.floor(centers - radius * scale + 0.5).clip(0, side - taps) + np.arange(taps)
    distances = np.abs(places + 0.5 - centers) / scale
    within = distances < radius - 1e-6
    weights = _CURVES[radius](distances) * within
    # A pixel with zero weight must not spread its NaN.
    places = np.where(within, places, centers.clip(0, side - 1))
    return low, high, places.astype(np.intp), weights / weights.sum(axis=1, keepdims=True)


def _down(pixels: Array, taps: list[Array], dtype: np.dtype) -> Array:
    places, weights = taps
    rows = pixels.reshape(len(pixels), -1)
    weights = weights.astype(np.result_type(pixels.dtype, np.float32))
    out = np.empty((len(places), rows.shape[1]), dtype)
    some = max(1, _AT_A_TIME // (places.shape[1] * rows.shape[1]))
    for first in range(0, len(out), some):
        part = slice(first, first + some)
        sums = np.einsum(
            "ot,otx->ox", weights[part], rows[places[part]].astype(weights.dtype, copy=False)
        )
        out[part] = quantize(sums, out.dtype)
    return out.reshape(len(out), *pixels.shape[1:])
