"""Filters that bring out, grow or shrink edges."""

import math

import cv2
import numpy as np

from augpipe.core.buffers import Array, in_fours
from augpipe.render.opencv.blurs import correlate, in_strips, scaled
from augpipe.render.opencv.filters import gaussian_blur

MORPHOLOGIES = {
    "dilate": cv2.MORPH_DILATE,
    "erode": cv2.MORPH_ERODE,
    "open": cv2.MORPH_OPEN,
    "close": cv2.MORPH_CLOSE,
}


def sharpen(pixels: Array, amount: float, lightness: float) -> Array:
    """A multiple of each pixel, less `amount` times the sum of the 3x3 pixels around it."""
    own = 1 + amount * (8 + lightness)
    wide, depth = (cv2.CV_16U, cv2.CV_8U) if pixels.dtype == np.uint8 else (cv2.CV_32F, cv2.CV_32F)

    def run(part: Array, channels: slice, out: Array | None) -> Array:
        sums = cv2.boxFilter(part, wide, (3, 3), normalize=False)
        return cv2.addWeighted(part, own, sums, -amount, 0, dtype=depth)

    return in_fours(pixels, run)


def unsharp_mask(
    pixels: Array, amount: float, sigma: float, size: int | None, threshold: float
) -> Array:
    white = 255 if pixels.dtype == np.uint8 else 1

    def run(part: Array) -> Array:
        if not threshold:
            return cv2.addWeighted(part, 1 + amount, gaussian_blur(part, sigma, size), -amount, 0)
        values = part.astype(np.float32, copy=False)
        detail = values - gaussian_blur(values, sigma, size)
        # Blurring the choice of pixels keeps its outline from showing.
        fraction = gaussian_blur(
            (np.abs(detail) > threshold * white).astype(np.float32), sigma, size
        )
        detail *= amount
        detail += values
        detail.clip(0, white, out=detail)
        detail -= values
        detail *= fraction
        detail += values
        return scaled(detail, 1, part.dtype)

    # Two blurs, one after the other.
    return in_strips(pixels, size or 6 * math.ceil(sigma), run)


def emboss(pixels: Array, amount: float, strength: float) -> Array:
    side, corner = amount * strength, amount * (1 + strength)
    return correlate(pixels, np.array([[-corner, -side, 0], [-side, 1, side], [0, side, corner]]))


def morphology(pixels: Array, operation: str, size: tuple[int, int]) -> Array:
    ellipse = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, size[::-1])
    code = MORPHOLOGIES[operation]
    return in_fours(pixels, lambda part, _, dst: cv2.morphologyEx(part, code, ellipse))
