"""Running a chain of warps on one image with the cheapest OpenCV kernel that is right."""

from collections.abc import Callable
from functools import cache

import numpy as np

from augpipe.codecs.jpeg import Jpeg
from augpipe.core import matrix as mx
from augpipe.core.buffers import Array, paint
from augpipe.core.jit import loading
from augpipe.core.matrix import Matrix
from augpipe.render import sampling
from augpipe.render.fusion import NONE, WarpChain
from augpipe.render.opencv import antialiasing, resample
from augpipe.render.sampling import ResamplePlan

_INTERPOLATIONS, _BORDERS = list(resample.INTERPOLATIONS), list(resample.BORDERS)


def render(
    source: Array | Jpeg,
    chain: WarpChain,
    fill: Array,
    nearest: bool = False,
    out: Array | None = None,
    fused: bool = False,
) -> Array:
    """The image after `chain`. It may be a view of `source`, and may or may not be `out`.

    With `fused`, compiled code runs a cubic warp of RGB bytes.
    """
    if fill.dtype == np.float16 and not isinstance(source, Jpeg):
        wide = render(source.astype(np.float32), chain, fill.astype(np.float32), nearest)
        return wide.astype(np.float16)
    lossless = chain.interpolation == NONE
    if lossless and chain.border == NONE and not isinstance(source, Jpeg):
        left, top, right, bottom = sampling.pixels_of(chain.window)
        return _orient(
            source[top:bottom, left:right], mx.inverse(chain.matrix), chain.size, "nearest", out
        )
    window, reduction = sampling.pixels_of(chain.window), 1
    if isinstance(source, Jpeg):
        whole, reduction = source.shape[:2], sampling.jpeg_reduction(chain)
        source = source.decode(reduction)
        window = sampling.decoded_window(window, whole, source.shape[:2], reduction)

    lines = [0.0] * (3 * sampling.MOST_LINES) if chain.border == resample.CONSTANT else []
    plan = sampling.plan_resample(chain, window, reduction, nearest, lines)
    x0, y0, x1, y1 = plan.shown
    size = (y1 - y0, x1 - x0)
    if size == chain.size:
        out = _sample(source, plan, size, fill, out, fused)
    elif x1 and lossless:
        image = _sample(source, plan, size, fill, None, fused)
        out = resample.surround(image, y0, chain.size[0] - y1, x0, chain.size[1] - x1, fill, out)
    else:
        out = np.empty((*chain.size, len(fill)), fill.dtype) if out is None else out
        for margin in (out[:y0], out[y1:], out[y0:y1, :x0], out[y0:y1, x1:]):
            if margin.size:
                paint(margin, fill)
        if plan.kernel != sampling.NOTHING:
            inner = out[y0:y1, x0:x1]
            if (image := _sample(source, plan, size, fill, inner, fused)) is not inner:
                inner[...] = image
    if plan.lines:
        out = out if out.flags.writeable else out.copy()
        resample.paint_behind(out, np.reshape(lines[: 3 * plan.lines], (-1, 3)).tolist(), fill)
    return out


def _sample(
    source: Array,
    plan: ResamplePlan,
    size: tuple[int, int],
    fill: Array,
    out: Array | None,
    fused: bool,
) -> Array:
    """The part of the output that `plan` shows, which has `size`."""
    (left, top, right, bottom), kernel, back = plan.window, plan.kernel, plan.back
    interpolation, border = _INTERPOLATIONS[plan.interpolation], _BORDERS[plan.border]
    pixels = source[top:bottom, left:right]
    if plan.filter.size != (0, 0):
        pixels = antialiasing.resize(pixels, plan.filter)
    if plan.restores:
        pixels = resample.resize(pixels, (bottom - top, right - left), "linear")
    if kernel == sampling.FILTER:
        return pixels
    if kernel == sampling.COPY:
        x0, y0, _, _ = mx.bounds(back, (0, 0, size[1], size[0]))
        sides = size if back[0] else (size[1], size[0])
        pixels = resample.window(pixels, int(y0), int(x0), sides, border)
        return _orient(pixels, back, size, "nearest", out)
    if kernel == sampling.RESIZE and not resample.warp_beats_resize(pixels, size, interpolation):
        return _orient(pixels, back, size, interpolation, out)
    if not pixels.flags.writeable:
        # These are the caller's pixels, which are not in the cache yet.
        height, width = pixels.shape[:2]
        left, top, right, bottom = sampling.needed((0, 0, width, height), back, size, 1)
        resample.prefetch(pixels[top:bottom, left:right])
        if max(height, width) > resample.LONGEST_SIDE and not sampling.repeats(plan.border):
            pixels = pixels[top:bottom, left:right]
            back = mx.product(mx.translation(-left, -top), back)
    if fused and (interpolation, border) == ("cubic", "constant") and _suits(pixels, back, size):
        return _cubic()(pixels, back, size, fill)
    return resample.warp(pixels, back, size, interpolation, border, fill, out)


def _suits(pixels: Array, back: Matrix, size: tuple[int, int]) -> bool:
    """Whether to use the compiled warp, which is affine, float32, and copies its whole source."""
    height, width, channels = pixels.shape
    small = max(height, width, *size) <= 2048 and 0 < height * width <= 8 * size[0] * size[1]
    return small and pixels.dtype == np.uint8 and channels == 3 and back[6:] == (0, 0, 1)


@cache
def _cubic() -> Callable[[Array, Matrix, tuple[int, int], Array], Array]:
    with loading:
        from augpipe.render.compiled import cubic  # It imports Numba, which takes a while.

    return cubic.warp


def _orient(
    pixels: Array, back: Matrix, size: tuple[int, int], interpolation: str, out: Array | None
) -> Array:
    """Stretch all of `pixels` over the output, flipped and transposed as `back` says."""
    a, b, _, d, e = back[:5]
    across, down = a + d < 0, b + e < 0
    if a == 0:
        if pixels.shape[:2] != size[::-1]:
            pixels = resample.resize(pixels, (size[1], size[0]), interpolation)
        pixels = resample.transpose(pixels)
    elif pixels.shape[:2] != size:
        pixels = resample.resize(pixels, size, interpolation, None if across or down else out)
    return resample.flip(pixels, across, down, out) if across or down else pixels
