"""Noise that is not plain Gaussian."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, get_args

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.buffers import Array
from augpipe.core.params import Param, Rng, Span
from augpipe.core.steps import Curve, Gain, Kernel
from augpipe.core.view import View
from augpipe.engine.transform import Photometric
from augpipe.transforms.effects.kernels import grain as kernels
from augpipe.transforms.kernels.channels import check_drawn_for

Named: TypeAlias = Literal["uniform", "laplace", "normal"]

_TAKES = (np.uint8, np.float32)


def _read_law(value: object) -> kernels.Law:
    if isinstance(value, str) and value in get_args(Named):
        return value
    if params.is_sequence(value) and len(value) == 2:
        return params.read_number(value[0], 0.1, 100), params.read_number(value[1], 0.1, 100)
    raise ValueError(
        f'must be "uniform", "laplace", "normal" or a beta distribution\'s (a, b), got {value!r}.'
    )


class AdditiveNoise(Photometric):
    """Add noise whose `std` and `mean` are shares of the value range.

    `distribution` is "uniform", "laplace", "normal", or the pair (a, b) of a beta distribution.
    With `per_channel=False` a pixel's channels get the same noise. Values are drawn `grain` pixels
    apart and interpolated, which makes the noise coarser and up to a third weaker.

    Example: `AdditiveNoise(0.1, "laplace")`
    """

    std: Span = params.span(low=0, high=10)
    distribution: Param[Named | Sequence[float], kernels.Law] = params.custom(
        _read_law, default="uniform"
    )
    mean: Span = params.span(default=0, low=-1, high=1, kw_only=True)
    per_channel: bool = params.flag(default=True, kw_only=True)
    grain: Span = params.span(default=1, low=1, kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(
            kernels.add_noise,
            takes=_TAKES,
            seed=params.new_seed(rng),
            law=self.distribution,
            std=params.uniform(rng, self.std),
            mean=params.uniform(rng, self.mean),
            per_channel=self.per_channel,
            grain=params.uniform(rng, self.grain),
        )


class MultiplicativeNoise(Photometric):
    """Speckle: multiply each value by a `factor` of its own. A bare `x` is `(1 - x, 1 + x)`.

    With `per_channel=False` a pixel's channels share a factor, and with `per_pixel=False` all
    pixels do.

    Example: `MultiplicativeNoise(0.3)`
    """

    factor: Span = params.span(default=0.1, around=1, low=0, high=100)
    per_channel: bool = params.flag(default=True, kw_only=True)
    per_pixel: bool = params.flag(default=True, kw_only=True)

    def draw(self, rng: Rng, view: View) -> Drawn:
        if self.per_pixel:
            return Kernel(
                kernels.multiply_noise,
                takes=_TAKES,
                seed=params.new_seed(rng),
                factor=self.factor,
                per_channel=self.per_channel,
            )
        if self.per_channel:
            return Curve(_scaled, factors=rng.uniform(*self.factor, view.channels))
        return Gain(params.uniform(rng, self.factor))


def _scaled(values: Array, factors: Array) -> Array:
    if 1 not in (len(factors), values.shape[-1]):
        check_drawn_for(len(factors), values)
    return values * factors


class ISONoise(Photometric):
    """A camera at high gain: bright specks, and hues that are off by a deviation of `hue` turns.

    A speck goes an `intensity` share of the way to white. On average a pixel gets `intensity`
    times the deviation of the picture's lightness of them.

    Example: `ISONoise(intensity=0.4)`
    """

    intensity: Span = params.span(default=(0.1, 0.5), low=0, high=10, kw_only=True)
    hue: Span = params.span(default=(0.005, 0.02), low=0, high=1, kw_only=True)

    needs_rgb = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(
            kernels.iso_noise,
            takes=_TAKES,
            seed=params.new_seed(rng),
            intensity=params.uniform(rng, self.intensity),
            turns=params.uniform(rng, self.hue),
        )


class ShotNoise(Photometric):
    """Poisson counts of photons in linear light (gamma 2.2). One is a `scale` share of white.

    Example: `ShotNoise(0.02)`
    """

    scale: Span = params.span(default=(0.002, 0.02), low=1e-9, high=1000)

    def draw(self, rng: Rng, view: View) -> Drawn:
        photon = params.uniform(rng, self.scale)
        return Kernel(kernels.shot_noise, takes=_TAKES, seed=params.new_seed(rng), photon=photon)


class SaltAndPepper(Photometric):
    """Turn each pixel white or black with the chance `amount`. A `salt` share of those are white.

    Example: `SaltAndPepper(0.05)`
    """

    amount: Span = params.span(default=(0.01, 0.06), low=0, high=1)
    salt: Span = params.span(default=0.5, low=0, high=1)

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Kernel(
            kernels.salt_and_pepper,
            takes=_TAKES,
            seed=params.new_seed(rng),
            amount=params.uniform(rng, self.amount),
            salt=params.uniform(rng, self.salt),
        )
