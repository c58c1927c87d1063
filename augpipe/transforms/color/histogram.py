"""Transforms that depend on the image's own histogram or statistics."""

from dataclasses import replace
from typing import Literal

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.buffers import Array
from augpipe.core.levels import converted
from augpipe.core.params import Rng, Size, Span
from augpipe.core.spec import Field, Spec
from augpipe.core.steps import ColorMatrix, Convert, Kernel, Measured, Pointwise
from augpipe.core.view import View
from augpipe.engine.transform import Photometric
from augpipe.render.opencv import color
from augpipe.transforms.color.kernels import statistics

_FLOAT32 = np.dtype(np.float32)
# Below this fraction of the range, a spread is rounding error and the image is flat.
_FLAT = 1e-7


class CLAHE(Photometric):
    """Apply contrast-limited adaptive histogram equalization, by default with a random limit.

    Each tile is equalized by its own histogram of 256 bins, and neighboring tiles are blended.

    Args:
        clip_limit: Highest count of a bin, as a multiple of the mean count. It limits the gain in
            contrast. A range to draw from, or a fixed number.
        grid: Number of tiles, as (rows, columns) or one int.
        per_channel: Whether to equalize each RGB channel. False equalizes the CIELAB lightness.
            Images that are not RGB are always equalized per channel.
        p: Probability of applying the transform.

    Example: `CLAHE(4, grid=2)`
    """

    clip_limit: Span = params.span(default=(1, 4), low=1e-3, high=1e4)
    grid: Size = params.size(default=8)
    per_channel: bool = params.flag(default=False, kw_only=True)

    uses_rng = False

    def _validate(self) -> None:
        if max(self.grid) > 256:
            raise ValueError(f"grid counts tiles, at most 256 a side. Got {self.grid}.")

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(
            statistics.clahe,
            takes=(np.uint8, np.float32),
            clip_limit=params.uniform(rng, self.clip_limit),
            grid=self.grid,
            per_channel=self.per_channel,
        )


class FancyPCA(Photometric):
    """Add a random color along the principal components of the image's colors, as in AlexNet.

    Args:
        std: Standard deviation of the normal draw for each component. The draw is multiplied by the
            component's variance, measured on values in 0..1.
        p: Probability of applying the transform.

    Example: `FancyPCA(1.0)`
    """

    std: float = params.number(default=0.1, low=0)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Measured(_along_principal_colors, std=self.std, seed=params.new_seed(rng))


def _along_principal_colors(pixels: Array, white: float, std: float, seed: int) -> Pointwise:
    variances, axes = statistics.principal_colors(pixels)
    steps = np.random.default_rng(seed).normal(0, std, len(axes)) * variances / white**2
    return ColorMatrix(np.eye(len(axes)), axes @ steps)


class Standardize(Photometric):
    """Normalize each image by its own statistics, to float32. A constant image is not divided.

    Args:
        method: "mean_std" gives mean 0 and standard deviation 1. "mean" only subtracts the mean
            from the values in 0..1, and "std" only divides them. "min_max" stretches to 0..1.
        per_channel: Whether each channel uses its own statistics.
        p: Probability of applying the transform.

    Example: `Standardize()`
    """

    method: Literal["mean_std", "mean", "std", "min_max"] = params.choice(default="mean_std")
    per_channel: bool = params.flag(default=False, kw_only=True)

    uses_rng = False

    @property
    def needs_white(self) -> bool:
        return self.method in ("mean", "std")

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Measured(_standardize, method=self.method, per_channel=self.per_channel)

    def output_spec(self, spec: Spec) -> Spec:
        def convert(field: Field) -> Field:
            levels = converted(field.levels, _FLOAT32, (0.0,), (1.0,))
            return replace(field, dtype=_FLOAT32, levels=levels)

        return spec.with_images(convert)


def _standardize(pixels: Array, white: float, method: str, per_channel: bool) -> Pointwise:
    values = pixels if per_channel else pixels.reshape(len(pixels), -1, 1)
    if method == "min_max":
        origin, highest = color.extremes(values)
        spread = highest - origin
    else:
        origin, spread = statistics.moments(values)
    origin = origin / white * (method != "std")
    spread = np.where((spread > _FLAT * white) & (method != "mean"), spread / white, 1)
    step = Convert(_FLOAT32, tuple(origin.tolist()), tuple(spread.tolist()))
    step.needs_white = method in ("mean", "std")
    return step
