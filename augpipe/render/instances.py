"""Moving instance masks so that they stay inside their boxes.

Boxes move exactly, but each nearest-neighbor resample can shift a mask's edge by half a pixel.
So however many resamples the image takes, its instance masks are read only once, or once
on each side of a shuffle of tiles.
"""

from collections.abc import Sequence

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.levels import Levels
from augpipe.core.limits import check_growth
from augpipe.core.steps import Displace, Warp
from augpipe.render.fusion import WarpChain, chains
from augpipe.render.opencv import resample, warping
from augpipe.render.program import Program, suits, within_reach
from augpipe.render.style import Style


def move_instances(masks: Array, steps: Sequence[Warp | Displace], style: Style) -> Array:
    """`masks` is `[N,H,W,1]`. Borders are ignored: an object's reflection is not that object."""
    for at, step in enumerate(steps):
        if isinstance(step, Displace) and step.tiles is not None:
            # Coordinates that are interpolated across a seam would point anywhere between its
            # sides.
            masks = step.tiles.copy(move_instances(masks, steps[:at], style))
            return move_instances(masks, steps[at + 1 :], style)
    if not steps:
        return masks
    size = masks.shape[1:3]
    moves = _merged(steps, size)
    last = moves[-1]
    size_out = last.size if isinstance(last, WarpChain) else last.offsets.shape[:2]
    check_growth((*size_out, len(masks)), (*size, len(masks)))
    if not len(masks):
        return np.empty((0, *size_out, 1), masks.dtype)
    if len(moves) == 1 and isinstance(last, WarpChain) and suits(style, masks.dtype, 1):
        program = Program(style, Levels(masks.dtype), 1)
        if within_reach(*size) and all(map(program.add, map(_plain, steps))):
            program.run(masks, result := np.empty((len(masks), *size_out, 1), masks.dtype))
            return result
    planes = resample.as_words(masks)
    result = np.empty((len(masks), *size_out, planes.shape[3]), planes.dtype)
    fill = np.zeros(planes.shape[3], planes.dtype)
    if len(moves) > 1:
        last = Displace(_overall_offsets(moves, size))
    for plane, into in zip(planes, result, strict=True):
        if isinstance(last, Displace):
            into[...] = resample.displace(plane, last.offsets, "nearest", "constant", fill)
        elif (moved := warping.render(plane, last, fill, True, into)) is not into:
            into[...] = moved
    return result.view(masks.dtype)


def _plain(step: Warp | Displace) -> Warp:
    assert isinstance(step, Warp)
    return Warp(step.matrix, step.size, antialias=False)


def _merged(steps: Sequence[Warp | Displace], size: tuple[int, int]) -> list[WarpChain | Displace]:
    moves: list[WarpChain | Displace] = []
    warps: list[Warp] = []
    for step in steps:
        if isinstance(step, Warp):
            warps.append(_plain(step))
        else:
            moves += [*(chains(size, warps) if warps else ()), step]
            size, warps = step.offsets.shape[:2], []
    return [*moves, *(chains(size, warps) if warps else ())]


def _overall_offsets(moves: Sequence[WarpChain | Displace], size: tuple[int, int]) -> Array:
    """Send an image of coordinates through `moves`, to see where each output pixel reads."""
    ramp = np.dstack([_grid(size), np.ones(size, np.float32)])
    nothing = np.zeros(3, np.float32)
    for move in moves:
        if isinstance(move, WarpChain):
            ramp = warping.render(ramp, move, nothing)
        else:
            ramp = resample.displace(ramp, move.offsets, "linear", "constant", nothing)
    shown = ramp[..., 2:]
    sources = np.where(shown > 0.5, ramp[..., :2] / np.maximum(shown, 0.5), np.float32(-9))
    return sources - _grid(ramp.shape[:2])


def _grid(size: tuple[int, int]) -> Array:
    return np.dstack(list(np.indices(size, np.float32)[::-1]))
