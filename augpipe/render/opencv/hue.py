"""Rotating the hue in HSV, without rounding the hue on the way."""

from augpipe.core.buffers import Array
from augpipe.render.opencv.color import adjust_hsv


def rotate_hue(pixels: Array, turns: float) -> Array:
    """For float32 pixels. `render/compiled/hue.py` does the same to bytes."""
    return pixels if pixels.shape[2] == 1 else adjust_hsv(pixels, turns, 1, 1)
