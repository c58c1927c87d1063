"""Changes that depend on how the picture's own values are spread."""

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
from augpipe.render.opencv import colour
from augpipe.transforms.colour.kernels import statistics

_FLOAT32 = np.dtype(np.float32)
# Below this share of the range, a spread is rounding error and the picture is flat.
_FLAT = 1e-7


class CLAHE(Photometric):
    """Equalise each tile of a `grid` by its own histogram of 256 bins, blending between tiles.

    No bin counts for more than `clip_limit` times the average, which limits the gain in contrast.
    RGB is equalised in its CIELAB lightness, unless `per_channel`; other channels one by one.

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
    """Add one colour to the whole picture, drawn along the principal axes of its own colours.

    As in AlexNet, the step along each axis is its variance, on 0..1 values, times a normal draw
    with the standard deviation `std`.

    Example: `FancyPCA(1.0)`
    """

    std: float = params.number(default=0.1, low=0)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Measured(_along_principal_colours, std=self.std, seed=params.new_seed(rng))


def _along_principal_colours(pixels: Array, white: float, std: float, seed: int) -> Pointwise:
    variances, axes = statistics.principal_colours(pixels)
    steps = np.random.default_rng(seed).normal(0, std, len(axes)) * variances / white**2
    return ColorMatrix(np.eye(len(axes)), axes @ steps)


class Standardize(Photometric):
    """Like `Normalize`, but with each picture's own numbers. The result is float32.

    `method` is "mean_std" for mean 0 and standard deviation 1, "mean" to subtract the mean of the
    0..1 values only, "std" to divide only, or "min_max" for 0..1. A flat picture is not divided.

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
        origin, highest = colour.extremes(values)
        spread = highest - origin
    else:
        origin, spread = statistics.moments(values)
    origin = origin / white * (method != "std")
    spread = np.where((spread > _FLAT * white) & (method != "mean"), spread / white, 1)
    step = Convert(_FLOAT32, tuple(origin.tolist()), tuple(spread.tolist()))
    step.needs_white = method in ("mean", "std")
    return step
