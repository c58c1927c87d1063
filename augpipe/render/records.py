"""The format of a program: a flat sequence of float64 records of `LENGTH` numbers each.

A record starts with its operation and its row of the batch. Each operation's other fields are named
below by their offset in the record. The records of one row stand together and finish with `END`.
"""

from itertools import accumulate
from typing import NamedTuple

from augpipe.core.steps import Warp
from augpipe.render.opencv.resample import BORDERS, INTERPOLATIONS

LENGTH = 16
OPERATION, ROW = 0, 1


def _fields(*widths: int) -> list[int]:
    """The offsets of consecutive fields of the given lengths."""
    return list(accumulate(widths, initial=ROW + 1))[:-1]


END, FILE, WARP, ERASE, CONVERT, MATRIX, JITTER, CONTRAST, STRETCH, EQUALIZE, GAIN, TABLE = range(
    12
)

# A row's first record, if its pixels are part of a larger image, at 1 / reduction of its scale.
FILE_HEIGHT, FILE_WIDTH, FILE_REDUCTION = _fields(1, 1, 1)
WARP_MATRIX, WARP_HEIGHT, WARP_WIDTH, WARP_INTERPOLATION, WARP_BORDER, WARP_ANTIALIAS = _fields(
    9, 1, 1, 1, 1, 1
)
# Top, left, bottom, right. Four 32-bit words hold the pixel's bytes, or for planes a channel each.
ERASE_BOUNDS, ERASE_WORDS, ERASE_IS_FLOAT = _fields(4, 4, 1)
# Converts to the dtype and the layout of the output.
CONVERT_SCALES, CONVERT_OFFSETS = _fields(4, 4)
# Three weights and an offset for each channel of the result.
MATRIX_RED, MATRIX_GREEN, MATRIX_BLUE = _fields(4, 4, 4)
JITTER_BRIGHTNESS, JITTER_CONTRAST, JITTER_SATURATION, JITTER_HUE = _fields(1, 1, 1, 1)
(CONTRAST_FACTOR,) = _fields(1)
GAIN_FACTOR, GAIN_BIAS = _fields(1, 1)
# Where the first channel's table starts, and the bytes from one channel's table to the next.
TABLE_START, TABLE_STRIDE = _fields(1, 1)

_INTERPOLATIONS = {name: code for code, name in enumerate(INTERPOLATIONS)}
_BORDERS = {name: code for code, name in enumerate(BORDERS)}


class PixelFormat(NamedTuple):
    """What all rows of a program have in common."""

    colors: int
    """The channels without alpha, or 0 if the pixels are ids."""
    fill: int
    """The bytes of a pixel of fill."""
    itemsize: int
    """The bytes of one number of the output."""
    bfloat: int
    """Whether 16-bit output is bfloat16 rather than float16."""
    planes: int
    """How many planes the output has: 1 if its channels are interleaved."""
    gap: int
    """The bytes from one plane to the next, or 0."""


class FloatFormat(NamedTuple):
    """What all rows of a program for float32 or uint16 have in common."""

    colors: int
    item: int
    """The bytes of one number of the source."""
    fill: tuple[int, ...]
    """The bytes of a pixel of fill, as four 32-bit words."""
    black: float
    span: float
    accepted: tuple[float, ...]
    contained: tuple[float, ...]
    """The bounds that an overshoot is clipped at, if its source lay within `accepted`."""


def of_warp(step: Warp) -> tuple[float, ...]:
    """The fields of a `WARP` record."""
    sampling = _INTERPOLATIONS[step.interpolation], _BORDERS[step.border], step.antialias
    return step.matrix + step.size + sampling
