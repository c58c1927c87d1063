"""What a scanner does to a volume `[D,H,W,C]` of float32 values, where 0 is no signal.

An MRI scanner measures the spectrum, k-space, and shows the magnitude of its inverse transform.
Where an artifact depends on one axis of k-space alone, only that axis is transformed.
"""

import itertools
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.render.opencv.filters import window_of
from augpipe.render.opencv.noise import noise_of_its_own, normal
from augpipe.render.volume.resampler import resample
from augpipe.render.volume.voxels import Stage

_UNCHANGED = np.ones(1, np.float32)


def _powers(order: int) -> list[tuple[int, ...]]:
    """The exponents of z, y and x in each term of a polynomial."""
    return [each for each in itertools.product(range(order + 1), repeat=3) if sum(each) <= order]


def bias_field(
    pixels: Array, seed: int, ends: tuple[float, float], order: int, per_channel: bool
) -> Array:
    """Multiply by the exponential of a polynomial whose coefficients lie between `ends`."""
    shape = pixels.shape[3] if per_channel else 1, len(_powers(order))
    coefficients = np.random.default_rng(seed).uniform(*ends, shape).T
    z, y, x = (((2 * np.arange(n) + 1) / n - 1).astype(np.float32) for n in pixels.shape[:3])
    planes = np.zeros((order + 1, len(y), len(x), coefficients.shape[1]), np.float32)
    for (i, j, k), factors in zip(_powers(order), coefficients.astype(np.float32), strict=True):
        planes[i] += np.outer(y**j, x**k)[..., None] * factors
    result = np.empty_like(pixels)
    for place, plane, into in zip(z, pixels, result, strict=True):
        field = planes[order]
        for lower in planes[:order][::-1]:
            field = field * place + lower
        np.multiply(plane, np.exp(np.minimum(field, 80)), out=into)
    return result


@noise_of_its_own
def rician(pixels: Array, seed: int, std: float) -> Array:
    real, imaginary = normal(seed, (2, *pixels.shape)) * np.float32(std)
    real += pixels
    return np.sqrt(real * real + imaginary * imaginary)


def truncate(pixels: Array, share: float, axes: Sequence[int]) -> Array:
    """Remove the given outer fraction of k-space along each of `axes`."""
    for axis in axes:
        side = pixels.shape[axis]
        pixels = _weighted(pixels, axis, np.arange(side // 2 + 1) <= (1 - share) * side / 2)
    return np.abs(pixels)


def ghost(pixels: Array, axis: int, count: int, intensity: float, keep: float) -> Array:
    """Weaken every `count`-th plane of k-space, except in the central fraction `keep`."""
    side = pixels.shape[axis]
    waves = np.arange(side // 2 + 1)
    weakened = (waves % count == 0) & (waves > keep * side / 2)
    return np.abs(_weighted(pixels, axis, 1 - intensity * weakened))


def _weighted(pixels: Array, axis: int, weights: Array) -> Array:
    spectrum = np.fft.rfft(pixels, axis=axis)
    spectrum *= weights.astype(np.float32).reshape(-1, *[1] * (3 - axis))
    return np.fft.irfft(spectrum, pixels.shape[axis], axis)


def spike(pixels: Array, waves: Array, phases: Array, intensity: float) -> Array:
    """Add `intensity` times the center of k-space at each of `[N,3]` `waves`, with its phase."""
    height = np.float32(intensity) * pixels.mean(axis=(0, 1, 2), dtype=np.float64).astype("f")
    z, y, x = (
        np.exp(2j * np.pi * np.outer(waves[:, axis], np.arange(side) / side)).astype(np.complex64)
        for axis, side in enumerate(pixels.shape[:3])
    )
    z *= np.exp(1j * phases).astype(np.complex64)[:, None]
    planes, result = y[:, :, None] * x[:, None, :], np.empty_like(pixels)
    for factors, plane, into in zip(z.T, pixels, result, strict=True):
        stripes = (planes * factors[:, None, None]).sum(axis=0)
        np.abs(plane + stripes[..., None] * height, out=into)
    return result


def move_during_scan(pixels: Array, axis: int, times: Array, poses: Sequence[Array]) -> Array:
    """Fill k-space along `axis` from a subject that changes its pose at each of `times` (0..1).

    The center of k-space decides where things appear, so it gets the original pose. The other
    parts get `poses` in order. Each is a 3x4 matrix from a voxel's index to the position it reads.
    """
    side = pixels.shape[axis]
    stretches = np.searchsorted(times, np.fft.fftfreq(side) + 0.5)
    spectrum, moved = np.fft.fft(pixels, axis=axis), np.empty(pixels.shape, pixels.dtype)
    others = [number for number in range(len(times) + 1) if number != stretches[0]]
    for number, pose in zip(others, poses, strict=True):
        if (chosen := stretches == number).any():
            resample(pixels, [Stage(pose, pixels.shape[:3])], pixels[0, 0, 0].copy(), False, moved)
            planes = (slice(None),) * axis + (chosen,)
            spectrum[planes] = np.fft.fft(moved, axis=axis)[planes]
    return np.abs(np.fft.ifft(spectrum, axis=axis, out=spectrum))


def thicken(pixels: Array, axes: Sequence[int], factor: float, average: bool) -> Array:
    """Take slices `factor` times as thick along each of `axes`, and interpolate them back."""

    def down_and_up(rows: Array) -> Array:
        side, count = len(rows), max(1, round(len(rows) / factor))
        if average:
            coarse = cv2.resize(rows, (rows.shape[1], count), interpolation=cv2.INTER_AREA)
        else:
            coarse = rows[(2 * np.arange(count) + 1) * side // (2 * count)]
        places = ((np.arange(side) + 0.5) * count / side - 0.5).clip(0, count - 1)
        before, fraction = coarse[places.astype(np.intp)], (places % 1).astype(np.float32)
        return before + (coarse[np.ceil(places).astype(np.intp)] - before) * fraction[:, None]

    result = pixels.astype(np.float32, copy=False)
    for axis in axes:
        result = _along(result, axis, down_and_up)
    return _like(result, pixels)


def blur(pixels: Array, sigma: float, size: int | None, spacing: Sequence[float]) -> Array:
    """A Gaussian blur along all three axes, with mirrored edges."""
    if sigma <= 0:
        return pixels
    deep, down, across = (_gaussian(sigma / side, size) for side in spacing)
    result = _along(pixels, 0, lambda rows: cv2.sepFilter2D(rows, cv2.CV_32F, _UNCHANGED, deep))
    for plane in result:
        for channel in range(plane.shape[2]):
            plane[..., channel] = cv2.sepFilter2D(plane[..., channel], -1, across, down)
    return _like(result, pixels)


def _gaussian(sigma: float, size: int | None) -> Array:
    return cv2.getGaussianKernel(size or window_of(sigma), max(sigma, 1e-3), cv2.CV_32F)


def _along(pixels: Array, axis: int, change: Callable[[Array], Array]) -> Array:
    """`change` gets a matrix with a row for each position along `axis`."""
    moved = np.moveaxis(pixels, axis, 0)
    return np.moveaxis(change(moved.reshape(len(moved), -1)).reshape(moved.shape), 0, axis)


def _like(values: Array, pixels: Array) -> Array:
    """`values`, which are averages of `pixels`, rounded to the dtype of `pixels`."""
    return (values if pixels.dtype.kind == "f" else np.rint(values)).astype(pixels.dtype, "C")
