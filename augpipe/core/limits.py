"""Upper bounds, so that a damaged file or document raises an error before it uses up memory."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(slots=True)
class Limits:
    """Process-wide bounds. Assign to change one: `ap.limits.decoded_pixels = 10**9`."""

    decoded_pixels: int = 2**28
    """Height times width of an encoded file, read from its header."""
    output_pixels: int = 2**28
    """Height times width (times frames) of a result that is larger than its input."""
    json_bytes: int = 2**25
    """Length of a saved pipeline, in UTF-8."""
    json_depth: int = 64
    """Nesting of a saved pipeline."""

    def __setattr__(self, name: str, value: float) -> None:
        if not isinstance(value, numbers.Real) or not float(value) > 0:
            raise ValueError(
                f"augpipe.limits.{name} must be a positive number, got {value!r}. "
                "math.inf means no limit."
            )
        object.__setattr__(self, name, value)

    def check(self, name: str, amount: int, what: str) -> None:
        if amount > (limit := getattr(self, name)):
            raise ValueError(
                f"{what} is past the limit of {limit:,} ({amount:,}). "
                f"If that is intended, raise augpipe.limits.{name}."
            )


limits = Limits()
"""Process-wide limits on input sizes. Assign to change one: `ap.limits.decoded_pixels = 10**9`."""

# A few hundred instance masks of a megapixel are usual.
_VALUES_A_PIXEL = 8


def check_growth(shape: Sequence[int], source: Sequence[int]) -> None:
    """Refuse an output `[...,H,W,C]` that is past the limit and larger than its `source`."""
    pixels = math.prod(shape[:-1])
    count = max(pixels, pixels * shape[-1] // _VALUES_A_PIXEL)
    if count > limits.output_pixels and pixels > math.prod(source[:-1]):
        what = f"an output of {'x'.join(map(str, shape[:-1]))} pixels"
        if count > pixels:
            what += f" with {shape[-1]} values each, where {_VALUES_A_PIXEL} count as one pixel,"
        limits.check("output_pixels", count, what)
