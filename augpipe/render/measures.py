"""The reference definitions of the `Measured` steps that the fused kernel also implements."""

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.steps import ColorMatrix, Curve, Gain, Pointwise
from augpipe.render.opencv import color


def contrast(pixels: Array, white: float, factor: float) -> Pointwise:
    return Gain(factor, (1 - factor) * color.mean_gray(pixels) / white)


def jitter(
    pixels: Array, white: float, brightness: float, contrast: float, saturation: float, hue: float
) -> Pointwise:
    factor = brightness * contrast
    bias = (brightness - factor) * color.mean_gray(pixels) / white
    if pixels.shape[2] == 1:
        return Gain(factor, bias)
    return ColorMatrix(np.multiply(color.saturation_and_hue(saturation, hue), factor), bias)


def equalize(pixels: Array, white: float) -> Pointwise:
    counts = color.histograms(pixels, white)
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


def auto_contrast(pixels: Array, white: float, cutoff: float) -> Pointwise:
    if cutoff:
        counts = color.histograms(pixels, white)
        cut = int(counts[:, 0].sum() * cutoff)
        low = (counts.cumsum(axis=0) > cut).argmax(axis=0) / 255
        high = 1 - (counts[::-1].cumsum(axis=0) > cut).argmax(axis=0) / 255
    else:
        low, high = (extreme / white for extreme in color.extremes(pixels))
    flat = high - low < 1e-9
    return Curve(_stretch, low=np.where(flat, 0, low), span=np.where(flat, 1, high - low))


def _stretch(values: Array, low: Array, span: Array) -> Array:
    return (values - low.astype(np.float32)) / span.astype(np.float32)
