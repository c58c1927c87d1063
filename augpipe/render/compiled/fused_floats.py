"""The fused kernel for float32 and uint16 images. It is compiled only when one is first rendered.

It runs the same programs as `fused.py`, except for those with tables.
"""

import math

import numpy as np
from numba import types

from augpipe.core import dtypes, matrix
from augpipe.core.buffers import Array
from augpipe.core.dtypes import LUMA
from augpipe.core.jit import compilable, compiled
from augpipe.render import fusion, records, sampling
from augpipe.render.compiled import (
    float_color,
    float_resampling,
    floats,
    images,
    kernels,
    rows,
    simd,
    warp,
    weights,
)
from augpipe.render.compiled.float_color import find_extremes, find_means, mix, rescale
from augpipe.render.compiled.images import ImageBuffer, copy, on_stack, paint, part, release
from augpipe.render.compiled.rows import (
    WRONG_SIZE,
    after_last_reshaping,
    destination,
    erased_region,
    four,
    new_lines,
    only_crops,
    resampler,
    row_of,
)
from augpipe.render.fusion import merge
from augpipe.render.opencv import color, resample
from augpipe.render.records import (
    CONVERT,
    END,
    ERASE,
    GAIN,
    JITTER,
    LENGTH,
    MATRIX,
    WARP,
    FloatFormat,
)
from augpipe.render.sampling import pixels_of, plan_resample

_new_numbers = on_stack(types.float64, 4)
_resample = resampler(float_resampling.resize, float_resampling.warp)
_Four = tuple[float, float, float, float]


def _run(sources: Array, outs: Array, program: Array, numbers: FloatFormat) -> None:
    """`sources` and `outs` are `[B,H,W,bytes]`, and `numbers` come as a plain tuple."""
    form = FloatFormat(*numbers)
    lines, at, channels = new_lines(), 0, sources.shape[3] // form.item
    while at < len(program):
        row, item = int(program[at + records.ROW]), form.item
        image, final = row_of(sources, row), row_of(outs, row)
        size = float(image.height), float(image.width)
        owned, reshaped = 0, after_last_reshaping(program, at)
        while program[at] != END:
            operation, stop, out = program[at], at + LENGTH, image
            if operation == WARP:
                chain = merge(program, at, size)
                window, size, stop = pixels_of(chain.window), chain.size, chain.stop
                if only_crops(chain):
                    image, at = part(image, *window), stop
                    continue
                plan = plan_resample(chain, window, np.int64(0), np.bool_(False), lines)  # type: ignore[arg-type]
                out = destination(final, stop >= reshaped, size, image.depth)
                _resample(image, out, plan, lines, form.fill, item)
                if chain.interpolation > resample.LINEAR and form.accepted[1] < math.inf:
                    _contain(image, out, form)
            else:
                # A buffer of our own is changed in place, unless the step can write to the output.
                if stop >= reshaped or not owned:
                    depth = 4 * channels if operation == CONVERT else image.depth
                    out = destination(final, stop >= reshaped, size, depth)
                record = program[at:stop]
                if operation == ERASE:
                    if out.address != image.address:
                        copy(image, out, False, False)
                    paint(erased_region(out, record), pixels_of(four(record, records.ERASE_WORDS)))
                else:
                    _recolor(image, out, record, form)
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
def _each(colors: int, value: float, alpha: float) -> _Four:
    return value, value, value, value if colors == 4 else alpha


@compilable
def _contain(source: ImageBuffer, out: ImageBuffer, form: FloatFormat) -> None:
    """Clip an overshoot as `Levels.contain` does."""
    ends, (low, high) = _new_numbers(), form.contained
    for pass_index in range(2):
        find_extremes(source if pass_index else out, ends, form.item)
        lowest, highest = form.accepted if pass_index else form.contained
        if (ends[0] < lowest or ends[1] > highest) == (pass_index == 1):
            return
    terms = (
        (1.0, 1.0, 1.0, 1.0),
        (0.0, 0.0, 0.0, 0.0),
        (low, low, low, low),
        (high, high, high, high),
    )
    rescale(out, out, terms, form.item, form.item)


@compilable
def _recolor(source: ImageBuffer, out: ImageBuffer, record: Array, form: FloatFormat) -> None:
    operation, colors, item = record[records.OPERATION], form.colors, form.item
    black, white, far = form.black, form.black + form.span, math.inf
    factor, bias = _gain(source, record, form)
    if operation == MATRIX or (operation == JITTER and colors == 3):
        mix(source, out, _color_matrix(record, factor, bias, form), (black, white), item)
        return
    terms = (
        _each(colors, factor, 1.0),
        _each(colors, bias + black * (1 - factor), 0.0),
        _each(colors, black, -far),
        _each(colors, white, far),
    )
    if operation == CONVERT:
        scales, offsets = (
            four(record, records.CONVERT_SCALES),
            four(record, records.CONVERT_OFFSETS),
        )
        terms = scales, offsets, (-far, -far, -far, -far), (far, far, far, far)
    rescale(source, out, terms, item, out.depth * item // source.depth)


@compilable
def _gain(image: ImageBuffer, record: Array, form: FloatFormat) -> tuple[float, float]:
    """A step's factor and bias, for numbers that are counted from black."""
    operation, brightness = record[records.OPERATION], 1.0
    if operation == GAIN:
        return record[records.GAIN_FACTOR], record[records.GAIN_BIAS] * form.span
    if operation in (MATRIX, CONVERT):
        return 1.0, 0.0
    factor = record[records.CONTRAST_FACTOR]
    if operation == JITTER:
        brightness = record[records.JITTER_BRIGHTNESS]
        factor = brightness * record[records.JITTER_CONTRAST]
    means, gray = _new_numbers(), -form.black
    find_means(image, means, form.colors, form.black, form.item)
    for channel in range(form.colors):
        gray += means[channel] * (LUMA[channel] if form.colors == 3 else 1 / form.colors)
    return factor, (brightness - factor) * gray


@compilable
def _color_matrix(
    record: Array, factor: float, bias: float, form: FloatFormat
) -> tuple[float, ...]:
    """The 3x4 matrix of a `MATRIX` or a `JITTER` record."""
    a, b, c, x = four(record, records.MATRIX_RED)
    d, e, f, y = four(record, records.MATRIX_GREEN)
    g, h, i, z = four(record, records.MATRIX_BLUE)
    if record[records.OPERATION] == JITTER:
        x = y = z = 0.0
        (a, b, c), (d, e, f), (g, h, i) = color.saturation_and_hue(
            record[records.JITTER_SATURATION], record[records.JITTER_HUE]
        )
    k, level, black = factor, form.span / 255, form.black
    return (
        a * k, b * k, c * k, x * level + bias + black * (1 - (a + b + c) * k),
        d * k, e * k, f * k, y * level + bias + black * (1 - (d + e + f) * k),
        g * k, h * k, i * k, z * level + bias + black * (1 - (g + h + i) * k),
    )  # fmt: skip


run = compiled(
    _run,
    "void(frozen(uint8[:, :, :, :]), uint8[:, :, :, :], frozen(float64[::1]), "
    "Tuple((int64, int64, UniTuple(int64, 4), float64, float64, *[UniTuple(float64, 2)] * 2)))",
    uses=(
        color, dtypes, float_color, float_resampling, floats, fusion, images, matrix, records,
        kernels, resample, rows, sampling, simd, warp, weights,
    ),
)  # fmt: skip
