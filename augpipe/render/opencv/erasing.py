"""Running an `Erase` step with NumPy and OpenCV."""

import numpy as np

from augpipe.core.buffers import Array, paint_of
from augpipe.core.dtypes import quantize
from augpipe.core.levels import Levels, fill_values
from augpipe.core.steps import Erase
from augpipe.render.opencv import missing, noise, resample
from augpipe.render.opencv.pointwise import channel_means
from augpipe.render.style import Style


def erase(pixels: Array, step: Erase, levels: Levels, style: Style, alpha: bool) -> Array:
    """Fill the erased regions, in place if `pixels` is writable."""
    pixels = pixels if pixels.flags.writeable else pixels.copy()
    choice = step.fill if style.colors else None
    # The image's own fill is a whole pixel. The other fills are colors, and leave alpha alone.
    target = pixels[..., :3] if alpha and choice is not None else pixels
    fill = erase_fill(target, choice, levels)
    rng = np.random.default_rng(step.seed) if fill is None else None
    if isinstance(step.holes, np.ndarray):
        if rng is not None:
            shape = (*target.shape[: style.voxels], int(step.holes.sum()), target.shape[-1])
            target[..., step.holes, :] = _noise(rng, shape, levels)
        elif fill is not None:
            for plane in target if target.ndim == 4 else [target]:
                resample.paint_where(plane, step.holes, fill)
        return pixels
    row = None if fill is None else paint_of(fill, target.shape[-2])
    for index, (top, left, bottom, right) in enumerate(step.holes):
        if top < 0 or left < 0:
            top, left, bottom, right = (max(side, 0) for side in (top, left, bottom, right))
        region = target[..., top:bottom, left:right, :]
        if step.depths is not None:
            region = region[slice(*step.depths[index])]
        if row is not None:
            region[...] = row[: region.shape[-2]] if row.ndim else row
        elif rng is not None:
            region[...] = _noise(rng, region.shape if style.voxels else region.shape[-3:], levels)
    return pixels


def erase_fill(pixels: Array, choice: object, levels: Levels) -> Array | None:
    """One value for each channel, or None for noise."""
    channels = pixels.shape[-1]
    if choice is None:
        return fill_values(levels.fill, levels.dtype, channels)
    if choice == "noise":
        return None
    if choice == "mean":
        means = channel_means(missing.present(pixels.reshape(-1, *pixels.shape[-2:])))
        return quantize(np.array(means), levels.dtype)
    values = np.atleast_1d(np.array(choice, np.promote_types(levels.dtype, np.float32)))
    values = values if levels.normalized else levels.from_unit(values)
    return fill_values(tuple(values.tolist()), levels.dtype, channels)


def _noise(rng: np.random.Generator, shape: tuple[int, ...], levels: Levels) -> Array:
    if levels.normalized:
        return noise.normal(int(rng.integers(2**63)), shape)
    return levels.from_unit(rng.random(shape, np.float32))
