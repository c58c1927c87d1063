"""Additive, multiplicative, sensor and salt-and-pepper noise."""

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
    """Add random noise from a uniform, Laplace, normal or beta distribution.

    Args:
        std: Standard deviation, as a fraction of the value range. A range to draw from, or a fixed
            number.
        distribution: "uniform", "laplace", "normal", or the pair (a, b) of a beta distribution.
        mean: Mean, as a fraction of the value range. A range to draw from, or a fixed number.
        per_channel: Whether each channel of a pixel gets its own noise.
        grain: Distance in pixels between the random values, which are interpolated. Above 1 the
            noise is coarser, and up to a third weaker. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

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
    """Multiply each value by its own random factor (speckle noise).

    Args:
        factor: The factor. A range to draw from; a number x means (1 - x, 1 + x).
        per_channel: Whether each channel gets its own factor.
        per_pixel: Whether each pixel gets its own factor.
        p: Probability of applying the transform.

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
    """Add the random noise of a camera at high ISO: brighter pixels and shifted hues.

    Args:
        intensity: Fraction of the way to white that one noise event moves a pixel. The mean number
            of events per pixel is this times the standard deviation of the image's lightness. A
            range to draw from, or a fixed number.
        hue: Standard deviation of the hue, as a fraction of the color circle. A range to draw from,
            or a fixed number.
        p: Probability of applying the transform.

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
    """Add random Poisson noise, by counting photons in linear light (gamma 2.2).

    Args:
        scale: Brightness of one photon, as a fraction of white. More is noisier. A range to draw
            from, or a fixed number.
        p: Probability of applying the transform.

    Example: `ShotNoise(0.02)`
    """

    scale: Span = params.span(default=(0.002, 0.02), low=1e-9, high=1000)

    def draw(self, rng: Rng, view: View) -> Drawn:
        photon = params.uniform(rng, self.scale)
        return Kernel(kernels.shot_noise, takes=_TAKES, seed=params.new_seed(rng), photon=photon)


class SaltAndPepper(Photometric):
    """Set random pixels to white or black.

    Args:
        amount: Probability of changing each pixel. A range to draw from, or a fixed number.
        salt: Fraction of the changed pixels that become white. A range to draw from, or a fixed
            number.
        p: Probability of applying the transform.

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
