"""Blending light and color into an image, which is uint8 or float32.

A cover is an alpha mask `[H, W]`: how much of an effect each pixel gets, in 0..255 or 0..1.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.render.opencv.noise import normal
from augpipe.transforms.kernels.channels import on_rgb

# Smooth covers are computed on a grid with at most this many points a side, and enlarged.
_COARSE = 64


def white_of(pixels: Array) -> int:
    return 255 if pixels.dtype == np.uint8 else 1


def coarse_grid(size: Sequence[int]) -> tuple[Array, Array]:
    """A column of y and a row of x, in fractions of the sides, at the centers of coarse cells."""
    sides = min(size[0], _COARSE), min(size[1], _COARSE)
    y, x = ((np.arange(n, dtype=np.float32) + 0.5) / n for n in sides)
    return y[:, None], x[None]


def enlarged(cover: Array, pixels: Array) -> Array:
    """A coarse float cover, at the size and in the dtype of `pixels`."""
    if pixels.dtype == np.uint8:
        cover = cv2.convertScaleAbs(cover, alpha=255)
    return cv2.resize(cover, pixels.shape[1::-1])


def plasma(seed: int, size: Sequence[int], roughness: float) -> Array:
    """Coarse clouds from 0 to 1. Each halving of the detail has `roughness` times the weight."""
    longest = max(size[:2])
    field: Array = np.zeros((1, 1), np.float32)
    lots, used = normal(seed, (2 * min(longest + 3, 130) ** 2 + 16,)), 0
    for octave in range(min(6, max(1, longest.bit_length() - 2))):
        rows, columns = (math.ceil(side / longest * 4 * 2**octave) for side in size[:2])
        field = cv2.resize(field, (columns, rows), interpolation=cv2.INTER_CUBIC)
        field = field + lots[used : used + field.size].reshape(field.shape) * roughness**octave
        used += field.size
    return cv2.normalize(field, field, 0, 1, cv2.NORM_MINMAX)


def _spread(cover: Array, pixels: Array) -> Array:
    """The cover in the shape and dtype of `pixels`."""
    if cover.dtype != pixels.dtype:
        cover = cover * np.float32(1 / 255)
    channels = pixels.shape[2]
    if channels == 3:
        return cv2.cvtColor(cover, cv2.COLOR_GRAY2RGB)
    return cover[..., None].repeat(channels, axis=2)


def relight(pixels: Array, cover: Array, gain: float, bias: float = 0) -> Array:
    """`pixels + cover * (gain * pixels + bias)`, where `bias` is a fraction of white."""
    rows = pixels.reshape(len(pixels), -1)
    weights = _spread(cover, pixels).reshape(rows.shape)
    if pixels.dtype != np.uint8:
        return (rows + weights * (rows * gain + bias)).reshape(pixels.shape)
    if bias:
        change = cv2.multiply(rows, weights, scale=gain / 255, dtype=cv2.CV_16S)
        change = cv2.addWeighted(change, 1, weights, bias, 0, dtype=cv2.CV_16S)
        return cv2.add(rows, change, dtype=cv2.CV_8U).reshape(pixels.shape)
    change = cv2.multiply(rows, weights, weights, abs(gain) / 255)
    return (cv2.add if gain > 0 else cv2.subtract)(rows, change, change).reshape(pixels.shape)


def veil(pixels: Array, cover: Array, color: Sequence[float], opacity: float = 1) -> Array:
    """Blend towards `color`, which is one 0..1 value or one for each channel."""
    channels = pixels.shape[2]
    if len(color) not in (1, channels):
        raise ValueError(
            f"color has {len(color)} values for {channels} channel(s). Give a single one."
        )
    weights = _spread(cover, pixels)
    if pixels.dtype != np.uint8:
        return pixels + weights * opacity * (np.array(color, np.float32) - pixels)
    rows, flat = pixels.reshape(len(pixels), -1), weights.reshape(len(pixels), -1)
    kept = cv2.multiply(rows, flat, scale=opacity / 255)
    cv2.subtract(rows, kept, kept)
    if len(color) == 1:
        return cv2.addWeighted(kept, 1, flat, color[0] * opacity, 0, kept).reshape(pixels.shape)
    tint = cv2.merge([cv2.convertScaleAbs(cover, alpha=value * opacity) for value in color])
    return cv2.add(kept, tint.reshape(rows.shape), kept).reshape(pixels.shape)


@on_rgb
def paste(pixels: Array, patch: Array, top: int, left: int, opacity: float) -> Array:
    """Lay a uint8 RGB or RGBA `patch`, which fits, over RGB `pixels`."""
    result = pixels.copy()
    window = result[top : top + patch.shape[0], left : left + patch.shape[1]]
    colors = patch if patch.shape[2] == 3 else cv2.cvtColor(patch, cv2.COLOR_RGBA2RGB)
    if pixels.dtype != np.uint8:
        colors = colors / np.float32(255)
    if patch.shape[2] == 4:
        weights = patch[..., 3] * np.float32(opacity / 255)
        colors = cv2.blendLinear(colors, window, weights, 1 - weights)
    elif opacity < 1:
        colors = cv2.addWeighted(colors, opacity, window, 1 - opacity, 0)
    window[...] = colors
    return result


def stamp(pixels: Array, cover: Array, top: int, left: int, color: Sequence[float]) -> Array:
    """`veil` for a small cover, which is cut off where it hangs over the bottom or the right."""
    result = pixels.copy()
    window = result[top : top + cover.shape[0], left : left + cover.shape[1]]
    window[...] = veil(window, cover[: window.shape[0], : window.shape[1]], color)
    return result
