"""The sizes and offsets of resizes, crops and padding.

The transforms apply these rules to numbers and columns, and the TensorFlow export to tensors.
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from augpipe.core import columns
from augpipe.core.matrix import EPSILON

Pair: TypeAlias = tuple[int, int]
"""A vertical and a horizontal value."""


class Arithmetic(NamedTuple):
    """The functions that the rules need besides Python's operators."""

    least: Callable[[float, float], float]
    most: Callable[[int, int], int]
    whole: Callable[[float], int]
    rounded: Callable[[float], int]


NUMBERS = Arithmetic(columns.least, columns.most, columns.whole, columns.rounded)

# Where the smaller rectangle sits in the larger, as fractions of the spare height and width.
_ANCHORS = {
    "center": (0.5, 0.5),
    "top_left": (0, 0),
    "top_right": (0, 1),
    "bottom_left": (1, 0),
    "bottom_right": (1, 1),
}


def scaled(
    size: Pair,
    factor: float,
    rounding: Literal["nearest", "down"] = "nearest",
    maths: Arithmetic = NUMBERS,
) -> Pair:
    """`size` times `factor` in whole pixels, and at least one."""
    lift, (_, most, whole, _) = EPSILON if rounding == "down" else 0.5, maths
    return most(whole(size[0] * factor + lift), 1), most(whole(size[1] * factor + lift), 1)


def short_side_factor(
    size: Pair, length: float, max_length: int | None, maths: Arithmetic = NUMBERS
) -> float:
    """The factor that makes the shorter side `length`, but the longer at most `max_length`."""
    return maths.least(length / maths.least(*size), (max_length or math.inf) / maths.most(*size))


def long_side_factor(size: Pair, length: float, maths: Arithmetic = NUMBERS) -> float:
    return length / maths.most(*size)


def fitting_factor(size: Pair, frame: Pair, maths: Arithmetic = NUMBERS) -> float:
    """The largest factor at which `size` fits into `frame`."""
    return maths.least(frame[0] / size[0], frame[1] / size[1])


def padded_side(side: int, least: int, multiple: int, maths: Arithmetic = NUMBERS) -> int:
    """`side`, raised to `least` and then to a multiple of `multiple`."""
    return -(-maths.most(side, least) // multiple) * multiple


def anchored(
    position: str,
    spare: Pair,
    rounding: Literal["down", "even"] = "down",
    maths: Arithmetic = NUMBERS,
) -> Pair:
    """The top and left of a rectangle at `position` in one that is larger by `spare`."""
    (down, across), to_pixel = (
        _ANCHORS[position],
        maths.rounded if rounding == "even" else maths.whole,
    )
    return to_pixel(spare[0] * down), to_pixel(spare[1] * across)
