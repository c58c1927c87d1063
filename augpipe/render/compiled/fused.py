"""The fused kernel: it runs the programs of a whole batch in one call, without the GIL.

A picture is finished before the next is begun, so what lies between its steps stays in the cache.
Importing this module imports Numba and compiles, or loads what an earlier process has compiled.
"""

from typing import Any

import numpy as np
from numba import types

from augpipe.core import matrix
from augpipe.core.buffers import Array
from augpipe.core.jit import compilable, compiled
from augpipe.core.matrix import EPSILON, Matrix, inverse, is_lossless, product, scaling, translation
from augpipe.render import fusion, records, sampling
from augpipe.render.compiled import colour as compiled_colour
from augpipe.render.compiled import images, layouts, simd, tables
from augpipe.render.compiled import warp as compiled_warp
from augpipe.render.compiled.colour import lookup, mix, rescale
from augpipe.render.compiled.images import (
    ImageBuffer,
    copy,
    on_stack,
    paint,
    paint_behind,
    part,
    release,
    reserve,
)
from augpipe.render.compiled.layouts import rescale_to_halves, rescale_to_planes
from augpipe.render.compiled.simd import PERMUTES
from augpipe.render.compiled.tables import (
    follow_by,
    follow_by_gain,
    mean_gray,
    measured_tables,
    start_tables,
)
from augpipe.render.compiled.warp import warp
from augpipe.render.fusion import NONE, WarpChain, merge
from augpipe.render.opencv import colour, pointwise, resample
from augpipe.render.opencv.colour import saturation_and_hue
from augpipe.render.opencv.resample import MIRROR, NEAREST, REPLICATE
from augpipe.render.records import (
    CONTRAST,
    CONVERT,
    END,
    FILE,
    FIRST,
    GAIN,
    HOLE,
    JITTER,
    LENGTH,
    MATRIX,
    ROW,
    TABLE,
    WARP,
)
from augpipe.render.sampling import (
    MOST_LINES,
    decoded_window,
    halved,
    held,
    needed,
    pixels_of,
    repeats,
    shrinkage,
    visible,
)

_new_lines = on_stack(types.float64, 3 * MOST_LINES)
_new_tables = on_stack(types.uint8, 4 * 256)


def _run(
    source: Array,
    out: Array,
    program: Array,
    curves: Array,
    colours: int,
    fill: int,
    item: int,
    bfloat: bool,
    gap: int,
) -> None:
    """`source` and `out` are `[B,H,W,bytes]`. With no `colours`, the pixels are ids.

    A conversion writes numbers of `item` bytes, which with `bfloat` are bfloat16. With a `gap`,
    `out` is the first of planes that lie so many bytes apart.
    """
    at, pending = 0, _new_tables()
    while at < len(program):
        row = int(program[at + ROW])
        if not 0 <= row < min(len(source), len(out)):
            raise IndexError("a program names a row that the batch lacks")
        picture, final = _picture(source, row), _picture(out, row)
        size, reduction = (float(picture.height), float(picture.width)), 0
        owned, reshaped = 0, _after_last_reshaping(program, at)
        while program[at] != END:
            operation, k, stop = int(program[at]), at + FIRST, at + LENGTH
            if operation == FILE:
                size, reduction, at = (program[k], program[k + 1]), int(program[k + 2]), stop
                continue
            if operation == WARP:
                chain = merge(program, at, size)
                window = pixels_of(chain.window)
                if reduction:
                    window = decoded_window(
                        window, size, (picture.height, picture.width), reduction
                    )
                stop, size = chain.stop, chain.size
                if _only_crops(chain):
                    picture, reduction, at = part(picture, *window), 0, stop
                    continue
            elif operation >= CONTRAST or (operation == JITTER and colours == 1):
                while program[stop] >= GAIN:
                    stop += LENGTH

            # The step writes to the output if it can, else over our own pixels, else to new ones.
            result, fresh = picture, 0
            if stop >= reshaped:
                result = final
            elif operation == WARP or not owned:
                result = _new_picture(int(size[0]), int(size[1]), picture.depth)
                fresh = result.address
            depth = picture.depth
            if operation == CONVERT:
                depth = item if gap else item * depth
            if result.height != size[0] or result.width != size[1] or result.depth != depth:
                raise ValueError("a program does not end at the size of its output")

            if operation == WARP:
                _resample(picture, result, chain, window, max(reduction, 1), colours == 0, fill)
                reduction = 0
            elif operation == HOLE:
                if result.address != picture.address:
                    copy(picture, result, False, False)
                planes = source.shape[3] if gap and result.address == final.address else 1
                _paint_hole(result, program, k, planes, gap)
            elif operation == CONVERT:
                scales, offsets = _four(program, k), _four(program, k + 4)
                if gap:
                    rescale_to_planes(picture, result, scales, offsets, bfloat, gap)
                elif item == 2:
                    rescale_to_halves(picture, result, scales, offsets, bfloat)
                else:
                    rescale(picture, result, scales, offsets)
            elif operation == MATRIX:
                mix(
                    picture,
                    result,
                    _four(program, k) + _four(program, k + 4) + _four(program, k + 8),
                )
            elif operation == JITTER and colours == 3:
                mix(picture, result, _jitter(_four(program, k), mean_gray(picture, colours)))
            else:
                _tone(picture, result, program, at, stop, curves, colours, pending)
            if result.address != picture.address:
                release(owned)
                owned = fresh
            picture, at = result, stop

        if picture.address != final.address:
            if picture[2:] != final[2:]:
                raise ValueError("a program does not end at the size of its output")
            copy(picture, final, False, False)
        release(owned)
        at += LENGTH


@compilable
def _picture(batch: Any, row: int) -> ImageBuffer:
    address = np.int64(batch.ctypes.data) + row * batch.strides[0]
    _, height, width, depth = batch.shape
    # NumPy leaves the stride of a single row at any value, even a negative one.
    return ImageBuffer(
        address, batch.strides[1] if height > 1 else width * depth, height, width, depth
    )


@compilable
def _new_picture(height: int, width: int, depth: int) -> ImageBuffer:
    address = reserve(height * width * depth)
    if not address:
        raise MemoryError("there is no memory left for a picture")
    return ImageBuffer(address, width * depth, height, width, depth)


@compilable
def _four(program: Array, at: int) -> tuple[float, float, float, float]:
    return program[at], program[at + 1], program[at + 2], program[at + 3]


@compilable
def _after_last_reshaping(program: Array, at: int) -> int:
    """Where the picture first has the size and the dtype of the output."""
    found = 0
    while program[at] != END:
        if program[at] == WARP or program[at] == CONVERT:
            found = at + LENGTH
        at += LENGTH
    return found


@compilable
def _only_crops(chain: WarpChain) -> bool:
    upright = chain.matrix[0] == 1 and chain.matrix[4] == 1
    return upright and chain.interpolation == NONE and chain.border == NONE


@compilable
def _resample(
    source: ImageBuffer,
    out: ImageBuffer,
    chain: WarpChain,
    window: Any,
    reduction: int,
    ids: bool,
    fill: int,
) -> None:
    back, lines, words = inverse(chain.matrix), _new_lines(), (fill, 0, 0, 0)
    (x0, y0, x1, y1), border, count = visible(chain, back, lines)
    height, width = out.height, out.width
    margins = (0, 0, width, y0), (0, y1, width, height), (0, y0, x0, y1), (x1, y0, width, y1)
    for margin in margins:
        paint(part(out, *margin), words)
    if x0 == x1:
        return
    inner, size = part(out, x0, y0, x1, y1), (float(y1 - y0), float(x1 - x0))
    back = product(
        scaling(1 / reduction, 1 / reduction), product(back, translation(float(x0), float(y0)))
    )
    across, down = (1.0, 1.0) if ids else shrinkage(chain, back, size)
    if max(across, down) > 2 - EPSILON and not repeats(border):
        window = needed(window, back, size, max(across, down))
    source, owned = part(source, *window), 0
    back = product(translation(-float(window[0]), -float(window[1])), back)

    whole, whole_back = source, back
    while True:
        width, x = halved(source.width, across, border)
        height, y = halved(source.height, down, border)
        if x == 1 and y == 1:
            break
        half = _new_picture(height, width, source.depth)
        warp(source, half, scaling(1 / x, 1 / y), False, REPLICATE, fill)
        release(owned)
        source, owned = half, half.address
        back, across, down = product(scaling(x, y), back), across * x, down * y
    if owned and border == MIRROR:
        # A mirror turns at pixel centres, which halving moves. So it gets the first size back.
        smooth = _new_picture(whole.height, whole.width, source.depth)
        stretch = scaling(source.width / whole.width, source.height / whole.height)
        warp(source, smooth, stretch, False, REPLICATE, fill)
        release(owned)
        source, owned, back = smooth, smooth.address, whole_back

    left, top = _corner(back, inner)
    if (
        is_lossless(back)
        and back[1] == 0
        and 0 <= left <= source.width - inner.width
        and 0 <= top <= source.height - inner.height
    ):
        shown = part(source, int(left), int(top), int(left) + inner.width, int(top) + inner.height)
        copy(shown, inner, back[0] < 0, back[4] < 0)
    else:
        warp(source, inner, back, ids or chain.interpolation <= NEAREST, border, fill)
    release(owned)
    paint_behind(out, lines, count, words)


@compilable
def _corner(back: Matrix, out: ImageBuffer) -> tuple[float, float]:
    """The top left of what `out` shows, if `back` only shifts and mirrors."""
    return min(back[2], back[2] + back[0] * out.width), min(back[5], back[5] + back[4] * out.height)


@compilable
def _paint_hole(picture: ImageBuffer, program: Array, at: int, planes: int, gap: int) -> None:
    top, left, bottom, right = _four(program, at)
    x, y = held(left, 0, picture.width), held(top, 0, picture.height)
    hole = part(picture, x, y, held(right, x, picture.width), held(bottom, y, picture.height))
    _, second, third, fourth = words = pixels_of(_four(program, at + 4))
    for plane in range(planes):
        own = ImageBuffer(
            hole.address + plane * gap, hole.stride, hole.height, hole.width, hole.depth
        )
        paint(own, (words[plane], second, third, fourth))


@compilable
def _jitter(numbers: tuple[float, float, float, float], mean: float) -> tuple[float, ...]:
    brightness, contrast, saturation, hue = numbers
    factor = brightness * contrast
    bias = (brightness - factor) * mean
    (a, b, c), (d, e, f), (g, h, i) = saturation_and_hue(saturation, hue)
    return (
        a * factor, b * factor, c * factor, bias,
        d * factor, e * factor, f * factor, bias,
        g * factor, h * factor, i * factor, bias,
    )  # fmt: skip


@compilable
def _tone(
    source: ImageBuffer,
    out: ImageBuffer,
    program: Array,
    start: int,
    stop: int,
    curves: Array,
    colours: int,
    pending: Array,
) -> None:
    """Run the curves from `start` to `stop` as one table. Only the first may measure."""
    start_tables(pending)
    alike = source.depth == colours
    for at in range(start, stop, LENGTH):
        operation, first, second = int(program[at]), program[at + FIRST], program[at + FIRST + 1]
        if operation == TABLE:
            follow_by(pending, colours, curves, int(first), int(second))
            alike &= second == 0
        elif operation in (GAIN, CONTRAST, JITTER):
            factor, bias = first * second if operation == JITTER else first, second * 255
            if operation != GAIN:
                bias = ((first if operation == JITTER else 1.0) - factor) * mean_gray(
                    source, colours
                )
            if not PERMUTES and alike and stop == start + LENGTH:
                bias = np.rint(bias) if factor == 1 else bias
                rescale(source, out, (factor, factor, factor, factor), (bias, bias, bias, bias))
                return
            follow_by_gain(pending, colours, factor, bias)
        else:
            measured_tables(pending, colours, source, operation)
            alike &= colours == 1
    lookup(source, out, pending, alike)


run = compiled(
    _run,
    "void(frozen(uint8[:, :, :, :]), uint8[:, :, :, :], "
    "frozen(float64[::1]), frozen(uint8[::1]), int64, int64, int64, boolean, int64)",
    uses=(
        colour, compiled_colour, compiled_warp, layouts, fusion, matrix, images, pointwise,
        records, resample, sampling, simd, tables,
    ),
)  # fmt: skip
