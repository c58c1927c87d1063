"""Tone curves. Neighboring ones run as a single lookup."""

import math
from typing import Literal

import numpy as np

from augpipe.core import params
from augpipe.core.base_transform import Drawn
from augpipe.core.buffers import Array
from augpipe.core.columns import Number
from augpipe.core.params import Rng, Span, WholeSpan
from augpipe.core.steps import Curve, Gain, Measured, Pointwise
from augpipe.core.view import View
from augpipe.engine.transform import Photometric
from augpipe.render.measures import auto_contrast, contrast, equalize, through_table
from augpipe.render.opencv import color
from augpipe.render.opencv.pointwise import channel_means, invert_from


class Brightness(Photometric):
    """Multiply the pixel values by a random factor, and then add a random offset.

    Args:
        factor: The factor, where 1 changes nothing. A range to draw from; a number x means
            (1 - x, 1 + x).
        shift: The offset, as a fraction of the value range. A range to draw from; a number x means
            (-x, x).
        p: Probability of applying the transform.

    Example: `Brightness(0.4)`
    """

    factor: Span = params.span(default=0, around=1, low=0)
    shift: Span = params.span(default=0, around=0, kw_only=True)

    uses_rng = False
    draws_columns = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Gain(params.uniform(rng, self.factor), params.uniform(rng, self.shift))


class Contrast(Photometric):
    """Change the contrast by a random factor.

    Args:
        factor: Factor on the distance from the image's mean gray. A range to draw from; a number x
            means (1 - x, 1 + x).
        keep_range: Whether each channel uses its own mean, and is clipped to its original minimum
            and maximum, as in nnU-Net.
        p: Probability of applying the transform.

    Example: `Contrast(0.6)`
    """

    factor: Span = params.span(around=1, low=0)
    keep_range: bool = params.flag(default=False, kw_only=True)

    uses_rng = False
    draws_columns = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        measure = _contrast_within_range if self.keep_range else contrast
        return Measured(measure, factor=params.uniform(rng, self.factor))


def _contrast_within_range(pixels: Array, white: float, factor: float) -> Pointwise:
    low, high = (np.float32(end / white) for end in color.extremes(pixels))
    bias = np.float32(np.multiply(channel_means(pixels), (1 - factor) / white))
    return Curve(_clipped_gain, factor=factor, bias=bias, low=low, high=high)


def _clipped_gain(values: Array, factor: float, bias: Array, low: Array, high: Array) -> Array:
    return (values * factor + bias).clip(low, high)


class Gamma(Photometric):
    """Apply gamma correction with a random exponent.

    Args:
        factor: Exponent for the values in 0..1: above 1 darkens, and below 1 brightens. A range to
            draw from; a number x means (1 - x, 1 + x).
        keep_stats: Whether the curve spans each channel's own range, and the channel then gets its
            mean and standard deviation back, as in nnU-Net.
        p: Probability of applying the transform.

    Example: `Gamma(0.5)`
    """

    factor: Span = params.span(around=1, low=1e-3)
    keep_stats: bool = params.flag(default=False, kw_only=True)

    uses_rng = False
    draws_columns = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        factor = params.uniform(rng, self.factor)
        if self.keep_stats:
            return Measured(_gamma_with_same_stats, factor=factor)
        return Curve(_power, factor=factor)


def _gamma_with_same_stats(pixels: Array, white: float, factor: float) -> Pointwise:
    low, high = (np.float32(end / white) for end in color.extremes(pixels))
    curve = {"factor": factor, "low": low, "span": np.maximum(high - low, 1e-7)}
    before = pixels / np.float32(white)
    (mean, std), (new_mean, new_std) = map(_moments, (before, _scaled_power(before, **curve)))
    gain = std / np.maximum(new_std, 1e-7)
    return Curve(_scaled_power, **curve, gain=gain, bias=mean - new_mean * gain)


def _moments(values: Array) -> Array:
    """The mean and the standard deviation of each channel."""
    planes = np.moveaxis(values, -1, 0)
    return np.array([(plane.mean(), plane.std()) for plane in planes], np.float32).T


def _scaled_power(
    values: Array, factor: float, low: Array, span: Array, gain: Number = 1, bias: Number = 0
) -> Array:
    return _power(((values - low) / span).clip(min=0), factor) * gain + bias


def _power(values: Array, factor: float) -> Array:
    if values.size <= 256:
        return values**factor
    # NumPy's vectorized power is ten times slower on zeros, so ones replace them meanwhile.
    black = values == 0
    result = values + black
    result **= factor
    result -= black
    return result


class Invert(Photometric):
    """Invert the pixel values, which gives the negative.

    Args:
        p: Probability of applying the transform.

    Example: `Invert()`
    """

    uses_rng = False
    draws_columns = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Gain(-1, 1)


class Solarize(Photometric):
    """Invert the pixel values at or above a threshold.

    Args:
        threshold: The threshold, as a fraction of the value range. A range to draw from, or a fixed
            number.
        p: Probability of applying the transform.

    Example: `Solarize(0.5)`
    """

    threshold: Span = params.span(default=0.5, low=0, high=1)

    uses_rng = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        return solarizing(params.uniform(rng, self.threshold))


def solarizing(threshold: float) -> Curve:
    curve = Curve(_solarize, threshold=threshold)
    curve.shortcut = lambda pixels: invert_from(pixels, math.ceil(threshold * 255 - 1e-5))
    return curve


def _solarize(values: Array, threshold: float) -> Array:
    return np.where(values >= threshold, 1 - values, values)


class Posterize(Photometric):
    """Reduce the number of levels, by keeping the highest bits of each 8-bit value.

    Args:
        bits: Number of bits to keep, from 0 to 8. A range to draw from, or a fixed number.
        p: Probability of applying the transform.

    Example: `Posterize(2)`
    """

    bits: WholeSpan = params.span(default=4, low=0, high=8, whole=True)

    uses_rng = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        return posterizing(params.between(rng, *self.bits))


def posterizing(bits: int) -> Curve:
    curve = Curve(_posterize, bits=bits)
    curve.shortcut = lambda pixels: pixels & (256 - 2 ** (8 - bits))
    return curve


def _posterize(values: Array, bits: int) -> Array:
    step = 2 ** (8 - bits)
    return np.floor((values * 255 + 0.5) / step) * (step / 255)


class Equalize(Photometric):
    """Equalize the histogram of each channel, with 256 bins.

    Args:
        method: "pillow" or "opencv": the library whose result to give.
        p: Probability of applying the transform.

    Example: `Equalize()`
    """

    method: Literal["pillow", "opencv"] = params.choice(default="pillow", kw_only=True)

    uses_rng = False
    draws_columns = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Measured(equalize if self.method == "pillow" else _equalize_as_opencv)


def _equalize_as_opencv(pixels: Array, white: float) -> Pointwise:
    counts = color.histograms(pixels, white)
    darkest = counts[(counts > 0).argmax(axis=0), np.arange(counts.shape[1])]
    rest = counts.sum(axis=0) - darkest
    table = np.rint((counts.cumsum(axis=0) - darkest).clip(min=0) * 255 / np.maximum(rest, 1))
    return Curve(through_table, table=np.where(rest > 0, table, np.arange(256)[:, None]) / 255)


class AutoContrast(Photometric):
    """Stretch each channel to the whole value range.

    Args:
        cutoff: Fraction of the pixels to ignore at the dark end, and again at the bright end.
        p: Probability of applying the transform.

    Example: `AutoContrast(cutoff=0.05)`
    """

    cutoff: float = params.number(default=0, low=0, high=0.49)

    uses_rng = False
    draws_columns = True

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Measured(auto_contrast, cutoff=self.cutoff)
