"""Running a `Kernel` step, on the dtype and the channels that its function takes."""

from functools import cache
from types import ModuleType

import numpy as np

from augpipe.core.buffers import Array, read_only, with_channels
from augpipe.core.dtypes import quantize
from augpipe.core.jit import loading
from augpipe.core.levels import Levels
from augpipe.core.steps import Kernel
from augpipe.render.opencv import blurs, missing
from augpipe.render.opencv.color import adjust_hsv
from augpipe.render.opencv.filters import gaussian_blur, window_of
from augpipe.render.opencv.hue import rotate_hue

# The dtypes that all of OpenCV's filters take: uint8, uint16 and float32.
_FILTERED = "BHf"


def run_kernel(
    pixels: Array, step: Kernel, levels: Levels, alpha: bool, fused: bool = False
) -> Array:
    """The image after `step`. A NaN stays where it is, and does not spread to its neighbors.

    With `fused`, compiled code runs the steps that it supports.
    """
    if alpha:
        color = run_kernel(pixels[..., :3].copy(), step, levels, False, fused)
        return np.dstack([color, pixels[..., 3]])
    if fused and levels.is_bytes and (result := _compiled(pixels, step)) is not None:
        return result
    if step.takes is None:
        return _call(pixels, step)
    gaps = missing.gaps_of(pixels)
    if gaps is None:
        return _converted(pixels, step, levels)
    result = _converted(missing.bridged(pixels, gaps, levels.black), step, levels)
    return np.where(gaps, pixels, result)


def _compiled(pixels: Array, step: Kernel) -> Array | None:
    """The result of `step` on uint8, up to rounding, if compiled code is faster at it."""
    given = step.params
    if step.fn is gaussian_blur:
        reach = (given.get("size") or window_of(given["sigma"])) // 2
        return _filters().gaussian(pixels, given["sigma"], reach)
    if step.fn is blurs.box:
        return _filters().box(pixels, given["size"])
    if step.fn is adjust_hsv and pixels.shape[2] == 3:
        return _hsv().adjust_hsv(pixels, **given)
    if step.fn is rotate_hue and pixels.shape[2] == 3:
        return _hue().rotate_hue(pixels, **given)
    return None


@cache
def _hsv() -> ModuleType:
    with loading:
        from augpipe.render.compiled import hsv

    return hsv


@cache
def _filters() -> ModuleType:
    with loading:
        from augpipe.render.compiled import filters  # It imports Numba, which takes a while.

    return filters


@cache
def _hue() -> ModuleType:
    with loading:
        from augpipe.render.compiled import hue

    return hue


def _converted(pixels: Array, step: Kernel, levels: Levels) -> Array:
    if not step.takes:
        if pixels.dtype.char in _FILTERED:
            return levels.contain(_call(pixels, step), pixels)
        given = pixels.astype(np.float32)
        made = _call(given, step)
        result = levels.contain(quantize(made, pixels.dtype), pixels)
    elif levels.is_full and levels.dtype in step.takes:
        return levels.clip(_call(pixels, step))
    else:
        widest = Levels.full(max((np.dtype(each) for each in step.takes), key=lambda d: d.itemsize))
        given = widest.from_unit(levels.to_unit(pixels))
        made = _call(given, step)
        result = levels.from_unit(widest.to_unit(made))
    if pixels.dtype == np.float64 and given.dtype == np.float32:
        # Pixels that the function did not change keep their double precision.
        result = np.where(made == given, pixels, result)
        return levels.clip(result) if step.takes else result
    return result


def _call(pixels: Array, step: Kernel) -> Array:
    result = with_channels(np.asarray(step.fn(read_only(pixels), **step.params)))
    if result.shape != pixels.shape or result.dtype.kind != pixels.dtype.kind:
        raise ValueError(
            f"a Kernel must keep {pixels.dtype} {pixels.shape}, but gave "
            f"{result.dtype} {result.shape}."
        )
    return result.astype(pixels.dtype, copy=False)
