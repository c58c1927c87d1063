"""Running a `Kernel` step on the frames of a clip or the slices of a volume."""

import copy

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.levels import Levels
from augpipe.core.steps import Kernel
from augpipe.core.volume_steps import VolumeKernel
from augpipe.render.opencv.filtering import run_kernel
from augpipe.render.opencv.noise import NOISES
from augpipe.render.style import Style

# Seeds are below this, so no slice gets the seed of another draw.
_SEEDS = 2**53


def filter_stack(
    pixels: Array, step: Kernel, levels: Levels, alpha: bool, style: Style, out: Array | None
) -> Array:
    """`[T,H,W,C]` pixels after `step`, perhaps in `out`. A scan's noise never repeats."""
    if isinstance(step, VolumeKernel):
        whole = Kernel(_unstacked, step.takes, step=step, depth=len(pixels))
        tall = pixels.reshape(-1, *pixels.shape[2:])
        return run_kernel(tall, whole, levels, alpha).reshape(pixels.shape)
    if out is None or (out.shape, out.dtype) != (pixels.shape, pixels.dtype):
        out = pixels if pixels.flags.writeable else np.empty(pixels.shape, pixels.dtype)
    own, varies = copy.copy(step), style.voxels and any(step.fn is noise for noise in NOISES)
    for number, plane in enumerate(pixels):
        if varies:
            own.params = step.params | {"seed": int(step.params["seed"]) + number * _SEEDS}
        out[number] = run_kernel(plane, own, levels, alpha, style.fused)
    return out


def _unstacked(tall: Array, step: VolumeKernel, depth: int) -> Array:
    """Run on a volume as one tall image, to reuse the handling of dtypes, alpha and NaN."""
    return step.fn(tall.reshape(depth, -1, *tall.shape[1:]), **step.params).reshape(tall.shape)
