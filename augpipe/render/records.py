"""The format of a program: a flat sequence of float64 records, each an operation and its numbers.

Every record starts with its operation and the row of the batch that it is for. A picture's records
stand together, and finish with `END`.
"""

from typing import Any

from augpipe.core.steps import Warp
from augpipe.render.opencv.resample import BORDERS, INTERPOLATIONS

LENGTH = 16
ROW, FIRST = 1, 2

END = 0
FILE = 1
"""The source is a JPEG of a height and a width, decoded in part and at 1 / a reduction."""
WARP = 2
"""A matrix, and the height, width, interpolation, border and antialiasing."""
HOLE = 3
"""The top, left, bottom and right, the pixel as four 32-bit words, and whether it is float32.

The words hold the pixel's bytes, or for planes one channel each.
"""
CONVERT = 4
"""To the type and the layout of the output, by four scales and four offsets."""
MATRIX = 5
"""Three rows of three weights and an offset."""
JITTER = 6
"""The brightness, contrast, saturation and hue."""
CONTRAST = 7
"""A factor."""
STRETCH = 8
EQUALIZE = 9
GAIN = 10
"""A factor and a bias."""
TABLE = 11
"""Where the first channel's table starts, and the bytes from one channel's to the next."""

_INTERPOLATIONS = {name: code for code, name in enumerate(INTERPOLATIONS)}
_BORDERS = {name: code for code, name in enumerate(BORDERS)}


def of_warp(step: Warp) -> tuple[Any, ...]:
    sampling = _INTERPOLATIONS[step.interpolation], _BORDERS[step.border], step.antialias
    return step.matrix + step.size + sampling
