"""Fast noise: random bytes through a table of quantiles."""

import math
from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist
from typing import TypeVar

import cv2
import numpy as np

from augpipe.core.buffers import Array

Function = TypeVar("Function", bound=Callable[..., Array])

NOISES: set[Callable[..., Array]] = set()


def noise_of_its_own(function: Function) -> Function:
    """Marks a kernel that gets another `seed` for each slice of a scan."""
    NOISES.add(function)
    return function


def random_bytes(seed: int, shape: tuple[int, ...], dtype: type = np.uint8) -> Array:
    """Uniform values over the whole range of an unsigned integer type."""
    count = math.prod(shape)
    words = np.random.SFC64(seed).random_raw(count * np.dtype(dtype).itemsize // 8 + 1)
    return words.view(dtype)[:count].reshape(shape)


@lru_cache
def normal_quantiles(count: int) -> Array:
    """`count` equally likely values with mean 0 and standard deviation 1."""
    normal = NormalDist()
    values = np.array([normal.inv_cdf((index + 0.5) / count) for index in range(count)])
    return (values / values.std()).astype(np.float32)


def normal(seed: int, shape: tuple[int, ...]) -> Array:
    """float32 noise with standard deviation 1, reaching out to 4.3."""
    return normal_quantiles(2**16).take(random_bytes(seed, shape, np.uint16), mode="wrap")


@noise_of_its_own
def add_gaussian(pixels: Array, seed: int, std: float, mean: float, per_channel: bool) -> Array:
    """`std` and `mean` are fractions of the range. uint8 noise reaches out to 2.9 `std`."""
    height, width, channels = pixels.shape
    shape = (height, width * channels if per_channel else width)
    if pixels.dtype != np.uint8:
        grain = normal(seed, shape).reshape(height, width, -1)
        grain *= std
        return pixels + (grain + mean if mean else grain)
    table = np.rint((normal_quantiles(256) * std + mean) * 255).astype(np.int16)
    noise = cv2.LUT(random_bytes(seed, shape), table)
    if not per_channel:
        noise = noise.repeat(channels, axis=1)
    return cv2.add(pixels.reshape(height, -1), noise, dtype=cv2.CV_8U).reshape(pixels.shape)


def smooth_field(seed: int, size: tuple[int, int], sigma: float, reach: float) -> Array:
    """`[H,W,2]` white noise blurred by `sigma` pixels, whose longest vector is `reach` long."""
    # Noise this smooth holds no fine detail, so it is made on a coarse grid and enlarged.
    cell = max(1.0, sigma / 2)
    margin = math.ceil(3 * sigma / cell)
    rows, columns = (math.ceil(side / cell) + 1 for side in size)
    coarse = normal(seed, (rows + 2 * margin, columns + 2 * margin, 2))
    coarse = cv2.GaussianBlur(coarse, (0, 0), sigma / cell)[margin:-margin, margin:-margin]
    if cell > 4:
        coarse = cv2.resize(coarse, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    # Linear enlargement cannot make a vector longer.
    coarse = coarse * np.float32(reach / np.hypot(coarse[..., 0], coarse[..., 1]).max())
    return cv2.resize(coarse, size[::-1])


def blurred_field(seed: int, size: tuple[int, int], sigma: float, law: str) -> Array:
    """`[H,W,2]` white noise of -1..1, "normal" or "uniform", blurred by `sigma` pixels.

    The edge is repeated, and the two planes are blurred as one tall image. Both affect the field
    near the border, and match albumentations.
    """
    rng, tall = np.random.default_rng(seed), (2 * size[0], size[1])
    if law == "normal":
        white = rng.standard_normal(tall, np.float32)
        white /= np.abs(white).max()
    else:
        white = rng.random(tall, np.float32) * 2 - 1
    blurred = cv2.GaussianBlur(white, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)
    return np.dstack(np.split(blurred, 2))
