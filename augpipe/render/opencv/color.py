"""Color spaces and histograms."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.dtypes import LUMA, quantize
from augpipe.core.jit import compilable
from augpipe.render.opencv.pointwise import channel_means

_RAMP = np.arange(256, dtype=np.float32)


def mean_gray(pixels: Array) -> float:
    means = channel_means(pixels)
    if len(means) == 3:
        return means[0] * LUMA[0] + means[1] * LUMA[1] + means[2] * LUMA[2]
    return sum(means) / len(means)


@compilable
def saturation_and_hue(saturation: float, turns: float) -> Sequence[Sequence[float]]:
    """The matrix that scales colors away from their gray, and rotates them about the gray axis."""
    cos, sin = math.cos(2 * math.pi * turns), math.sin(2 * math.pi * turns) / math.sqrt(3)
    third, gray = (1 - cos) / 3, 1 - saturation
    same = saturation * (third + cos)
    ahead, behind = saturation * (third - sin), saturation * (third + sin)
    # The rotation leaves gray unchanged, so the desaturated part is simply added.
    r, g, b = LUMA[0] * gray, LUMA[1] * gray, LUMA[2] * gray
    return (
        (same + r, ahead + g, behind + b),
        (behind + r, same + g, ahead + b),
        (ahead + r, behind + g, same + b),
    )


def adjust_hsv(
    pixels: Array,
    turns: float,
    saturation: float,
    value: float,
    saturation_shift: float = 0,
    value_shift: float = 0,
) -> Array:
    """Rotate the hue, and multiply and then shift the saturation and the value."""
    if pixels.shape[2] == 1:
        rgb = pixels.repeat(3, axis=2)
        return adjust_hsv(rgb, 0, 1, value, 0, value_shift)[..., :1].copy()
    if pixels.shape[2] != 3:
        raise ValueError(f"it needs RGB, RGBA or gray, got {pixels.shape[2]} channels.")
    if pixels.dtype == np.uint8:
        hues = (_RAMP + round(turns * 180)) % 180
        saturations = _RAMP * saturation + (_RAMP > 0) * (saturation_shift * 255)
        values = _RAMP * value + value_shift * 255
        tables = quantize(np.array((hues, saturations, values)), pixels.dtype)
        image = cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV)
        cv2.LUT(image, tables.T[:, None].copy(), image)
        return cv2.cvtColor(image, cv2.COLOR_HSV2RGB)
    hsv = cv2.split(cv2.cvtColor(pixels.clip(0, 1), cv2.COLOR_RGB2HSV))
    planes = (
        (hsv[0] + turns * 360) % 360,
        (hsv[1] * saturation + (hsv[1] > 0) * np.float32(saturation_shift)).clip(0, 1),
        (hsv[2] * value + value_shift).clip(0, 1),
    )
    return cv2.cvtColor(cv2.merge(planes), cv2.COLOR_HSV2RGB)


def histograms(pixels: Array, white: float) -> Array:
    """Counts `[256, C]` of the values 0..`white`, rounded to 8 bits."""
    if pixels.dtype != np.uint8 or white != 255:
        pixels = quantize(pixels * np.float32(255 / white), np.dtype(np.uint8))
    planes = [pixels] if pixels.shape[2] <= 4 else np.split(pixels, pixels.shape[2], axis=2)
    counts = [
        cv2.calcHist([plane], [channel], None, [256], [0, 256]).ravel()
        for plane in planes
        for channel in range(plane.shape[2])
    ]
    return np.stack(counts, axis=1).astype(np.int64)


def extremes(pixels: Array) -> tuple[Array, Array]:
    """The lowest and the highest value of each channel."""
    # Reducing whole rows first lets NumPy use vector instructions.
    low, high = pixels.min(axis=0).min(axis=0), pixels.max(axis=0).max(axis=0)
    return low.astype(np.float64), high.astype(np.float64)
