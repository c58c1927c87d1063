"""Linear filters."""

import math

import cv2

from augpipe.core.buffers import Array, in_fours


def window_of(sigma: float) -> int:
    """The odd size that reaches out to 3 sigma."""
    return 2 * max(1, math.floor(3 * sigma + 0.5)) + 1


def gaussian_blur(pixels: Array, sigma: float, size: int | None = None) -> Array:
    if sigma <= 0:
        return pixels
    weights = cv2.getGaussianKernel(size or window_of(sigma), sigma, cv2.CV_32F)
    return in_fours(pixels, lambda part, _, dst: cv2.sepFilter2D(part, -1, weights, weights))
