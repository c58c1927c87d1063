"""Pillow's sharpness enhancement."""

import cv2
import numpy as np

from augpipe.core.buffers import Array, in_fours

# Pillow rounds down. Rounding to the nearest level could end up two levels away from it.
_ROUND_DOWN = -0.49


def adjust_sharpness(pixels: Array, factor: float) -> Array:
    """Multiply the distance from a 3x3 smoothing by `factor`. The outermost pixels stay."""
    # The smoothing is 9/13 of a box filter and 4/13 of the pixel, which is twice as fast that way.
    fraction = (1 - factor) * 9 / 13
    bias = _ROUND_DOWN if pixels.dtype == np.uint8 else 0

    def run(part: Array, channels: slice, out: Array | None) -> Array:
        return cv2.addWeighted(part, 1 - fraction, cv2.blur(part, (3, 3)), fraction, bias)

    result = in_fours(pixels, run)
    result[0], result[-1] = pixels[0], pixels[-1]
    result[:, 0], result[:, -1] = pixels[:, 0], pixels[:, -1]
    return result
