"""Rain, snow, fog and dirt. Sizes are fractions of the shorter side."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.render.opencv.noise import normal
from augpipe.render.opencv.pointwise import gain
from augpipe.transforms.kernels.channels import on_rgb
from augpipe.transforms.kernels.layers import enlarged, plasma, veil, white_of

_RAIN, _FOG, _SNOW = (0.85,), (0.88,), (1.0,)
# Streaks and flakes are drawn at a shorter side of at most this many pixels, and then enlarged.
_FINE = 400


def rain(
    pixels: Array, seed: int, amount: float, length: float, degrees: float, brightness: float
) -> Array:
    size, shrink = _canvas(pixels)
    reach = max(2, length * min(size))
    fall = np.array((math.sin(math.radians(degrees)), math.cos(math.radians(degrees)))) * reach
    room = np.array(size[::-1]) + np.abs(fall)
    rng = np.random.default_rng(seed)
    count = round(amount * room.prod() / reach)
    centers = rng.random((count, 1, 2)) * room - np.abs(fall) / 2
    halves = rng.uniform(0.3, 0.7, (count, 1, 1)) * (-fall, fall)
    streaks = np.floor(centers + halves).astype(np.int32)
    cover: Array = np.zeros(size, np.uint8)
    for layer, strength in enumerate((110, 170, 255)):
        cv2.polylines(cover, streaks[layer::3], False, (strength,))
    cover = cv2.GaussianBlur(cover, (3, 3), 0)
    if shrink > 1:
        cover = cv2.resize(cover, pixels.shape[1::-1])
    return veil(pixels if brightness == 1 else gain(pixels, brightness, 0), cover, _RAIN)


def snow(pixels: Array, seed: int, settled: float, flakes: float) -> Array:
    size, shrink = _canvas(pixels)
    cover: Array = np.zeros(size, np.uint8)
    rng = np.random.default_rng(seed)
    for side, strength in ((4, 255), (2, 230)):
        count = round(flakes * cover.size / 2 / side**2)
        y, x = (rng.random((2, count, 1, 1)) * np.reshape(size, (2, 1, 1, 1))).astype(np.intp)
        steps = np.arange(side)
        cover[(y + steps[:, None]) % size[0], (x + steps) % size[1]] = strength
    cover = cv2.blur(cover, (3, 3))
    if shrink > 1:
        cover = cv2.resize(cover, pixels.shape[1::-1])
    if settled:
        cover = cv2.max(cover, _brightest(pixels, settled))
    return veil(pixels, cover, _SNOW)


def _brightest(pixels: Array, fraction: float) -> Array:
    """A soft mask of the given fraction of the pixels that are brightest."""
    gray = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.shape[2] == 3 else pixels.mean(axis=2)
    if gray.dtype != np.uint8:
        gray = cv2.convertScaleAbs(gray, alpha=255 / white_of(pixels))
    step = max(1, min(gray.shape) // 64)
    darker = np.bincount(gray[::step, ::step].ravel()).cumsum()
    level = int(darker.searchsorted((1 - fraction) * darker[-1]))
    return cv2.addWeighted(gray, 8, gray, 0, 128 - 8 * level)


def _canvas(pixels: Array) -> tuple[tuple[int, int], float]:
    """The size on which drops are drawn, and how many times smaller than the image it is."""
    height, width = pixels.shape[:2]
    shrink = max(1, min(height, width) / _FINE)
    return (round(height / shrink), round(width / shrink)), shrink


def fog(pixels: Array, seed: int, density: float, patchiness: float) -> Array:
    depth = 1 + patchiness * (2 * plasma(seed, pixels.shape, 0.5) - 1)
    return veil(pixels, enlarged(1 - (1 - density) ** depth.clip(0), pixels), _FOG)


def spatter(
    pixels: Array, seed: int, amount: float, size: float, color: Sequence[float], opacity: float
) -> Array:
    height, width = pixels.shape[:2]
    cell = max(1, size * min(height, width) / 3)
    field = cv2.GaussianBlur(
        normal(seed, (math.ceil(height / cell), math.ceil(width / cell))), (0, 0), 1.2
    )
    if cell > 2:
        field = cv2.pyrUp(field)
    sample = field.ravel()[:: 1 + field.size // 4096]
    rank = int((1 - amount) * (len(sample) - 1))
    level, steepness = float(np.partition(sample, rank)[rank]), 2000 * cell
    field = cv2.resize(field, (width, height))
    cover = cv2.addWeighted(field, steepness, field, 0, 128 - steepness * level, dtype=cv2.CV_8U)
    return veil(pixels, cover, color, opacity)


@on_rgb
def gravel(pixels: Array, seed: int, count: int, size: float, region: Sequence[float]) -> Array:
    height, width = pixels.shape[:2]
    rng = np.random.default_rng(seed)
    centers = rng.uniform(region[:2], region[2:], (count, 1, 2)) * (width, height)
    angles = (np.arange(6) + rng.random((count, 6))) * (math.tau / 6)
    radii = rng.uniform(0.4, 1.2, (count, 1, 1)) * (size * min(height, width) / 2)
    outlines = centers + radii * np.stack([np.cos(angles), 0.75 * np.sin(angles)], axis=2)
    stones = np.floor(outlines).astype(np.int32)
    shadows = np.floor(outlines + radii * (0.15, 0.3)).astype(np.int32)
    tints = rng.uniform(0.3, 0.75, (count, 1)) * (1, 0.96, 0.9) * white_of(pixels)
    result = pixels.copy()
    dark = (0.12 * white_of(pixels),) * 3
    for stone, shadow, tint in zip(stones, shadows, tints.tolist(), strict=True):
        cv2.fillConvexPoly(result, shadow, dark)
        cv2.fillConvexPoly(result, stone, tint)
    return result
