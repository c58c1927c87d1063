"""What both fused kernels do for a row of a batch, whatever its dtype."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numba import types

from augpipe.core.buffers import Array
from augpipe.core.jit import compilable
from augpipe.core.matrix import bounds, fits, frame, scaling
from augpipe.render import records, sampling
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
from augpipe.render.fusion import NONE, WarpChain
from augpipe.render.opencv.resample import NEAREST, REPLICATE
from augpipe.render.records import CONVERT, END, LENGTH, WARP
from augpipe.render.sampling import ResamplePlan, held, pixels_of

Words: TypeAlias = tuple[int, int, int, int]
"""The bytes of a pixel, 32 bits at a time."""

new_lines = on_stack(types.float64, 3 * sampling.MOST_LINES)
WRONG_SIZE = "a program does not end at the size of its output"


@compilable
def row_of(batch: Array, row: int) -> ImageBuffer:
    count, height, width, depth = batch.shape
    if not 0 <= row < count:
        raise IndexError("a program names a row that the batch lacks")
    # NumPy leaves the stride of a single row at any value, even a negative one.
    stride = batch.strides[1] if height > 1 else width * depth
    address = np.int64(batch.ctypes.data) + row * batch.strides[0]
    return ImageBuffer(address, stride, height, width, depth)


@compilable
def listed(table: Array, row: int) -> ImageBuffer:
    if not (0 <= row < len(table) and table[row, 0]):
        raise IndexError("a program names a row that the batch lacks")
    return ImageBuffer(table[row, 0], table[row, 1], table[row, 2], table[row, 3], table[row, 4])


@compilable
def _new_image(height: int, width: int, depth: int) -> ImageBuffer:
    address = reserve(height * width * depth)
    if not address:
        raise MemoryError("there is no memory left for an image")
    return ImageBuffer(address, width * depth, height, width, depth)


@compilable
def destination(
    final: ImageBuffer, fits_final: bool, size: tuple[float, float], depth: int
) -> ImageBuffer:
    """Where a step writes: to the output once the image has its shape, or else to new memory."""
    if not fits_final:
        return _new_image(int(size[0]), int(size[1]), depth)
    if final.height != size[0] or final.width != size[1] or final.depth != depth:
        raise ValueError(WRONG_SIZE)
    return final


@compilable
def four(record: Array, at: int) -> tuple[float, float, float, float]:
    return record[at], record[at + 1], record[at + 2], record[at + 3]


@compilable
def after_last_reshaping(program: Array, at: int) -> int:
    """The record after the last one that changes the image's size or dtype."""
    found = 0
    while program[at] != END:
        if program[at] == WARP or program[at] == CONVERT:
            found = at + LENGTH
        at += LENGTH
    return found


@compilable
def only_crops(chain: WarpChain) -> bool:
    upright = chain.matrix[0] == 1 and chain.matrix[4] == 1
    return upright and chain.interpolation == NONE and chain.border == NONE


@compilable
def erased_region(image: ImageBuffer, record: Array) -> ImageBuffer:
    top, left, bottom, right = four(record, records.ERASE_BOUNDS)
    x, y = held(left, 0, image.width), held(top, 0, image.height)
    return part(image, x, y, held(right, x, image.width), held(bottom, y, image.height))


def resampler(resize: Callable[..., None], warp: Callable[..., None]) -> Callable[..., None]:
    """The function that carries out a `ResamplePlan` with these kernels.

    It passes on to them the `item`, which is the bytes of one number.
    """

    @compilable
    def resample(
        source: ImageBuffer,
        out: ImageBuffer,
        plan: ResamplePlan,
        lines: Array,
        words: Words,
        item: int,
    ) -> None:
        """Carry out `plan`. Only this function calls `warp`, which is compiled for each caller."""
        (x0, y0, x1, y1), back = plan.shown, plan.back
        height, width = out.height, out.width
        margins = (0, 0, width, y0), (0, y1, width, height), (0, y0, x0, y1), (x1, y0, width, y1)
        for margin in margins:
            paint(part(out, *margin), words)
        if plan.kernel == sampling.NOTHING:
            return
        inner, whole = part(out, x0, y0, x1, y1), part(source, *plan.window)

        source, owned, (height, width) = whole, 0, plan.filter.size
        if height:
            source = (
                inner if plan.kernel == sampling.FILTER else _new_image(height, width, out.depth)
            )
            resize(whole, source, plan.filter, item)
            owned = 0 if plan.kernel == sampling.FILTER else source.address
        if plan.restores:
            smooth = _new_image(whole.height, whole.width, source.depth)
            stretch = scaling(source.width / whole.width, source.height / whole.height)
            warp(source, smooth, stretch, False, REPLICATE, words, item)
            release(owned)
            source, owned = smooth, smooth.address

        read = bounds(back, frame((float(inner.height), float(inner.width))))
        inside = fits(read, (float(source.height), float(source.width)))
        if plan.kernel == sampling.COPY and back[1] == 0 and inside:
            copy(part(source, *pixels_of(read)), inner, back[0] < 0, back[4] < 0)
        elif plan.kernel != sampling.FILTER:
            warp(source, inner, back, plan.interpolation == NEAREST, plan.border, words, item)
        release(owned)
        paint_behind(out, lines, plan.lines, words)

    return resample
