"""Running a chain of warps on one picture with the cheapest OpenCV kernel that is right."""

import numpy as np

from augpipe.codecs.jpeg import Jpeg
from augpipe.core import matrix as mx
from augpipe.core.buffers import Array, paint
from augpipe.core.matrix import EPSILON, Matrix
from augpipe.render import sampling
from augpipe.render.fusion import NONE, WarpChain
from augpipe.render.opencv import resample

_INTERPOLATIONS, _BORDERS = list(resample.INTERPOLATIONS), list(resample.BORDERS)


def render(
    source: Array | Jpeg,
    chain: WarpChain,
    fill: Array,
    nearest: bool = False,
    out: Array | None = None,
) -> Array:
    """The picture after `chain`. It may be a view of `source`, and may or may not be `out`."""
    if fill.dtype == np.float16 and not isinstance(source, Jpeg):
        wide = render(source.astype(np.float32), chain, fill.astype(np.float32), nearest)
        return wide.astype(np.float16)
    back, lossless = mx.inverse(chain.matrix), chain.interpolation == NONE
    if lossless and chain.border == NONE and not isinstance(source, Jpeg):
        left, top, right, bottom = sampling.pixels_of(chain.window)
        return _orient(source[top:bottom, left:right], back, chain.size, "nearest", out)
    if nearest and not lossless:
        chain = chain._replace(interpolation=resample.NEAREST)

    lines = [0.0] * (3 * sampling.MOST_LINES) if chain.border == resample.CONSTANT else []
    (x0, y0, x1, y1), border, count = sampling.visible(chain, back, lines)
    size = (y1 - y0, x1 - x0)
    if size == chain.size:
        out = _sample(source, chain, back, size, border, fill, out)
    elif x1 and lossless:
        back = mx.product(back, mx.translation(x0, y0))
        picture = _sample(source, chain, back, size, border, fill, None)
        out = resample.surround(picture, y0, chain.size[0] - y1, x0, chain.size[1] - x1, fill, out)
    else:
        out = np.empty((*chain.size, len(fill)), fill.dtype) if out is None else out
        for margin in (out[:y0], out[y1:], out[y0:y1, :x0], out[y0:y1, x1:]):
            if margin.size:
                paint(margin, fill)
        if x1:
            inner, back = out[y0:y1, x0:x1], mx.product(back, mx.translation(x0, y0))
            picture = _sample(source, chain, back, size, border, fill, inner)
            if picture is not inner:
                inner[...] = picture
    if count:
        out = out if out.flags.writeable else out.copy()
        resample.paint_behind(out, np.reshape(lines[: 3 * count], (-1, 3)).tolist(), fill)
    return out


def _sample(
    source: Array | Jpeg,
    chain: WarpChain,
    back: Matrix,
    size: tuple[int, int],
    border_code: int,
    fill: Array,
    out: Array | None,
) -> Array:
    """Fill an output of `size`, whose point `p` shows the source's point `back(p)`."""
    border, window = _BORDERS[border_code], sampling.pixels_of(chain.window)
    interpolation = None if chain.interpolation == NONE else _INTERPOLATIONS[chain.interpolation]
    if isinstance(source, Jpeg):
        whole, reduction = source.shape[:2], sampling.jpeg_reduction(chain)
        source = source.decode(reduction)
        window = sampling.decoded_window(window, whole, source.shape[:2], reduction)
        back = mx.product(mx.scaling(1 / reduction, 1 / reduction), back)
    shrink = sampling.shrinkage(chain, back, size)
    halves = max(shrink) > 2 - EPSILON
    if halves and not sampling.repeats(border_code):
        window = sampling.needed(window, back, size, max(shrink))
    left, top, right, bottom = window
    pixels = source[top:bottom, left:right]
    if left or top:
        back = mx.product(mx.translation(-left, -top), back)
    if halves and border == "mirror":
        # A mirror turns at pixel centres, which halving moves. So it gets the first size back.
        reduced = _reduce(pixels, back, shrink, border_code)[0]
        pixels = resample.resize(reduced, pixels.shape[:2], "linear")
    elif halves:
        pixels, back = _reduce(pixels, back, shrink, border_code)

    if mx.keeps_axes(back):
        x0, y0, x1, y1 = mx.bounds(back, (0, 0, size[1], size[0]))
        height, width = pixels.shape[:2]
        if mx.is_lossless(back) and border != "constant":
            sides = size if back[0] else (size[1], size[0])
            pixels = resample.window(pixels, int(y0), int(x0), sides, border)
            return _orient(pixels, back, size, "nearest", out)
        whole = abs(x0) + abs(y0) + abs(x1 - width) + abs(y1 - height) < EPSILON
        if whole and not resample.warp_beats_resize(pixels, size, interpolation):
            return _orient(pixels, back, size, interpolation or "nearest", out)
    if not pixels.flags.writeable:
        # These are the caller's pixels, which nothing has read yet.
        height, width = pixels.shape[:2]
        left, top, right, bottom = sampling.needed((0, 0, width, height), back, size, 1)
        resample.prefetch(pixels[top:bottom, left:right])
    return resample.warp(pixels, back, size, interpolation or "nearest", border, fill, out)


def _reduce(
    pixels: Array, back: Matrix, shrink: tuple[float, float], border: int
) -> tuple[Array, Matrix]:
    """Halve each axis until less than a factor of two is left, so that nothing aliases."""
    across, down = shrink
    while True:
        width, x = sampling.halved(pixels.shape[1], across, border)
        height, y = sampling.halved(pixels.shape[0], down, border)
        if x == y == 1:
            return pixels, back
        if sampling.repeats(border):
            pixels = resample.resize(pixels, (height, width), "linear")
        else:
            pixels = resample.halve(pixels, x < 1, y < 1)
        back, across, down = mx.product(mx.scaling(x, y), back), across * x, down * y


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
