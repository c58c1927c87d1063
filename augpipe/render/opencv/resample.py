"""Moving pixels. Matrices here map output to source, with pixel `i` covering `[i, i+1)`."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from augpipe.core.buffers import Array, in_fours, paint
from augpipe.core.dtypes import quantize
from augpipe.geometry import convex
from augpipe.render.opencv import stacks

INTERPOLATIONS: dict[str, int] = {
    "nearest": cv2.INTER_NEAREST,
    "linear": cv2.INTER_LINEAR,
    "cubic": cv2.INTER_CUBIC,
    "lanczos": cv2.INTER_LANCZOS4,
    "area": cv2.INTER_AREA,  # Warps take it as linear.
}
BORDERS: dict[str, int] = {
    "constant": cv2.BORDER_CONSTANT,
    "reflect": cv2.BORDER_REFLECT,
    "mirror": cv2.BORDER_REFLECT_101,
    "replicate": cv2.BORDER_REPLICATE,
    "wrap": cv2.BORDER_WRAP,
}
REPEATING = ("reflect", "mirror", "wrap")
# Compiled code knows both by their position. From linear to Lanczos, that is also the radius.
NEAREST, LINEAR, CUBIC, LANCZOS, AREA = range(len(INTERPOLATIONS))
CONSTANT, REFLECT, MIRROR, REPLICATE, WRAP = range(len(BORDERS))

_OPENCV_5 = int(cv2.__version__.split(".")[0]) >= 5
LONGEST_SIDE = 32766
_PRECISE_SIDE = 2048  # Warps work out their coordinates in single precision.
_FAR = 2**17
_FEW_BYTES, _CACHE_BYTES = 2**15, 2**21
_STRIP_PIXELS = 2**15
# On int16 and float64, OpenCV's warps round each position to a 32nd of a pixel.
_COARSELY_WARPED = "hd"
# OpenCV rounds a tie to the even pixel; the nudge sends every tie to the pixel that covers it.
TIE_NUDGE = 1e-3


def as_words(array: Array) -> Array:
    """The same bytes as uint8 or uint16 channels, which OpenCV copies without changing them."""
    if array.dtype == np.uint8:
        return array
    if array.strides[-1] != array.itemsize:
        array = np.ascontiguousarray(array)
    return array.view(np.uint8 if array.itemsize <= 4 else np.uint16)


def flip(pixels: Array, across: bool, down: bool, out: Array | None = None) -> Array:
    code = -1 if across and down else int(across)
    return in_fours(pixels, lambda part, _, dst: cv2.flip(part, code, dst), out)


def transpose(pixels: Array) -> Array:
    return in_fours(pixels, lambda part, _, dst: cv2.transpose(part))


def window(pixels: Array, y: int, x: int, size: tuple[int, int], border: str) -> Array:
    """The window of `size` at `y`, `x`, which may reach outside. The border is not "constant"."""
    height, width = pixels.shape[:2]
    top, bottom = max(-y, 0), max(y + size[0] - height, 0)
    left, right = max(-x, 0), max(x + size[1] - width, 0)
    if (top + height + bottom) * (left + width + right) > 4 * (height * width + size[0] * size[1]):
        # A border that reached the window would be far larger than the window itself.
        rows = stacks.folded(y, y + size[0], height, border)
        return pixels[rows[:, None], stacks.folded(x, x + size[1], width, border)]
    if top or bottom or left or right:
        mode = BORDERS[border] | cv2.BORDER_ISOLATED
        pixels = in_fours(
            pixels, lambda part, _, dst: cv2.copyMakeBorder(part, top, bottom, left, right, mode)
        )
    return pixels[y + top : y + top + size[0], x + left : x + left + size[1]]


def surround(
    pixels: Array, top: int, bottom: int, left: int, right: int, fill: Array, out: Array | None
) -> Array:
    mode = cv2.BORDER_CONSTANT | cv2.BORDER_ISOLATED
    return in_fours(
        pixels,
        lambda part, channels, dst: cv2.copyMakeBorder(
            part, top, bottom, left, right, mode, dst, fill[channels].tolist()
        ),
        out,
    )


def resize(
    pixels: Array, size: tuple[int, int], interpolation: str, out: Array | None = None
) -> Array:
    if interpolation == "nearest":
        # INTER_NEAREST samples off center, and INTER_NEAREST_EXACT breaks ties either way.
        for axis in (0, 1) if size[0] < pixels.shape[0] else (1, 0):
            centers = 2 * np.arange(size[axis]) + 1
            pixels = pixels.take(centers * pixels.shape[axis] // (2 * size[axis]), axis)
        return pixels
    mode = INTERPOLATIONS[interpolation]
    return in_fours(
        pixels, lambda part, _, dst: cv2.resize(part, size[::-1], dst, interpolation=mode), out
    )


def warp_beats_resize(pixels: Array, size: tuple[int, int], interpolation: str | None) -> bool:
    """OpenCV 5 has a fast linear warp for RGB bytes, except along the edge of the source."""
    height, width, channels = pixels.shape
    return (
        _OPENCV_5
        and interpolation == "linear"
        and (pixels.itemsize, channels) == (1, 3)
        and size[0] * size[1] <= 16 * height * width
        and max(height, width, *size) <= _PRECISE_SIDE
    )


def warp(
    pixels: Array,
    matrix: Sequence[float],
    size: tuple[int, int],
    interpolation: str,
    border: str,
    fill: Array,
    out: Array | None = None,
) -> Array:
    check_sides(*pixels.shape[:2], *size)
    if pixels.dtype.char in _COARSELY_WARPED and interpolation != "nearest":
        return _as_float32(
            pixels, fill, lambda part, own: warp(part, matrix, size, interpolation, border, own)
        )
    a, b, c, d, e, f, g, h, i = matrix
    # OpenCV's warps put pixel centers on whole numbers.
    c, f, i = c + (a + b) / 2, f + (d + e) / 2, i + (g + h) / 2
    back = 0.5 - TIE_NUDGE if interpolation == "nearest" else 0.5
    rows = [
        (a - back * g, b - back * h, c - back * i),
        (d - back * g, e - back * h, f - back * i),
        (g, h, i),
    ]
    affine = g == h == 0 and i == 1
    if border in REPEATING:
        reach = max(abs(p) * size[1] + abs(q) * size[0] + abs(r) for p, q, r in rows[:2])
        if interpolation == "cubic" or (affine and reach > _FAR):
            y, x = np.indices(size, np.float64)
            across, down, w = (p * x + q * y + r for p, q, r in rows)
            w[w == 0] = 1
            across, down = _folded(across / w, down / w, pixels.shape, border)
            return _remap(pixels, across, down, interpolation, border, fill, out)
    kernel = cv2.warpAffine if affine else cv2.warpPerspective
    centered = np.array(rows[:2] if affine else rows)
    flags, mode = INTERPOLATIONS[interpolation] | cv2.WARP_INVERSE_MAP, BORDERS[border]

    def run(part: Array, channels: slice, dst: Array | None) -> Array:
        return kernel(part, centered, size[::-1], dst, flags, mode, fill[channels].tolist())

    if pixels.dtype != np.float32 or not cv2.ipp.useIPP():
        return in_fours(pixels, run, out)
    # IPP's rounding depends on how the rows are split among threads. This switch is per thread.
    cv2.ipp.setUseIPP(False)
    try:
        return in_fours(pixels, run, out)
    finally:
        cv2.ipp.setUseIPP(True)


def _as_float32(pixels: Array, fill: Array, run: Callable[[Array, Array], Array]) -> Array:
    """The linear `run(pixels, fill)` for int16 or float64, which is the sum of two float32."""
    near, near_fill = pixels.astype(np.float32), fill.astype(np.float32)
    if pixels.dtype.kind != "f":
        return quantize(run(near, near_fill), pixels.dtype)
    rest, rest_fill = (
        np.subtract(whole, part, out=np.zeros_like(part), where=np.isfinite(part))
        for whole, part in ((pixels, near), (fill, near_fill))
    )
    return run(near, near_fill).astype(np.float64) + run(rest, rest_fill)


def prefetch(pixels: Array) -> None:
    """Bring pixels into the cache by reading them in order.

    A warp waits for each cache miss, so this halves its time on an image that is not in the cache.
    """
    if _FEW_BYTES < pixels.nbytes < _CACHE_BYTES and pixels.shape[2] <= 4:
        cv2.sumElems(pixels)


def displace(pixels: Array, offsets: Array, interpolation: str, border: str, fill: Array) -> Array:
    """Output pixel `p` reads the source at `p + offsets[p]`, given as float32 (x, y)."""
    height, width = offsets.shape[:2]
    check_sides(*pixels.shape[:2], height, width)
    if pixels.dtype.char in _COARSELY_WARPED and interpolation != "nearest":
        return _as_float32(
            pixels, fill, lambda part, own: displace(part, offsets, interpolation, border, own)
        )
    out = np.empty((height, width, pixels.shape[2]), pixels.dtype)
    nudge = TIE_NUDGE if interpolation == "nearest" else 0
    x, y = (np.arange(side, dtype=np.float32) + nudge for side in (width, height))
    # In strips, the coordinates stay in the cache.
    rows = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, rows):
        strip = slice(top, top + rows)
        across, down = cv2.split(offsets[strip])
        across += x
        down += y[strip, None]
        if interpolation == "cubic" and border in REPEATING:
            across, down = _folded(across, down, pixels.shape, border)
        _remap(pixels, across, down, interpolation, border, fill, out[strip])
    return out


def _remap(
    pixels: Array,
    across: Array,
    down: Array,
    interpolation: str,
    border: str,
    fill: Array,
    out: Array | None,
) -> Array:
    flags, mode = INTERPOLATIONS[interpolation], BORDERS[border]
    return in_fours(
        pixels,
        lambda part, channels, dst: cv2.remap(
            part, across, down, flags, dst, mode, fill[channels].tolist()
        ),
        out,
    )


def _folded(across: Array, down: Array, shape: Sequence[int], border: str) -> tuple[Array, Array]:
    """Fold positions outside the image to those inside it that show the same pixels.

    OpenCV 5's cubic kernels stop repeating the image some 16 pixels past its edge. Its other
    kernels fold a distant position step by step, in single precision.
    """
    return _fold(across, shape[1], border), _fold(down, shape[0], border)


def _fold(places: Array, side: int, border: str) -> Array:
    if border == "wrap":
        return (places % side).astype(np.float32)
    start, length = (-0.5, side) if border == "reflect" else (0, max(side - 1, 1))
    return (start + length - np.abs((places - start) % (2 * length) - length)).astype(np.float32)


def paint_where(pixels: Array, where: Array, fill: Array) -> None:
    """Set the pixels under the bool mask `where` to `fill`, in place."""
    plain = np.empty(pixels.shape, pixels.dtype)
    paint(plain, fill)
    copy_where(pixels, plain, where)


def copy_where(pixels: Array, source: Array, where: Array) -> None:
    if pixels.dtype in (np.uint8, np.uint16, np.float32) and pixels.shape[2] <= 4:
        # For a single pixel, NumPy calls three of four channels contiguous, but OpenCV does not.
        target = pixels if pixels.flags.c_contiguous and where.size > 1 else pixels.copy()
        cv2.copyTo(source, where.view(np.uint8), target)
        if target is not pixels:
            pixels[...] = target
    else:
        np.copyto(pixels, source, where=where[..., None])


def paint_behind(pixels: Array, lines: Sequence[tuple[float, float, float]], fill: Array) -> None:
    """Fill, in place, the pixels whose center has `a*x + b*y + c < 0` for some line."""
    height, width, channels = pixels.shape
    direct = channels <= 4 and pixels.flags.c_contiguous
    canvas = pixels if direct else np.zeros((height, width), np.uint8)
    around: convex.Polygon = [(-1, -1), (width, -1), (width, height), (-1, height)]
    for a, b, c in lines:
        # OpenCV has whole-number centers, and also fills what lies within half a pixel of an edge.
        c += (a + b + max(abs(a), abs(b))) / 2
        if behind := convex.cut(around, -a, -b, -c):
            corners = np.array([(round(x * 256), round(y * 256)) for x, y in behind], np.int32)
            cv2.fillConvexPoly(canvas, corners, fill.tolist() if direct else [1], shift=8)
    if not direct:
        paint_where(pixels, canvas.view(bool), fill)


def check_affine_sides(height: int, width: int) -> None:
    """For a direct `cv2.warpAffine`, which takes any size only from OpenCV 5 on."""
    if not _OPENCV_5:
        check_sides(height, width)


def check_sides(*sides: int) -> None:
    if max(sides) > LONGEST_SIDE:
        raise ValueError(
            f"a side of {max(sides)} pixels is too long to warp (the most is {LONGEST_SIDE}). "
            "Crop the image first."
        )
