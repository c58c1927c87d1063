"""The fused kernel: it runs the programs of a whole batch in one call, without the GIL.

Each image is finished before the next starts, so its intermediate results stay in the cache.
Importing this module imports Numba and compiles, or loads what an earlier process has compiled.
"""

import numpy as np
from numba import types

from augpipe.core import matrix
from augpipe.core.buffers import Array
from augpipe.core.jit import compilable, compiled
from augpipe.render import fusion, records, sampling
from augpipe.render.compiled import color as compiled_color
from augpipe.render.compiled import images, kernels, layouts, resize, rows, simd, tables, weights
from augpipe.render.compiled import warp as compiled_warp
from augpipe.render.compiled.color import lookup, mix, rescale
from augpipe.render.compiled.images import (
    ImageBuffer,
    copy,
    on_stack,
    paint,
    part,
    release,
)
from augpipe.render.compiled.layouts import rescale_to_halves, rescale_to_planes
from augpipe.render.compiled.rows import (
    WRONG_SIZE,
    after_last_reshaping,
    destination,
    erased_region,
    four,
    listed,
    new_lines,
    only_crops,
    resampler,
    row_of,
)
from augpipe.render.compiled.simd import PERMUTES
from augpipe.render.compiled.warp import warp
from augpipe.render.fusion import merge
from augpipe.render.opencv import color, pointwise, resample
from augpipe.render.records import (
    CONTRAST,
    CONVERT,
    END,
    ERASE,
    FILE,
    GAIN,
    JITTER,
    LENGTH,
    MATRIX,
    TABLE,
    WARP,
    PixelFormat,
)
from augpipe.render.sampling import pixels_of, plan_resample

_resample = resampler(resize.resize, warp)
_new_tables = on_stack(types.uint8, 4 * 256)
_TONES = (GAIN, TABLE, CONTRAST, records.STRETCH, records.EQUALIZE)


def _run(
    sources: Array,
    table: Array,
    outs: Array,
    program: Array,
    curves: Array,
    numbers: tuple[int, int, int, int, int, int],
) -> None:
    """`sources` and `outs` are `[B,H,W,bytes]`, and `numbers` are the fields of a `PixelFormat`.

    If `table` has rows, they are the `ImageBuffer`s to read instead of `sources`.

    Each operation is called from here directly, because Numba optimizes a function's code again
    at every level of calls above it.
    """
    form, lines, at = PixelFormat(*numbers), new_lines(), 0
    while at < len(program):
        row = int(program[at + records.ROW])
        image = listed(table, row) if len(table) else row_of(sources, row)
        final = row_of(outs, row)
        size, reduction = (float(image.height), float(image.width)), 0
        if program[at] == FILE:
            size = program[at + records.FILE_HEIGHT], program[at + records.FILE_WIDTH]
            reduction, at = int(program[at + records.FILE_REDUCTION]), at + LENGTH
        owned, reshaped = 0, after_last_reshaping(program, at)
        while program[at] != END:
            operation = program[at]
            if operation == WARP:
                chain = merge(program, at, size)
                window = pixels_of(chain.window)
                if reduction:
                    window = sampling.decoded_window(window, size, image[2:4], reduction)
                size, stop = chain.size, chain.stop
                if only_crops(chain):
                    image, reduction, at = part(image, *window), 0, stop
                    continue
                plan = plan_resample(chain, window, reduction, form.colors == 0, lines)
                out = destination(final, stop >= reshaped, size, image.depth)
                _resample(image, out, plan, lines, (form.fill, 0, 0, 0), 1)
                reduction = 0
            else:
                stop, out = _end_of_step(program, at, form.colors), image
                # A buffer of our own is changed in place, unless the step can write to the output.
                if stop >= reshaped or not owned:
                    depth = _converted_depth(image, form) if operation == CONVERT else image.depth
                    out = destination(final, stop >= reshaped, size, depth)
                record = program[at:stop]
                if operation == ERASE:
                    _erase(image, out, record, form, out.address == final.address)
                elif operation == CONVERT:
                    _convert(image, out, record, form)
                elif operation == MATRIX or (operation == JITTER and form.colors == 3):
                    mix(image, out, _color_matrix(image, record))
                else:
                    _tone(image, out, record, curves, form.colors)
            if out.address != image.address:
                release(owned)
                owned = 0 if out.address == final.address else out.address
            image, at = out, stop

        if image.address != final.address:
            if image[2:] != final[2:]:
                raise ValueError(WRONG_SIZE)
            copy(image, final, False, False)
        release(owned)
        at += LENGTH


@compilable
def _end_of_step(program: Array, at: int, colors: int) -> int:
    """Where a step's records end. Tone curves run as one, up to one that measures the image."""
    operation, stop = int(program[at]), at + LENGTH
    if operation in _TONES or (operation == JITTER and colors == 1):
        while program[stop] == GAIN or program[stop] == TABLE:
            stop += LENGTH
    return stop


@compilable
def _erase(
    source: ImageBuffer, out: ImageBuffer, record: Array, form: PixelFormat, is_final: bool
) -> None:
    if out.address != source.address:
        copy(source, out, False, False)
    address, stride, height, width, depth = erased_region(out, record)
    _, second, third, fourth = words = pixels_of(four(record, records.ERASE_WORDS))
    for plane in range(form.planes if is_final else 1):
        region = ImageBuffer(address + plane * form.gap, stride, height, width, depth)
        paint(region, (words[plane], second, third, fourth))


@compilable
def _converted_depth(image: ImageBuffer, form: PixelFormat) -> int:
    return form.itemsize if form.gap else form.itemsize * image.depth


@compilable
def _convert(source: ImageBuffer, out: ImageBuffer, record: Array, form: PixelFormat) -> None:
    if out.depth != _converted_depth(source, form):
        raise ValueError(WRONG_SIZE)
    scales, offsets = four(record, records.CONVERT_SCALES), four(record, records.CONVERT_OFFSETS)
    if form.gap:
        rescale_to_planes(source, out, scales, offsets, form.bfloat != 0, form.gap)
    elif form.itemsize == 2:
        rescale_to_halves(source, out, scales, offsets, form.bfloat != 0)
    else:
        rescale(source, out, scales, offsets)


@compilable
def _color_matrix(image: ImageBuffer, record: Array) -> tuple[float, ...]:
    """The 3x4 matrix of a `MATRIX` or a `JITTER` record."""
    if record[records.OPERATION] == MATRIX:
        red, green = four(record, records.MATRIX_RED), four(record, records.MATRIX_GREEN)
        return red + green + four(record, records.MATRIX_BLUE)
    brightness = record[records.JITTER_BRIGHTNESS]
    factor = brightness * record[records.JITTER_CONTRAST]
    bias = (brightness - factor) * tables.mean_gray(image, np.int64(3))  # type: ignore[arg-type]
    (a, b, c), (d, e, f), (g, h, i) = color.saturation_and_hue(
        record[records.JITTER_SATURATION], record[records.JITTER_HUE]
    )
    return (
        a * factor, b * factor, c * factor, bias,
        d * factor, e * factor, f * factor, bias,
        g * factor, h * factor, i * factor, bias,
    )  # fmt: skip


@compilable
def _gain(image: ImageBuffer, record: Array, colors: int) -> tuple[float, float]:
    """The factor and the bias of a `GAIN`, a `CONTRAST`, or a `JITTER` of one channel."""
    if record[records.OPERATION] == GAIN:
        return record[records.GAIN_FACTOR], record[records.GAIN_BIAS] * 255
    brightness, factor = 1.0, record[records.CONTRAST_FACTOR]
    if record[records.OPERATION] == JITTER:
        brightness = record[records.JITTER_BRIGHTNESS]
        factor = brightness * record[records.JITTER_CONTRAST]
    return factor, (brightness - factor) * tables.mean_gray(image, colors)


@compilable
def _tone(source: ImageBuffer, out: ImageBuffer, tones: Array, curves: Array, colors: int) -> None:
    """Run the records `tones` as one table. Only the first may measure the image."""
    pending, alike = _new_tables(), source.depth == colors
    tables.start_tables(pending)
    for at in range(0, len(tones), LENGTH):
        record = tones[at:]
        operation = int(record[records.OPERATION])
        if operation == TABLE:
            start, stride = int(record[records.TABLE_START]), int(record[records.TABLE_STRIDE])
            tables.follow_by(pending, colors, curves, start, stride)
            alike &= stride == 0
        elif operation in (GAIN, CONTRAST, JITTER):
            factor, bias = _gain(source, record, colors)
            if not PERMUTES and alike and len(tones) == LENGTH:
                bias = np.rint(bias) if factor == 1 else bias
                rescale(source, out, (factor, factor, factor, factor), (bias, bias, bias, bias))
                return
            tables.follow_by_gain(pending, colors, factor, bias)
        else:
            tables.measured_tables(pending, colors, source, operation)
            alike &= colors == 1
    lookup(source, out, pending, alike)


run = compiled(
    _run,
    "void(frozen(uint8[:, :, :, :]), frozen(int64[:, ::1]), uint8[:, :, :, :], "
    "frozen(float64[::1]), frozen(uint8[::1]), UniTuple(int64, 6))",
    uses=(
        color, compiled_color, compiled_warp, layouts, fusion, matrix, images, pointwise,
        kernels, records, resample, resize, rows, sampling, simd, tables, weights,
    ),
)  # fmt: skip
