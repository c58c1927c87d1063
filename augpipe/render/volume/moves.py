"""Running the steps that move voxels across the frames of a clip or the slices of a volume."""

import math
from collections.abc import Sequence

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core.buffers import Array, paint
from augpipe.core.levels import Levels, fill_values
from augpipe.core.limits import check_growth
from augpipe.core.steps import Frames, Step, SwapDepth, Warp
from augpipe.core.volume_steps import Displace3D, Warp3D
from augpipe.render.style import Style
from augpipe.render.volume import fusion, slicing
from augpipe.render.volume.fusion import VolumeChain

_ACROSS = {Frames, SwapDepth, Warp3D, Displace3D}


def render(
    pixels: Array,
    steps: Sequence[Step],
    start: int,
    style: Style,
    levels: Levels,
    out: Array | None = None,
) -> tuple[Array, Levels, int] | None:
    """`[T,H,W,C]` pixels after some steps from `start`, their levels, and where those steps end.

    None if the step at `start` is best run on each frame by itself. Such steps round differently
    for other strides, so they first get their pixels in C order. `out` is for the last step.
    """
    run, across = steps[start:], False
    for number, step in enumerate(run):
        if type(step) in _ACROSS:
            across = True
        elif not isinstance(step, Warp):
            run, out = run[:number], None
            break
    in_order = pixels.flags.c_contiguous or (
        pixels.itemsize == 1 and slicing.has_plain_rows(pixels)
    )
    if not across and (in_order or any(map(_resamples, run))):
        return None if in_order else (slicing.in_c_order(pixels), levels, start)
    fill = fill_values(levels.fill, levels.dtype, pixels.shape[-1])
    found = _merged(pixels, run, fill, style, out) if style.fused else None
    if found is None and run and not isinstance(run[0], Warp):
        found = _alone(pixels, run[0], fill, style), 1
    if found is None:
        return None if in_order else (slicing.in_c_order(pixels), levels, start)
    return found[0], levels, start + found[1]


def _resamples(step: Step) -> bool:
    return isinstance(step, Warp) and not mx.is_lossless(step.matrix)


def _merged(
    pixels: Array, run: Sequence[Step], fill: Array, style: Style, out: Array | None
) -> tuple[Array, int] | None:
    """The pixels after the first few steps of `run`, and how many those are."""
    block = slicing.follow(pixels, run, pads=True)
    if block.steps < len(run):
        view, _, extent, count = slicing.follow(pixels, run, pads=False)
        chain = fusion.merge(run[count:], extent)
        if _crosses_slices(chain, run[count:]):
            count += len(chain.moves)
            out = _buffer(chain.extents[-1], pixels, fill, out if count == len(run) else None)
            fusion.render(view, chain, fill, style.smooth, True, out)
            return out, count
        out = None
    view, starts, extent, count = block
    if not count:
        return None
    if view.shape[:3] == extent and slicing.has_plain_rows(view):
        return view, count
    whole = view.size == pixels.size and not any(isinstance(step, SwapDepth) for step in run)
    # OpenCV flips or rotates all slices faster. It also merges that with a warp that follows, and
    # whether that happens must not depend on the layout.
    in_planes = pixels.flags.c_contiguous or count < len(run)
    if whole and in_planes and not slicing.has_plain_rows(view):
        return None
    return slicing.placed(view, starts, fill, _buffer(extent, pixels, fill, out)), count


def _crosses_slices(chain: VolumeChain, run: Sequence[Step]) -> bool:
    """Whether `chain` cannot be done slice by slice, or would make slices only to drop them."""
    for number, lossless in enumerate(chain.lossless):
        step, before, after = run[number], chain.extents[number], chain.extents[number + 1]
        if isinstance(step, Warp3D | Displace3D):
            return True
        if isinstance(step, Frames) and (not lossless or (number and after[0] < before[0])):
            return True
    return False


def _buffer(extent: Sequence[int], source: Array, fill: Array, out: Array | None) -> Array:
    shape = (*extent, len(fill))
    check_growth(shape, source.shape)
    fits = out is not None and (out.shape, out.dtype) == (shape, fill.dtype)
    return (
        out if out is not None and fits and out.flags.c_contiguous else np.empty(shape, fill.dtype)
    )


def _alone(pixels: Array, step: Step, fill: Array, style: Style) -> Array:
    if isinstance(step, SwapDepth):
        return np.ascontiguousarray(pixels.swapaxes(0, step.axis))
    if isinstance(step, Frames):
        return _frames(pixels, step, fill, style.smooth)
    chain = fusion.merge([step], pixels.shape[:3])
    out = _buffer(chain.extents[-1], pixels, fill, None)
    fusion.render(pixels, chain, fill, style.smooth, style.fused, out)
    return out


def _frames(pixels: Array, step: Frames, fill: Array, smooth: bool) -> Array:
    indices = step.indices
    check_growth((len(indices), *pixels.shape[1:]), pixels.shape)
    nearest = np.floor(indices + 0.5).astype(np.intp)
    if smooth and (width := fusion.averaged_width(step)):
        result = _averaged(pixels, indices, _taps(width))
    elif indices[0] >= 0 and np.array_equal(indices, np.arange(len(indices)) + nearest[0]):
        return pixels[nearest[0] : nearest[-1] + 1]
    elif (nearest == indices).all() or not smooth:
        result = pixels[nearest]
    else:
        result = _averaged(pixels, indices, np.zeros(1))
    for empty in np.flatnonzero(indices < 0):
        paint(result[empty], fill)
    return result


def _taps(width: float) -> Array:
    """Offsets spread evenly over a slice of `width`, of which the central one counts twice."""
    count = 2 ** math.ceil(math.log2(width + 1) - 1e-9) - 1
    return np.append(np.arange(count) - count // 2, 0) * (width / count)


def _averaged(pixels: Array, centers: Array, offsets: Array) -> Array:
    """For each of `centers`, the mean of the slices that lie at `offsets` from it."""
    result = np.empty((len(centers), *pixels.shape[1:]), pixels.dtype)
    real = np.result_type(pixels.dtype, np.float32).type
    for plane, center in zip(result, centers, strict=True):
        places = (center + offsets).clip(0, len(pixels) - 1)
        first, fractions = math.floor(places.min()), places % 1
        before = places.astype(np.intp) - first
        weights = np.bincount(np.append(before, before + 1), np.append(1 - fractions, fractions))
        mixed = sum(pixels[z] * real(w / len(places)) for z, w in enumerate(weights, first) if w)
        plane[...] = mixed if pixels.dtype.kind == "f" else np.rint(mixed)
    return result
