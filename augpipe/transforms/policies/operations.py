"""The operations that policies choose from, as steps."""

import math
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from augpipe.core import matrix as mx
from augpipe.core.buffers import Array
from augpipe.core.params import Border, Interpolation
from augpipe.core.steps import ColorMatrix, Curve, Erase, Gain, Kernel, Measured, Step, Warp
from augpipe.render import measures
from augpipe.render.opencv.color import saturation_and_hue
from augpipe.render.sampling import FILTER_ABOVE
from augpipe.transforms.color import tone
from augpipe.transforms.policies.sharpness import adjust_sharpness

_Moving: TypeAlias = Literal["shear_x", "shear_y", "translate_x", "translate_y", "rotate"]
_Enhancing: TypeAlias = Literal["brightness", "color", "contrast", "sharpness"]
_Tonal: TypeAlias = Literal["posterize", "solarize", "auto_contrast", "equalize"]
Operation: TypeAlias = Literal[
    "identity", _Moving, _Enhancing, _Tonal, "invert", "solarize_add", "cutout"
]
MOVING, ENHANCING, TONAL, OPERATIONS = map(get_args, (_Moving, _Enhancing, _Tonal, Operation))

_MOST_ADDED, _HALF_CUTOUT, _GRAY = 110, 40, 128 / 255


class Reach(NamedTuple):
    """What the operations do at full strength."""

    shear: float = 0.3
    shift_fraction: float = 150 / 331
    shift_pixels: float = 0
    degrees: float = 30
    enhancement: float = 0.9
    bits: tuple[float, float] = (8, 4)
    """What posterizing keeps at no strength and at full strength, before rounding."""
    threshold: int = 256
    """The first level that solarizing inverts, at no strength."""
    from_harshest: bool = False
    """Whether factors, bits and thresholds rise with the strength, as in TensorFlow Models.

    Factors then run from 0.1 to 1.9, bits from 0 to 4, and the threshold from 0 to 256.
    """


def move(
    name: str,
    strength: float,
    reach: Reach,
    size: tuple[int, int],
    interpolation: Interpolation,
    border: Border,
) -> Warp:
    """One of `MOVING`, at a `strength` from -1 to 1. As in the papers, shears fix the top left."""
    matrix: mx.Matrix
    if name == "shear_x":
        matrix = (1, strength * reach.shear, 0, 0, 1, 0, 0, 0, 1)
    elif name == "shear_y":
        matrix = (1, 0, 0, strength * reach.shear, 1, 0, 0, 0, 1)
    elif name == "rotate":
        matrix = mx.about_center(mx.rotation(strength * reach.degrees), size)
    else:
        across = name == "translate_x"
        shift = int(strength * (reach.shift_fraction * size[across] + reach.shift_pixels))
        matrix = mx.translation(shift, 0) if across else mx.translation(0, shift)
    # The papers do not antialias a shear. A slight one needs none, so it can merge with a resize.
    slight = not name.startswith("shear") or math.hypot(1, strength * reach.shear) <= FILTER_ABOVE
    return Warp(matrix, size, interpolation=interpolation, border=border, antialias=slight)


def recolor(name: str, strength: float, reach: Reach) -> Step:
    """An operation that moves nothing. Only those in `ENHANCING` use the sign of `strength`."""
    size, (most, least) = abs(strength), reach.bits
    if reach.from_harshest:
        factor, bits, first_inverted = 0.1 + 1.8 * size, min(int(4 * size), 8), int(256 * size)
    else:
        factor, bits = 1 + strength * reach.enhancement, round(most - size * (most - least))
        first_inverted = math.ceil(reach.threshold * (1 - size))
    match name:
        case "brightness":
            return Gain(factor)
        case "color":
            return ColorMatrix(saturation_and_hue(factor, 0))
        case "contrast":
            return Measured(measures.contrast, factor=factor)
        case "sharpness":
            return sharpen(factor)
        case "posterize":
            return tone.posterizing(bits)
        case "solarize":
            # Halfway between two 8-bit levels, rounding cannot put either on the wrong side.
            return tone.solarizing((min(first_inverted, 256) - 0.5) / 255)
        case "solarize_add":
            return Curve(_lift_dark_half, amount=int(size * _MOST_ADDED) / 255)
        case "auto_contrast":
            return Measured(measures.auto_contrast, cutoff=0)
        case "equalize":
            return Measured(measures.equalize)
    assert name == "invert"
    return Gain(-1, 1)


def _lift_dark_half(values: Array, amount: float) -> Array:
    return np.where(values < 0.5, values + amount, values)


def cut_out(strength: float, y: int, x: int) -> Erase:
    """A gray square around a pixel."""
    half = int(strength * _HALF_CUTOUT)
    return Erase([(y - half, x - half, y + half, x + half)], (_GRAY,))


def sharpen(factor: float) -> Kernel:
    return Kernel(adjust_sharpness, takes=(np.uint8, np.uint16, np.float32), factor=factor)
