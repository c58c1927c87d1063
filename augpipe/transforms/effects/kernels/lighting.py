"""Uneven light, shadows and flares. Positions are (x, y) in fractions of the image's sides."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.render.opencv.pointwise import channel_means
from augpipe.transforms.kernels.channels import on_rgb
from augpipe.transforms.kernels.layers import coarse_grid, enlarged, relight, white_of


def ramp(size: Sequence[int], degrees: float) -> Array:
    y, x = coarse_grid(size)
    across = math.cos(math.radians(degrees)) * size[1]
    down = -math.sin(math.radians(degrees)) * size[0]
    return 0.5 + ((x - 0.5) * across + (y - 0.5) * down) / (abs(across) + abs(down))


def corner(size: Sequence[int], place: Sequence[float]) -> Array:
    return 1 - np.sqrt(_squared_distance(size, place, math.hypot(*size[:2])))


def spot(size: Sequence[int], place: Sequence[float], sigma: float) -> Array:
    return np.exp(_squared_distance(size, place, sigma * max(size[:2])) / -2)


def vignette(size: Sequence[int]) -> Array:
    return _squared_distance(size, (0.5, 0.5), math.hypot(*size[:2]) / 2)


def _squared_distance(size: Sequence[int], place: Sequence[float], unit: float) -> Array:
    y, x = coarse_grid(size)
    return ((x - place[0]) * (size[1] / unit)) ** 2 + ((y - place[1]) * (size[0] / unit)) ** 2


def illuminate(
    pixels: Array, pattern: Callable[..., Array], gain: float, contrast: float, **layout: object
) -> Array:
    cover = enlarged(pattern(size=pixels.shape, **layout), pixels)
    mean = float(np.mean(channel_means(pixels))) / white_of(pixels) if contrast else 0
    return relight(pixels, cover, gain + contrast, -contrast * mean)


def cast_shadows(pixels: Array, polygons: Array, darkness: float, softness: float) -> Array:
    """`softness` is the width of the edge, as a fraction of the shorter side."""
    height, width = pixels.shape[:2]
    edge = 2 * round(softness * min(height, width) / 2) + 1
    corners = np.rint(polygons * (width, height) - 0.5).astype(np.int32)
    left, top = np.maximum(corners.min(axis=(0, 1)) - edge, 0).tolist()
    right, bottom = (corners.max(axis=(0, 1)) + edge + 1).tolist()
    result = pixels.copy()
    window = result[top:bottom, left:right]
    cover = np.zeros(window.shape[:2], np.uint8)
    for polygon in corners:
        cv2.fillPoly(cover, [polygon], (255,), offset=(-left, -top))
    window[...] = relight(window, cv2.blur(cover, (edge, edge)), -darkness)
    return result


@on_rgb
def flare(
    pixels: Array, place: Sequence[float], radius: float, color: Sequence[float], ghosts: Array
) -> Array:
    """A row of `ghosts` is a circle's position (0 at the sun, 1 at the center), radius and RGB."""
    height, width = pixels.shape[:2]
    shrink = max(1, max(height, width) / 160)
    rows, columns = math.ceil(height / shrink), math.ceil(width / shrink)
    shorter, sun = min(rows, columns), np.array(place) * (columns, rows) - 0.5
    across = (np.arange(columns, dtype=np.float32) - float(sun[0])) / (radius * shorter)
    down = (np.arange(rows, dtype=np.float32)[:, None] - float(sun[1])) / (radius * shorter)
    glow = 1.3 / (1 + 6 * (across**2 + down**2))
    light = cv2.merge([glow * value for value in color])
    center = (np.array((columns, rows)) - 1) / 2
    for way, reach, *tint in ghosts.tolist():
        x, y = np.rint(sun + way * (center - sun)).astype(int).tolist()
        disc = cv2.circle(np.zeros_like(light), (x, y), round(reach * shorter), tint, -1)
        light += disc
    shade = 1 - np.minimum(cv2.blur(light, (3, 3)), 1)
    # A screen blend: the light removes a fraction of each pixel's distance to white.
    if pixels.dtype != np.uint8:
        return 1 - (1 - pixels) * enlarged(shade, pixels)
    missing = cv2.multiply(~pixels, enlarged(shade, pixels), scale=1 / 255)
    return np.invert(missing, out=missing)
