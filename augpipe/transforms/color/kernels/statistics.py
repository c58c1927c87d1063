"""Global and local statistics of an image's values."""

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.dtypes import quantize
from augpipe.render.opencv.pointwise import channel_means


def moments(pixels: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation of each channel."""
    if pixels.shape[2] > 4:
        return pixels.mean((0, 1), np.float64), pixels.std((0, 1), np.float64)
    if pixels.dtype.kind == "f":
        # OpenCV 4 squares in single precision, which gives a flat image a deviation.
        first = pixels[0, 0]
        means, deviations = cv2.meanStdDev(pixels - np.tile(first, (pixels.shape[1], 1)))
        return means.ravel() + first, deviations.ravel()
    means, deviations = cv2.meanStdDev(pixels)
    return means.ravel(), deviations.ravel()


def principal_colors(pixels: Array) -> tuple[Array, Array]:
    """The variances along the colors' principal axes, largest first, and the axes as columns."""
    colors = pixels.reshape(-1, pixels.shape[2])
    means = np.array(channel_means(pixels))
    products = cv2.mulTransposed(colors, True, dtype=cv2.CV_64F)
    variances, axes = np.linalg.eigh(products / len(colors) - np.outer(means, means))
    # An axis may come out pointing either way, and one seed must give one image everywhere.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
    return variances[::-1], axes[:, ::-1]


def clahe(pixels: Array, clip_limit: float, grid: tuple[int, int], per_channel: bool) -> Array:
    if pixels.dtype != np.uint8:
        # The histograms have 8 bits. Adding the change to the input keeps its finer detail.
        coarse = quantize(pixels * 255, np.dtype(np.uint8))
        change = clahe(coarse, clip_limit, grid, per_channel).astype(np.float32) - coarse
        return pixels + change / 255
    equalize = cv2.createCLAHE(clip_limit, grid[::-1]).apply
    if per_channel or pixels.shape[2] != 3:
        return np.dstack([equalize(pixels[..., channel]) for channel in range(pixels.shape[2])])
    lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB)
    cv2.insertChannel(equalize(cv2.extractChannel(lab, 0)), lab, 0)
    return cv2.cvtColor(lab, cv2.COLOR_LAB2RGB, lab)
