"""Noise that is not Gaussian. Strengths are fractions of the value range."""

import math
from functools import lru_cache
from typing import TypeAlias

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.render.opencv.noise import noise_of_its_own, normal, normal_quantiles, random_bytes
from augpipe.render.opencv.resample import resize
from augpipe.transforms.kernels.channels import on_rgb

Law: TypeAlias = str | tuple[float, float]
"""The name of a distribution, or the two parameters of a beta distribution."""

_GAMMA = 2.2
# With more photons than this at white, making the table costs more than drawing each pixel.
_TABLED_PHOTONS = 1000


@lru_cache(64)
def _quantiles(law: Law, count: int) -> Array:
    """`count` equally likely values with mean 0 and standard deviation 1."""
    if law == "normal":
        return normal_quantiles(count)
    values = (np.arange(count) + 0.5) / count - 0.5
    if law == "laplace":
        values = -np.sign(values) * np.log1p(-2 * np.abs(values))
    elif isinstance(law, tuple):
        # Over the logit the density is smooth, even where it has poles at 0 and 1.
        logit = np.linspace(-100, 100, 40_001)
        log_x, log_rest = -np.logaddexp(0, -logit), -np.logaddexp(0, logit)
        density = np.exp(law[0] * log_x + law[1] * log_rest)
        below = (density.cumsum() - density / 2) / density.sum()
        values = np.interp(values + 0.5, below, np.exp(log_x))
    return ((values - values.mean()) / values.std()).astype(np.float32)


@noise_of_its_own
def add_noise(
    pixels: Array, seed: int, law: Law, std: float, mean: float, per_channel: bool, grain: float
) -> Array:
    height, width, channels = pixels.shape
    shape = (math.ceil(height / grain), math.ceil(width / grain), channels if per_channel else 1)
    if pixels.dtype == np.uint8:
        table = np.rint((_quantiles(law, 256) * std + mean) * 255).astype(np.int16)
        noise = cv2.LUT(random_bytes(seed, (shape[0], shape[1] * shape[2])), table).reshape(shape)
    else:
        noise = _quantiles(law, 2**16).take(random_bytes(seed, shape, np.uint16)) * std + mean
    if grain > 1:
        noise = resize(noise, (height, width), "linear")
    if pixels.dtype != np.uint8:
        return pixels + noise
    rows = _rows(noise, channels)
    return cv2.add(pixels.reshape(rows.shape), rows, dtype=cv2.CV_8U).reshape(pixels.shape)


@noise_of_its_own
def multiply_noise(
    pixels: Array, seed: int, factor: tuple[float, float], per_channel: bool
) -> Array:
    height, width, channels = pixels.shape
    shape = (height, width, channels if per_channel else 1)
    low, high = factor
    if pixels.dtype != np.uint8:
        fractions = random_bytes(seed, shape, np.uint16) * np.float32(1 / 65535)
        return pixels * (fractions * (high - low) + low)
    rows = _rows(random_bytes(seed, shape), channels)
    factors = cv2.LUT(rows, np.linspace(low, high, 256, dtype=np.float32))
    return cv2.multiply(pixels.reshape(rows.shape), factors, dtype=cv2.CV_8U).reshape(pixels.shape)


@noise_of_its_own
@on_rgb
def iso_noise(pixels: Array, seed: int, intensity: float, turns: float) -> Array:
    is_bytes = pixels.dtype == np.uint8
    colors = pixels * np.float32(1 / 255) if is_bytes else pixels.clip(0, 1)
    hue, light, saturation = cv2.split(cv2.cvtColor(colors, cv2.COLOR_RGB2HLS))
    rate = cv2.meanStdDev(light)[1][0] * intensity
    lifts = np.minimum(np.arange(12, dtype=np.float32) * intensity, 1)
    table = _poisson_quantiles(rate, lifts, 2**16)
    light += table.take(random_bytes(seed, light.shape, np.uint16)) * (1 - light)
    if turns:
        hue += normal(seed + 1, hue.shape) * (360 * turns)
        hue -= np.floor(hue / 360) * 360
    colors = cv2.cvtColor(cv2.merge([hue, light, saturation]), cv2.COLOR_HLS2RGB)
    return cv2.convertScaleAbs(colors, alpha=255) if is_bytes else colors


@noise_of_its_own
def shot_noise(pixels: Array, seed: int, photon: float) -> Array:
    """`photon` is the brightness of one photon, as a fraction of white in linear light."""
    if pixels.dtype == np.uint8 and photon * _TABLED_PHOTONS >= 1:
        light = np.minimum(np.arange(math.ceil(1 / photon) + 1) * photon, 1)
        levels = np.rint(light ** (1 / _GAMMA) * 255).astype(np.uint8)
        table = _poisson_quantiles((np.arange(256) / 255) ** _GAMMA / photon, levels, 256)
        places = pixels.astype(np.uint16) << 8
        places |= random_bytes(seed, pixels.shape)
        return table.take(places)
    white = 255 if pixels.dtype == np.uint8 else 1
    counts = np.random.default_rng(seed).poisson((pixels.clip(0) / white) ** _GAMMA / photon)
    values = np.minimum(counts * photon, 1).astype(np.float32) ** (1 / _GAMMA)
    return values if white == 1 else np.rint(values * white).astype(np.uint8)


def _poisson_quantiles(rates: Array, outcomes: Array, count: int) -> Array:
    """For each rate, `count` equally likely `outcomes[k]`. The last outcome includes the tail."""
    k, rates = np.arange(len(outcomes)), rates[:, None] + 1e-300
    probabilities = np.exp(k * np.log(rates) - rates - np.log(np.maximum(k, 1)).cumsum())
    ends = np.rint(probabilities.cumsum(axis=1) * count).astype(np.intp)
    ends[:, -1] = count
    return np.tile(outcomes, len(rates)).repeat(np.diff(ends, prepend=0).ravel())


def scattered(seed: int, shape: tuple[int, ...], amount: float) -> Array:
    """A bool array in which each entry is True with probability `amount`."""
    return random_bytes(seed, shape, np.uint32) < round(amount * 2**32)


@noise_of_its_own
def salt_and_pepper(pixels: Array, seed: int, amount: float, salt: float) -> Array:
    lots = random_bytes(seed, (pixels.shape[0] * pixels.shape[1],), np.uint32)
    places = np.flatnonzero(lots < round(amount * 2**32))
    salty = lots[places] < round(amount * salt * 2**32)
    values = salty * pixels.dtype.type(255 if pixels.dtype == np.uint8 else 1)
    result = pixels.copy()
    for plane in result.reshape(len(lots), -1).T:
        plane[places] = values
    return result


@noise_of_its_own
def drop_values(pixels: Array, seed: int, amount: float, fill: tuple[float, ...]) -> Array:
    channels = pixels.shape[2]
    if len(fill) not in (1, channels):
        raise ValueError(f"fill has {len(fill)} values for {channels} channels.")
    values = np.clip(fill, 0, 1)
    values = (np.rint(values * 255) if pixels.dtype == np.uint8 else values).astype(pixels.dtype)
    places = np.flatnonzero(scattered(seed, pixels.shape, amount))
    result = pixels.copy()
    result.reshape(-1)[places] = values[places % len(values)]
    return result


def _rows(noise: Array, channels: int) -> Array:
    """`[H, W * channels]`, with a single plane repeated for every channel."""
    if noise.shape[2] != channels:
        noise = cv2.merge([noise] * channels) if channels <= 4 else noise.repeat(channels, axis=2)
    return noise.reshape(len(noise), -1)
