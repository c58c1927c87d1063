"""Pillow's sharpness enhancement as one filter."""

import cv2
import numpy as np

from augpipe.kernels.buffers import Array, in_fours


def adjust_sharpness(pixels: Array, factor: float) -> Array:
    """Multiply the distance from a 3x3 smoothing by `factor`. The outermost pixels stay."""
    neighbour = (1 - factor) / 13
    weights = np.full((3, 3), neighbour, np.float32)
    weights[1, 1] = 1 - 8 * neighbour
    result = in_fours(pixels, lambda part, _, dst: cv2.filter2D(part, -1, weights))
    result[0], result[-1] = pixels[0], pixels[-1]
    result[:, 0], result[:, -1] = pixels[:, 0], pixels[:, -1]
    return result
