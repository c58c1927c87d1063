"""Running pointwise steps on one image with OpenCV, merged where only rounding changes."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from augpipe.core.buffers import Array, read_only
from augpipe.core.dtypes import LUMA, quantize
from augpipe.core.errors import AFTER_NORMALIZE
from augpipe.core.levels import Levels, converted, full_white
from augpipe.core.steps import ColorMatrix, Convert, Curve, Gain, Measured, Pointwise
from augpipe.render.opencv import missing, pointwise

_TONES = (Curve, Gain)
_FLOAT32 = np.dtype(np.float32)
# int16 and float16 are recolored as float32, and rounded once at the end.
_WIDENED = "he"
# A lookup costs about as much as this many gains applied one after the other.
_GAINS_PER_LOOKUP = 3


def recolor(
    pixels: Array, steps: Sequence[Pointwise], levels: Levels, alpha: bool, out: Array | None
) -> tuple[Array, Levels]:
    """The image after `steps`, which may or may not be `out`, and its levels.

    `alpha` says whether a fourth channel is alpha.
    """
    queue = list(steps)
    while queue:
        if levels.dtype.char in _WIDENED:
            wide = levels._replace(dtype=_FLOAT32)
            pixels, reached = recolor(pixels.astype(_FLOAT32), queue, wide, alpha, None)
            if reached is not wide:
                return pixels, reached
            return quantize(pixels, levels.dtype), levels
        step = queue.pop(0)
        color = pixels[..., :3].copy() if alpha and pixels.shape[2] == 4 else pixels
        if levels.normalized:
            raise ValueError(AFTER_NORMALIZE)
        if isinstance(step, Measured):
            step = measure(step, color, levels)
        if not levels.known and step.needs_white:
            levels.require_known()
        if color is not pixels and not isinstance(step, Convert):
            color, _ = recolor(color, [step], levels, False, None)
            pixels = np.dstack([color, pixels[..., 3]]) if color.shape[2] == 3 else color
            continue
        table = None
        if isinstance(step, _TONES):
            tones = [step]
            while queue and isinstance(queue[0], _TONES):
                tones.append(queue.pop(0))  # type: ignore[arg-type]
            table = _table(tones, levels, pixels)
            if table is None:
                for tone in tones:
                    last = tone is tones[-1] and not queue
                    pixels = tone_of(pixels, tone, levels, _place(pixels, out if last else None))
                continue
            if not (queue and isinstance(queue[0], Convert)):
                pixels = pointwise.lookup(pixels, table, _place(pixels, None if queue else out))
                continue
            step = queue.pop(0)
        if isinstance(step, ColorMatrix):
            matrix = with_offsets(step, pixels.shape[2])
            while queue and isinstance(queue[0], ColorMatrix) and _never_clips(matrix):
                after = with_offsets(queue.pop(0), len(matrix))  # type: ignore[arg-type]
                matrix = after @ np.vstack([matrix, np.eye(matrix.shape[1])[-1]])
            pixels = _mix(pixels, matrix, levels, None if queue else out)
        elif isinstance(step, Convert):
            pixels, levels = _convert(pixels, table, step, levels, alpha, None if queue else out)
    return pixels, levels


def measure(step: Measured, color: Array, levels: Levels) -> Pointwise:
    """The step that `step` gives for an image without alpha. NaN is left out."""
    if levels.black or levels.dtype.char in _WIDENED:
        return step.fn(missing.present(levels.to_unit(color)), 1, **step.params)
    return step.fn(missing.present(color), levels.span, **step.params)


def _place(pixels: Array, out: Array | None) -> Array | None:
    """Where a tone step writes: over its input if that is writable, since new memory is slow."""
    if out is None and pixels.flags.writeable and pixels.flags.c_contiguous:
        return pixels
    return out


def _table(tones: Sequence[Curve | Gain], levels: Levels, pixels: Array) -> Array | None:
    """All `tones` as one table, made by running them on every level. None if that is slower."""
    if levels.dtype.kind == "f" or (levels.dtype.itemsize > 1 and pixels.size < 2**17):
        return None
    if len(tones) < _GAINS_PER_LOOKUP and all(_is_quick(tone, levels) for tone in tones):
        return None
    ramp = ramp_of(levels.dtype)
    for tone in tones:
        ramp = tone_of(ramp, tone, levels, None)
    _check_channels(ramp.shape[2], pixels.shape[2], "the curve")
    return ramp[0]


def _is_quick(tone: Curve | Gain, levels: Levels) -> bool:
    return isinstance(tone, Gain) or (tone.shortcut is not None and levels.is_bytes)


@lru_cache
def ramp_of(dtype: np.dtype) -> Array:
    return read_only(np.arange(full_white(dtype) + 1, dtype=dtype).reshape(1, -1, 1))


def tone_of(pixels: Array, step: Curve | Gain, levels: Levels, out: Array | None) -> Array:
    if isinstance(step, Gain):
        bias = step.bias * levels.span + levels.black * (1 - step.factor)
        return levels.clip(pointwise.gain(pixels, step.factor, bias, out))
    if step.shortcut is not None and levels.is_bytes:
        return step.shortcut(pixels)
    values = levels.to_unit(pixels, np.promote_types(levels.dtype, _FLOAT32))
    if not levels.saturates:
        values.clip(0, 1, out=values)
    if (gaps := missing.gaps_of(pixels)) is not None:
        values[gaps] = 0
    result = np.asarray(step.fn(values, **step.params), values.dtype)
    if result.shape[:-1] != values.shape[:-1]:
        raise ValueError(f"a Curve must keep the shape {values.shape}, but gave {result.shape}.")
    if levels.dtype.kind == "f" or pixels.shape[:2] != (1, full_white(levels.dtype) + 1):
        _check_channels(result.shape[2], pixels.shape[2], "the curve")
    return levels.from_unit(result if gaps is None else np.where(gaps, np.nan, result))


def with_offsets(step: ColorMatrix, channels: int) -> Array:
    """The step's matrix, with its offset as a last column."""
    rows, columns = step.matrix.shape
    matrix = np.empty((rows, columns + 1))
    matrix[:, :-1], matrix[:, -1] = step.matrix, step.offset
    if columns == 3 and channels == 1:
        gray = np.array(LUMA) @ matrix if rows == 3 else matrix[0]
        return np.array([[gray[:3].sum(), gray[3]]])
    if columns != channels:
        raise ValueError(f"the color matrix takes {columns} channels, got {channels}.")
    return matrix


def _never_clips(matrix: Array) -> bool:
    weights, offsets = matrix[:, :-1], matrix[:, -1]
    lowest = weights.clip(max=0).sum(axis=1) + offsets
    highest = weights.clip(min=0).sum(axis=1) + offsets
    return bool(lowest.min() > -1e-9 and highest.max() < 1 + 1e-9)


def _mix(pixels: Array, matrix: Array, levels: Levels, out: Array | None) -> Array:
    matrix[:, -1] *= levels.span
    if levels.black:
        matrix[:, -1] += levels.black * (1 - matrix[:, :-1].sum(axis=1))
    if (gaps := missing.gaps_of(pixels)) is None:
        return levels.clip(pointwise.mix_channels(pixels, matrix, out))
    # A channel becomes NaN only if an input channel with a nonzero weight is NaN.
    result = pointwise.mix_channels(np.where(gaps, 0, pixels), matrix, out)
    result[gaps @ (np.abs(matrix[:, :-1].T) > 1e-9)] = np.nan
    return levels.clip(result)


def _convert(
    pixels: Array,
    table: Array | None,
    step: Convert,
    levels: Levels,
    alpha: bool,
    out: Array | None,
) -> tuple[Array, Levels]:
    """Convert `pixels`, sending them through `table` on the way."""
    scales, offsets, rescale, after = conversion(
        levels, step.dtype, step.mean, step.std, pixels.shape[2], alpha
    )
    if step.dtype == _FLOAT32:
        return rescale(pixels, table, out), after
    if step.dtype == np.float16:
        return rescale(pixels, table, None).astype(step.dtype), after
    pixels = pixels if table is None else pointwise.lookup(pixels, table)
    if step.dtype == np.float64:
        return pixels * np.array(scales) + offsets, after
    if missing.gaps_of(pixels) is not None:
        raise ValueError(
            f"the image holds NaN, which {step.dtype} cannot. Replace it first, or keep floats."
        )
    (scale,), (offset,) = levels.scaling(step.dtype)
    return pointwise.scale_to(pixels, scale, offset, step.dtype), after


@lru_cache(256)
def conversion(
    levels: Levels,
    dtype: np.dtype,
    mean: tuple[float, ...] | None,
    std: tuple[float, ...] | None,
    channels: int,
    alpha: bool,
) -> tuple[list[float], list[float], pointwise.Rescaling, Levels]:
    """Each channel's scale and offset, the kernel that applies them, and the levels afterwards."""
    after = converted(levels, dtype, mean, std)
    mean, std = mean or (0,), std or (1,)
    colors = 3 if alpha and channels == 4 and len(mean) != 4 else channels
    _check_channels(len(mean), colors, "the mean")
    if len(mean) == 1:
        mean, std = mean * colors, std * colors
    scaling = levels.scaling(dtype, (*mean, 0)[:channels], (*std, 1)[:channels])
    return *scaling, pointwise.Rescaling(*scaling), after


def _check_channels(given: int, channels: int, what: str) -> None:
    if given not in (1, channels):
        raise ValueError(
            f"{what} is for {given} channels, but the image has {channels}. "
            "Give one value, or one for each channel."
        )
