"""OpenCV's cubic affine warp of RGB bytes, three times as fast. Importing this compiles it."""

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.jit import compiled
from augpipe.core.matrix import Matrix
from augpipe.render.compiled import kernels, simd
from augpipe.render.compiled.kernels import Memory, kernel
from augpipe.render.compiled.simd import F32, F64, I8, I32, I64, Value, loop, minimum, vector

_MARGIN = 4
"""The pixels of fill on each side. All four taps of a place that is far outside fall on them."""
_A = -0.75
_POLYNOMIALS = (
    (_A, -2 * _A, _A, 0),
    (_A + 2, -_A - 3, 0, 1),
    (-_A - 2, 2 * _A + 3, -_A, 0),
    (-_A, _A, 0, 0),
)
"""The weight of each tap, as factors of the third to the zeroth power of the fraction."""
_LANES = 32


def warp(pixels: Array, back: Matrix, size: tuple[int, int], fill: Array) -> Array:
    """Like `resample.warp` with a constant border."""
    margins = (_MARGIN,) * 4
    framed = cv2.copyMakeBorder(
        cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA), *margins, cv2.BORDER_CONSTANT, None, fill.tolist()
    )
    # Each pixel is stored as four bytes, the last of which the next one overwrites.
    out = np.empty(size[0] * size[1] * 3 + 1, np.uint8)
    _run(framed, out, size, tuple(map(float, back[:6])))
    return out[:-1].reshape(*size, 3)


def _taps(places: Value, side: Value, weights: Memory) -> Value:
    """The first of the four pixels around each of `places`. It writes their weights."""
    places = (places + (_MARGIN - 1.5)).clip(0, side - 4)
    first = places.floor()
    for tap, (highest, *factors) in enumerate(_POLYNOMIALS):
        weight = vector(F32, [highest] * _LANES)
        for term in factors:
            weight = weight.times_plus(places - first, term)
        weights.store(4 * _LANES * tap, weight)
    return first.to(I32)


@kernel
def _warp(
    source: Memory,
    shape: tuple[Value, ...],
    out: Memory,
    size: tuple[Value, ...],
    back: tuple[Value, ...],
) -> None:
    (height, width, _), (a, b, c, d, e, f) = shape, back
    across, down = (Memory.on_stack(16 * _LANES) for _ in range(2))
    starts = Memory.on_stack(4 * _LANES)
    for row in loop(size[0]):
        y = row.to(F64) + 0.5
        for column in loop(size[1], _LANES):
            x = vector(F32, range(_LANES)) + column + 0.5
            left = _taps(x.times_plus(a, b * y + c), width, across)
            top = _taps(x.times_plus(d, e * y + f), height, down)
            starts.store(0, 4 * (top * width + left))
            for lane in loop(minimum(size[1] - column, _LANES)):
                start, total = starts.load(4 * lane, I32).to(I64), vector(F32, [0] * 16)
                places = [4 * (_LANES * tap + lane) for tap in range(4)]
                for tap, place in enumerate(places):
                    pixels = source.load(start + 4 * tap * width, I8, 16).to(F32)
                    total = pixels.times_plus(down.load(place, F32), total)
                color = vector(F32, [0.5] * 4)
                for tap, place in enumerate(places):
                    pixel = total.pick(range(4 * tap, 4 * tap + 4))
                    color = pixel.times_plus(across.load(place, F32), color)
                out.store(3 * (row * size[1] + column + lane), color.clip(0, 255).to(I32).to(I8))


def _warp_all(source: Array, out: Array, size: tuple[int, int], back: tuple[float, ...]) -> None:
    _warp(source, source.shape, out, size, back)


_run = compiled(
    _warp_all,
    "void(frozen(uint8[:, :, ::1]), uint8[::1], UniTuple(int64, 2), UniTuple(float64, 6))",
    uses=(kernels, simd),
)
