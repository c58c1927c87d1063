"""Giving an image the statistics of another."""

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.dtypes import quantize
from augpipe.render.opencv.color import extremes
from augpipe.transforms.kernels import assets
from augpipe.transforms.kernels.layers import white_of

# A channel that varies less than this, on 0..1, is flat: stretching it would only show rounding.
_FLAT = 1e-3


def matching_levels(counts: Array, wanted: Array) -> Array:
    """For each of 256 levels, the 0..1 value of the same rank in the histogram `wanted`."""
    used = np.flatnonzero(wanted)
    return np.interp(
        counts.cumsum() / counts.sum(), wanted.cumsum()[used] / wanted.sum(), used / 255
    )


def color_statistics(pixels: Array, white: float) -> Array:
    """`[C + 3, C]` on 0..1: the means, the lowest and the highest values, and the covariance."""
    planes = np.array(pixels.reshape(-1, pixels.shape[2]).T, np.float64, order="C")
    means = planes.mean(axis=1)
    covariance = np.einsum("in,jn->ij", planes, planes) / planes.shape[1]
    covariance -= np.outer(means, means)
    return np.vstack([np.array([means, *extremes(pixels)]) / white, covariance / white**2])


def matching_map(own: Array, wanted: Array, match: str) -> tuple[Array, Array]:
    """The matrix and offset that turn one set of `color_statistics` into another."""
    if match == "range":
        matrix = np.diag((wanted[2] - wanted[1]) / np.maximum(own[2] - own[1], _FLAT))
        return matrix, wanted[1] - matrix @ own[1]
    source, target = own[3:], wanted[3:]
    if match == "std":
        source, target = np.diag(source.diagonal()), np.diag(target.diagonal())
    # Of all the matrices that give the covariance, this one moves colors the least.
    root = _root(source, _FLAT**2)
    inverse = np.linalg.inv(root)
    matrix = inverse @ _root(root @ target @ root, 0) @ inverse
    return matrix, wanted[0] - matrix @ own[0]


def _root(matrix: Array, floor: float) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(np.maximum(values, floor)) @ vectors.T


def swap_amplitudes(pixels: Array, reference: bytes, cycles: int) -> Array:
    """Take the amplitudes of up to `cycles` cycles per image from an encoded `reference`."""
    height, width, channels = pixels.shape
    other = assets.fitted(
        np.ascontiguousarray(assets.unpacked(reference)[..., :3]), (height, width)
    )
    if channels == 1:
        other = cv2.cvtColor(other, cv2.COLOR_RGB2GRAY)[..., None]
    elif channels != 3:
        raise ValueError(f"it needs gray or RGB, got {channels} channels.")
    own, wanted = _slow_columns(pixels, cycles), _slow_columns(other, cycles)
    change = np.abs(wanted) * (white_of(pixels) / 255) * np.exp(1j * np.angle(own)) - own
    change[:, cycles + 1 : height - cycles] = 0
    waves = np.fft.irfft(np.fft.ifft(change, axis=1), width)
    return quantize(pixels + cv2.merge(list(waves)).reshape(pixels.shape), pixels.dtype)


def _slow_columns(pixels: Array, cycles: int) -> Array:
    """The first columns of each channel's spectrum, as `[C, H, cycles + 1]`."""
    planes = np.array(cv2.split(pixels), np.float32)
    return np.fft.fft(np.fft.rfft(planes)[..., : cycles + 1], axis=1)
