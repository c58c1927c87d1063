"""Tone curves. Neighbouring ones run as a single lookup."""

import math

import numpy as np

from augpipe.core import params
from augpipe.core.params import Rng, Span, WholeSpan
from augpipe.core.steps import Curve, Gain, Measured, Pointwise
from augpipe.core.transform import Drawn, Photometric
from augpipe.core.view import View
from augpipe.kernels import colour
from augpipe.kernels.buffers import Array
from augpipe.kernels.pointwise import invert_from

__all__ = [
    "AutoContrast",
    "Brightness",
    "Contrast",
    "Equalize",
    "Gamma",
    "Invert",
    "Posterize",
    "Solarize",
]


class Brightness(Photometric):
    """Multiply by `factor`, and then add `shift`, a share of the value range.

    Example: `Brightness(0.4)`
    """

    factor: Span = params.span(default=0, around=1, low=0)
    shift: Span = params.span(default=0, around=0, kw_only=True)

    _random = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Gain(params.uniform(rng, self.factor), params.uniform(rng, self.shift))


class Contrast(Photometric):
    """Multiply the distance from the picture's mean gray by `factor`.

    Example: `Contrast(0.6)`
    """

    factor: Span = params.span(around=1, low=0)

    _random = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Measured(contrast, factor=params.uniform(rng, self.factor))


def contrast(pixels: Array, white: float, factor: float) -> Pointwise:
    return Gain(factor, (1 - factor) * colour.mean_gray(pixels) / white)


class Gamma(Photometric):
    """Raise 0..1 values to the power `factor`: above 1 darkens, below 1 brightens.

    Example: `Gamma(0.5)`
    """

    factor: Span = params.span(around=1, low=1e-3)

    _random = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Curve(_power, factor=params.uniform(rng, self.factor))


def _power(values: Array, factor: float) -> Array:
    return values**factor


class Invert(Photometric):
    """Make the negative.

    Example: `Invert()`
    """

    _random = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Gain(-1, 1)


class Solarize(Photometric):
    """Invert the values at or above `threshold`, a share of the value range.

    Example: `Solarize(0.5)`
    """

    threshold: Span = params.span(default=0.5, low=0, high=1)

    _random = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        return solarizing(params.uniform(rng, self.threshold))


def solarizing(threshold: float) -> Curve:
    curve = Curve(_solarize, threshold=threshold)
    curve._shortcut = lambda pixels: invert_from(pixels, math.ceil(threshold * 255 - 1e-5))
    return curve


def _solarize(values: Array, threshold: float) -> Array:
    return np.where(values >= threshold, 1 - values, values)


class Posterize(Photometric):
    """Keep the highest `bits` of each 8-bit value.

    Example: `Posterize(2)`
    """

    bits: WholeSpan = params.span(default=4, low=0, high=8, whole=True)

    _random = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        return posterizing(params.between(rng, *self.bits))


def posterizing(bits: int) -> Curve:
    curve = Curve(_posterize, bits=bits)
    curve._shortcut = lambda pixels: pixels & (256 - 2 ** (8 - bits))
    return curve


def _posterize(values: Array, bits: int) -> Array:
    step = 2 ** (8 - bits)
    return np.floor((values * 255 + 0.5) / step) * (step / 255)


class Equalize(Photometric):
    """Flatten each channel's histogram, by the `method` of "pillow" or "opencv". It has 256 bins.

    Example: `Equalize()`
    """

    method: str = params.choice(("pillow", "opencv"), default="pillow", kw_only=True)

    _random = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Measured(equalize if self.method == "pillow" else _equalize_as_opencv)


def _equalize_as_opencv(pixels: Array, white: float) -> Pointwise:
    counts = colour.histograms(pixels, white)
    darkest = counts[(counts > 0).argmax(axis=0), np.arange(counts.shape[1])]
    rest = counts.sum(axis=0) - darkest
    table = np.rint((counts.cumsum(axis=0) - darkest).clip(min=0) * 255 / np.maximum(rest, 1))
    return Curve(through_table, table=np.where(rest > 0, table, np.arange(256)[:, None]) / 255)


def equalize(pixels: Array, white: float) -> Pointwise:
    counts = colour.histograms(pixels, white)
    last_bin = counts[255 - (counts[::-1] > 0).argmax(axis=0), np.arange(counts.shape[1])]
    step = (counts.sum(axis=0) - last_bin) // 255
    table = (counts.cumsum(axis=0) - counts + step // 2) // np.maximum(step, 1)
    return Curve(through_table, table=np.where(step > 0, table, np.arange(256)[:, None]) / 255)


def through_table(values: Array, table: Array) -> Array:
    """The curve through the 256 rows of `table`, with a column for each channel."""
    places = values * 255
    below = places.astype(np.intp)
    columns = np.arange(table.shape[1])
    low, high = (
        table.take(row * len(columns) + columns) for row in (below, np.minimum(below + 1, 255))
    )
    return low + (high - low) * (places - below)


class AutoContrast(Photometric):
    """Stretch each channel to the whole range, ignoring a `cutoff` share of pixels at each end.

    Example: `AutoContrast(cutoff=0.05)`
    """

    cutoff: float = params.number(default=0, low=0, high=0.49)

    _random = False

    def draw(self, rng: Rng, view: View) -> Drawn:
        return Measured(auto_contrast, cutoff=self.cutoff)


def auto_contrast(pixels: Array, white: float, cutoff: float) -> Pointwise:
    if cutoff:
        counts = colour.histograms(pixels, white)
        cut = int(counts[:, 0].sum() * cutoff)
        low = (counts.cumsum(axis=0) > cut).argmax(axis=0) / 255
        high = 1 - (counts[::-1].cumsum(axis=0) > cut).argmax(axis=0) / 255
    else:
        low, high = (extreme / white for extreme in colour.extremes(pixels))
    flat = high - low < 1e-9
    return Curve(_stretch, low=np.where(flat, 0, low), span=np.where(flat, 1, high - low))


def _stretch(values: Array, low: Array, span: Array) -> Array:
    return (values - low.astype(np.float32)) / span.astype(np.float32)
