"""Moving pixels. Matrices here map output to source, with pixel `i` covering `[i, i+1)`."""

from collections.abc import Sequence

import cv2
import numpy as np

from augpipe.kernels.buffers import Array, in_fours, paint

INTERPOLATIONS = {
    "nearest": cv2.INTER_NEAREST,
    "linear": cv2.INTER_LINEAR,
    "cubic": cv2.INTER_CUBIC,
    "lanczos": cv2.INTER_LANCZOS4,
}
BORDERS = {
    "constant": cv2.BORDER_CONSTANT,
    "reflect": cv2.BORDER_REFLECT,
    "mirror": cv2.BORDER_REFLECT_101,
    "replicate": cv2.BORDER_REPLICATE,
    "wrap": cv2.BORDER_WRAP,
}
_LONGEST_SIDE = 32766
# OpenCV rounds a tie to the even pixel; the nudge sends every tie to the pixel that covers it.
_TIE_NUDGE = 1e-3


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


def extend(pixels: Array, top: int, bottom: int, left: int, right: int, border: str) -> Array:
    mode = BORDERS[border] | cv2.BORDER_ISOLATED
    return in_fours(
        pixels, lambda part, _, dst: cv2.copyMakeBorder(part, top, bottom, left, right, mode)
    )


def resize(
    pixels: Array, size: tuple[int, int], interpolation: str, out: Array | None = None
) -> Array:
    # Plain INTER_NEAREST samples off centre.
    mode = cv2.INTER_NEAREST_EXACT if interpolation == "nearest" else INTERPOLATIONS[interpolation]
    return in_fours(
        pixels, lambda part, _, dst: cv2.resize(part, size[::-1], dst, interpolation=mode), out
    )


def halve(pixels: Array, across: bool, down: bool) -> Array:
    """Average pairs of pixels. An odd side loses or repeats its last pixel."""
    fx, fy = 0.5 if across else 1.0, 0.5 if down else 1.0
    return in_fours(pixels, lambda part, _, dst: cv2.resize(part, None, fx=fx, fy=fy))


def warp(
    pixels: Array,
    matrix: Sequence[float],
    size: tuple[int, int],
    interpolation: str,
    border: str,
    fill: Array,
    out: Array | None = None,
) -> Array:
    _check_sides(*pixels.shape[:2], *size)
    a, b, c, d, e, f, g, h, i = matrix
    # OpenCV's warps put pixel centres on whole numbers.
    c, f, i = c + (a + b) / 2, f + (d + e) / 2, i + (g + h) / 2
    back = 0.5 - _TIE_NUDGE if interpolation == "nearest" else 0.5
    rows = [
        (a - back * g, b - back * h, c - back * i),
        (d - back * g, e - back * h, f - back * i),
        (g, h, i),
    ]
    affine = g == h == 0 and i == 1
    kernel = cv2.warpAffine if affine else cv2.warpPerspective
    centred = np.array(rows[:2] if affine else rows)
    flags, mode = INTERPOLATIONS[interpolation] | cv2.WARP_INVERSE_MAP, BORDERS[border]
    return in_fours(
        pixels,
        lambda part, channels, dst: kernel(
            part, centred, size[::-1], dst, flags, mode, fill[channels].tolist()
        ),
        out,
    )


def displace(pixels: Array, offsets: Array, interpolation: str, border: str, fill: Array) -> Array:
    """Output pixel `p` reads the source at `p + offsets[p]`, given as float32 (x, y)."""
    _check_sides(*pixels.shape[:2])
    height, width = offsets.shape[:2]
    across, down = cv2.split(offsets)
    nudge = _TIE_NUDGE if interpolation == "nearest" else 0
    across += np.arange(width, dtype=np.float32) + nudge
    down += np.arange(height, dtype=np.float32)[:, None] + nudge
    flags, mode = INTERPOLATIONS[interpolation], BORDERS[border]
    return in_fours(
        pixels,
        lambda part, channels, dst: cv2.remap(
            part, across, down, flags, None, mode, fill[channels].tolist()
        ),
    )


def paint_where(pixels: Array, where: Array, fill: Array) -> None:
    """Set the pixels under the bool mask `where` to `fill`, in place."""
    plain = np.empty(pixels.shape, pixels.dtype)
    paint(plain, fill)
    copy_where(pixels, plain, where)


def copy_where(pixels: Array, source: Array, where: Array) -> None:
    if pixels.dtype in (np.uint8, np.uint16, np.float32) and pixels.shape[2] <= 4:
        target = pixels if pixels.flags.c_contiguous else pixels.copy()
        cv2.copyTo(source, where.view(np.uint8), target)
        if target is not pixels:
            pixels[...] = target
    else:
        np.copyto(pixels, source, where=where[..., None])


def outside_lines(size: tuple[int, int], lines: Sequence[tuple[float, float, float]]) -> Array:
    """A bool mask of the pixels whose centre has `a*x + b*y + c < 0` for some line."""
    height, width = size
    y = np.arange(0.5, height)
    first, last = np.zeros(height), np.full(height, float(width))
    for a, b, c in lines:
        a = a if abs(a) > 1e-12 else 1e-12
        crossing = y * (-b / a) + (0.5 - c / a)
        if a > 0:
            np.maximum(first, crossing, out=first)
        else:
            np.minimum(last, crossing, out=last)
    columns = np.arange(width, dtype=np.uint16)
    start = np.minimum(first, width).astype(np.uint16)
    length = np.maximum(np.floor(last) - start, 0).astype(np.uint16)
    # Columns before the start wrap round to large numbers, so one comparison tests both ends.
    return columns - start[:, None] >= length[:, None]


def _check_sides(*sides: int) -> None:
    if max(sides) > _LONGEST_SIDE:
        raise ValueError(
            f"a side of {max(sides)} pixels is too long to warp (the most is {_LONGEST_SIDE}). "
            "Crop the picture first."
        )
