"""Running a chain of warps on one picture with the cheapest kernel that is right."""

import math

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core.fusion import Chain
from augpipe.core.matrix import EPSILON, Matrix
from augpipe.kernels import resample
from augpipe.kernels.buffers import Array, paint
from augpipe.kernels.jpeg import Jpeg
from augpipe.kernels.resample import REPEATING

Window = tuple[int, int, int, int]

# How many source pixels beyond a sampling point the widest kernel (Lanczos) reads.
_REACH = 5


def render(
    source: Array | Jpeg,
    chain: Chain,
    fill: Array,
    nearest: bool = False,
    out: Array | None = None,
) -> Array:
    """The picture after `chain`. It may be a view of `source`, and may or may not be `out`."""
    interpolation = "nearest" if nearest and chain.interpolation else chain.interpolation
    back = mx.inverse(chain.matrix)
    if not (interpolation or chain.border or isinstance(source, Jpeg)):
        left, top, right, bottom = chain.window
        return _orient(source[top:bottom, left:right], back, chain.size, "nearest", out)
    if chain.border != "constant":
        border = chain.border or "replicate"
        return _sample(source, chain, back, chain.size, interpolation, border, fill, out)

    # A turned edge is blended into the fill by the warp itself. Every other edge is sharp: a pixel
    # is either all fill or all picture.
    left, top, right, bottom = chain.window
    soft = not (mx.keeps_axes(back) or chain.enlarged)
    frames = [(mx.product(matrix, back), size) for matrix, size in chain.cuts]
    if not soft or mx.bounds(back, mx.frame(chain.size))[0] == -math.inf:
        frames.append((mx.product(mx.translation(-left, -top), back), (bottom - top, right - left)))
    (x0, y0, x1, y1), lines = _visible(frames, chain.size)
    if right == left or bottom == top or x0 >= x1 or y0 >= y1:
        x0 = y0 = x1 = y1 = 0
    size, border = (y1 - y0, x1 - x0), "constant" if soft else "replicate"

    if size == chain.size:
        out = _sample(source, chain, back, size, interpolation, border, fill, out)
    elif x1 and interpolation is None:
        back = mx.product(back, mx.translation(x0, y0))
        picture = _sample(source, chain, back, size, None, border, fill, None)
        out = resample.surround(picture, y0, chain.size[0] - y1, x0, chain.size[1] - x1, fill, out)
    else:
        out = np.empty((*chain.size, len(fill)), fill.dtype) if out is None else out
        for margin in (out[:y0], out[y1:], out[y0:y1, :x0], out[y0:y1, x1:]):
            if margin.size:
                paint(margin, fill)
        if x1:
            inner, back = out[y0:y1, x0:x1], mx.product(back, mx.translation(x0, y0))
            picture = _sample(source, chain, back, size, interpolation, border, fill, inner)
            if picture is not inner:
                inner[...] = picture
    if lines:
        out = out if out.flags.writeable else out.copy()
        resample.paint_behind(out, lines, fill)
    return out


def _visible(
    frames: list[tuple[Matrix, tuple[int, int]]], size: tuple[int, int]
) -> tuple[Window, list[tuple[float, float, float]]]:
    """The output inside all `frames`: an upright window, less what lies behind slanted lines."""
    height, width = size
    x0, y0, x1, y1 = 0, 0, width, height
    lines = []
    for matrix, (rows, columns) in frames:
        if mx.keeps_axes(matrix):
            left, top, right, bottom = mx.bounds(mx.inverse(matrix), (0, 0, columns, rows))
            x0, y0 = max(x0, math.ceil(left - 0.5)), max(y0, math.ceil(top - 0.5))
            x1, y1 = min(x1, math.ceil(right - 0.5)), min(y1, math.ceil(bottom - 0.5))
            continue
        a, b, c, d, e, f, g, h, i = matrix
        far_x = (columns * g - a, columns * h - b, columns * i - c)
        far_y = (rows * g - d, rows * h - e, rows * i - f)
        for p, q, r in ((a, b, c), (d, e, f), far_x, far_y):
            if min(p * 0.5, p * (width - 0.5)) + min(q * 0.5, q * (height - 0.5)) + r < 0:
                lines.append((p, q, r))
    return (x0, y0, x1, y1), lines


def _sample(
    source: Array | Jpeg,
    chain: Chain,
    back: Matrix,
    size: tuple[int, int],
    interpolation: str | None,
    border: str,
    fill: Array,
    out: Array | None,
) -> Array:
    """Fill an output of `size`, whose point `p` shows the source's point `back(p)`."""
    shrink = (1.0, 1.0)
    if chain.antialias and interpolation not in ("nearest", "area"):
        shrink = _shrink(back, size)
    window = chain.window
    if isinstance(source, Jpeg):
        source, window, reduction = _decode(source, window, back, size, min(shrink), border)
        if reduction > 1:
            back = mx.product(mx.scaling(1 / reduction, 1 / reduction), back)
            shrink = (shrink[0] / reduction, shrink[1] / reduction)
    halves = max(shrink) > 2 - EPSILON
    if halves and border not in REPEATING:
        window = _needed(window, back, size, 2 ** int(math.log2(max(shrink)) + EPSILON))
    left, top, right, bottom = window
    pixels = source[top:bottom, left:right]
    if left or top:
        back = mx.product(mx.translation(-left, -top), back)
    if halves:
        pixels, back = _reduce(pixels, back, shrink, border)

    if mx.keeps_axes(back):
        x0, y0, x1, y1 = mx.bounds(back, (0, 0, size[1], size[0]))
        height, width = pixels.shape[:2]
        if mx.is_lossless(back) and border != "constant":
            pixels = _cut(pixels, int(x0), int(y0), int(x1), int(y1), border)
            return _orient(pixels, back, size, "nearest", out)
        whole = abs(x0) + abs(y0) + abs(x1 - width) + abs(y1 - height) < EPSILON
        if whole and not resample.warp_beats_resize(pixels, size, interpolation):
            return _orient(pixels, back, size, interpolation or "nearest", out)
    if not pixels.flags.writeable:
        # These are the caller's pixels, which nothing has read yet.
        height, width = pixels.shape[:2]
        left, top, right, bottom = _needed((0, 0, width, height), back, size, 1)
        resample.prefetch(pixels[top:bottom, left:right])
    return resample.warp(pixels, back, size, interpolation or "nearest", border, fill, out)


def _shrink(back: Matrix, size: tuple[int, int]) -> tuple[float, float]:
    """Source pixels for each output pixel along the source's x and y, at the output's middle."""
    a, b, c, d, e, f, g, h, i = back
    if g == 0 and h == 0:
        return math.hypot(a, b) / i, math.hypot(d, e) / i
    x, y = size[1] / 2, size[0] / 2
    if (w := g * x + h * y + i) <= 0:
        return 1.0, 1.0
    u, v = (a * x + b * y + c) / w, (d * x + e * y + f) / w
    return math.hypot(a - u * g, b - u * h) / w, math.hypot(d - v * g, e - v * h) / w


def _needed(window: Window, back: Matrix, size: tuple[int, int], cell: int) -> Window:
    """The part of `window` that is read, starting a whole number of cells from its corner."""
    left, top, right, bottom = window
    x0, y0, x1, y1 = mx.bounds(back, (0, 0, size[1], size[0]))
    margin = _REACH * cell
    x0, y0 = min(max(x0 - margin, left), right - 1), min(max(y0 - margin, top), bottom - 1)
    x1, y1 = max(min(x1 + margin, right), x0 + 1), max(min(y1 + margin, bottom), y0 + 1)
    return (
        left + int(x0 - left) // cell * cell,
        top + int(y0 - top) // cell * cell,
        int(x1),
        int(y1),
    )


def _decode(
    jpeg: Jpeg, window: Window, back: Matrix, size: tuple[int, int], shrink: float, border: str
) -> tuple[Array, Window, int]:
    """Decode what will be read; also gives the window in the decoded pixels and the reduction."""
    left, top, right, bottom = window
    if border in REPEATING:
        return jpeg.decode(bottom), window, 1
    shrink = min(shrink + EPSILON, (right - left) / 2, (bottom - top) / 2)
    step = 8 if shrink >= 8 else 4 if shrink >= 4 else 2 if shrink >= 2 else 1
    rows = _needed(window, back, size, max(1, int(shrink)))[3]
    pixels = jpeg.decode(rows, step)
    if step > 1:
        # Rounding inwards keeps out the blocks that mix in what a crop has cut away.
        height, width = jpeg.shape[:2]
        right = pixels.shape[1] if right == width else right // step
        bottom = len(pixels) if bottom == height else bottom // step
        left, top = -(-left // step), -(-top // step)
    return pixels, (left, min(top, len(pixels) - 1), right, min(bottom, len(pixels))), step


def _reduce(
    pixels: Array, back: Matrix, shrink: tuple[float, float], border: str
) -> tuple[Array, Matrix]:
    """Halve each axis until less than a factor of two is left, so that nothing aliases."""
    across, down = shrink
    while True:
        height, width = pixels.shape[:2]
        x, y = across > 2 - EPSILON and width > 1, down > 2 - EPSILON and height > 1
        if not (x or y):
            return pixels, back
        if border in REPEATING:
            # The repeats stay in step only if the reduced picture covers exactly the same area.
            size = (height // 2 if y else height, width // 2 if x else width)
            pixels, scale = (
                resample.resize(pixels, size, "linear"),
                (size[1] / width, size[0] / height),
            )
        else:
            pixels, scale = resample.halve(pixels, x, y), (0.5 if x else 1, 0.5 if y else 1)
        back = mx.product(mx.scaling(*scale), back)
        across, down = across * scale[0], down * scale[1]


def _cut(pixels: Array, x0: int, y0: int, x1: int, y1: int, border: str) -> Array:
    height, width = pixels.shape[:2]
    left, top, right, bottom = max(-x0, 0), max(-y0, 0), max(x1 - width, 0), max(y1 - height, 0)
    if left or top or right or bottom:
        pixels = resample.extend(pixels, top, bottom, left, right, border)
    return pixels[y0 + top : y1 + top, x0 + left : x1 + left]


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
