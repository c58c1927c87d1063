"""Changing the number of channels."""

import cv2

from augpipe.kernels.buffers import Array, with_channels


def gray_to_rgb(pixels: Array) -> Array:
    """Repeat a single channel three times. Other pictures stay as they are."""
    if with_channels(pixels).shape[2] != 1:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
